"""The scene file: a car, where it starts, where it should park and what stands round it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from copark_ros.core.files import InputError, listed, load_json
from copark_ros.core.geometry import Array, Pose, rectangle, relative, transform
from copark_ros.core.vehicle import Vehicle
from copark_ros.sim.disturbances import Disturbances

MAX_POINTS = 20_000
MAX_MOVERS = 100
POST_M = 0.05  # how thick a one-point obstacle is

Coordinate = Annotated[float, Field(ge=-1e11, le=1e11)]
Point = tuple[Coordinate, Coordinate]
Size = Annotated[float, Field(gt=0, le=30)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Obstacle(Part):
    kind: Literal["car", "wall", "pillar", "kerb", "cone", "unknown"] = "unknown"
    points: list[Point] = Field(min_length=1)
    height_m: float = Field(default=1.5, gt=0, le=100)
    closed: bool = True

    @property
    def outline(self) -> tuple[Array, bool]:
        """The corners, and whether they enclose an area."""
        points = np.array(self.points)
        if (points == points[0]).all():  # with no width, no sensor could see it
            return points[0] + POST_M / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), True
        return points, self.closed and len(points) > 2


class Mover(Part):
    kind: str = "person"
    size_m: tuple[Size, Size]
    track: list[tuple[float, Coordinate, Coordinate, float]] = Field(min_length=1)

    @field_validator("track")
    @classmethod
    def _in_order(cls, track: list[tuple[float, ...]]) -> list[tuple[float, ...]]:
        if np.any(np.diff([row[0] for row in track]) < 0):
            raise ValueError("times go backwards; sort the rows [t, x, y, yaw] by t")
        return track


class Scene(Part):
    format: Literal[1] = 1
    name: str = ""
    vehicle: Vehicle
    start: tuple[Coordinate, Coordinate, float]
    goal: tuple[Coordinate, Coordinate, float]
    obstacles: list[Obstacle]
    slots: list[Annotated[list[Point], Field(min_length=3)]] = []
    movers: list[Mover] = Field(default=[], max_length=MAX_MOVERS)
    time_limit_s: float = Field(default=90, gt=0, le=600)
    disturbances: dict[str, Any] = {}  # as for --disturb, which overrides them

    @field_validator("disturbances")
    @classmethod
    def _known(cls, given: dict[str, Any]) -> dict[str, Any]:
        return Disturbances.model_validate(given).model_dump(exclude_unset=True)

    @field_validator("vehicle", mode="before")
    @classmethod
    def _allow_extra_keys(cls, given: Any) -> Any:
        return {key: given[key] for key in Vehicle.model_fields if key in given} if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _within_limits(self) -> "Scene":
        if sum(len(obstacle.points) for obstacle in self.obstacles) + sum(map(len, self.slots)) > MAX_POINTS:
            raise ValueError(f"obstacles: more than {MAX_POINTS} points with the slots; simplify the outlines")
        return self

    def seen_from(self, origin: Pose) -> "Scene":
        """The same scene in the frame of `origin`. Subtracting first keeps far-away coordinates exact."""

        def moved(points: list[Point]) -> list[tuple[float, ...]]:
            return list(map(tuple, transform((0, 0, -origin[2]), np.array(points) - origin[:2]).tolist()))

        def moved_track(mover: Mover) -> list[tuple[float, ...]]:
            return [(t, *relative(origin, (x, y, yaw))[:2], yaw - origin[2]) for t, x, y, yaw in mover.track]

        return self.model_copy(
            update={
                "start": relative(origin, self.start),
                "goal": relative(origin, self.goal),
                "obstacles": [each.model_copy(update={"points": moved(each.points)}) for each in self.obstacles],
                "slots": [moved(slot) for slot in self.slots],
                "movers": [each.model_copy(update={"track": moved_track(each)}) for each in self.movers],
            }
        )

    def edges(self) -> Array:
        """Every obstacle edge as a row of x0, y0, x1, y1."""
        rows = [edges_of(*obstacle.outline) for obstacle in self.obstacles]
        return np.concatenate([np.empty((0, 4)), *rows])


def edges_of(corners: Array, closed: bool) -> Array:
    ends = np.concatenate([corners[1:], corners[:1]])
    return np.concatenate([corners, ends], axis=1)[: len(corners) - (not closed)]


def load_scene(path: Path) -> Scene:
    scene = load_json(Scene, path)
    car = shapely.Polygon(rectangle(scene.start, scene.vehicle.hull))
    for n, (corners, closed) in enumerate(obstacle.outline for obstacle in scene.obstacles):
        if car.intersects(shapely.Polygon(corners) if closed else shapely.LineString(corners)):
            raise InputError(f"{path}: start: the car touches obstacles[{n}]; move one of them")
    return scene


def load_scenes(path: Path) -> dict[str, Scene]:
    """A scene file, or every one in a folder, by file name."""
    files = listed(path, (".json",), ".json scenes; make some with `copark scenes`")
    return {name: load_scene(file) for name, file in files.items()}
