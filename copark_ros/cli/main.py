"""The `copark` command line. It imports the commands only to run one, so that `--help` is instant."""

import argparse
import os
import pkgutil
import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _whole(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not lowest <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"give a whole number from {lowest} to {highest}, not {text!r}")
        return int(text)

    return parse


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match or not all(90 <= int(side) <= 2048 for side in match.groups()):
        raise argparse.ArgumentTypeError(f"give WIDTHxHEIGHT from 90 to 2048 pixels, such as 1280x720, not {text!r}")
    return int(match[1]), int(match[2])


def _scale(text: str) -> float:
    with suppress(ValueError, ZeroDivisionError):
        above, _, below = text.partition("/")
        if 0.001 <= (scale := float(above) / float(below or 1)) <= 0.1:
            return scale
    raise argparse.ArgumentTypeError(f"give 0.001 to 0.1 metres, such as 0.02 or 1/60, not {text!r}")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="copark", description="A learned, reactive parking stack for ROS 2.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, *parents: _Parser) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, parents=parents)

    seeded = _Parser(add_help=False)
    seeded.add_argument("--seed", type=_whole(0, 2**31), default=0, help="default: 0")
    simulated = _Parser(add_help=False, parents=[seeded])
    simulated.add_argument(
        "--disturb", action="append", default=[], metavar="NAME=VALUE", help="such as camera_black=all"
    )
    simulated.add_argument("--image-size", type=_size, default=(320, 180), metavar="WxH", help="default: 320x180")
    simulated.add_argument("--sensors", choices=["camera", "lidar"], default="camera", help="default: camera")
    simulated.add_argument("--tracker", choices=["rear_wheel", "pure_pursuit"], default="rear_wheel", help="of paths")
    simulated.add_argument("--hybrid-model", type=Path, metavar="FILE", help="from `copark train hybrid`")
    simulated.add_argument("--e2e-model", type=Path, metavar="FILE", help="from `copark train parking_e2e`")
    simulated.add_argument("--model", type=Path, help="an ONNX file from `copark train`; default: the shipped one")
    simulated.add_argument("--kit", metavar="PROFILE", help="a shipped profile's name, a profile file, or ackermann")
    simulated.add_argument("--dbc", type=Path, metavar="FILE", help="that kit's DBC")
    simulated.add_argument("--ultrasonics", action="store_true", help="fit twelve sensors to the bumpers")
    simulated.add_argument("--lidars", action="store_true", help="fit the two LiDARs beside the cameras")
    simulated.add_argument("--simulator", choices=["prisms", "mujoco"], default="prisms", help="default: prisms")
    simulated.add_argument("--calibrated", type=Path, metavar="FILE", help="parameters from `copark calibrate`")
    driven, names = _Parser(add_help=False, parents=[simulated]), "copark, planner, hybrid, parking_e2e or your own"
    driven.add_argument("--policy", default="auto", help=f"{names}; default: auto, which is copark until it stalls")
    one_scene = _Parser(add_help=False, parents=[driven])
    one_scene.add_argument("--scene", type=Path, metavar="FILE", help="default: a generated bay")

    recorded = _Parser(add_help=False)
    recorded.add_argument("--raw-frames", action="store_true", help="record, and with the cameras' full frames")
    recorded.add_argument("--record", action="store_true", help="write a rosbag2 of each run, for `copark replay`")

    demo = command("demo", "park the simulated car through the ROS 2 graph and CAN", one_scene, recorded)
    demo.add_argument("--out", type=Path, default=Path("out/demo"), metavar="DIR", help="default: out/demo")

    spread = _Parser(add_help=False)
    spread.add_argument("--ray", metavar="HOST:PORT", help="spread the work over the Ray cluster with this head")

    many_scenes = _Parser(add_help=False, parents=[spread])
    many_scenes.add_argument("scenes", type=Path, metavar="SCENES", help="a scene file or a folder of them")
    many_scenes.add_argument("--out", type=Path, required=True, metavar="DIR")
    many_scenes.add_argument("--jobs", type=_whole(1, 1024), default=os.cpu_count(), help="default: one for each core")
    command("eval", "run the stack in lock-step over scenes", many_scenes, driven, recorded)
    compare = command("compare", "evaluate several policies on the same scenes", many_scenes, simulated)
    compare.add_argument("--policies", nargs="+", required=True, metavar="POLICY", help="as for eval")

    plan = command("plan", "find a path for each scene, with its obstacles known")
    plan.add_argument("scenes", type=Path, metavar="SCENES", help="a scene file or a folder of them")
    plan.add_argument("--out", type=Path, required=True, metavar="DIR")
    plan.add_argument("--clearance", type=float, metavar="M", help="insist on this; default: 0.1, or failing that less")

    slots = command("slots", "find painted slots in bird's-eye images that have the car in their middle")
    slots.add_argument("images", type=Path, metavar="IMAGES", help="an image file or a folder of them")
    slots.add_argument("--metres-per-pixel", type=_scale, required=True, metavar="M", help="such as 0.02 or 1/60")
    slots.add_argument("--out", type=Path, required=True, metavar="DIR")
    slots.add_argument("--model", type=Path, help="from `copark train slots`; default: the shipped one")

    scenes = command("scenes", "generate scenes", seeded)
    scenes.add_argument("--out", type=Path, required=True, metavar="DIR")
    scenes.add_argument("--count", type=_whole(1, 100_000), default=30, help="default: 30")
    scenes.add_argument("--kind", choices=["bay", "angled", "parallel"], default="", help="default: each in turn")
    scenes.add_argument("--fleet", action="store_true", help="a different vehicle in each scene")
    scenes.add_argument("--tight", action="store_true", help="narrow slots and dead ends")
    traffic = scenes.add_mutually_exclusive_group()
    traffic.add_argument("--people", action="store_true", help="one to three people walk down the aisle")
    lots = ["underground", "outdoor", "narrow"]
    traffic.add_argument("--template", choices=lots, help="that kind of car park's light, ground and traffic")
    scenes.add_argument("--from-bag", type=Path, metavar="BAG", help="rebuild a recording's manoeuvres instead")

    replay = command("replay", "run the stack on a bag's inputs, open loop, and compare with what it recorded")
    replay.add_argument("bags", type=Path, metavar="BAG", help="a bag, or a folder of them")
    replay.add_argument("--out", type=Path, default=Path("out/replay"), metavar="DIR", help="default: out/replay")
    replay.add_argument("--model", type=Path, help="another ONNX file")
    replay.add_argument("--params", type=Path, metavar="FILE", help="default: the recorded parameters")
    for option, form, purpose in (
        ("--set", "KEY=VALUE", "change one parameter, such as adapter.dead_band_deg=2"),
        ("--tolerance", "[SIGNAL=]AMOUNT", "such as 1e-4 for every number, or 'columns.*=0.05'"),
        ("--remap", "OURS:=THEIRS", "name a topic of another tool's bag, such as /imu/data:=/xsens/imu"),
    ):
        replay.add_argument(option, action="append", default=[], metavar=form, help=purpose)
    replay.add_argument("--node", metavar="NAME", help="run only this node, on its recorded inputs")
    slot = "for a bag without a goal: the slot's centre and heading, seen from where the car starts"
    replay.add_argument("--goal", type=float, nargs=3, metavar=("X", "Y", "YAW"), help=slot)
    replay.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    replay.add_argument("--save-baseline", action="store_true", help="keep the result of a bag that has only sensors")

    train = command("train", "train the policy from nothing, or resume", seeded, spread)
    stages = ["all", "see", "drive", "join", "polish", "sharpen", "tighten", "harden", "export", "hybrid", "slots"]
    stages += [
        "adapter",
        "weather",
        "self-play",
        "tyres",
        "at-random",
        "outcome",
        "int8",
        "master",
        "master-slots",
        "parking_e2e",
    ]
    train.add_argument("stage", nargs="?", default="all", choices=stages)
    train.add_argument("--from", dest="model", type=Path, metavar="MODEL", help="carry on from this ONNX file")
    train.add_argument(
        "--from-bags", type=Path, metavar="BAGS", help="recordings, to fine-tune vision or for parking_e2e"
    )
    train.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the checkpoints and copark.onnx")
    train.add_argument("--scenes", type=Path, help="your own, which make up a fifth of the training scenes")
    train.add_argument("--encoder", choices=["stre"], help="add the spatio-temporal encoder to the model's vision")
    train.add_argument("--size", choices=["small", "published"], help="of parking_e2e; default: small")
    train.add_argument("--concatenate", action="store_true", help="in parking_e2e, in place of the target query")
    train.add_argument("--share", type=float, default=1.0, help="scales the length of training; default: 1")

    attack = command("attack", "train a Disturber against a model, and write its failures as scenes", seeded, spread)
    attack.add_argument("--model", type=Path, help="an ONNX file from `copark train`; default: the shipped one")
    attack.add_argument("--scenes", type=Path, help="your own, in which to look for failures")
    attack.add_argument("--out", type=Path, required=True, metavar="DIR")
    attack.add_argument("--share", type=float, default=1.0, help="scales the length of training; default: 1")
    again = "how many to run again through the whole stack; default: 20"
    attack.add_argument("--check", type=_whole(0, 10_000), default=20, metavar="N", help=again)

    car = command("car", "run the simulated car in real time, for a stack started by ros2 launch", one_scene)
    car.add_argument("--out", type=Path, required=True, metavar="DIR", help="for its CAN port and parameter file")
    car.add_argument("--arm", action="store_true", help="press the car's arm button whenever the stack is ready")

    configured = _Parser(add_help=False)
    configured.add_argument("--params", type=Path, required=True, metavar="FILE", help="the car's parameter file")
    doctor = command("doctor", "check a car's configuration, sensors and bus; it never sends", configured)
    doctor.add_argument("--seconds", type=_whole(0, 3600), default=10, help="how long to listen; 0 checks only files")
    doctor.add_argument("--vision", action="store_true", help="also check vision against the range sensors")

    calibrate = command("calibrate", "fit a car's parameters to its recordings")
    calibrate.add_argument("bags", type=Path, metavar="BAG", help="a rosbag2, or a folder of them")
    calibrate.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the parameters and the report")
    calibrate.add_argument("--normalise", action="store_true", help="also refresh vision's normalisation statistics")
    calibrate.add_argument("--params", type=Path, metavar="FILE", help="the file to revise; default: the recorded one")
    calibrate.add_argument("--remap", action="append", default=[], metavar="OURS:=THEIRS", help="as for replay")
    calibrate.add_argument("--reference", metavar="TOPIC", help="a nav_msgs/Odometry in the bag, with the true motion")

    birdseye = command("birdseye", "stitch four camera images, to check their calibration", configured)
    birdseye.add_argument("images", type=Path, nargs=4, metavar="IMAGE", help="front, rear, left and right")
    birdseye.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .png or .jpg file")

    recorder = command("recorder", "keep the nodes' journals, as the launch files do", configured, recorded)
    recorder.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the bags")

    node = command("node", "run one node of the graph, as the launch files do", configured, recorded)
    node.add_argument("name")
    node.add_argument("--conductor", type=int, metavar="PID", help="take turns on the /clock of this parent demo")
    return parser


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # What follows --ros-args is for rclpy, which reads it from sys.argv.
    args = _parser().parse_args(argv[: argv.index("--ros-args")] if "--ros-args" in argv else argv)
    sys.dont_write_bytecode = False  # uv installs none, and compiling the libraries anew costs each node two seconds
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for library in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):  # their tasks are tiny, and idle threads spin
        os.environ.setdefault(library, "1")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", "64000000")  # a small file can unpack to gigabytes
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # nohup is respected
            signal.signal(ending, signal.default_int_handler)
    from copark_ros.core import cluster
    from copark_ros.core.files import InputError

    try:
        cluster.join(getattr(args, "ray", None))
        module = "training" if args.command in ("train", "attack") else "commands"
        return pkgutil.resolve_name(f"copark_ros.cli.{module}:run_{args.command}")(args)
    except InputError as error:
        print(f"copark: {' '.join(str(error).splitlines())}", file=sys.stderr)
    except OSError as error:
        print(f"copark: {error.filename or args.command}: {error.strerror or error}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 2


if __name__ == "__main__":
    sys.exit(main())
