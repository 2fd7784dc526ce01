"""Intervals over deals. The games of one deal are correlated, so a deal counts once."""

import numpy as np
from scipy.special import stdtrit

Interval = tuple[float, float]


def interval(by_deal: np.ndarray) -> Interval:
    """Student's 95% interval for the mean."""
    mean = float(by_deal.mean())
    reach = float(stdtrit(len(by_deal) - 1, 0.975) * by_deal.std(ddof=1) / np.sqrt(len(by_deal)))
    return mean - reach, mean + reach
