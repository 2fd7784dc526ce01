"""The games' solvers share these interfaces, their result, their refusal of large games, and a cache on disk."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import InitVar, dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.policy import OptimalPolicy, Policy, RecurrentPolicy
from throwdown_env.errors import InputError
from throwdown_env.support.display import Block, Result, with_sign
from throwdown_env.support.files import Tensors, read_tensor_file, user_path, write_tensor_file

if TYPE_CHECKING:
    from throwdown_env.core.player import Player

# This is the version of the cache. Raise it whenever a solver, or a handcrafted agent, would give another result.
FORMAT_VERSION = 1

G = TypeVar("G", bound=Game)
G_contra = TypeVar("G_contra", bound=Game, contravariant=True)


class TooLargeError(InputError):
    """No exact answer can be computed. The message is the `reason`, followed by advice on what to do instead."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason, advice)
        self.reason = reason

    def __str__(self) -> str:
        return ". ".join(self.args)


def require_within(
    size: int, limit: int, game: Game, purpose: str, advice: str = "`throwdown evaluate` gives an estimate at any size"
) -> None:
    """Refuse a game with more positions than the limit. `purpose` completes the words "is too large"."""
    if size > limit:
        raise TooLargeError(
            f"{game.name} is too large {purpose}: about {Decimal(size):.1e} positions, and the limit is "
            f"{Decimal(limit):.1e}",
            advice,
        )


@dataclass(frozen=True)
class Solution(Result):
    """A solution is a game's value under perfect play.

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
    interval: InitVar[tuple[float, float] | None] = None  # A sample's interval is passed as this, and kept as `ci95`.
    exact: bool = field(init=False)
    ci95: tuple[float, float] | None = field(init=False)

    def __post_init__(self, interval: tuple[float, float] | None) -> None:
        if self.gap:
            interval = (self.value - self.gap / 2, self.value + self.gap / 2)
        # A frozen dataclass allows no plain assignment.
        object.__setattr__(self, "exact", not interval)
        object.__setattr__(self, "ci95", interval)

    def _blocks(self, width: int) -> list[Block]:
        whose = " for the seat that moves first" if self.turns is None else ""
        digits = 3 if self.deals else 6
        low, high = self.ci95 or (0, 0)
        bounds = f"{with_sign(low, digits)} to {with_sign(high, digits)}"
        lines: list[Block] = [
            f"{self.game}, solved by {self.method}",
            f"Perfect play returns {with_sign(self.value, digits)}{whose}.",
        ]
        if self.deals:
            lines.append(f"That is not exact, but the mean over {self.deals:,} deals (95% interval: {bounds}).")
        if self.gap:
            lines.append(f"Both best responses bound it: {bounds}, a gap of {self.gap:.6f}.")
        if self.turns:
            lines.append(f"That is {self.turns:.6f} turns on average.")
        if self.note is not None:
            lines.append(self.note)
        return lines


class RowOracle(ABC):
    """An oracle gives action values under perfect play. They use all that the mover has been shown, and nothing else.

    Its methods take `rows`, which are C-contiguous state rows (N, state_width), and the movers' `masks`, int8 (N, A).

    Attributes:
        unit: That of `hint_values`, as a template for a regret and its plural s.
        tolerance: A smaller regret is within the error of the solver.
        mistake_kinds: Short phrases, for `analyze`.
        hint_caveat: A sentence that follows every hint.
    """

    unit: str
    tolerance: float
    mistake_kinds: tuple[str, ...] = ("move",)
    hint_caveat: str | None = None

    @abstractmethod
    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the mover's return still to come after each action, float64 (N, A), and NaN where it is masked."""

    def hint_values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the action values in `unit`, for `play --hints`."""
        return self.values(rows, masks)

    def mistakes(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return for each action (N, A) the index in `mistake_kinds` of the mistake that it would be."""
        return np.zeros(values.shape, np.int64)


