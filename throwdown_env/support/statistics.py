"""This module computes 95% intervals over deals or over seeds.

A deal is the random start of a game. The games of one deal are correlated, so a deal counts once: `by_deal` holds one
mean for each.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

Interval = tuple[float, float]
_N_RESAMPLES = 10_000


def interval(sample: np.ndarray) -> Interval:
    """Return Student's 95% interval for the mean of two or more independent values: one for each deal, or each seed."""
    n_values = len(sample)
    mean = float(sample.mean())
    quantile = stdtrit(n_values - 1, 0.975)
    half_width = float(quantile * sample.std(ddof=1) / np.sqrt(n_values))
    return mean - half_width, mean + half_width


def _gamma_quantile(probability: float, mean: float, variance: float) -> float:
    """Return a quantile of the gamma distribution that has this mean and this variance."""
    if mean**2 == 0 or variance == 0:  # The square of a tiny mean rounds to zero.
        return mean
    shape = mean**2 / variance
    return float(gammaincinv(shape, probability) * variance / mean)


def regret_interval(by_deal: np.ndarray, unseen: float) -> Interval:
    """Return a 95% interval for the mean of costs that are never negative, and may be rare.

    Student's would be too narrow above, and empty if no deal had a cost. This one is after Fay and Feuer.
    For rare equal costs it tends to the exact Poisson one, and for common ones to Student's. Its upper end supposes
    that one more deal had a cost of the typical size, which is the variance over the mean.

    Args:
        by_deal: The mean cost of each of two or more deals.
        unseen: The least size of that supposed cost. It matters where no deal has shown one.
    """
    n_deals = len(by_deal)
    mean = float(by_deal.mean())
    sample_variance = float(by_deal.var(ddof=1))
    # The variance is widened, so that for common costs the interval tends to Student's and not to the normal one.
    student_over_normal = float(stdtrit(n_deals - 1, 0.975) / ndtri(0.975))
    variance_of_mean = sample_variance / n_deals * student_over_normal**2
    low = _gamma_quantile(0.025, mean, variance_of_mean)

    typical_cost = sample_variance / mean if mean else 0
    rise_of_mean = max(unseen, typical_cost) / n_deals  # from one more cost
    high = _gamma_quantile(0.975, mean + rise_of_mean, variance_of_mean + rise_of_mean**2)
    return min(low, mean), max(high, mean)


class Estimate(NamedTuple):
    """An estimate is a mean, the variance of that mean, and the degrees of freedom of the variance."""

    mean: float
    variance: float
    degrees_of_freedom: float


def estimate_from_sample(sample: np.ndarray) -> Estimate:
    """Estimate a mean from independent draws."""
    variance_of_mean = float(sample.var(ddof=1)) / len(sample)
    return Estimate(float(sample.mean()), variance_of_mean, degrees_of_freedom=len(sample) - 1)


def estimate_from_interval(mean: float, ci95: Interval | None) -> Estimate:
    """Recover the estimate behind a 95% interval over many deals. Without an interval, the mean is exact."""
    if not ci95:
        return Estimate(mean, variance=0.0, degrees_of_freedom=math.inf)
    low, high = ci95
    half_width = (high - low) / 2
    standard_error = float(half_width / ndtri(0.975))
    return Estimate(mean, standard_error**2, degrees_of_freedom=math.inf)


def difference_interval(one: Estimate, other: Estimate) -> Interval:
    """Return Welch's 95% interval for the first mean minus the second. The two must be independent."""
    difference = one.mean - other.mean
    variance = one.variance + other.variance
    # The degrees of freedom are Welch and Satterthwaite's. With infinitely many, the distribution is the normal one.
    denominator = one.variance**2 / one.degrees_of_freedom + other.variance**2 / other.degrees_of_freedom
    if denominator:
        quantile = stdtrit(variance**2 / denominator, 0.975)
    else:
        quantile = ndtri(0.975)
    half_width = float(quantile) * math.sqrt(variance)
    return difference - half_width, difference + half_width


def stratified_interval(strata: Sequence[np.ndarray]) -> Interval:
    """Return a 95% percentile bootstrap interval for the mean of the strata's means. Each is resampled on its own."""
    generator = np.random.default_rng(0)  # The same runs then give the same table.
    means_by_stratum = []
    for stratum in strata:
        resamples = generator.choice(stratum, (_N_RESAMPLES, len(stratum)))
        means_by_stratum.append(resamples.mean(axis=1))
    overall_means = np.mean(means_by_stratum, axis=0)
    low, high = np.quantile(overall_means, [0.025, 0.975])
    return float(low), float(high)
