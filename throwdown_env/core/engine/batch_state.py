"""This module holds the positions of many games, and applies the kernels to any subset of them."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.engine.threads import MAX_THREADS
from throwdown_env.core.game import MOVER, OVER, Arrangement, Game
from throwdown_env.core.kernels.loops import BatchArguments, PackedBatch, Sizes, kernels_of
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputTypeError
from throwdown_env.support.copying import OwnsArrays
from throwdown_env.support.ram import refuse_unless_fits

SPECIALISED_FROM = 1024  # games. With fewer, the speed gained would seldom repay the seconds of compiling.
_N_SPECIALISED_FIELDS = 3  # the first of `BatchArguments`: the setup, the offsets and the sizes
_BOOKKEEPING_BYTES = 40  # for each game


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
