"""Vision's errors in each weather, for models with either encoder, on the same rendered clips of new scenes.

python benchmarks/encoders.py MODEL... [--scenes 30]
"""

import argparse
from pathlib import Path

import torch

from copark_ros.policy.interface import FRAMES
from copark_ros.sim.disturbances import parse_disturbances
from copark_ros.training import recipe, seeing
from copark_ros.training.ppo import training_scene
from copark_ros.training.vision_data import render, wandering_poses

WEATHERS = ("gamma=1", "gamma=0.4", "blur=0.5", "dirt=0.3", "rain=light", "rain=moderate")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--scenes", type=int, default=30)
    args = parser.parse_args()
    torch.set_num_threads(1)
    visions = {model: recipe.reopened(model, 0)[0] for model in args.models}
    scenes = [training_scene("encoders", index) for index in range(args.scenes)]
    poses = wandering_poses(scenes, 0)
    for weather in WEATHERS:
        clips = render(scenes, poses, 0, weather=parse_disturbances([weather]).weather, frames=FRAMES)
        for model, vision in visions.items():
            newest = clips._replace(views=clips.views[..., : 3 * vision.frames])
            found = ", ".join(f"{name} {each:.4f}" for name, each in seeing.measure(vision, newest).items())
            print(f"{weather}, {model}: {found}", flush=True)


if __name__ == "__main__":
    main()
