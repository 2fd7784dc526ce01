"""This holds the positions of many games, applies the kernels to any subset of them, and checks their actions."""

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
from numpy.typing import ArrayLike

from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import MOVER, OVER, Arrangement, Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.loops import BatchArguments, PackedBatch, Sizes, kernels_of
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError, InputTypeError, known_name
from throwdown_env.support.process import OwnsArrays, refuse_unless_fits

MAX_THREADS = 256
_SLICES_A_THREAD = 6
_LEAST_GAMES_A_SLICE = 256
SPECIALISED_FROM = 1024  # games. With fewer, the speed gained would seldom repay the seconds of compiling.
_N_SPECIALISED_FIELDS = 3  # the first of `BatchArguments`: the setup, the offsets and the sizes
_BOOKKEEPING_BYTES = 40  # for each game


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Return this process's threads. Each process needs its own, since a fork inherits no threads."""
    return ThreadPoolExecutor(MAX_THREADS, "throwdown")


def in_threads(n_threads: int, n_games: int, kernel: Callable[..., int | None], *arguments: object) -> int:
    """Call `kernel(*arguments, start, stop)` on slices that cover `range(n_games)`.

    Returns:
        The sum of the counts that the calls return. A kernel that returns nothing counts 0.
    """
    n_slices = 1
    if n_threads > 1:
        n_slices = min(n_threads * _SLICES_A_THREAD, n_games // _LEAST_GAMES_A_SLICE)
    if n_slices < 2:
        return kernel(*arguments, 0, n_games) or 0

    # Each thread takes the next slice that is left, so nobody waits for one that wakes late or shares its core.
    bounds = [n_games * index // n_slices for index in range(n_slices + 1)]
    slices = deque(pairwise(bounds))
    counts = []

    def work(take_slice: Callable[[], tuple[int, int]]) -> None:
        while True:
            try:
                start, stop = take_slice()
            except IndexError:  # None is left.
                return
            counts.append(kernel(*arguments, start, stop) or 0)

    pool = _pool(os.getpid())
    n_other_threads = min(n_threads, n_slices) - 1
    jobs = [pool.submit(work, slices.pop) for _ in range(n_other_threads)]
    try:
        work(slices.popleft)
    finally:  # Even after Ctrl-C, no kernel may outlive its caller's lock.
        for job in jobs:
            if not job.cancel():
                job.result()
    return sum(counts)


def bytes_per_game(game: Game, bytes_per_entry: int) -> int:
    """Estimate the RAM that one game of a batch takes, if an observation's entry takes at least `bytes_per_entry`."""
    state_bytes = game.state_width * np.dtype(game.state_dtype).itemsize
    mask_bytes = game.n_actions
    reward_bytes = 8 * game.n_seats
    entry_bytes = max(bytes_per_entry, np.dtype(game.observation_dtype).itemsize)
    observation_bytes = game.layout.size * entry_bytes
    return state_bytes + mask_bytes + reward_bytes + _BOOKKEEPING_BYTES + observation_bytes


def blank_observations(view: Game, count: int, dtype: type) -> np.ndarray:
    """Return zeros for this many observations, unless they would not fit into RAM."""
    if count > 1:  # A single game's step is spared the check.
        n_bytes = count * view.layout.size * np.dtype(dtype).itemsize
        refuse_unless_fits(n_bytes, f"{count:,} observations")
    return np.zeros((count, view.layout.size), dtype)


class BatchState(OwnsArrays):
    """This holds the positions of N games, and deals, moves and observes any of them.

    It checks no action: callers pass only legal ones, as int64, and hold `lock` from their check to the move.
    Kernels keep the addresses of its arrays, so those are only ever changed in place.

    Attributes:
        states: (N, width): each game's state row.
        masks: int8 (N, A): the movers' legal actions, or zeros where the game is over.
        streams: (N,): each game's stream of deals.
        all_games: The numbers from 0 to N - 1.
        no_games: bool (N,), all false.
        usual_arrangement: What the settings fix of every deal.
    """

    transient = ("lock",)

    def __init__(self, game: Game, n_games: int, bytes_per_entry: int = 1, n_threads: int = 1) -> None:
        self.game = game
        self.n_threads = whole_number("n_threads", n_threads, 1, MAX_THREADS)
        n_games = whole_number("the number of games", n_games, 1, 10**18)
        refuse_unless_fits(n_games * bytes_per_game(game, bytes_per_entry), f"{n_games:,} games of {game.name}")
        self.n_games = n_games
        self.all_games = np.arange(n_games, dtype=np.int64)
        self.no_games = np.zeros(n_games, bool)
        self.states: np.ndarray = np.zeros((n_games, game.state_width), game.state_dtype)
        self.masks = np.zeros((n_games, game.n_actions), np.int8)
        self.streams = np.zeros(n_games, np.uint64)
        self.usual_arrangement = game.arrangement({})
        self.points_dtype = np.float64 if self.states.dtype.kind == "f" else np.int64
        self.bind()

    def bind(self) -> None:
        self.lock = threading.RLock()

    def packed(self, extra: object, is_specialised: bool = False) -> PackedBatch:
        """Pack the `BatchArguments` for kernels, with the `extra` that they expect.

        If it `is_specialised`, a large batch gets its kernels compiled for its very settings.
        """
        game = self.game
        sizes = Sizes(game.n_seats, game.n_actions, game.layout.size, game.points_columns.start)
        arguments = BatchArguments(game.setup, game.offsets, sizes, self.states, self.masks, self.streams, extra)
        if is_specialised and self.n_games >= SPECIALISED_FROM:
            return pack(arguments, n_constants=_N_SPECIALISED_FIELDS)
        return pack(arguments)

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
        """Start each game's stream of deals. With another `block`, the same seed gives other deals."""
        self.streams[:] = streams(seed, self.n_games, Purpose.DEALS, block)

    def arrangement(self, options: Mapping[str, Any] | None) -> Arrangement:
        """Return what these `reset` options fix. It is apart from `deal`, so that a bad one touches no game."""
        if options is None:
            return self.usual_arrangement
        if not isinstance(options, Mapping):
            raise InputTypeError(f"options must be a dict, not {options!r}")
        return self.game.arrangement(options)

    def deal(self, games: np.ndarray, arrangement: Arrangement | None = None) -> None:
        """Start each of `games` anew, with this arrangement or else the usual one."""
        if arrangement is None:
            arrangement = self.usual_arrangement
        kernels_of(self.game).deal_many(self.game.setup, self.states, self.masks, self.streams, games)
        self.arrange(games, arrangement)

    def arrange(self, games: np.ndarray, arrangement: Arrangement) -> None:
        """Write the fixed parts of a deal into games that have just been dealt."""
        for first_column, values in arrangement.items():
            self.states[games, first_column : first_column + values.shape[-1]] = values

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        """Make one move in each of `games`, and add to `rewards`, which has a row for every game of the batch."""
        kernels_of(self.game).move_many(self.game.setup, self.states, self.masks, rewards, games, actions)

    def observe(
        self, view: Game, games: np.ndarray, seats: np.ndarray | None = None, dtype: type | None = None
    ) -> np.ndarray:
        """Return new observations of `games` in this view: for `seats`, or else for the movers."""
        if seats is None:
            seats = self.states[games, MOVER].astype(np.int64)
        observations = blank_observations(view, len(games), dtype or view.observation_dtype)
        kernels_of(view).observe_many(view.offsets, self.states, games, seats, observations)
        return observations


def _is_integer_scalar(value: object) -> bool:
    """Tell whether this is an array or a tensor without axes, of a whole number."""
    if not hasattr(value, "__array__"):
        return False
    array = np.asarray(value)
    return array.ndim == 0 and array.dtype.kind in "iu"


def one_action(action: Any, n_actions: int) -> int:
    """Return a single action as an `int` in range, or raise an `InputError`."""
    if type(action) is not int:
        # For speed, the usual type is tried first: `isinstance` is slower.
        if not (type(action) is np.int64 or isinstance(action, np.integer) or _is_integer_scalar(action)):
            raise InputTypeError(f"an action is a whole number from 0 to {n_actions - 1}, not {action!r}")
        action = int(action)
    if not 0 <= action < n_actions:
        raise InputError(f"action {action} is out of range: actions go from 0 to {n_actions - 1}")
    return action


def many_actions(actions: ArrayLike, n_games: int, n_actions: int) -> np.ndarray:
    """Return one action for each game, as int64. The check of their range is left to `ActionCheck.approve`."""
    if isinstance(actions, (list, tuple)):  # NumPy would turn a stray bool into a number.
        actions = np.array([one_action(action, n_actions) for action in actions], np.int64)
    array = np.asarray(actions)
    if array.dtype.kind not in "iu":
        found = repr(actions) if array.ndim == 0 else f"of type {array.dtype}"
        raise InputTypeError(f"actions must be whole numbers, one for each game, not {found}")
    if array.shape != (n_games,):
        raise InputError(f"actions must have shape ({n_games},), one for each game, not {array.shape}")
    return np.array(array, np.int64)  # It is a copy, which no other thread can change once it is checked.


class ActionCheck(OwnsArrays):
    """This applies the setting `illegal_action`: it refuses an illegal action, or replaces it by a random one."""

    def __init__(self, illegal_action: str) -> None:
        choice = known_name(illegal_action, ("raise", "random"), "illegal_action")
        self.replaces = choice == "random"
        self.stream = np.zeros(1, np.uint64)
        self._has_warned = False

    def seed(self, seed: int | None) -> None:
        self.stream[:] = streams(seed, 1, Purpose.REPLACEMENTS)

    def approve(self, batch: BatchState, actions: np.ndarray, ignored: np.ndarray | None = None) -> np.ndarray | None:
        """Make `actions` legal, in place. Return the games that had theirs replaced, if any. No game is changed.

        The games marked in `ignored` may have any action that is in range, and get `NONE`.
        """
        if ignored is None:
            if sampling.first_illegal(batch.masks, actions) == sampling.NONE:
                return None
            ignored = batch.no_games
        listed_games = np.empty(batch.n_games, np.int64)
        n_illegal = sampling.list_masked(batch.masks, actions, ignored, listed_games)
        if n_illegal == 0:
            return None
        if n_illegal == sampling.NONE:
            raise _out_of_range(batch, actions)
        games = listed_games[:n_illegal]
        self._raise_or_warn(batch, games[0], actions[games[0]])
        replacements = np.zeros(n_illegal, np.int64)
        sampling.draw_legal(batch.masks.take(games, 0), self.stream, replacements)
        actions[games] = replacements
        return games

    def _raise_or_warn(self, batch: BatchState, game: int, action: int) -> None:
        """Refuse an illegal action, or else warn of the first one."""
        if self.replaces and self._has_warned:
            return
        complaint = (
            f"action {action}{_in_game(batch, game)} is illegal for player_{batch.movers[game]}; "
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


def _out_of_range(batch: BatchState, actions: np.ndarray) -> InputError:
    """Make the error for the first action that is out of range."""
    n_actions = batch.game.n_actions
    is_out_of_range = (actions < 0) | (actions >= n_actions)
    game = int(is_out_of_range.argmax())
    return InputError(
        f"action {actions[game]}{_in_game(batch, game)} is out of range: actions go from 0 to {n_actions - 1}"
    )


def _in_game(batch: BatchState, game: int) -> str:
    """Name a game in a message, unless it is the only one."""
    return f" in game {game}" if batch.n_games > 1 else ""
