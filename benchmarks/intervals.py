"""95 % confidence intervals, as the benchmarks print them."""

from collections.abc import Sequence

import numpy as np
from scipy import stats


def rate(hits: int, runs: int) -> str:
    low, high = stats.binomtest(int(hits), runs).proportion_ci(method="wilson")
    return f"{hits / runs:.1%} ({low:.1%} to {high:.1%}) of {runs}"


def mean(values: Sequence[float], digits: int = 3) -> str:
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):.{digits}f} ± {half:.{digits}f}"
