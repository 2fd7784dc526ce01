"""The positions of many games, the kernels applied to any subset of them, and the checks of their actions."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import MOVER, OVER, Arrangement, Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.loops import BatchArguments, Sizes, kernels_of
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError, InputTypeError, known_name
from throwdown_env.support.process import OwnsArrays, refuse_unless_fits

MAX_THREADS = 256
_SLICES_A_THREAD = 6
_LEAST_GAMES_A_SLICE = 256
SPECIALISED_FROM = 1024  # games. With fewer, the speed gained would seldom repay the seconds of compiling.


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork inherits no threads."""
    return ThreadPoolExecutor(MAX_THREADS, "throwdown")


def in_threads(n_threads: int, n_games: int, kernel: Callable[..., int | None], *arguments: Any) -> Any:
    """Call `kernel(*arguments, start, stop)` on slices that cover `range(n_games)`. Returns the sum of its counts."""
    if n_threads == 1 or (n_slices := min(n_threads * _SLICES_A_THREAD, n_games // _LEAST_GAMES_A_SLICE)) < 2:
        return kernel(*arguments, 0, n_games)
    # Each thread takes the next slice that is left, so nobody waits for one that wakes late or shares its core.
    slices, counts = deque(pairwise(n_games * index // n_slices for index in range(n_slices + 1))), []

    def work(take: Callable[[], tuple[int, int]]) -> None:
        while True:
            try:
                bounds = take()
            except IndexError:
                return
            counts.append(kernel(*arguments, *bounds) or 0)

    others = [_pool(os.getpid()).submit(work, slices.pop) for _ in range(min(n_threads, n_slices) - 1)]
    try:
        work(slices.popleft)
    finally:  # Even after Ctrl-C, no kernel may outlive its caller's lock.
        for other in others:
            if not other.cancel():
                other.result()
    return sum(counts)


def bytes_per_game(game: Game, bytes_per_entry: int) -> int:
    """A game's state, mask, rewards and bookkeeping, and its observation at this size of entry."""
    state, entry = game.state_width * np.dtype(game.state_dtype).itemsize, np.dtype(game.observation_dtype).itemsize
    return state + game.n_actions + 8 * game.n_seats + 40 + game.layout.size * max(bytes_per_entry, entry)


def blank_observations(view: Game, count: int, dtype: type) -> np.ndarray:
    if count > 1:
        refuse_unless_fits(count * view.layout.size * np.dtype(dtype).itemsize, f"{count:,} observations")
    return np.zeros((count, view.layout.size), dtype)


class BatchState(OwnsArrays):
    """It checks no action: callers pass only legal ones, as int64, and hold `lock` from their check to the move.

    Kernels keep the addresses of its arrays, so those are only ever changed in place.
    """

    transient = ("lock",)

    def __init__(self, game: Game, n_games: int, bytes_per_entry: int = 1, n_threads: int = 1) -> None:
        self.game, self.n_threads = game, whole_number("n_threads", n_threads, 1, MAX_THREADS)
        self.n_games = n_games = whole_number("the number of games", n_games, 1, 10**18)
        needed = n_games * bytes_per_game(game, bytes_per_entry)
        refuse_unless_fits(needed, f"{n_games:,} games of {game.name}")
        self.all_games = np.arange(n_games, dtype=np.int64)
        self.no_games = np.zeros(n_games, bool)
        self.states: np.ndarray = np.zeros((n_games, game.state_width), game.state_dtype)
        self.masks = np.zeros((n_games, game.n_actions), np.int8)  # the movers'; zeros when over
        self.streams = np.zeros(n_games, np.uint64)
        self.usual_arrangement = game.arrangement({})
        self.points_dtype = np.float64 if self.states.dtype.kind == "f" else np.int64
        self.bind()

    def bind(self) -> None:
        self.lock = threading.RLock()

    def packed(self, own: Any, is_specialised: bool = False) -> Any:
        """`Games`, for kernels. If it is specialised, a large batch gets them compiled for its very settings."""
        game = self.game
        sizes = Sizes(game.n_seats, game.n_actions, game.layout.size, game.points_columns.start)
        games = BatchArguments(game.setup, game.offsets, sizes, self.states, self.masks, self.streams, own)
        return pack(games, n_constants=3 if is_specialised and self.n_games >= SPECIALISED_FROM else 0)

    @property
    def movers(self) -> np.ndarray:
        return self.states[:, MOVER].astype(np.int64)

    @property
    def over(self) -> np.ndarray:
        return self.states[:, OVER] != 0

    @property
    def points(self) -> np.ndarray:
        return self.states[:, self.game.points_columns].astype(self.points_dtype)

    def seed(self, seed: int | None, block: int = 0) -> None:
        self.streams[:] = streams(seed, self.n_games, Purpose.DEALS, block)

    def arrangement(self, options: Mapping[str, Any] | None) -> Arrangement:
        """Check `reset` options, so that a bad one is found before any game is touched."""
        if options is None:
            return self.usual_arrangement
        if not isinstance(options, Mapping):
            raise InputTypeError(f"options must be a dict, not {options!r}")
        return self.game.arrangement(options)

    def deal(self, games: np.ndarray, arrangement: Arrangement | None = None) -> None:
        kernels_of(self.game).deal_many(self.game.setup, self.states, self.masks, self.streams, games)
        self.arrange(games, self.usual_arrangement if arrangement is None else arrangement)

    def arrange(self, games: np.ndarray, arrangement: Arrangement) -> None:
        for column, values in arrangement.items():
            self.states[games, column : column + values.shape[-1]] = values

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        """One move in each of `games`. Adds to `rewards`, which has a row for every game of the batch."""
        kernels_of(self.game).move_many(self.game.setup, self.states, self.masks, rewards, games, actions)

    def observe(
        self, view: Game, games: np.ndarray, seats: np.ndarray | None = None, dtype: type | None = None
    ) -> np.ndarray:
        """New observations of `games` in this view: for `seats`, or else for the movers."""
        if seats is None:
            seats = self.states[games, MOVER].astype(np.int64)
        observations = blank_observations(view, len(games), dtype or view.observation_dtype)
        kernels_of(view).observe_many(view.offsets, self.states, games, seats, observations)
        return observations


def one_action(action: Any, n_actions: int) -> int:
    """A single action as an `int` in range."""
    if type(action) is not int:
        if type(action) is not np.int64 and not isinstance(action, np.integer):
            array = np.asarray(action) if hasattr(action, "__array__") else None
            if array is None or array.ndim or array.dtype.kind not in "iu":
                raise InputTypeError(f"an action is a whole number from 0 to {n_actions - 1}, not {action!r}")
        action = int(action)
    if not 0 <= action < n_actions:
        raise InputError(f"action {action} is out of range: actions go from 0 to {n_actions - 1}")
    return action


def many_actions(actions: Any, n_games: int, n_actions: int) -> np.ndarray:
    """One action for each game as int64. The range is left to `ActionCheck.approve`."""
    if isinstance(actions, (list, tuple)):  # NumPy would turn a stray bool into a number.
        actions = np.array([one_action(action, n_actions) for action in actions], np.int64)
    array = np.asarray(actions)
    if array.dtype.kind not in "iu":
        found = repr(actions) if array.ndim == 0 else f"of type {array.dtype}"
        raise InputTypeError(f"actions must be whole numbers, one for each game, not {found}")
    if array.shape != (n_games,):
        raise InputError(f"actions must have shape ({n_games},), one for each game, not {array.shape}")
    return np.array(array, np.int64)  # A copy, which no other thread can change once it is checked.


class ActionCheck(OwnsArrays):
    """Applies the `illegal_action` setting."""

    def __init__(self, illegal_action: str) -> None:
        self.replaces = known_name(illegal_action, ("raise", "random"), "illegal_action") == "random"
        self._has_warned, self.stream = False, np.zeros(1, np.uint64)

    def seed(self, seed: int | None) -> None:
        self.stream[:] = streams(seed, 1, Purpose.REPLACEMENTS)

    def approve(self, batch: BatchState, actions: np.ndarray, ignored: np.ndarray | None = None) -> np.ndarray | None:
        """Make `actions` legal, in place. Returns the games that had theirs replaced, if any. No game is changed.

        The games marked in `ignored` may have any action that is in range, and get `NONE`.
        """
        if ignored is None and sampling.first_illegal(batch.masks, actions) == sampling.NONE:
            return None
        games, n_actions = np.empty(batch.n_games, np.int64), batch.masks.shape[1]
        count = sampling.list_masked(batch.masks, actions, batch.no_games if ignored is None else ignored, games)
        if not count:
            return None
        if count == sampling.NONE:
            game = ((actions < 0) | (actions >= n_actions)).argmax()
            raise InputError(
                f"action {actions[game]}{_where(batch, game)} is out of range: actions go from 0 to {n_actions - 1}"
            )
        games = games[:count]
        self._object(batch, games[0], actions[games[0]])
        sampling.draw_legal(batch.masks.take(games, 0), self.stream, replacements := np.zeros(count, np.int64))
        actions[games] = replacements
        return games

    def _object(self, batch: BatchState, game: int, action: int) -> None:
        if self.replaces and self._has_warned:
            return
        complaint = (
            f"action {action}{_where(batch, game)} is illegal for player_{batch.movers[game]}; "
            f"the legal actions are {np.flatnonzero(batch.masks[game]).tolist()}"
        )
        if not self.replaces:
            raise InputError(complaint)
        warnings.warn(
            f"{complaint}. A random legal one is played instead, here and from now on; "
            "illegal_moves counts them. Pass illegal_action='raise' for an error.",
            stacklevel=4,
        )
        self._has_warned = True


def _where(batch: BatchState, game: Any) -> str:
    return f" in game {game}" if batch.n_games > 1 else ""
