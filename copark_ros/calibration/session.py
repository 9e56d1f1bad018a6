"""`copark calibrate`: from bags to a parameter file and a report."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message

from copark_ros.calibration.findings import Finding, calibrate
from copark_ros.calibration.log import HEARD, MOST_ROWS, STEP_S, Gatherer, Log
from copark_ros.calibration.revision import Revision, keep
from copark_ros.core import topics
from copark_ros.core.files import InputError, read_yaml
from copark_ros.core.messages import Mail
from copark_ros.core.parameter_file import load_settings, settings_from
from copark_ros.core.settings import MODELS, Settings
from copark_ros.harness.report import pages
from copark_ros.recording.reader import Recording, as_mail, open_recording
from copark_ros.recording.rosbag2 import Bag
from copark_ros.replay import foreign
from copark_ros.replay.session import bags_at
from copark_ros.ros.convert import stamp_of
from copark_ros.ros.journal import type_name

# The sections that decide what a bag's readings mean.
MEASURING = {"vehicle", "cameras", "imu", "chassis", "output"}
REFRESHED = "normalised.onnx"


def _recorded_settings(recording: Recording, folder: Path) -> Settings:
    file = recording.write_parameters(folder)
    given = read_yaml(file)
    for key in ("name", *MODELS):  # no policy runs here, so it need not be on this computer
        given["policy"].pop(key, None)
    return settings_from(given, file, str(recording.bag.path))


def _references(bag: Bag, topic: str | None) -> Iterator[tuple[int, float, float]]:
    if not topic:
        return
    if bag.topics().get(name := topics.absolute(topic)) != type_name(Odometry):
        raise InputError(f"{bag.path}: has no nav_msgs/Odometry on {name}; correct --reference")
    for message in bag.messages():
        if message.topic == name:
            odometry = deserialize_message(message.data, Odometry)
            yield stamp_of(odometry), odometry.twist.twist.linear.x, odometry.twist.twist.angular.z


def _gather(
    bag: Bag,
    recording: Recording | None,
    settings: Settings,
    gatherer: Gatherer,
    remaps: list[str],
    reference: str | None,
) -> None:
    references = sorted(_references(bag, reference), reverse=True)

    def witness(node: str, now_ns: int, inputs: Mail, outputs: Mail) -> None:
        gatherer(node, now_ns, inputs, outputs)
        while references and references[-1][0] <= now_ns:
            gatherer.note("reference", *references.pop())
        if gatherer.is_full:
            raise InputError(f"{bag.path}: that makes over {MOST_ROWS * STEP_S / 60:g} minutes; five are enough")

    if recording:
        for step in (each for each in recording.steps() if each.node in HEARD):
            sides = ([each for each in side if each.topic in HEARD[step.node]] for side in (step.inputs, step.outputs))
            witness(step.node, step.now_ns, *map(as_mail, sides))
    else:
        foreign.run_sensors(bag, foreign.match_topics(bag, settings, remaps), settings, None, witness)
    gatherer.end_stretch()


def read_drive(
    path: Path, params: Path | None, remaps: list[str], reference: str | None, scratch: Path
) -> tuple[Log, Settings, Path]:
    """The drive, the settings that it was read with, and the parameter file to revise."""
    opened = [(bag, open_recording(bag)) for bag in map(Bag, bags_at(path))]
    # The seconds before a fault repeat the end of another bag.
    opened = [each for each in opened if not (each[1] and each[1].about.get("excerpt"))] or opened
    described = []
    for bag, recording in opened:
        if not (recording or params):
            raise InputError(f"{bag.path}: is another tool's bag; describe its car with --params")
        described.append(_recorded_settings(recording, scratch) if recording else load_settings(params or Path()))
        if described[-1].model_dump(include=MEASURING) != described[0].model_dump(include=MEASURING):
            raise InputError(f"{bag.path}: has other parameters than {opened[0][0].path}; calibrate from each apart")
    gatherer = Gatherer(described[-1])
    for bag, recording in opened:
        _gather(bag, recording, described[-1], gatherer, remaps, reference)
    if (log := gatherer.log()) is None:
        raise InputError(f"{path}: holds no motion estimate; `copark doctor` shows what the IMU or the bus lacks")
    return log, described[-1], params or scratch / "vehicle.yaml"


def _shown(value: Any) -> str:
    if value is None:
        return "none"
    return f"[{', '.join(map(_shown, value))}]" if isinstance(value, list | tuple) else f"{value + 0.0:.5g}"


def _row(finding: Finding, revision: Revision) -> dict[str, Any]:
    fit, old = finding.fit, {key: revision.value(key) for key in finding.changes}
    refusal = revision.change(finding.changes)
    advice: dict[str, list[str]] = {}
    for unknown in fit.lacking:
        advice.setdefault(unknown.advice, []).append(unknown.name)
    remarks = [finding.remark, refusal, *(f"Not excited: {', '.join(n)}; {how}." for how, n in advice.items())]
    return {
        "title": finding.title,
        "errors": f"{fit.before:.3g} to {fit.after:.3g} {finding.unit}" if fit.found else "not measured",
        "changes": [] if refusal else [f"{k}: {_shown(old[k])} to {_shown(revision.value(k))}" for k in old],
        "remarks": list(filter(None, remarks)),
    }


def _refreshed(path: Path, log: Log, revision: Revision) -> bytes:
    from copark_ros.calibration.normalising import refreshed  # the renderer is slow to load

    if not log.sights:
        raise InputError(f"{path}: holds no camera views of a moving car; leave out --normalise")
    model = refreshed(revision.settings.policy.model, [each.pixels for each in log.sights])
    revision.change({"policy.model": REFRESHED})
    return model


def calibrate_bags(
    path: Path, out: Path, params: Path | None, remaps: list[str], reference: str | None, normalise: bool = False
) -> list[str]:
    """Returns the report's lines."""
    if params:
        load_settings(params)  # its error comes before the long read
    with tempfile.TemporaryDirectory(prefix="copark-") as scratch:
        log, settings, file = read_drive(path, params, remaps, reference, Path(scratch))
        revision = Revision(file, out if params else file.parent)
        revision.check_car(settings)
        rows = [_row(finding, revision) for finding in calibrate(log, settings)]
        beside = {} if params else {each.name: each.read_bytes() for each in file.parent.iterdir() if each != file}
        notes = [
            f"From {log.seconds:.0f} s of driving. The errors, before and after, are on parts that were held back."
        ]
        if normalise:
            beside[REFRESHED] = _refreshed(path, log, revision)
            notes.append(f"{REFRESHED} has vision's statistics from {len(log.sights)} sets of views.")
        if revision.settings.policy.vision_checked and {"vehicle", "cameras", "policy"} & revision.sections:
            notes.append("The check of vision no longer holds; run `copark doctor --vision` again.")
    report = pages().get_template("calibration.html").render(rows=rows, notes=notes)
    out.mkdir(parents=True, exist_ok=True)
    files = {**beside, file.name: revision.text.encode()}
    backups = [backup for name, content in files.items() if (backup := keep(out / name, content))]
    (out / "calibration.html").write_text(report, encoding="utf-8")
    lines = notes.copy()
    for row in rows:
        lines += [f"{row['title']}: {row['errors']}", *(f"    {each}" for each in (*row["changes"], *row["remarks"]))]
    return [*lines, *(f"Kept {each}" for each in backups), f"Wrote {out / file.name} and {out / 'calibration.html'}"]
