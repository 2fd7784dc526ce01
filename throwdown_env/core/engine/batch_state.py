"""The positions of many games, and the kernels applied to any subset of them."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.engine.threads import MAX_THREADS
from throwdown_env.core.game import MOVER, OVER, Arrangement, Game
from throwdown_env.core.kernels.loops import Games, Sizes
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputTypeError
from throwdown_env.support.copying import OwnsArrays
from throwdown_env.support.ram import refuse_unless_fits

SPECIALISED_FROM = 1024  # games. With fewer, the speed gained would seldom repay the seconds of compiling.


def bytes_per_game(game: Game, bytes_per_entry: int) -> int:
    """A game's state, mask, rewards and bookkeeping, and its observation at this size of entry."""
    state, entry = game.state_width * np.dtype(game.state_dtype).itemsize, np.dtype(game.observation_dtype).itemsize
    return state + game.n_actions + 8 * game.n_seats + 40 + game.layout.size * max(bytes_per_entry, entry)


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
        games = Games(game.setup, game.offsets, sizes, self.states, self.masks, self.streams, own)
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
        self.game.kernels.deal_many(self.game.setup, self.states, self.masks, self.streams, games)
        self.arrange(games, self.usual_arrangement if arrangement is None else arrangement)

    def arrange(self, games: np.ndarray, arrangement: Arrangement) -> None:
        for column, values in arrangement.items():
            self.states[games, column : column + values.shape[-1]] = values

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        """One move in each of `games`. Adds to `rewards`, which has a row for every game of the batch."""
        self.game.kernels.move_many(self.game.setup, self.states, self.masks, rewards, games, actions)

    def observe(
        self, view: Game, games: np.ndarray, seats: np.ndarray | None = None, dtype: type | None = None
    ) -> np.ndarray:
        """New observations of `games` in this view: for `seats`, or else for the movers."""
        if seats is None:
            seats = self.states[games, MOVER].astype(np.int64)
        size, dtype = view.layout.size, dtype or view.observation_dtype
        refuse_unless_fits(len(games) * size * np.dtype(dtype).itemsize, f"{len(games):,} observations")
        observations: np.ndarray = np.zeros((len(games), size), dtype)
        view.kernels.observe_many(view.offsets, self.states, games, seats, observations)
        return observations