class Solver(ABC, Generic[G]):
    """A solver gives one game's exact answers. Each method raises `TooLargeError` at once if the game is too large.

    Attributes:
        game: The game that it solves.
        responds_to_any_agent: If this is false, `best_response` takes only some agents.
    """

    responds_to_any_agent = True

    def __init__(self, game: G) -> None:
        self.game = game

    @abstractmethod
    def solve(self, n_deals: int | None = None, seed: int = 0) -> Solution:
        """Return the game's value. The arguments count only where it is a mean over a sample of deals."""

    @abstractmethod
    def optimal(self) -> OptimalPolicy:
        """Return the policy of the agent `optimal`."""

    @abstractmethod
    def oracle(self) -> RowOracle:
        """Return the oracle, which values every legal action."""

    @abstractmethod
    def best_response(self, player: "Player") -> tuple[float, float]:
        """Return exactly what the best response wins from this agent, moving first and moving second.

        Raises:
            InputError: No exact figure exists for this agent.
        """

    @abstractmethod
    def best_response_policy(self, player: "Player") -> Policy | RecurrentPolicy:
        """Return the best response as a policy that pickles and sees only observations. The caller may name it."""

    @abstractmethod
    def effort(self, player: "Player | None") -> float:
        """Estimate what `best_response` costs, or with `None` the oracle, in calls of a small network.

        A run paces its measurements by this.
        """

    def assumption(self, player: "Player") -> str | None:
        """Say what `best_response` takes for granted of this agent, if anything."""
        return None

    def quick_optimum(self, *players: "Player") -> float | None:
        """Return the mean of `best_response`, if that takes only seconds. Of several players, each game draws one."""
        return None

    def sampled_best_responses(self, player: "Player", n_deals: int | None, seed: int) -> np.ndarray | None:
        """Return what the best response wins (2, deals) on a sample of deals, if there are too many to solve all."""
        return None

    def estimator(self, player: "Player") -> "Estimator[G] | None":
        """Return the estimator for `--estimate`. With `None`, that flag changes nothing."""
        return None


class Estimator(Protocol[G_contra]):
    """An estimator gives a lower bound on any agent's exploitability, by fitting a response and playing it."""

    def default_deals(self, game: G_contra, player: "Player", seed: int) -> int:
        """Return how many deals to measure if the user does not say."""

    def fit(self, game: G_contra, player: "Player", n_deals: int, seed: int) -> Policy | RecurrentPolicy:
        """Return a policy that exploits the agent."""

    def measure(
        self, game: G_contra, policy: Policy | RecurrentPolicy, player: "Player", n_deals: int, seed: int
    ) -> np.ndarray:
        """Return what the policy from `fit` wins (2, deals) on other deals, moving first and moving second."""


def regrets(values: np.ndarray, tolerance: float) -> np.ndarray:
    """Return how far each action value falls short of its row's best: 0 within `tolerance`, and NaN where masked."""
    best_values = np.fmax.reduce(values, -1, keepdims=True)
    shortfall = best_values - values
    return np.where(shortfall <= tolerance, 0, shortfall)


def cache_folder() -> Path:
    """Return where solved games are kept: in `THROWDOWN_CACHE`, or else in the user's cache folder."""
    from platformdirs import user_cache_path

    folder = os.environ.get("THROWDOWN_CACHE") or user_cache_path("throwdown", appauthor=False)
    return user_path(folder)


def cached(topic: str, question: Mapping[str, object], compute: Callable[[], Tensors]) -> Tensors:
    """Return the stored answer to a question, or compute and store it.

    Args:
        topic: What kind of answer it is. The file's name begins with it.
        question: All that the answer depends on, in values that JSON can hold.
        compute: What finds the answer, if no file holds it or the file is damaged.
    """
    key = json.dumps([topic, question], sort_keys=True)
    digest = hashlib.sha256(key.encode()).hexdigest()[:16]
    path = cache_folder() / f"{topic}-v{FORMAT_VERSION}-{digest}.safetensors"
    with suppress(InputError):
        manifest, tensors = read_tensor_file(path, "cache", FORMAT_VERSION)
        if manifest.get("key") == key:
            return tensors
    tensors = compute()
    with suppress(OSError):  # A cache that cannot be written costs only time.
        path.parent.mkdir(parents=True, exist_ok=True)
        write_tensor_file(path, "cache", FORMAT_VERSION, {"key": key}, tensors)
    return tensors
