"""All seats of many games, at the engine's full speed."""

from typing import Any

import numpy as np

from throwdown_env.core.engine.actions import ActionCheck, many_actions
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.states import States, rows_of, states_of
from throwdown_env.core.game import Game
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.registry import resolve_game
from throwdown_env.support.copying import OwnsArrays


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
        self._action_check = ActionCheck(illegal_action)
        self._action_check.seed(seed)
        self._batch = batch = BatchState(game, n_games)
        batch.seed(seed)
        batch.deal(batch.all_games)
        self._observation = batch.observe(game, batch.all_games)
        self._masks = batch.masks.copy()  # torch writes even to a read-only array, and the rules trust their own.
        self.n_games = batch.n_games
        self.illegal_moves = 0
        self.bind()

    def bind(self) -> None:
        game, batch = self._game, self._batch
        self._lent = {"observation": _lend(self._observation), "action_mask": _lend(self._masks)}
        rewards, done = np.zeros((1, game.n_seats)), np.zeros(1, bool)
        arrays = (batch.states, batch.masks, rewards, batch.streams, batch.all_games, done)
        self._play = entry_point(game.kernels.move_and_redeal, game.setup, *arrays)
        self._refresh = entry_point(game.kernels.refresh, game.offsets, batch.states, self._observation)

    @property
    def player(self) -> np.ndarray:
        """(N,) int64: the seat to move."""
        return self._batch.movers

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
        with self._batch.lock:
            return self._lent | {"observation": self._batch.observe(seen, self._batch.all_games)}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray]:
        """One move in each game. Returns every seat's reward (N, seats) and which games ended (N,)."""
        game, batch = self._game, self._batch
        actions = many_actions(actions, batch.n_games, game.n_actions)
        rewards, done = np.zeros((batch.n_games, game.n_seats)), np.empty(batch.n_games, bool)
        with batch.lock:
            actions, replaced = self._action_check.approve(batch, actions)
            if replaced is not None:
                self.illegal_moves += len(replaced)
            self._play(game.setup, batch.states, batch.masks, rewards, batch.streams, actions, done)
            self._refresh(game.offsets, batch.states, self._observation)
            self._masks[:] = batch.masks
        return rewards, done

    def get_state(self) -> States:
        """A copy of the positions, hidden cards included, as `States` with a row for each game."""
        return states_of(self._batch)

    def set_state(self, states: States) -> None:
        """Go on from these positions. A finished one is dealt again at once.

        Args:
            states: N states of this game, in any view.

        Raises:
            InputError: They are not N states, or are of another game.
        """
        batch = self._batch
        with batch.lock:
            batch.states[:], batch.masks[:] = rows_of(states, self._game, batch.n_games)
            batch.deal(np.flatnonzero(batch.over))
            self._observation[:], self._masks[:] = batch.observe(self._game, batch.all_games), batch.masks


def make_batch(
    game: str, n_games: int, seed: int | None = None, *, illegal_action: str = "raise", **settings: Any
) -> Batch:
    """Deal `n_games` games of GAME. Each has its own stream of deals, whatever the size of the batch."""
    return Batch(resolve_game(game, **settings), n_games, seed, illegal_action)
