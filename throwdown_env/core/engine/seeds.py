"""One seed is split into streams that never affect each other."""

import secrets
from enum import IntEnum

import numpy as np

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputTypeError


class Purpose(IntEnum):
    """Each use of chance has streams of its own. A seed's results depend on these numbers."""

    DEALS = 0
    AGENTS = 1
    SEATING = 2
    REPLACEMENTS = 3  # of illegal actions


def checked_seed(seed: object) -> int | None:
    """Return a user's seed as an `int` from 0 on, or `None`."""
    if seed is None:
        return None
    if isinstance(seed, str):  # `whole_number` would read it.
        raise InputTypeError(f"seed must be a whole number or None, not {seed!r}")
    return whole_number("seed", seed, 0)


def seed_or_drawn(seed: object) -> int:
    """Return the seed, or draw one that can be reported, so that the work can be repeated."""
    checked = checked_seed(seed)
    return secrets.randbelow(2**31) if checked is None else checked


def streams(seed: int | None, count: int, purpose: Purpose, index: int = 0) -> np.ndarray:
    """Start `count` random streams. Stream `i` is the same whatever the count, and another `index` gives others."""
    sequence = np.random.SeedSequence(checked_seed(seed), spawn_key=(int(purpose), index))
    return sequence.generate_state(count, np.uint64)
