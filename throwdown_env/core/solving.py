"""What the games' solvers share: their result, their size limits and their cache."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import InitVar, dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.errors import InputError
from throwdown_env.support.display import Block, Result, signed
from throwdown_env.support.files import Tensors, read_tensor_file, user_path, write_tensor_file

# Raise this whenever a solver, or a handcrafted agent, would give another result.
FORMAT_VERSION = 1


if TYPE_CHECKING:
    from throwdown_env.core.player import Player

G = TypeVar("G", bound=Game)
G_contra = TypeVar("G_contra", bound=Game, contravariant=True)


class TooLargeError(InputError):
    """No exact answer can be computed."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason, advice)
        self.reason = reason

    def __str__(self) -> str:
        return ". ".join(self.args)


def require_within(
    size: int, limit: int, game: Game, task: str, advice: str = "`throwdown evaluate` gives an estimate at any size"
) -> None:
    if size > limit:
        raise TooLargeError(
            f"{game.name} is too large {task}: about {Decimal(size):.1e} positions, and the limit is "
            f"{Decimal(limit):.1e}",
            advice,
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


class RowOracle(ABC):
    """Action values under perfect play. They use all that the mover has been shown, and nothing else.

    `rows` are C-contiguous state rows (N, state_width), and `masks` the movers', int8 (N, A).
    """

    unit: str  # of `hint_values`: a template for a regret and its plural s
    tolerance: float  # A smaller regret is within the error of the solver.
    mistake_kinds: tuple[str, ...] = ("move",)  # short phrases, for `analyze`
    hint_caveat: str | None = None  # a sentence that follows every hint

    @abstractmethod
    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """float64 (N, A): the mover's return still to come, and NaN where masked."""

    def hint_values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The same in `unit`, for `play --hints`."""
        return self.values(rows, masks)

    def mistakes(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(N, A): for each action, the index in `mistake_kinds` of the mistake that it would be."""
        return np.zeros(values.shape, np.int64)


class Solver(ABC, Generic[G]):
    """Exact answers for one game. Each method raises `TooLargeError` at once where the game is too large for it."""

    responds_to_any_agent = True  # If not, `best_response` takes only some.

    def __init__(self, game: G) -> None:
        self.game = game

    @abstractmethod
    def solve(self, n_deals: int | None = None, seed: int = 0) -> Solution:
        """The value. The arguments count only where it is a mean over a sample of deals."""

    @abstractmethod
    def optimal(self) -> OptimalPolicy: ...

    @abstractmethod
    def oracle(self) -> RowOracle: ...

    @abstractmethod
    def best_response(self, player: "Player") -> tuple[float, float]:
        """Its exact return when it moves first, and when it moves second. Without one, it raises `InputError`."""

    @abstractmethod
    def best_response_policy(self, player: "Player") -> Any:
        """That response as a policy, which pickles and sees only observations."""

    @abstractmethod
    def effort(self, player: "Player | None") -> float:
        """About how many calls of a small network `best_response` costs, or with `None` the oracle. It paces a run."""

    def assumption(self, player: "Player") -> str | None:
        """What `best_response` takes for granted of this agent, if anything."""
        return None

    def quick_optimum(self, *players: "Player") -> float | None:
        """The mean of `best_response`, if it takes only seconds. Of several players, each game draws one."""
        return None

    def sampled_best_responses(self, player: "Player", n_deals: int | None, seed: int) -> np.ndarray | None:
        """Where there are too many deals for `best_response`: its returns (2, deals) on each of a sample."""
        return None

    def estimator(self, player: "Player") -> "Estimator[G] | None":
        """For `--estimate`. With `None`, that flag changes nothing."""
        return None


class Estimator(Protocol[G_contra]):
    """A lower bound on any agent's exploitability."""

    def default_deals(self, game: G_contra, player: "Player", seed: int) -> int: ...

    def fit(self, game: G_contra, player: "Player", n_deals: int, seed: int) -> Any:
        """A policy that exploits the agent."""

    def measure(self, game: G_contra, policy: Any, player: "Player", n_deals: int, seed: int) -> np.ndarray:
        """Its returns (2, deals) on other deals, moving first and moving second."""


def regrets(values: np.ndarray, tolerance: float) -> np.ndarray:
    """How far each action value falls short of its row's best: 0 within `tolerance`, and NaN where masked."""
    shortfall = np.fmax.reduce(values, -1, keepdims=True) - values
    return np.where(shortfall <= tolerance, 0, shortfall)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return user_path(os.environ.get("THROWDOWN_CACHE") or user_cache_path("throwdown", appauthor=False))


def cached(topic: str, question: dict[str, Any], compute: Callable[[], Tensors]) -> Tensors:
    key = json.dumps([topic, question], sort_keys=True)
    name = f"{topic}-v{FORMAT_VERSION}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.safetensors"
    path = cache_folder() / name
    with suppress(InputError):
        manifest, tensors = read_tensor_file(path, "cache", FORMAT_VERSION)
        if manifest.get("key") == key:
            return tensors
    tensors = compute()
    with suppress(OSError):  # A cache that cannot be written costs only time.
        path.parent.mkdir(parents=True, exist_ok=True)
        write_tensor_file(path, "cache", FORMAT_VERSION, {"key": key}, tensors)
    return tensors
