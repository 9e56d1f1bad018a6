"""95 % confidence intervals, as text."""

from collections.abc import Sequence

import numpy as np
from scipy import stats


def rate(hits: int, runs: int) -> str:
    low, high = stats.binomtest(int(hits), runs).proportion_ci(method="wilson")
    return f"{hits / runs:.1%} ({low:.1%} to {high:.1%}) of {runs}"


def mean(values: Sequence[float], digits: int = 3) -> str:
    if len(values) < 2:
        return f"{values[0]:.{digits}f}" if len(values) else "-"
    half = stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / len(values) ** 0.5
    return f"{np.mean(values):.{digits}f} ± {half:.{digits}f}"
