"""The Gymnasium face: one learner against any opponent."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import logger, spaces

from throwdown_env.agents.agent import make_opponents
from throwdown_env.engine.actions import one_action
from throwdown_env.engine.opponents import LearnerTable
from throwdown_env.engine.seeds import checked_seed
from throwdown_env.envs.common import flat_space
from throwdown_env.envs.learner import GymnasiumLearnerEnv
from throwdown_env.envs.rendering import RENDER_FPS, RENDER_MODES, Renderer, checked_render_mode
from throwdown_env.errors import OrderError
from throwdown_env.games.presets import resolve_game


class SingleAgentEnv(GymnasiumLearnerEnv, gymnasium.Env):
    """A step is the learner's move and all replies. `seat=None` draws the learner's seat for each game."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        game: str,
        opponent: Any = None,
        seat: int | str | None = None,
        illegal_action: str = "random",
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        resolved = resolve_game(game, **settings)
        self.render_mode = checked_render_mode(render_mode)
        self._renderer = Renderer(resolved)
        self._learner = LearnerTable(resolved, 1, make_opponents(opponent, resolved), seat, illegal_action)
        self._opponent, self._has_ended = opponent, False
        self.observation_space = flat_space(resolved)
        self.action_space = spaces.Discrete(resolved.n_actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self._reset_games(checked_seed(seed), options)
        self._has_ended = False
        if self.render_mode == "human":
            self.render()
        return self._learner.observations()[0], self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._learner.require_reset()
        if self._has_ended:
            raise OrderError("the game is over: call reset() to start another")
        rewards, over = self._learner.step(np.array([one_action(action, self._learner.game.n_actions)]))
        self._has_ended = bool(over[0])
        if self.render_mode == "human":
            self.render()
        return self._learner.observations()[0], float(rewards[0]), self._has_ended, False, self._info()

    def observe(self, **view: bool) -> dict[str, np.ndarray]:
        return {key: rows[0] for key, rows in super().observe(**view).items()}

    def action_masks(self) -> np.ndarray:
        return self._learner.action_masks()[0]

    def _info(self) -> dict[str, Any]:
        return {key: rows[0] if rows.ndim > 1 else int(rows[0]) for key, rows in self._learner.infos().items()}

    def render(self) -> Any:
        if self.render_mode is None:
            logger.warn("render() draws nothing, as the env was made without a render_mode")
            return None
        return self._frame(0)

    def close(self) -> None:
        self._renderer.close()
