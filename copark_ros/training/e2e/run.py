"""One run of `copark train parking_e2e`, from its options to its report."""

from dataclasses import replace
from pathlib import Path

import torch

from copark_ros.training import recipe
from copark_ros.training.e2e.imitation import FROM_NOTHING, FROZEN, JOINT, Network, export, imitate, measure
from copark_ros.training.e2e.lift import SIZES
from copark_ros.training.int8 import quantise

MODEL_NAME = "parking_e2e.onnx"


def run_imitation(
    model: Path,
    bags: Path | None,
    folder: Path,
    share: float,
    seed: int,
    own: recipe.Scenes,
    size_name: str,
    query: bool,
) -> str:
    """`model` gives the teacher, and the small size its encoder."""
    size, recorded = replace(SIZES[size_name], target_query=query), None
    if size.efficient_net:
        recipe.need_gpu("the published size", share)
    recipe.begin(folder, share, seed, own)
    if bags:
        from copark_ros.training.e2e.manoeuvres import read_demonstrations  # it needs rclpy

        recorded = read_demonstrations(bags, model.absolute(), size.waypoints)
    start = model.read_bytes() + repr(size).encode() + (recorded[0].goal.tobytes() if recorded else b"")
    recipe.claim_start(folder, start, f"{model} with this size and these bags")
    vision, teacher = recipe.single_framed(model, seed)
    torch.manual_seed(seed)
    network, stages = Network(size, vision), [FROM_NOTHING] if size.efficient_net else [FROZEN, JOINT]
    imitate(folder, network, teacher, [recipe.scaled(each, share, seed, own) for each in stages], recorded)
    export(network, folder / MODEL_NAME)
    if not (size.efficient_net or recorded):  # the ranges of rendered views need not hold for a real car's
        quantise(folder / MODEL_NAME, recipe.all_weathers(share, seed), folder / MODEL_NAME)
    lines = [f"Wrote {folder / MODEL_NAME}"]
    if recorded:
        found = ", ".join(f"{name} {each:.2f} m" for name, each in measure(network, recorded[1]).items())
        lines.insert(0, f"Learnt from {len(recorded[0].goal)} moments. On {len(recorded[1].goal)} held back: {found}")
    return "\n".join(lines)
