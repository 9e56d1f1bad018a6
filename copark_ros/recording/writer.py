"""Writes the nodes' steps as a rosbag2 in MCAP. `docs/replay.md` describes the format."""

import hashlib
import json
import os
import time
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import yaml
from mcap.writer import Writer
from rclpy.serialization import serialize_message
from std_msgs.msg import String

from copark_ros.core.parameter_file import kit_names, profile_path
from copark_ros.core.settings import MODELS, CanSettings, PolicySettings, Settings
from copark_ros.recording.definitions import definition
from copark_ros.ros.journal import Entry, Step
from copark_ros.stack.graph import GRAPH

FORMAT = "1"
STEPS_TOPIC = "/copark/steps"
FLUSH_S, DESCRIBE_S = 0.4, 5.0
REMEMBERED = 48  # keys on each topic; a value that several nodes account for is written once


def model_hash(settings: Settings) -> str:
    policy = settings.policy
    models = policy.model, *{"hybrid": [policy.hybrid_model], "parking_e2e": [policy.e2e_model]}.get(policy.name, ())
    return hashlib.sha256(b"".join(each.read_bytes() for each in models)).hexdigest()


def wiring() -> dict[str, str]:
    """When each node runs and what it hears. Replay follows the recorded steps, so it would not notice a change."""
    return {e.name: f"every {e.period_ms} ms and on {sorted(e.triggers)}, hearing {sorted(e.inputs)}" for e in GRAPH}


def portable(settings: Settings) -> tuple[str, dict[str, bytes]]:
    """A parameter file that holds on any computer, and the files to put beside it. What is shipped goes by name."""
    content, files, can = settings.model_dump(mode="json"), {}, settings.can
    content["can"] |= {"profile": "profile.yaml", "dbc": "kit.dbc"}
    if can.profile in map(profile_path, kit_names()):
        content["can"]["profile"] = can.profile.stem
    else:
        files["profile.yaml"] = can.profile.read_bytes()
    if can.dbc == CanSettings().dbc:
        del content["can"]["dbc"]
    else:
        files["kit.dbc"] = can.dbc.read_bytes()
    for key in MODELS:
        if getattr(settings.policy, key) == getattr(PolicySettings(), key):
            del content["policy"][key]
    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None), files


class Description:
    """What a recording says of itself. It is taken when the stack starts, since files may be edited later."""

    def __init__(self, settings: Settings) -> None:
        self.parameters, self.files = portable(settings)
        self.model_hash = model_hash(settings)


class BagWriter:
    """After each `flush`, the folder can be read even if this process is killed."""

    def __init__(self, folder: Path, description: Description, raw_frames: bool, **notes: str) -> None:
        folder.mkdir(parents=True)
        self._path = folder / f"{folder.name}_0.mcap"
        self._stream = self._path.open("wb")
        self._mcap = Writer(self._stream)
        self._mcap.start("ros2")
        self._about = {"copark_format": FORMAT, "model_sha256": description.model_hash}
        self._mcap.add_metadata(
            "copark",
            {
                **self._about,
                "raw_frames": str(raw_frames).lower(),
                "parameters": description.parameters,
                "graph": json.dumps(wiring()),
                **notes,
            },
        )
        for name, content in description.files.items():
            self._mcap.add_attachment(0, 0, name, "text/plain", content)
        self._schemas: dict[str, int] = {}
        self._channels: dict[tuple[str, str], int] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._written: dict[str, dict[int, int]] = defaultdict(dict)
        self._first_ns, self._last_ns, self._flushed_s = 2**63, 0, 0.0
        self._described_s, self._described_topics = 0.0, -1

    def write(self, step: Step) -> None:
        sides = {"inputs": step.inputs, "outputs": step.outputs}
        numbered = {
            side: [(e.name, self._sequence(e, step.now_ns)) for e in entries] for side, entries in sides.items()
        }
        text = json.dumps({"node": step.node, "number": step.number, **numbered}, separators=(",", ":"))
        self._add(Entry(STEPS_TOPIC, "std_msgs/msg/String", 0, serialize_message(String(data=text))), step.now_ns)

    def _sequence(self, entry: Entry, time_ns: int) -> int:
        if not entry.key:
            return self._add(entry, time_ns)
        written = self._written[entry.name]
        if entry.key not in written:
            written[entry.key] = self._add(entry, time_ns)
            if len(written) > REMEMBERED:
                del written[next(iter(written))]
        return written[entry.key]

    def _add(self, entry: Entry, time_ns: int) -> int:
        """Returns the message's sequence number."""
        name, kind, _, data = entry
        if kind not in self._schemas:
            self._schemas[kind] = self._mcap.register_schema(kind, "ros2msg", definition(kind))
        if (name, kind) not in self._channels:
            qos = {"offered_qos_profiles": ""}
            self._channels[name, kind] = self._mcap.register_channel(name, "cdr", self._schemas[kind], qos)
        sequence = self._counts[name, kind] % 2**32
        self._mcap.add_message(self._channels[name, kind], time_ns, data, time_ns, sequence)
        self._counts[name, kind] += 1
        self._first_ns, self._last_ns = min(self._first_ns, time_ns), max(self._last_ns, time_ns)
        return sequence

    def tend(self) -> None:
        if time.monotonic() - self._flushed_s > FLUSH_S:
            self.flush()

    def flush(self) -> None:
        self._mcap.flush()
        os.fsync(self._stream.fileno())
        if len(self._counts) > self._described_topics or time.monotonic() - self._described_s > DESCRIBE_S:
            self._describe()
        self._flushed_s = time.monotonic()  # from its end, or a slow disk would be synced after every step

    def close(self) -> None:
        with closing(self._stream):
            self._mcap.finish()
        self._describe()

    def _describe(self) -> None:
        self._described_s, self._described_topics = time.monotonic(), len(self._counts)
        first_ns = min(self._first_ns, self._last_ns)
        span = {
            "starting_time": {"nanoseconds_since_epoch": first_ns},
            "duration": {"nanoseconds": self._last_ns - first_ns},
            "message_count": self._counts.total(),
        }
        plain = {"serialization_format": "cdr", "offered_qos_profiles": "", "type_description_hash": ""}
        information = {
            "version": 8,
            "storage_identifier": "mcap",
            **span,
            "topics_with_message_count": [
                {"topic_metadata": {"name": name, "type": kind, **plain}, "message_count": count}
                for (name, kind), count in self._counts.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._path.name],
            "files": [{"path": self._path.name, **json.loads(json.dumps(span))}],  # a copy, lest YAML write an alias
            "custom_data": self._about,
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }
        unfinished = self._path.with_name("metadata.tmp")
        unfinished.write_text(yaml.safe_dump({"rosbag2_bagfile_information": information}, sort_keys=False), "utf-8")
        unfinished.replace(self._path.with_name("metadata.yaml"))
