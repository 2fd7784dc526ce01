"""Intervals over deals or over seeds. The games of one deal are correlated, so a deal counts once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

Interval = tuple[float, float]
_N_RESAMPLES = 10_000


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


class Estimate(NamedTuple):
    """A mean, the variance of that mean, and the degrees of freedom of the variance."""

    mean: float
    variance: float
    freedom: float


def estimate_from_sample(sample: np.ndarray) -> Estimate:
    return Estimate(float(sample.mean()), float(sample.var(ddof=1)) / len(sample), len(sample) - 1)


def estimate_from_interval(mean: float, ci95: Interval | None) -> Estimate:
    """Recover the estimate behind a 95% interval over many deals. Without an interval, the mean is exact."""
    reach = (ci95[1] - ci95[0]) / 2 if ci95 else 0
    return Estimate(mean, float(reach / ndtri(0.975)) ** 2, math.inf)


def difference_interval(one: Estimate, other: Estimate) -> Interval:
    """Return Welch's 95% interval for the first mean minus the second. The two must be independent."""
    difference = one.mean - other.mean
    variance = one.variance + other.variance
    inverse_freedom = one.variance**2 / one.freedom + other.variance**2 / other.freedom
    quantile = stdtrit(variance**2 / inverse_freedom, 0.975) if inverse_freedom else ndtri(0.975)
    reach = float(quantile) * math.sqrt(variance)
    return difference - reach, difference + reach


def stratified_interval(strata: Sequence[np.ndarray]) -> Interval:
    """Return a 95% percentile bootstrap interval for the mean of the strata's means. Each is resampled on its own."""
    generator = np.random.default_rng(0)  # The same runs then give the same table.
    resampled_means = [generator.choice(stratum, (_N_RESAMPLES, len(stratum))).mean(1) for stratum in strata]
    low, high = np.quantile(np.mean(resampled_means, axis=0), [0.025, 0.975])
    return float(low), float(high)
