"""What each subcommand does. Heavy imports wait inside the one that needs them."""

from __future__ import annotations

import importlib.util
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from copark_ros.core.files import InputError, validate

if TYPE_CHECKING:
    from copark_ros.harness.run import Conditions
    from copark_ros.sim.scene import Scene

DEMO_SEED = 0


def _conditions(args: Namespace, policy_name: str = "") -> Conditions:
    from copark_ros.core.parameter_file import kit_names, load_settings, profile_path
    from copark_ros.core.settings import MODELS, PolicySettings
    from copark_ros.harness.run import Conditions
    from copark_ros.sim.disturbances import parse_disturbances

    models = {key: path.absolute() for key in MODELS if (path := getattr(args, key))}
    chosen = {"name": policy_name or args.policy, "sensors": args.sensors, "tracker": args.tracker}
    policy = validate(PolicySettings, chosen | models, "--policy")
    ackermann, files = args.kit == "ackermann", {"dbc": args.dbc.absolute()} if args.dbc else {}
    if args.kit and not ackermann:
        files["profile"] = profile_path(args.kit).absolute()
        if not files["profile"].is_file():
            raise InputError(f"--kit {args.kit}: give a profile file, or one of {', '.join(kit_names())}, ackermann")
    disturbances, ultrasonics = parse_disturbances(args.disturb), args.ultrasonics or ackermann
    if args.simulator == "mujoco":
        try:
            importlib.import_module("copark_ros.sim.mujoco.cameras")
        except (ImportError, AttributeError):  # the second is how PyOpenGL says that it found no library
            raise InputError(
                "--simulator mujoco needs MuJoCo and libosmesa6; install that, and run `uv run --extra mujoco copark`"
            ) from None
    fitted = files, ackermann, ultrasonics, args.lidars
    calibrated = load_settings(args.calibrated) if args.calibrated else None
    return Conditions(args.seed, disturbances, args.image_size, policy, *fitted, args.simulator, calibrated)


def _one_scene(args: Namespace) -> tuple[str, Scene]:
    from copark_ros.sim.generator import generate
    from copark_ros.sim.scene import load_scene

    return (args.scene.stem, load_scene(args.scene)) if args.scene else ("demo", generate(DEMO_SEED, 0))


def run_demo(args: Namespace) -> int:
    from copark_ros.harness.demo import demo

    result = demo(*_one_scene(args), args.out, _conditions(args), args.record or args.raw_frames, args.raw_frames)
    print(
        f"{result.verdict}{f' ({result.reason})' if result.reason else ''}: {result.position_m:.2f} m and "
        f"{result.heading_deg:.1f} deg from the goal after {result.duration_s:.1f} simulated seconds"
    )
    print(f"Replay: {args.out / 'report.html'}")
    return int(result.verdict != "parked")


def run_eval(args: Namespace) -> int:
    from copark_ros.harness.evaluate import evaluate
    from copark_ros.harness.report import tabulate
    from copark_ros.sim.scene import load_scenes

    recording = None
    if args.record or args.raw_frames:
        from copark_ros.recording.recorder import lockstep_recording

        recording = partial(lockstep_recording, raw_frames=args.raw_frames)
    scores, metrics = evaluate(load_scenes(args.scenes), args.out, _conditions(args), args.jobs, recording)
    for name, each in scores.items():
        if each.verdict != "parked":
            print(f"{name}: {each.verdict}: {each.reason}".removesuffix(": "))
    table = tabulate(scores)
    _print_table([["simulated", *table["all scenes"]], *([group, *row.values()] for group, row in table.items())])
    _print_table(list(metrics.items()))
    print(f"Report: {args.out / 'report.html'}")
    return 0


