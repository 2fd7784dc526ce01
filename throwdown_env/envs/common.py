"""What the environments share."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from throwdown_env.agents.agent import make_opponents
from throwdown_env.core.engine.single_agent import SingleAgentBatch
from throwdown_env.core.engine.states import States, states_of
from throwdown_env.core.game import Game
from throwdown_env.core.registry import spec_of
from throwdown_env.envs.rendering import RENDER_FPS, Renderer, render_metadata
from throwdown_env.support.process import OwnsArrays

_BLOCK_BYTES = 8192  # An array that is kept keeps its block alive.
_LEAST_ROWS = 8  # Fewer do not repay the block.


def flat_space(game: Game) -> spaces.Box:
    return spaces.Box(*game.observation_bounds, (game.layout.size,), np.float32)


def blank_arrays(size: int, dtype: type) -> Iterator[np.ndarray]:
    """Endless new arrays of zeros. Small ones are the rows of a block, at half the cost of allocating each."""
    kind = np.dtype(dtype)
    n_rows = _BLOCK_BYTES // (size * kind.itemsize)
    if n_rows < _LEAST_ROWS:
        return map(np.zeros, repeat(size), repeat(kind))
    return chain.from_iterable(map(np.zeros, repeat((n_rows, size)), repeat(kind)))


class LearnerEnv(OwnsArrays):
    """One learner in each game, with the other seats played for it."""

    def _set_up(
        self, game: Game, n_games: int, opponent: Any, seat: Any, illegal_action: str, render_mode: Any, **sizes: int
    ) -> None:
        self._renderer, self._opponent = Renderer(game, render_mode), opponent
        self.render_mode, self.metadata = self._renderer.mode, render_metadata(spec_of(game))
        self._learner = SingleAgentBatch(game, n_games, make_opponents(opponent, game), seat, illegal_action, **sizes)

    def set_opponent(self, opponent: Any) -> None:
        """Play against another opponent, from each game's next deal.

        Args:
            opponent: An AGENT, a list to draw one from for each game, or `None` for the game's usual ones.

        Raises:
            ValueError: It cannot play this game. The opponent then stays as it was.
        """
        players = make_opponents(opponent, self._learner.game)
        with self._learner.batch.lock:
            self._learner.seating.set_players(players)
        self._opponent = opponent

    opponent = property(lambda self: self._opponent, set_opponent, doc="As it was given. It can be set.")

    @property
    def n_moves(self) -> int:
        """All moves so far in all games, the opponents' too. These are the steps that a suite counts."""
        return int(self._learner.seating.n_moves.sum())

    def observe(self, **view: bool) -> dict[str, np.ndarray]:
        """What the learner sees now, in any view.

        Args:
            **view: Such as `history=True`, or an agent's `**agent.view`.

        Returns:
            `"observation"`, float32 (N, D), and `"action_mask"`, int8 (N, A).
        """
        self._learner.require_reset()
        return {"observation": self._learner.observations(**view), "action_mask": self._learner.action_masks()}

    def action_masks(self) -> np.ndarray:
        """The learner's legal actions, as int8 (N, A). A finished game allows action 0 alone."""
        return self._learner.action_masks()

    def get_state(self) -> States:
        """A copy of the positions, hidden cards included, as `States` with a row for each game."""
        self._learner.require_reset()
        return states_of(self._learner.batch)

    def _frame(self, game: int) -> Any:
        learner = self._learner
        learner.require_reset()
        state, fps = learner.batch.states[game], self.metadata.get("render_fps", RENDER_FPS)
        return self._renderer.render(self.render_mode, state, int(learner.seating.seats[game]), fps)

    def _show_if_watched(self) -> None:
        if self.render_mode == "human":
            self._frame(0)

    def _frames(self) -> Any:
        """One for each game. The window of `human` shows the first game."""
        return self._frame(0) if self.render_mode == "human" else tuple(map(self._frame, range(self._learner.n_games)))


class GymnasiumLearnerEnv(LearnerEnv):
    """The deals come from the engine's own streams, which `np_random` seeds where the caller has given no seed."""

    np_random: np.random.Generator
    _np_random: np.random.Generator | None
    _np_random_seed: int | None

    @property
    def _draws_seeds(self) -> bool:
        return self._np_random_seed == -1  # Gymnasium's mark for a generator of the caller's.

    def _reset_games(self, seed: Any, options: dict[str, Any] | None, games: np.ndarray | None = None) -> None:
        arrangement = self._learner.batch.arrangement(options)
        if seed is None and (self._draws_seeds or not self._learner.is_seeded):
            self._learner.reset(int(self.np_random.integers(2**62)), arrangement, games)
            return
        self._learner.reset(seed, arrangement, games)
        seeds = [seed] if seed is None else np.ravel(np.array(seed, object))
        if (first := next((each for each in seeds if each is not None), None)) is not None:
            self._np_random, self._np_random_seed = seeding.np_random(int(first))
