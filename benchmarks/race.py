"""Timing contenders in turns, so that a busy machine slows them all alike."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

# Does a short stretch of work, and returns how many steps or games that was.
Contender = Callable[[], int]


@dataclass(frozen=True)
class Pace:
    rounds: int
    seconds: float  # for each contender in each round


def _rate(contender: Contender, seconds: float) -> float:
    done, start = 0, time.perf_counter()
    while not done or time.perf_counter() - start < seconds:
        done += contender()
    return done / (time.perf_counter() - start)


def race(contenders: dict[str, Contender], pace: Pace, peers: tuple[str, ...] = ()) -> dict[str, dict[str, Any]]:
    """Each one's median rate. With `peers`, also its ratio to the fastest of them, taken round by round."""
    for contender in contenders.values():  # Warm-up, with all compiling.
        contender()
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(pace.rounds):
        for name, contender in contenders.items():
            rates[name].append(_rate(contender, pace.seconds))
    results: dict[str, dict[str, Any]] = {name: {"per_second": round(median(each))} for name, each in rates.items()}
    if peers:
        best = rates[max(peers, key=lambda peer: median(rates[peer]))]
        for name, each in rates.items():
            ratios = sorted(round(own / peer, 2) for own, peer in zip(each, best, strict=True))
            results[name] |= {"ratio": round(median(ratios), 2), "ratio_range": [ratios[0], ratios[-1]]}
    return results
