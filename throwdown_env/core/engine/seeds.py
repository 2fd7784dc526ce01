"""One seed, split into streams that never affect each other."""

import secrets
from enum import IntEnum
from typing import Any

import numpy as np

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputTypeError


class Purpose(IntEnum):
    DEALS = 0
    AGENTS = 1
    SEATING = 2
    REPLACEMENTS = 3


def checked_seed(seed: Any) -> int | None:
    if isinstance(seed, str):
        raise InputTypeError(f"seed must be a whole number or None, not {seed!r}")
    return None if seed is None else whole_number("seed", seed, 0)


def seed_or_drawn(seed: Any) -> int:
    """A seed that can be reported, so that the work can be repeated."""
    checked = checked_seed(seed)
    return secrets.randbelow(2**31) if checked is None else checked


def streams(seed: int | None, count: int, purpose: Purpose, index: int = 0) -> np.ndarray:
    """`count` random streams. Stream `i` is the same whatever the count."""
    sequence = np.random.SeedSequence(checked_seed(seed), spawn_key=(int(purpose), index))
    return sequence.generate_state(count, np.uint64)