def run_compare(args: Namespace) -> int:
    from copark_ros.harness.evaluate import evaluate
    from copark_ros.harness.report import write_comparison
    from copark_ros.policy.network import check_models
    from copark_ros.sim.scene import load_scenes

    scenes, rivals = load_scenes(args.scenes), {name: _conditions(args, name) for name in args.policies}
    for conditions in rivals.values():  # the last one's mistake must not wait for the others to run
        check_models(conditions.settings(next(iter(scenes.values()))).policy)
    metrics = {name: evaluate(scenes, args.out / name, each, args.jobs).metrics for name, each in rivals.items()}
    _print_table(write_comparison(args.out, metrics))
    print(f"Report: {args.out / 'report.html'}")
    return 0


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def run_plan(args: Namespace) -> int:
    from copark_ros.harness.planning import plan_scenes, summary
    from copark_ros.planning.planner import CLEARANCES_M, LEAST_CLEARANCE_M, MOST_CLEARANCE_M
    from copark_ros.sim.scene import load_scenes

    if args.clearance is not None and not LEAST_CLEARANCE_M <= args.clearance <= MOST_CLEARANCE_M:
        raise InputError(f"--clearance {args.clearance}: give {LEAST_CLEARANCE_M} to {MOST_CLEARANCE_M} metres")
    results = plan_scenes(load_scenes(args.scenes), args.out, [args.clearance] if args.clearance else CLEARANCES_M)
    for name, each in results.items():
        if each.reason:
            print(f"{name}: no path: {each.reason}")
    print(f"{summary(results)}\nReport: {args.out / 'report.html'}")
    return 0


def run_slots(args: Namespace) -> int:
    from copark_ros.harness.slot_files import find_in_files
    from copark_ros.sensing.slots import SHIPPED_MODEL, SlotFinder

    found = find_in_files(args.images, args.metres_per_pixel, args.out, SlotFinder(args.model or SHIPPED_MODEL))
    slots = [slot for each in found.values() for slot in each]
    print(f"{len(slots)} slots, {sum(slot.free for slot in slots)} of them free, in {len(found)} images: {args.out}")
    return 0


def _generated(args: Namespace, index: int) -> Scene:
    from copark_ros.sim.generator import generate
    from copark_ros.sim.templates import TEMPLATES, dressed, with_traffic

    template, seed = TEMPLATES.get(args.template), f"traffic/{args.seed}/{index}"
    scene = generate(args.seed, index, args.kind, args.fleet, args.tight or bool(template and template.tight))
    if template:
        return dressed(scene, seed, template)
    return with_traffic(scene, seed, ["walker"] * (1 + index // 3 % 3)) if args.people else scene


def run_scenes(args: Namespace) -> int:
    if args.from_bag:
        from copark_ros.replay.scenes import scenes_from_bag

        scenes = scenes_from_bag(args.from_bag)
    else:
        scenes = [_generated(args, index) for index in range(args.count)]
    write_scenes(scenes, args.out)
    return 0


def write_scenes(scenes: list[Scene], folder: Path) -> None:
    files = {folder / f"{scene.name}.json": scene.model_dump_json().encode() for scene in scenes}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path}: a new scene would overwrite this file; choose another --out folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    print(f"Wrote {len(files)} scenes to {folder}")


def run_car(args: Namespace) -> int:
    from copark_ros.harness.live_car import drive_live

    drive_live(*_one_scene(args), args.out, _conditions(args), args.arm)
    return 0


def run_doctor(args: Namespace) -> int:
    from copark_ros.doctor.visit import visit

    findings = visit(args.params, args.seconds, args.vision)
    for finding in findings:
        print(finding)
    return int(any(finding.verdict == "FAIL" for finding in findings))


def run_calibrate(args: Namespace) -> int:
    from copark_ros.calibration.session import calibrate_bags

    print("\n".join(calibrate_bags(args.bags, args.out, args.params, args.remap, args.reference, args.normalise)))
    return 0


def run_birdseye(args: Namespace) -> int:
    from copark_ros.doctor.stitching import stitch_files

    print("\n".join(stitch_files(args.params, args.images, args.out)))
    return 0


def run_replay(args: Namespace) -> int:
    from copark_ros.replay.session import Options, replay_all

    goal = tuple(args.goal) if args.goal else None
    options = Options(
        args.params, args.model, args.set, args.tolerance, args.remap, args.node, args.save_baseline, goal
    )
    return replay_all(args.bags, args.out, args.junit, options)


def run_recorder(args: Namespace) -> int:
    from copark_ros.core.parameter_file import load_settings
    from copark_ros.recording.recorder import serve

    serve(load_settings(args.params), args.out.expanduser(), args.record or args.raw_frames, args.raw_frames)
    return 0


def run_node(args: Namespace) -> int:
    from copark_ros.core.parameter_file import load_settings
    from copark_ros.ros.host import serve
    from copark_ros.stack.graph import GRAPH

    entries = {entry.name: entry for entry in GRAPH}
    if args.name not in entries:
        raise InputError(f"there is no node {args.name!r}; choose from {', '.join(entries)}")
    serve(
        entries[args.name], load_settings(args.params), args.conductor, args.record or args.raw_frames, args.raw_frames
    )
    return 0
