"""Intervals over deals. The games of one deal are correlated, so a deal counts once."""

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

Interval = tuple[float, float]


def interval(by_deal: np.ndarray) -> Interval:
    """Student's 95% interval for the mean."""
    mean = float(by_deal.mean())
    reach = float(stdtrit(len(by_deal) - 1, 0.975) * by_deal.std(ddof=1) / np.sqrt(len(by_deal)))
    return mean - reach, mean + reach


def _gamma_quantile(share: float, mean: float, variance: float) -> float:
    return float(gammaincinv(mean**2 / variance, share) * variance / mean) if mean**2 and variance else mean


def regret_interval(by_deal: np.ndarray, unseen: float) -> Interval:
    """A 95% interval for the mean of costs that are never negative, and may be rare.

    Student's would be too narrow above, and empty if no deal had a cost. This one is after Fay and Feuer.
    For rare equal costs it tends to the exact Poisson one, and for common ones to Student's. Its upper end counts
    one more cost: of the size that makes up the variance, and at least `unseen`.
    """
    count, mean, spread = len(by_deal), float(by_deal.mean()), float(by_deal.var(ddof=1))
    variance = spread / count * float(stdtrit(count - 1, 0.975) / ndtri(0.975)) ** 2
    more = max(unseen, spread / mean if mean else 0) / count
    low, high = _gamma_quantile(0.025, mean, variance), _gamma_quantile(0.975, mean + more, variance + more**2)
    return min(low, mean), max(high, mean)
