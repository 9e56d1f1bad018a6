"""The closed-loop metrics that ParkingE2E names, with confidence intervals."""

from copark_ros.harness import intervals
from copark_ros.harness.score import HEADING_LIMIT_DEG, POSITION_LIMIT_M, Score


def points(score: Score) -> float:
    """100, less a quarter for each error that reaches its limit. Over a line, half of that; else nothing."""
    errors = score.position_m / POSITION_LIMIT_M + score.heading_deg / HEADING_LIMIT_DEG
    return {"parked": 1.0, "over_line": 0.5}.get(score.verdict, 0.0) * max(0.0, 100 - 25 * errors)


def closed_loop(scores: list[Score]) -> dict[str, str]:
    parked, runs = [each for each in scores if each.verdict == "parked"], len(scores)
    over = sum(each.verdict == "over_line" for each in scores)
    return {
        "PSR, parked": intervals.rate(len(parked), runs),
        "NSR, not in the slot": intervals.rate(runs - len(parked) - over, runs),
        "PVR, over a line": intervals.rate(over, runs),
        "contact": intervals.rate(sum(each.verdict == "contact" for each in scores), runs),
        "APE, metres": intervals.mean([each.position_m for each in parked]),
        "AOE, degrees": intervals.mean([each.heading_deg for each in parked], 2),
        "APS, of 100": intervals.mean([points(each) for each in scores], 1),
        "seconds": intervals.mean([each.duration_s for each in parked], 1),
    }
