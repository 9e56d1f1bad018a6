"""The subcommands that train. Heavy imports wait inside the one that needs them."""

import importlib.util
import math
import os
from argparse import Namespace

from copark_ros.cli.commands import write_scenes
from copark_ros.core.files import InputError


def _check_training(args: Namespace) -> None:
    if not (math.isfinite(args.share) and args.share > 0):
        raise InputError(f"--share {args.share}: give a number above 0")
    if getattr(args, "stage", "") != "adapter" and not importlib.util.find_spec("torch"):
        raise InputError(f"training needs PyTorch; run `uv run --extra train copark {args.command} ...`")


def run_attack(args: Namespace) -> int:
    _check_training(args)
    from copark_ros.core.settings import SHIPPED_MODEL, PolicySettings
    from copark_ros.harness.evaluate import evaluate
    from copark_ros.harness.run import Conditions
    from copark_ros.sim.scene import load_scenes
    from copark_ros.training import recipe

    model, own = (
        (args.model or SHIPPED_MODEL).absolute(),
        tuple(load_scenes(args.scenes).values()) if args.scenes else (),
    )
    args.out.mkdir(parents=True, exist_ok=True)
    report, found = recipe.run_attack(model, args.out, args.share, args.seed, own)
    print("In the training environment:", *report, sep="\n  ")
    write_scenes(found, args.out / "scenes")
    if checked := {scene.name: scene for scene in found[: args.check]}:
        conditions = Conditions(args.seed, policy=PolicySettings(name="copark", model=model))
        verdicts = [
            each.verdict
            for each in evaluate(checked, args.out / "checked", conditions, os.cpu_count() or 1).scores.values()
        ]
        print(
            f"Through the whole stack, {len(verdicts) - verdicts.count('parked')} of the first {len(verdicts)} fail "
            f"too, {verdicts.count('contact')} by contact: {args.out / 'checked' / 'report.html'}"
        )
    return 0


def _train_adapter(args: Namespace) -> int:
    if args.model or args.scenes:
        raise InputError("the adapter trains only on its own cars; leave out --from and --scenes")
    from copark_ros.training.adapting import train_adapter

    args.out.mkdir(parents=True, exist_ok=True)
    print(train_adapter(args.out / "adapter.npz", args.share, args.seed))
    return 0


def run_train(args: Namespace) -> int:
    _check_training(args)
    if args.stage.endswith("slots") and args.scenes:
        raise InputError("--scenes: the slot finder trains only on its own car parks; leave that out")
    if (args.size or args.concatenate) and args.stage != "parking_e2e":
        raise InputError("--size and --concatenate go with the stage parking_e2e")
    if args.stage == "parking_e2e" and args.ray:
        raise InputError("--ray: parking_e2e renders where its student learns; leave that out")
    if args.from_bags and args.stage != "parking_e2e" and (args.stage != "all" or args.scenes):
        raise InputError("--from-bags trains vision alone, on those bags; leave out the stage and --scenes")
    if args.encoder and args.stage not in ("weather", "master"):
        raise InputError("--encoder goes with the stages weather and master")
    if args.stage == "adapter":
        return _train_adapter(args)
    from copark_ros.core.settings import SHIPPED_MODEL
    from copark_ros.sim.scene import load_scenes
    from copark_ros.training import recipe

    own = tuple(load_scenes(args.scenes).values()) if args.scenes else ()
    if args.model and args.model.resolve() == (args.out / recipe.MODEL_NAME).resolve():
        raise InputError(f"{args.model}: the new model would replace this one; choose another --out folder")
    args.out.mkdir(parents=True, exist_ok=True)
    if args.stage == "parking_e2e":
        from copark_ros.training.e2e.run import run_imitation

        form = args.size or "small", not args.concatenate
        print(run_imitation(args.model or SHIPPED_MODEL, args.from_bags, args.out, args.share, args.seed, own, *form))
    elif args.from_bags:
        print(recipe.run_on_bags(args.from_bags, args.model or SHIPPED_MODEL, args.out, args.share, args.seed))
    elif args.stage == "hybrid" and not args.model:
        recipe.run_hybrid(args.out, args.share, args.seed, own)
    elif args.stage.endswith("slots") and not args.model:
        recipe.run_slots(args.out, args.share, args.seed, master=args.stage != "slots")
    elif args.stage == "int8":
        recipe.run_int8(args.model or SHIPPED_MODEL, args.out, args.share, args.seed)
    elif args.stage in recipe.VISION_ALONE:
        stre = args.encoder == "stre"
        recipe.retrain_vision(args.model or SHIPPED_MODEL, args.stage, args.out, args.share, args.seed, own, stre)
    elif args.stage in recipe.DRIVER_ALONE:
        recipe.retrain_driver(args.model or SHIPPED_MODEL, args.stage, args.out, args.share, args.seed, own)
    elif args.model:
        recipe.carry_on(args.model, args.stage, args.out, args.share, args.seed, own)
    elif args.stage == "all":
        recipe.run_all(args.out, args.share, args.seed, own)
    else:
        recipe.run_stage(args.stage, args.out, args.share, args.seed, own)
    return 0
