"""What both encoders share."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from throwdown_env.compiled import inlined

MAX_LEAD = 8  # A larger lead counts as this one.


class Encoder(ABC):
    name: ClassVar[str]
    n_features: int
    n_choices: int

    @abstractmethod
    def encode(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features (N, F) float32, and each action's choice (N, A); `n_choices` for an action not to be taken."""


@inlined
def hot_index(seen: np.ndarray, start: int, length: int) -> int:
    """Where the one lies in a one-hot part."""
    found = 0
    for index in range(length):
        found += index * seen[start + index]
    return min(found, length - 1)
