"""The Stable-Baselines3 VecEnv, on the engine. Importing this loads torch."""

import time
from collections import deque
from itertools import repeat
from operator import setitem
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from throwdown_env.core.game import Game
from throwdown_env.core.kernels.loops import scatter_rows
from throwdown_env.envs.common import LearnerEnv, flat_space
from throwdown_env.envs.rendering import RENDER_FPS
from throwdown_env.errors import InputError
from throwdown_env.support.process import refuse_unless_fits

_FIXED = ("game", "seat", "illegal_action", "n_threads", "num_envs", "observation_space", "action_space")
_FEW = 32  # points; a power of 2


class LearnerVecEnv(LearnerEnv, VecEnv):
    """One learner in each of N games. `make_sb3_env` makes one. All games share its attributes.

    A finished game is dealt again in the same step. Its info has the `terminal_observation`, and the `episode`
    statistics that a `Monitor` would add.
    """

    _reset_infos: list[dict[str, Any]]
    _is_dealt_anew: np.ndarray  # since `reset_infos` was last read

    def __init__(
        self,
        game: Game,
        n_envs: int,
        opponent: Any,
        seed: Any,
        seat: Any,
        illegal_action: str,
        render_mode: Any = None,
        n_threads: int = 1,
    ) -> None:
        self._set_up(game, n_envs, opponent, seat, illegal_action, render_mode, n_threads=n_threads)
        super().__init__(self._learner.n_games, flat_space(game), spaces.Discrete(game.n_actions))
        self.metadata["render_fps"] = RENDER_FPS
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, np.int64)
        self._start_time = time.time()
        self._usual_infos = np.array(
            [
                {"action_mask": None, "points": points, "illegal_moves": 0, "seat": seat, "TimeLimit.truncated": False}
                | ending
                for seat in range(game.n_seats)
                for points in range(_FEW)
                for ending in ({}, {"terminal_observation": None, "episode": None})
            ]
        )
        if seed is not None:
            self.seed(seed)

    def reset(self) -> np.ndarray:
        options = self._options[0]
        if any(each is not options and str(each) != str(options) for each in self._options):
            raise InputError("all games of this VecEnv take the same reset options")
        self._learner.reset(self._seeds[0], self._learner.batch.arrangement(options))
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        shown = self._learner.show()
        self._at_deal, self._is_dealt_anew[:] = self._learner.infos(shown), True
        self._show_if_watched()
        return shown.observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        results = self._learner.run(self._step)
        self._show_if_watched()
        return results

    def _step(self) -> VecEnvStepReturn:
        learner = self._learner
        rewards, over = learner.step(self._actions, learner.batch.no_games)
        ended = over.nonzero()[0]
        last = learner.show(ended)
        played = learner.infos(last)
        learner.deal(ended)
        shown = learner.show()
        self._is_dealt_anew |= over
        scatter_rows(self._at_deal["action_mask"], ended, shown.masks.take(ended, 0))
        self._at_deal["points"][ended], self._at_deal["seat"] = shown.points[ended], learner.seating.seats.copy()
        # The mask goes with the observation that is returned; the rest tells of the game just played.
        shown.points[ended] = last.points
        infos = self._by_game(played | {"action_mask": shown.masks, "points": shown.points}, over)
        self._returns += rewards
        self._lengths += 1
        seconds = round(time.time() - self._start_time, 6)
        statistics = (np.rint(self._returns[ended] * 1e6) / 1e6).tolist(), self._lengths[ended].tolist()
        for game, observation, total, length in zip(ended.tolist(), last.observations, *statistics, strict=False):
            info = infos[game]
            info["terminal_observation"], info["episode"] = observation, {"r": total, "l": length, "t": seconds}
        self._returns[ended] = self._lengths[ended] = 0
        return shown.observations, rewards.astype(np.float32), over, infos

    def _by_game(self, columns: dict[str, np.ndarray], over: np.ndarray | bool = False) -> list[dict[str, Any]]:
        """SB3 wants a dict for each game. They take most of a step's time, and copying is the fastest way to them."""
        points, counts = columns["points"], columns["illegal_moves"]
        usual = points.astype(np.int64, copy=False) & _FEW - 1
        infos = list(map(dict.copy, self._usual_infos.take((columns["seat"] * _FEW + usual) * 2 + over).tolist()))
        deque(map(setitem, infos, repeat("action_mask"), columns["action_mask"]), maxlen=0)
        for game in np.logical_or(usual != points, counts).nonzero()[0].tolist():
            infos[game]["points"], infos[game]["illegal_moves"] = points.item(game), counts.item(game)
        return infos

    @property
    def reset_infos(self) -> list[dict[str, Any]]:
        """Each game's info at its last deal. The dicts are made only when they are asked for."""
        if len(games := self._is_dealt_anew.nonzero()[0]):
            self._reset_infos = self._reset_infos.copy()  # The caller may have kept the last list.
            columns = {key: column[games] for key, column in self._at_deal.items()}
            deque(map(self._reset_infos.__setitem__, games.tolist(), self._by_game(columns)), maxlen=0)
            self._is_dealt_anew[:] = False
        return self._reset_infos

    @reset_infos.setter
    def reset_infos(self, infos: list[dict[str, Any]]) -> None:
        self._reset_infos, self._is_dealt_anew = infos, np.zeros(len(infos), bool)

    def render(self, mode: str | None = None) -> Any:
        """With `rgb_array` all games in one picture, and with `ansi` a frame for each."""
        is_ours = self.render_mode in ("ansi", "human") and mode in (None, self.render_mode)
        return self._frames() if is_ours else super().render(mode)

    def get_images(self) -> list[np.ndarray | None]:
        if self.render_mode != "rgb_array":
            return [None] * self.num_envs
        refuse_unless_fits(3 * self._frame(0).nbytes * self.num_envs, f"a picture of {self.num_envs:,} games")
        return list(self._frames())

    def close(self) -> None:
        self._renderer.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name in (*_FIXED, *self._learner.game.meanings()):
            raise InputError(f"{attr_name} is fixed when the environment is made: pass it to make_sb3_env")
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise InputError(f"the games share their attributes, so {attr_name} cannot be set for only some")
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        games = list(self._get_indices(indices))
        if method_name == "action_masks":
            return list(self.action_masks() if indices is None else self.action_masks()[games])
        if method_name == "observe":
            columns = self.observe(*args, **kwargs)
            return [{key: rows[game] for key, rows in columns.items()} for game in games]
        if method_name == "get_state":
            return list(self.get_state()[games])
        if method_name == "set_opponent":
            (opponent,) = (*args, *kwargs.values())
            self.set_attr("opponent", opponent, games)
            return [None] * len(games)
        methods = "action_masks, get_state, observe and set_opponent"
        raise AttributeError(f"the games have no method {method_name!r}, only {methods}")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """True for `Monitor`, so that SB3 reads the true returns from `episode`, also under `VecNormalize`."""
        return [wrapper_class is Monitor] * len(list(self._get_indices(indices)))
