"""`copark replay`: one bag or a folder of them, each with its verdict."""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import yaml

from copark_ros.core.files import InputError, read_yaml, shipped
from copark_ros.core.geometry import Pose
from copark_ros.core.settings import Settings
from copark_ros.recording.reader import ORDER, Recording, open_recording
from copark_ros.recording.recorder import lockstep_recording
from copark_ros.recording.rosbag2 import Bag, is_bag
from copark_ros.recording.writer import model_hash, portable
from copark_ros.replay import foreign, report
from copark_ros.replay.compare import Comparison, Tolerances
from copark_ros.replay.exact import ExcerptError, replay_exactly
from copark_ros.replay.parameters import PORT_KEYS, differences, replay_settings
from copark_ros.replay.report import Verdict
from copark_ros.vehicle.codec import Codec

BASELINE = ".baseline"


class Options(NamedTuple):
    params: Path | None
    model: Path | None
    changes: list[str]
    tolerances: list[str]
    remaps: list[str]
    node: str | None
    save_baseline: bool
    goal: Pose | None


def baseline_path(bag: Path) -> Path:
    return bag.resolve().with_name(bag.resolve().name + BASELINE)


def recording_of(path: Path) -> Recording:
    """The bag itself or, for another tool's, its baseline."""
    path.stat()
    recording = open_recording(Bag(path))
    if recording is None and baseline_path(path).exists():
        recording = open_recording(Bag(baseline_path(path)))
    if recording is None:
        raise InputError(
            f"{path}: is not a CoPark recording; for sensors alone, first run `copark replay --save-baseline`"
        )
    return recording


def find_bags(path: Path) -> Iterator[Path]:
    if is_bag(path):
        yield path
    elif path.is_dir():
        for inner in sorted(path.iterdir()):
            yield from () if inner.name.endswith(BASELINE) or inner.name.startswith(".") else find_bags(inner)


def bags_at(path: Path) -> list[Path]:
    """At least one."""
    if not (bags := list(find_bags(path)) if path.exists() else []):
        raise InputError(f"{path}: is no rosbag2; give a bag's folder, an .mcap or .db3 file, or a folder of bags")
    return bags


def _settings_for(recording: Recording, options: Options, scratch: Path) -> tuple[Settings, list[str]]:
    """And what has changed since it was recorded."""
    recorded_file = recording.write_parameters(scratch)
    recorded: Any = read_yaml(recorded_file)
    port = {key: recorded["can"][key] for key in PORT_KEYS}
    own_model = recorded["policy"].get("model")
    if own_model and not (options.model or options.params or Path(own_model).is_file()):
        raise InputError(f"{recording.bag.path}: its model {own_model} is not here; give it with --model")
    source = str(options.params or recording.bag.path)
    settings = replay_settings(options.params or recorded_file, source, options.changes, options.model, port)
    changed = list(differences(recorded, yaml.safe_load(portable(settings)[0])))
    if model_hash(settings) != recording.model_hash:
        changed.append(f"the model's SHA-256: {recording.model_hash[:12]} is now {model_hash(settings)[:12]}")
    return settings, changed


def _comparison(settings: Settings, options: Options) -> Comparison:
    return Comparison(Tolerances(options.tolerances), Codec(settings) if settings.output == "can" else None)


def _replay_recording(recording: Recording, options: Options, scratch: Path) -> tuple[Comparison, list[str]]:
    settings, changed = _settings_for(recording, options, scratch)
    optics = [each for each in changed if each.startswith("cameras.") and ".topic:" not in each]
    if not recording.raw_frames and (options.node == "camera_ingest" or (optics and not options.node)):
        what = optics[0].partition(":")[0] if optics else "camera_ingest"
        raise InputError(f"{recording.bag.path}: has no raw frames, so it cannot test {what}; record with raw frames")
    comparison = _comparison(settings, options)
    replay_exactly(recording, settings, options.node, comparison)
    return comparison, changed


def _matched(bag: Bag, settings: Settings, remaps: list[str]) -> dict[str, foreign.Need]:
    matched = foreign.match_topics(bag, settings, remaps)
    for name, need in matched.items():
        if name != need.name:
            print(f"{bag.path}: reading {need.name} from {name}", file=sys.stderr)
    return matched


