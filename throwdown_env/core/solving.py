"""What the games' solvers share."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.errors import InputError
from throwdown_env.support.display import Block, Result, signed


class TooLargeError(InputError):
    """No exact answer can be computed."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason, advice)
        self.reason = reason

    def __str__(self) -> str:
        return ". ".join(self.args)


def require_within(size: int, limit: int, game: Game, task: str) -> None:
    if size > limit:
        raise TooLargeError(
            f"{game.name} is too large {task}: about {Decimal(size):.1e} positions, and the limit is "
            f"{Decimal(limit):.1e}",
            "`throwdown evaluate` gives an estimate at any size",
        )


@dataclass(frozen=True)
class Solution(Result):
    """A game's value under perfect play.

    Attributes:
        game: The GAME.
        value: The expected return of the seat that moves first.
        method: How it was solved.
        gap: 0 if the value is exact. With hidden hands it is the middle of two bounds, which lie this far apart.
        turns: In a solo game, the fewest expected turns.
        note: What the value assumes, if anything.
    """

    game: str
    value: float
    method: str
    gap: float = 0.0
    turns: float | None = None
    note: str | None = None

    def _blocks(self, width: int) -> list[Block]:
        whose = " for the seat that moves first" if self.turns is None else ""
        low, high = (signed(self.value + side * self.gap / 2, 6) for side in (-1, 1))
        lines = (
            f"{self.game}, solved by {self.method}",
            f"Perfect play returns {signed(self.value, 6)}{whose}.",
            self.gap and f"Both best responses bound it: {low} to {high}, a gap of {self.gap:.6f}.",
            self.turns and f"That is {self.turns:.6f} turns on average.",
            self.note,
        )
        return [line for line in lines if isinstance(line, str)]


class Oracle(Protocol):
    """Action values from the mover's observation alone. `play --hints` shows them."""

    unit: str  # a template for a regret and its plural s
    tolerance: float  # A smaller regret is within the error of the solver.

    @property
    def view(self) -> dict[str, bool]: ...

    def action_values(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(N, A): higher is better. Only differences between legal actions mean anything."""


def regrets(oracle: Oracle, observation: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(A,): 0 for a best move, and infinite for a masked one."""
    values = np.where(mask != 0, oracle.action_values(observation[None], mask[None])[0], -np.inf)
    shortfall = values.max() - values
    return np.where(shortfall <= oracle.tolerance, 0, shortfall)
