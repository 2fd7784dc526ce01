"""What the games' solvers share."""

from dataclasses import InitVar, dataclass, field
from decimal import Decimal
from typing import Any, Protocol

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
        deals: If the value is the mean over a sample of deals, each solved exactly, how many. Else `None`.
        seed: The one that repeats that sample.
        exact: False with a `gap` or a sample.
        ci95: `None` if the value is exact. With a `gap` the two bounds, which hold with certainty. With a sample,
            Student's 95% interval.
    """

    game: str
    value: float
    method: str
    gap: float = 0.0
    turns: float | None = None
    note: str | None = None
    deals: int | None = None
    seed: int | None = None
    interval: InitVar[tuple[float, float] | None] = None
    exact: bool = field(init=False)
    ci95: tuple[float, float] | None = field(init=False)

    def __post_init__(self, interval: tuple[float, float] | None) -> None:
        bounds = (self.value - self.gap / 2, self.value + self.gap / 2)
        vars(self).update(exact=not (self.gap or interval), ci95=bounds if self.gap else interval)

    def _blocks(self, width: int) -> list[Block]:
        whose = " for the seat that moves first" if self.turns is None else ""
        digits = 3 if self.deals else 6
        low, high = (signed(each, digits) for each in self.ci95 or (0, 0))
        lines = (
            f"{self.game}, solved by {self.method}",
            f"Perfect play returns {signed(self.value, digits)}{whose}.",
            self.deals
            and f"That is not exact, but the mean over {self.deals:,} deals (95% interval: {low} to {high}).",
            self.gap and f"Both best responses bound it: {low} to {high}, a gap of {self.gap:.6f}.",
            self.turns and f"That is {self.turns:.6f} turns on average.",
            self.note,
        )
        return [line for line in lines if isinstance(line, str)]


class Oracle(Protocol):
    """Action values under perfect play. They use all that the mover has been shown, and nothing else."""

    unit: str  # of `hint_values`: a template for a regret and its plural s
    tolerance: float  # A smaller regret is within the error of the solver.

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """float64 (N, A): the mover's return still to come, and NaN where masked.

        `rows` are C-contiguous state rows (N, state_width), and `masks` the movers', int8 (N, A).
        """

    def hint_values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The same in `unit`, for `play --hints`."""


def regrets(values: np.ndarray, tolerance: float) -> np.ndarray:
    """How far each action value falls short of its row's best: 0 within `tolerance`, and NaN where masked."""
    shortfall = np.fmax.reduce(values, -1, keepdims=True) - values
    return np.where(shortfall <= tolerance, 0, shortfall)


def sampling_of(game: Game) -> Any:
    """The game's part `sampling`, if its figures are means over a sample of deals."""
    return game.part("sampling") if "sampling" in game.spec.parts and game.part("sampling").is_sampled(game) else None
