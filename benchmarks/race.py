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


_uncounted_seconds = 0.0


def off_the_clock(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, whose time a race does not count."""

    def call(*arguments: Any) -> Any:
        global _uncounted_seconds
        start, result = time.perf_counter(), function(*arguments)
        _uncounted_seconds += time.perf_counter() - start
        return result

    return call


def _clock() -> float:
    return time.perf_counter() - _uncounted_seconds


def _rate(contender: Contender, seconds: float) -> float:
    done, start = 0, _clock()
    while not done or _clock() - start < seconds:
        done += contender()
    return done / (_clock() - start)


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
            ratios = sorted(float(f"{own / peer:.3g}") for own, peer in zip(each, best, strict=True))
            results[name] |= {"ratio": median(ratios), "ratio_range": [ratios[0], ratios[-1]]}
    return results
