import threading
import time

import pytest
from std_msgs.msg import UInt8MultiArray

from copark_ros.recording import recorder
from copark_ros.ros.journal import JOURNAL_QOS, JOURNAL_TOPIC


@pytest.mark.parametrize("nodes_go_on", [False, True])
def test_a_recorder_that_is_behind_at_ctrl_c_catches_up_and_then_ends(tmp_path, settings, monkeypatch, nodes_go_on):
    signalled, listen, taken = threading.Event(), recorder.listen, []

    def take_slowly(self, step):
        time.sleep(0.02)
        self.steps += 1
        taken.append(step)

    def fall_behind(node, *rest):
        listen(node, *rest)
        publisher = node.create_publisher(UInt8MultiArray, JOURNAL_TOPIC, JOURNAL_QOS)

        def send():
            for number in [255] * nodes_go_on if signalled.is_set() else range(60):
                publisher.publish(UInt8MultiArray(data=[number]))
            signalled.set()

        node.create_timer(0.1, send)

    stand_ins = {"listen": fall_behind, "unpack": list, "on_ending_signal": lambda _: signalled, "LAST_BRAKING_S": 0}
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(recorder, name, stand_in)
    for name in ("signal.alarm", "os.nice", "gc.freeze"):
        monkeypatch.setattr(name, lambda *_: None)
    monkeypatch.setattr(recorder.Recorder, "take", take_slowly)
    recorder.serve(settings, tmp_path, record=False, raw_frames=False)
    assert taken[:60] == list(range(60))
    assert len(taken) < 120
