"""What a search for the best reply needs to know of the pairing agent that it replies to."""

from typing import Any, Protocol

import numpy as np

from throwdown_env.games.pairing.game import Pairing


class Target(Protocol):
    sees: Pairing
    has_memory: bool
    # What is known of the agent beforehand. False is always safe, and only makes the search larger.
    is_deterministic: bool
    ignores_slots: bool  # It plays by value, wherever its pieces lie.
    ignores_order: bool  # It does not care which of the opponent's two pieces came first.
    only_compares: bool  # It minds only which pieces beat which, not their values.

    def fresh_memory(self, count: int) -> Any: ...
    def take_memory(self, memory: Any, rows: np.ndarray) -> Any: ...
    def ask(self, observations: np.ndarray, masks: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]: ...
