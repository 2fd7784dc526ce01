"""What the single-agent environments share."""

from typing import Any

import numpy as np
from gymnasium.utils import seeding

from throwdown_env.agents.agent import make_opponents
from throwdown_env.copying import OwnsArrays
from throwdown_env.engine.opponents import LearnerTable
from throwdown_env.envs.rendering import RENDER_FPS, Renderer


class LearnerEnv(OwnsArrays):
    """One learner in each game, with the other seats played for it."""

    metadata: dict[str, Any]
    render_mode: str | None
    _learner: LearnerTable
    _renderer: Renderer
    _opponent: Any = None

    def set_opponent(self, opponent: Any) -> None:
        """Play against another opponent, from each game's next deal.

        Args:
            opponent: An AGENT, a list to draw one from for each game, or `None` for the game's usual ones.

        Raises:
            ValueError: It cannot play this game. The opponent then stays as it was.
        """
        self._learner.set_opponents(make_opponents(opponent, self._learner.game))
        self._opponent = opponent

    opponent = property(lambda self: self._opponent, set_opponent, doc="As it was given. It can be set.")

    def observe(self, **view: bool) -> dict[str, np.ndarray]:
        """What the learner sees now, in any view.

        Args:
            **view: Such as `history=True`, or an agent's `**agent.view`.

        Returns:
            `"observation"`, float32 (N, D), and `"action_mask"`, int8 (N, A). A single environment leaves out N.
        """
        self._learner.require_reset()
        return {"observation": self._learner.observations(None, **view), "action_mask": self._learner.action_masks()}

    def action_masks(self) -> np.ndarray:
        """The learner's legal actions, as int8 (N, A). A finished game allows action 0 alone."""
        return self._learner.action_masks()

    def _frame(self, game: int) -> Any:
        learner = self._learner
        learner.require_reset()
        state, fps = learner.table.states[game], self.metadata.get("render_fps", RENDER_FPS)
        return self._renderer.render(self.render_mode, state, int(learner.seats[game]), fps)

    def _frames(self) -> Any:
        """One for each game. The window of `human` shows the first game."""
        return self._frame(0) if self.render_mode == "human" else tuple(map(self._frame, range(self._learner.n_games)))


class GymnasiumLearnerEnv(LearnerEnv):
    """The deals come from the engine's own streams, which `np_random` seeds where the caller has given no seed."""

    np_random: np.random.Generator
    _np_random: np.random.Generator | None
    _np_random_seed: int | None

    def _reset_games(self, seed: Any, options: dict[str, Any] | None, games: np.ndarray | None = None) -> None:
        arrangement = self._learner.table.arrangement(options)
        was_set = self._np_random_seed == -1  # Gymnasium's mark for a generator of the caller's.
        if seed is None and (was_set or not self._learner.is_seeded):
            seed = int(self.np_random.integers(2**62))
            self._learner.reset(seed, arrangement, games)
            return
        self._learner.reset(seed, arrangement, games)
        if (first := next((each for each in np.ravel(np.array(seed, object)) if each is not None), None)) is not None:
            self._np_random, self._np_random_seed = seeding.np_random(int(first))
