"""Writes results and the HTML pages. Each page is one file that needs no network."""

import json
from dataclasses import asdict
from functools import cache
from itertools import count
from pathlib import Path

import jinja2

from copark_ros.core.files import InputError
from copark_ros.harness.film import Film
from copark_ros.harness.run import Run
from copark_ros.harness.score import Score, summarise
from copark_ros.policy.cache_values import SCALES
from copark_ros.sim.scene import Scene


@cache
def pages() -> jinja2.Environment:
    return jinja2.Environment(loader=jinja2.PackageLoader("copark_ros.harness", "pages"), autoescape=True)


def prepare_folder(out: Path, names: list[str]) -> None:
    """Results share their inputs' names, so refuse to overwrite anything that is not a result."""
    out.mkdir(parents=True, exist_ok=True)
    for path in (out / f"{name}.json" for name in names):
        if path.exists() and not path.read_bytes().startswith(b'{"outcome"'):
            raise InputError(f"{path}: a result would overwrite this file; choose another --out folder")


def write_result(path: Path, run: Run) -> None:
    path.write_text(json.dumps(run.to_json()), encoding="utf-8")


def write_replay(path: Path, name: str, scene: Scene, score: Score, film: Film) -> None:
    local = scene.seen_from(scene.start)
    data = {"scene": local.model_dump(), "hull": local.vehicle.hull, "frames": film.frames}
    page = pages().get_template("replay.html").render(name=name, score=score, data=data, cache=list(SCALES))
    path.write_text(page, encoding="utf-8", errors="replace")


def replay_path(out: Path, name: str) -> Path:
    return out / "replays" / f"{name}.html"


def bag_path(out: Path, name: str) -> Path:
    """A recording is never overwritten: a later one gets a number."""
    paths = (out / (name if n == 1 else f"{name}.{n}") for n in count(1))
    return next(path for path in paths if not path.exists())


def tabulate(scores: dict[str, Score]) -> dict[str, dict[str, str]]:
    """A row for all runs and, where names such as bay-007 fall into a few groups, one for each group."""
    groups: dict[str, list[Score]] = {}
    for name, each in scores.items():
        groups.setdefault(name.rstrip("0123456789").rstrip("-_ ") or "numbered", []).append(each)
    shown = groups if 1 < len(groups) <= 8 else {}
    return {**{name: summarise(group) for name, group in shown.items()}, "all scenes": summarise(list(scores.values()))}


def write_summary(out: Path, scores: dict[str, Score], metrics: dict[str, str], conditions: str) -> None:
    runs = [
        {"name": name, "has_replay": replay_path(out, name).exists(), **asdict(each)}
        for name, each in sorted(scores.items(), key=lambda item: item[1].verdict == "parked")
    ]
    page = (
        pages()
        .get_template("summary.html")
        .render(table=tabulate(scores), metrics=metrics, runs=runs, conditions=conditions)
    )
    (out / "report.html").write_text(page, encoding="utf-8", errors="replace")


def write_comparison(out: Path, metrics: dict[str, dict[str, str]]) -> list[list[str]]:
    """Returns its table, which has a column for each policy."""
    titles = dict.fromkeys(title for each in metrics.values() for title in each)
    rows = [
        ["simulated", *metrics],
        *([title, *(each.get(title, "-") for each in metrics.values())] for title in titles),
    ]
    (out / "report.html").write_text(pages().get_template("comparison.html").render(rows=rows), encoding="utf-8")
    return rows
