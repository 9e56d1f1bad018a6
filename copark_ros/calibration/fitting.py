"""Least squares that knows when a drive says too little."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.optimize import approx_fprime, least_squares

from copark_ros.core.geometry import Array

LEAST_BLOCKS = 4
LEAST_GAIN = 0.02  # of the error on what was held back
SURE_ERRORS, SURE_SLACK = 4, 3  # a change of so many standard errors may have so many times the tolerance
ALIKE_ROWS = 10  # neighbouring errors are not independent


class Unknown(NamedTuple):
    name: str
    value: float  # as the parameters have it
    spread: float  # how wrong that may well be
    tolerance: float = math.inf  # the standard error at which a fit is believed
    advice: str = ""  # how to drive so that it shows
    most: float = math.inf  # if a fit moves it farther, the model does not hold, and nothing is believed


class Fit(NamedTuple):
    """`values` has every unknown; those not in `found` are as they were. The errors are root mean squares."""

    values: dict[str, float]
    found: frozenset[str]
    lacking: tuple[Unknown, ...]
    before: float
    after: float
    helps: bool


def _solve(
    errors: Callable[..., Array], unknowns: Sequence[Unknown], noise: float, rows: Array, blocks: Array, *guesses: Array
) -> tuple[Array, Array]:
    """The values, and their standard errors."""
    start, spread = (np.array([getattr(each, part) for each in unknowns]) for part in ("value", "spread"))

    def residuals(moves: Array) -> Array:
        return np.concatenate([np.nan_to_num(errors(*start + moves * spread)[rows]) / noise, moves])

    def slopes(moves: Array) -> Array:
        return approx_fprime(moves, residuals, 0.01).reshape(-1, len(moves))

    solve = partial(least_squares, residuals, jac=slopes, loss="soft_l1", f_scale=2, ftol=1e-5)
    best = min((solve((guess - start) / spread) for guess in guesses), key=lambda each: each.cost)
    inverse = np.linalg.inv(best.jac.T @ best.jac)
    # How much the blocks disagree shows what the model lacks, which the noise alone does not.
    pulls = np.zeros((blocks.max() + 1, len(start)))
    np.add.at(pulls, blocks[rows], (best.jac * np.clip(best.fun, -2, 2)[:, None])[: rows.sum()])
    variance = np.diag(inverse @ pulls.T @ pulls @ inverse) + np.minimum(1, ALIKE_ROWS * np.diag(inverse))
    return start + best.x * spread, np.sqrt(variance) * spread


def fit(errors: Callable[..., Array], unknowns: Sequence[Unknown], noise: float, blocks: Array) -> Fit:
    """`errors` takes the unknowns in order, and gives NaN in the rows that say nothing.

    `blocks` number the rows by the few seconds that they belong to. Every other block is held back to judge the fit.
    """
    names, given = [each.name for each in unknowns], np.array([each.value for each in unknowns])
    tolerance, spread = np.array([(each.tolerance, each.spread) for each in unknowns]).T
    # A row that a delay can push over the edge of the data would make a cliff for the solver.
    rows = np.isfinite(sum(errors(*given + way * spread) for way in (-1, 0, 1)))
    kept, blocks = np.unique(np.where(rows, blocks, -1), return_inverse=True)
    wanted, found, best = np.isfinite(tolerance), np.zeros(len(names), bool), given
    verdict = math.nan, math.nan, False
    if (kept >= 0).sum() >= LEAST_BLOCKS:
        held_back = rows & (blocks % 2 == 1)
        # From either side, since a servo's limits make hollows that are not the lowest.
        trial, _ = _solve(errors, unknowns, noise, rows & ~held_back, blocks, given - spread / 3, given + spread / 3)
        best, doubt = _solve(errors, unknowns, noise, rows, blocks, trial)
        found = wanted & (doubt <= tolerance * np.where(np.abs(best - given) > SURE_ERRORS * doubt, SURE_SLACK, 1))
        found &= (np.abs(best - given) <= [each.most for each in unknowns]).all()
    if found.any():
        # What is no parameter of the stack's is granted to both sides.
        sides = [np.abs(errors(*np.where(old, given, trial))[held_back]) for old in (wanted, wanted & ~found)]
        before, after = (math.sqrt(np.nanmean(each**2)) for each in sides)
        verdict = before, after, bool(np.nanmean(sides[1]) < (1 - LEAST_GAIN) * np.nanmean(sides[0]))
    values = dict(zip(names, np.where(found, best, given).tolist(), strict=True))
    return Fit(values, frozenset(compress(names, found)), tuple(compress(unknowns, wanted & ~found)), *verdict)
