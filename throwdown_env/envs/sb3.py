"""The Stable-Baselines3 face, on the engine. Importing this loads torch."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from throwdown_env.engine.opponents import LearnerTable
from throwdown_env.envs.common import flat_space
from throwdown_env.errors import InputError


class EngineVecEnv(VecEnv):
    """SB3's plumbing for a VecEnv with no envs inside: all games share this object's attributes."""

    render_mode = None
    _actions: np.ndarray

    def action_masks(self) -> np.ndarray:
        raise NotImplementedError

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def close(self) -> None:
        pass

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise InputError(f"the games share their attributes, so {attr_name} cannot be set for only some")
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"the games have no method {method_name!r}, only action_masks")
        masks = self.action_masks()
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False] * len(list(self._get_indices(indices)))


class LearnerVecEnv(EngineVecEnv):
    """A finished game is dealt again in the same step, and leaves its `terminal_observation`."""

    def __init__(self, learner: LearnerTable, seed: int | None) -> None:
        self._learner = learner
        super().__init__(learner.n_games, flat_space(learner.game), spaces.Discrete(learner.game.n_actions))
        if seed is not None:
            self.seed(seed)

    def reset(self) -> np.ndarray:
        options = self._options[0]
        if any(each is not options and str(each) != str(options) for each in self._options):
            raise InputError("all games of this VecEnv take the same reset options")
        self._learner.reset(self._seeds[0], self._learner.table.arrangement(options))
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self._infos(self._learner.infos())
        return self._learner.observations()

    def step_wait(self) -> VecEnvStepReturn:
        learner = self._learner
        with learner.undone_on_failure():
            rewards, over = learner.step(self._actions)
            columns = learner.infos()
            ended = np.flatnonzero(over)
            last_observations = learner.observations(ended)
            learner.deal(ended)
        # The mask goes with the observation that is returned; the rest tells of the game just played.
        infos = self._infos(columns | {"action_mask": learner.action_masks()})
        for game, observation in zip(ended.tolist(), last_observations, strict=True):
            infos[game]["terminal_observation"] = observation
        return learner.observations(), rewards.astype(np.float32), over, infos

    def action_masks(self) -> np.ndarray:
        return self._learner.action_masks()

    @staticmethod
    def _infos(columns: dict[str, np.ndarray]) -> list[dict[str, Any]]:
        """SB3 wants a dict for each game."""
        numbers = (columns[key].tolist() for key in ("points", "illegal_moves", "seat"))
        return [
            {"action_mask": mask, "points": points, "illegal_moves": illegal_moves, "seat": seat}
            for mask, points, illegal_moves, seat in zip(columns["action_mask"], *numbers, strict=True)
        ]