def _against_baseline(bag: Bag, baseline: Recording, options: Options, scratch: Path) -> tuple[Comparison, list[str]]:
    if options.node not in (None, "camera_ingest"):  # the baseline holds that node's own inputs
        return _replay_recording(baseline, options, scratch)
    settings, changed = _settings_for(baseline, options, scratch)
    remaps, goal = json.loads(baseline.about.get("sources", "[[], null]"))
    matched, comparison = _matched(bag, settings, remaps + options.remaps), _comparison(settings, options)
    against = foreign.AgainstBaseline(baseline.steps(), options.node, comparison)
    foreign.run_sensors(bag, matched, settings, options.goal or goal, against)
    against.finish()
    return comparison, changed


def _first_replay(bag: Bag, options: Options, scratch: Path) -> str:
    file, saved = options.params or shipped("params/vehicle.yaml"), baseline_path(bag.path)
    settings = replay_settings(file, str(file), options.changes, options.model, {"interface": "virtual"})
    matched, sources = _matched(bag, settings, options.remaps), json.dumps([options.remaps, options.goal])
    with lockstep_recording(settings, scratch / saved.name, sources=sources) as witness:
        outcome = foreign.Outcome(witness if options.save_baseline else None)
        foreign.run_sensors(bag, matched, settings, options.goal, outcome)
    if not outcome.commands:
        raise InputError(f"{bag.path}: the policy never ran: {outcome.reason}")
    remarks = [f"{outcome}{'' if options.params else ', taking the car to be the example in params/vehicle.yaml'}"]
    if not outcome.had_goal:
        remarks.append("It has no goal, so only vision and odometry are tested; give one with --goal")
    if options.save_baseline:
        shutil.move(scratch / saved.name, saved)
    unsaved = "There is nothing to compare with; keep this result with --save-baseline"
    return ". ".join((*remarks, f"Saved as the baseline {saved}" if options.save_baseline else unsaved))


def _judge(path: Path, name: str, options: Options, alone: bool, scratch: Path) -> Verdict:
    began, bag, saved = time.monotonic(), Bag(path), baseline_path(path)
    if recording := open_recording(bag):
        comparison, changed = _replay_recording(recording, options, scratch)
    elif not saved.exists():
        # Among others, a bag that has lost its baseline must not pass unnoticed.
        text = _first_replay(bag, options, scratch)
        return Verdict(
            name, "first replay" if alone or options.save_baseline else "error", text, time.monotonic() - began
        )
    elif (baseline := open_recording(Bag(saved))) and not (options.save_baseline and alone):
        comparison, changed = _against_baseline(bag, baseline, options, scratch)
    else:
        raise InputError(f"{saved}: is in the way of a new baseline; move or delete it")
    if not comparison.steps:
        raise InputError(f"{path}: holds no steps to compare")
    # In a folder, a bag may well lack some signals.
    for pattern in Tolerances(options.tolerances).unmatched(comparison.signals) if alone else ():
        raise InputError(f"--tolerance {pattern}: matches no signal; they are named like command.steer_rad")
    return report.verdict(name, comparison, changed, time.monotonic() - began)


def _verdicts(path: Path, options: Options) -> Iterator[Verdict]:
    Tolerances(options.tolerances)
    if options.node not in (None, *ORDER):
        raise InputError(f"--node {options.node}: choose from {', '.join(ORDER)}")
    for bag in bags_at(path):
        alone = bag == path
        name = bag.resolve().name if alone else str(bag.relative_to(path))
        try:
            with tempfile.TemporaryDirectory(prefix="copark-") as scratch:
                verdict = _judge(bag, name, options, alone, Path(scratch))
        except (InputError, OSError) as error:
            if alone:
                raise
            verdict = Verdict(name, "skipped" if isinstance(error, ExcerptError) else "error", str(error), 0.0)
        print(verdict, flush=True)
        yield verdict


def replay_all(path: Path, out: Path, junit: Path | None, options: Options) -> int:
    """The exit status: 1 if a bag diverged, else 2 if one could not be replayed or none was."""
    cv2.setNumThreads(1)
    verdicts = [Verdict(str(path), "error", "the replay did not finish", 0.0)]
    try:
        verdicts = list(_verdicts(path, options))
    except InputError as error:
        verdicts = [Verdict(str(path), "error", str(error), 0.0)]
        raise
    finally:  # an earlier run's success must not be left standing
        report.write_page(out / "report.html", verdicts)
        if junit:
            report.write_junit(junit, verdicts)
    print(f"Replay is open loop: the car does not respond to changed commands. Report: {out / 'report.html'}")
    kinds = {verdict.kind for verdict in verdicts}
    return 1 if "diverged" in kinds else 2 if "error" in kinds or kinds == {"skipped"} else 0
