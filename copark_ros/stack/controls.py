"""What the person in charge does: the dead-man input, and requests by service, joystick or the car's button."""

from itertools import pairwise

from copark_ros.core import topics
from copark_ros.core.messages import MILLISECOND, NEVER_NS, Buttons, Chassis, Mail, Request, is_stale
from copark_ros.core.settings import Settings

JOYSTICK_AGE_NS = 150 * MILLISECOND
PRESS_AGE_NS = 120 * MILLISECOND
HOLD_IT = "hold the dead-man input"


class Controls:
    """A button that is down from the start is no press, and may be jammed. A stamp that is not current is a replay."""

    def __init__(self, settings: Settings) -> None:
        self._joystick = settings.joystick
        self._buttons = Buttons(NEVER_NS, tuple(range(64)))
        self._chassis = Chassis(NEVER_NS, arm_button=True, dead_man=True)
        self._seen_released = False
        self.requests: set[Request] = set()
        self.dead_man_fault = HOLD_IT

    def take(self, now_ns: int, inputs: Mail) -> None:
        joystick, self.requests = self._joystick, set(inputs[topics.REQUESTS])
        buttons = [self._buttons, *(each for each in inputs[topics.JOY] if not is_stale(each, now_ns, JOYSTICK_AGE_NS))]
        reports = [
            self._chassis,
            *(each for each in inputs[topics.CHASSIS] if not is_stale(each, now_ns, PRESS_AGE_NS)),
        ]
        self._buttons, self._chassis = buttons[-1], reports[-1]
        for downs in ([each.arm_button for each in reports], [joystick.arm_button in each.down for each in buttons]):
            if any(later and not earlier for earlier, later in pairwise(downs)):
                self.requests.add(Request.ARM)
        # Any stamp will do for a stop.
        if any(joystick.emergency_stop_button in each.down for each in inputs[topics.JOY]):
            self.requests.add(Request.EMERGENCY_STOP)

        on_joystick = joystick.dead_man_button is not None
        holds = (
            [joystick.dead_man_button in each.down for each in buttons]
            if on_joystick
            else [r.dead_man for r in reports]
        )
        held = all(holds[1:] or holds)
        self._seen_released |= not held
        self.dead_man_fault = "" if held else HOLD_IT
        if not self._seen_released:
            self.dead_man_fault = "release the dead-man input, then hold it again"
        uses_joystick = on_joystick or joystick.emergency_stop_button is not None
        if uses_joystick and is_stale(self._buttons, now_ns, JOYSTICK_AGE_NS):
            self.dead_man_fault = f"no current messages from the joystick on {joystick.topic}"
