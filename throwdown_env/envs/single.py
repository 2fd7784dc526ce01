"""The Gymnasium environment: one learner against any opponent."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from throwdown_env.core.engine.actions import one_action
from throwdown_env.core.engine.seeds import checked_seed
from throwdown_env.core.registry import resolve_game
from throwdown_env.envs.common import flat_space
from throwdown_env.envs.learner import GymnasiumLearnerEnv
from throwdown_env.envs.rendering import RENDER_FPS, RENDER_MODES
from throwdown_env.errors import GAME_OVER, OrderError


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
        self._set_up(resolved, 1, opponent, seat, illegal_action, render_mode)
        self._has_ended = False
        self.observation_space = flat_space(resolved)
        self.action_space = spaces.Discrete(resolved.n_actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        self._reset_games(checked_seed(seed), options)
        self._has_ended = False
        self._show_if_watched()
        return self._learner.observations()[0], self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._learner.require_reset()
        if self._has_ended:
            raise OrderError(GAME_OVER)
        rewards, over = self._learner.step(np.array([one_action(action, self._learner.game.n_actions)]))
        self._has_ended = bool(over[0])
        self._show_if_watched()
        return self._learner.observations()[0], float(rewards[0]), self._has_ended, False, self._info()

    def observe(self, **view: bool) -> dict[str, np.ndarray]:
        return {key: rows[0] for key, rows in super().observe(**view).items()}

    def action_masks(self) -> np.ndarray:
        return self._learner.action_masks()[0]

    def _info(self) -> dict[str, Any]:
        return {key: rows[0] if rows.ndim > 1 else rows.item(0) for key, rows in self._learner.infos().items()}

    def render(self) -> Any:
        return self._frame(0) if self.render_mode else self._renderer.warn_of_no_mode()

    def close(self) -> None:
        self._renderer.close()
