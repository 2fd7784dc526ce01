"""All seats of many games, at the engine's full speed."""

from typing import Any

import numpy as np

from throwdown_env.compiled import entry_point
from throwdown_env.copying import OwnsArrays
from throwdown_env.engine.actions import Referee, many_actions
from throwdown_env.engine.table import Table
from throwdown_env.games.base import Game
from throwdown_env.games.presets import resolve_game


def _lend(buffer: np.ndarray) -> np.ndarray:
    # Read-only, because the kernels update these buffers in place.
    lent = buffer.view()
    lent.flags.writeable = False
    return lent


class Batch(OwnsArrays):
    """N games, each waiting for its own seat to move. A finished game is dealt again at once."""

    transient = ("_lent", "_play", "_refresh")

    def __init__(self, game: Game, n_games: int, seed: int | None, illegal_action: str) -> None:
        self._game = game
        self._referee = Referee(illegal_action)
        self._referee.seed(seed)
        self._table = table = Table(game, n_games)
        table.seed(seed)
        table.deal(table.all_games)
        self._observation = table.observe(game, table.all_games)
        self._masks = table.masks.copy()  # torch writes even to a read-only array, and the rules trust their own.
        self.n_games = table.n_games
        self.illegal_moves = 0
        self.bind()

    def bind(self) -> None:
        game, table = self._game, self._table
        self._lent = {"observation": _lend(self._observation), "action_mask": _lend(self._masks)}
        rewards, done = np.zeros((1, game.n_seats)), np.zeros(1, bool)
        arrays = (table.states, table.masks, rewards, table.streams, table.all_games, done)
        self._play = entry_point(game.rules.play_and_redeal, game.setup, *arrays)
        self._refresh = entry_point(game.sight.refresh, game.offsets, table.states, self._observation)

    @property
    def player(self) -> np.ndarray:
        """(N,) int64: the seat to move."""
        return self._table.movers.astype(np.int64)

    @property
    def observation(self) -> np.ndarray:
        """(N, D) uint8, for the seat to move. Read-only, and lent until the next step."""
        return self._lent["observation"]

    @property
    def action_mask(self) -> np.ndarray:
        """(N, A) int8, for the seat to move. Read-only, and lent until the next step."""
        return self._lent["action_mask"]

    def observe(self, **view: bool) -> dict[str, np.ndarray]:
        """The movers' observations and masks in any view, lent until the next step."""
        seen = self._game.in_view(view) if view else self._game
        if seen is self._game:
            return self._lent.copy()
        with self._table.lock:
            return self._lent | {"observation": self._table.observe(seen, self._table.all_games)}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray]:
        """One move in each game. Returns every seat's reward (N, seats) and which games ended (N,)."""
        game, table = self._game, self._table
        actions = many_actions(actions, table.n_games, game.n_actions)
        rewards, done = np.zeros((table.n_games, game.n_seats)), np.empty(table.n_games, bool)
        with table.lock:
            actions, replaced = self._referee.approve(table, actions)
            if replaced is not None:
                self.illegal_moves += len(replaced)
            self._play(game.setup, table.states, table.masks, rewards, table.streams, actions, done)
            self._refresh(game.offsets, table.states, self._observation)
            self._masks[:] = table.masks
        return rewards, done


def make_batch(
    game: str, n_games: int, seed: int | None = None, *, illegal_action: str = "raise", **settings: Any
) -> Batch:
    """Deal `n_games` games of GAME. Each has its own stream of deals, whatever the size of the batch."""
    return Batch(resolve_game(game, **settings), n_games, seed, illegal_action)
