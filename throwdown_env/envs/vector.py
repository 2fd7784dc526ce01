"""The Gymnasium vector environment, on the engine."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from throwdown_env.core.registry import resolve_game
from throwdown_env.core.settings import whole_number
from throwdown_env.envs.common import flat_space
from throwdown_env.envs.learner import GymnasiumLearnerEnv
from throwdown_env.errors import InputError, OrderError, known_name

_AUTORESET_MODES = ("NextStep", "SameStep", "Disabled")


class VectorEnv(GymnasiumLearnerEnv, gymnasium.vector.VectorEnv):
    """Many learners' games. `autoreset_mode` is `"NextStep"`, `"SameStep"` or `"Disabled"`, as in Gymnasium."""

    def __init__(
        self,
        num_envs: int,
        game: str,
        opponent: Any = None,
        seat: int | str | None = None,
        illegal_action: str = "random",
        render_mode: str | None = None,
        autoreset_mode: Any = "NextStep",
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,  # `gymnasium.make` takes it. No checker is added here.
        **settings: Any,
    ) -> None:
        resolved = resolve_game(game, **settings)
        self._mode = known_name(getattr(autoreset_mode, "value", autoreset_mode), _AUTORESET_MODES, "autoreset_mode")
        has_limit = max_episode_steps not in (None, -1)
        self._step_limit = whole_number("max_episode_steps", max_episode_steps, 1) if has_limit else np.inf
        # Gymnasium's batched space holds two bounds and two flags for every entry.
        self._set_up(resolved, num_envs, opponent, seat, illegal_action, render_mode, bytes_per_entry=36)
        modes = getattr(gymnasium.vector, "AutoresetMode", str)  # The enum exists from Gymnasium 1.1.
        self.metadata["autoreset_mode"] = modes(self._mode)
        self.num_envs = self._learner.n_games
        self._ended, self._n_steps = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, np.int64)
        self.single_observation_space = flat_space(resolved)
        self.single_action_space = spaces.Discrete(resolved.n_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Deal all games, or those marked in `options["reset_mask"]`.

        One seed gives each game a stream of its own. With a list, each plays as a single environment would.
        """
        marked = self._reset_mask(options)
        self._reset_games(seed, options, None if marked.all() else np.flatnonzero(marked))
        self._ended[marked], self._n_steps[marked] = False, 0
        self._show_if_watched()
        return self._learner.observations(), self._infos(marked)

    def _reset_mask(self, options: Any) -> np.ndarray:
        if not isinstance(options, Mapping) or "reset_mask" not in options:
            return np.ones(self.num_envs, bool)
        marked = np.asarray(options["reset_mask"])
        if marked.dtype != bool or marked.shape != (self.num_envs,):
            raise InputError(
                f"reset_mask must be a bool array of shape ({self.num_envs},), not {marked.dtype} {marked.shape}"
            )
        return marked

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        learner = self._learner
        final: dict[str, Any] = {}
        with learner.transaction():
            restarting = self._ended
            if self._mode == "Disabled" and restarting.any():
                raise OrderError(f"game {restarting.argmax()} is over: deal it again with the reset option reset_mask")
            rewards, over = learner.step(actions, restarting)
            terminated, truncated = over & ~restarting, (self._n_steps + 1 >= self._step_limit) & ~restarting
            ended = terminated | truncated
            if self._mode == "SameStep" and ended.any():
                final, restarting = self._final_infos(ended), ended
            learner.deal(np.flatnonzero(restarting))
            self._ended, self._n_steps = ended & ~restarting, (self._n_steps + 1) * ~restarting
            result = learner.observations(), rewards, terminated, truncated, self._infos() | final
        self._show_if_watched()
        return result

    def _infos(self, present: np.ndarray | None = None) -> dict[str, Any]:
        infos = self._learner.infos()
        present = np.ones(self.num_envs, bool) if present is None else present
        return infos | {f"_{key}": present.copy() for key in infos}

    def _final_infos(self, over: np.ndarray) -> dict[str, Any]:
        games = np.flatnonzero(over)
        observations = np.full(self.num_envs, None, object)
        observations[games] = np.fromiter(self._learner.observations(games), object, len(games))
        return {
            "final_obs": observations,
            "_final_obs": over.copy(),
            "final_info": self._infos(over),
            "_final_info": over.copy(),
        }

    def render(self) -> Any:
        """A frame for each game. The window of `human` shows the first game."""
        return self._frames() if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        self._renderer.close()
