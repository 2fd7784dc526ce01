"""The Stable-Baselines3 VecEnv steps all of its games at once, in the engine. Importing this loads torch."""

import time
from collections import deque
from itertools import repeat
from operator import setitem
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from throwdown_env.agents.agent_like import OneOrMoreAgents
from throwdown_env.core.game import Arrangement, Game
from throwdown_env.core.kernels.loops import scatter_rows
from throwdown_env.envs.common import LearnerEnv, flat_space
from throwdown_env.envs.rendering import RENDER_FPS
from throwdown_env.errors import InputError
from throwdown_env.support.ram import refuse_unless_fits

_FIXED_ATTRIBUTES = ("game", "seat", "illegal_action", "n_threads", "num_envs", "observation_space", "action_space")
_N_USUAL_POINTS = 32  # Infos are prepared for whole points below this, which must be a power of 2.


def _info_templates(n_seats: int, points_dtype: type) -> np.ndarray:
    """Prepare the usual infos, in the order of a flattened array (seat, points, whether the game has ended)."""
    usual_points: list[float] = np.arange(_N_USUAL_POINTS).astype(points_dtype).tolist()
    templates = []
    for seat in range(n_seats):
        for points in usual_points:
            info = {
                "action_mask": None,
                "points": points,
                "illegal_moves": 0,
                "seat": seat,
                "TimeLimit.truncated": False,
            }
            templates.append(info)
            templates.append(info | {"terminal_observation": None, "episode": None})
    return np.array(templates)


def _is_same_deal(first: Arrangement, second: Arrangement) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[column], second[column]) for column in first)


class LearnerVecEnv(LearnerEnv, VecEnv):
    """This is one learner in each of N games. `make_sb3_env` makes one. All games share its attributes.

    A finished game is dealt again in the same step. Its info has the `terminal_observation`, and the `episode`
    statistics that a `Monitor` would add.
    """

    # SB3's constructor sets `reset_infos`, which makes the first two.
    _reset_infos: list[dict[str, Any]]
    _is_dealt_anew: np.ndarray  # the games that were dealt since `reset_infos` was last read
    _infos_at_deal: dict[str, np.ndarray]  # by key, with a row for each game

    def __init__(
        self,
        game: Game,
        n_envs: int,
        opponent: OneOrMoreAgents | None,
        seed: int | None,
        seat: int | str | None,
        illegal_action: str,
        render_mode: str | None = None,
        n_threads: int = 1,
    ) -> None:
        self._set_up(game, n_envs, opponent, seat, illegal_action, render_mode, n_threads=n_threads)
        super().__init__(self._learner.n_games, flat_space(game), spaces.Discrete(game.n_actions))
        self.metadata["render_fps"] = RENDER_FPS  # SB3 has replaced the metadata.
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._start_time = time.time()
        self._info_templates = _info_templates(game.n_seats, self._learner.batch.points_dtype)
        if seed is not None:
            self.seed(seed)

    def reset(self) -> np.ndarray:
        """Deal all games, and return the observations. Only the first game's seed is used, for the whole batch."""
        options = self._options[0]
        arrangement = self._learner.batch.arrangement(options)
        for other in self._options:
            is_plainly_same = other is options or not (other or options)
            if not (is_plainly_same or _is_same_deal(self._learner.batch.arrangement(other), arrangement)):
                raise InputError("all games of this VecEnv take the same reset options")
        self._learner.reset(self._seeds[0], arrangement)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = 0
        self._lengths[:] = 0
        shown = self._learner.show()
        self._infos_at_deal = self._learner.infos(shown)
        self._is_dealt_anew[:] = True
        self._render_if_watched()
        return shown.observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        results = self._learner.run_or_undo(self._step)
        self._render_if_watched()
        return results

    def _step(self) -> VecEnvStepReturn:
        """Move and deal. If an opponent fails the engine is put back, so this object changes only after the deal."""
        learner = self._learner
        rewards, has_ended = learner.step(self._actions, skipped=learner.batch.no_games)
        ended_games = has_ended.nonzero()[0]
        last = learner.show(ended_games)
        columns = learner.infos(last)  # Of these, only the seats and illegal moves are kept: the deal changes them.
        learner.deal(ended_games)
        shown = learner.show()

        # Keep what `reset_infos` needs, in case it is asked for. `scatter_rows` is a faster `a[rows] = b`. A seat
        # changes only at a deal, so all can be taken, and the illegal moves at a deal stay 0.
        self._is_dealt_anew |= has_ended
        at_deal = self._infos_at_deal
        scatter_rows(at_deal["action_mask"], ended_games, shown.masks.take(ended_games, 0))
        at_deal["points"][ended_games] = shown.points[ended_games]
        at_deal["seat"] = learner.seating.seats.copy()

        # An info's mask goes with the observation that is returned. The rest of it tells of the game just played.
        columns["action_mask"] = shown.masks
        columns["points"] = shown.points  # It is changed in place, as `at_deal` has taken what it needs.
        columns["points"][ended_games] = last.points
        infos = self._infos_by_game(columns, has_ended)

        # Add the statistics of the finished games, rounded as a `Monitor` does.
        self._returns += rewards
        self._lengths += 1
        seconds = round(time.time() - self._start_time, 6)
        returns = np.rint(self._returns[ended_games] * 1e6) / 1e6
        lengths = self._lengths[ended_games]
        episodes = zip(ended_games.tolist(), last.observations, returns.tolist(), lengths.tolist(), strict=False)
        for game, observation, episode_return, length in episodes:
            info = infos[game]
            info["terminal_observation"] = observation
            info["episode"] = {"r": episode_return, "l": length, "t": seconds}
        self._returns[ended_games] = 0
        self._lengths[ended_games] = 0
        return shown.observations, rewards.astype(np.float32), has_ended, infos

    def _infos_by_game(
        self, columns: dict[str, np.ndarray], has_ended: np.ndarray | bool = False
    ) -> list[dict[str, Any]]:
        """Turn arrays with a row for each game into the dict for each game that SB3 wants.

        The dicts take most of a step's time, so this is written for speed. Each is a copy of a template, which is the
        fastest way to make one, and only a game that fits no template is corrected in a Python loop.
        """
        points = columns["points"]
        illegal_moves = columns["illegal_moves"]
        usual_points = points.astype(np.int64, copy=False) & (_N_USUAL_POINTS - 1)  # the remainder, but faster than `%`
        template_indexes = (columns["seat"] * _N_USUAL_POINTS + usual_points) * 2 + has_ended
        templates = self._info_templates.take(template_indexes).tolist()
        infos = list(map(dict.copy, templates))
        mask_assignments = map(setitem, infos, repeat("action_mask"), columns["action_mask"])
        deque(mask_assignments, maxlen=0)  # This runs through them in C.
        is_unusual = np.logical_or(usual_points != points, illegal_moves)
        for game in is_unusual.nonzero()[0].tolist():
            infos[game]["points"] = points.item(game)
            infos[game]["illegal_moves"] = illegal_moves.item(game)
        return infos

    @property
    def reset_infos(self) -> list[dict[str, Any]]:
        """This list has each game's info at its last deal. The dicts are made only when they are asked for."""
        games = self._is_dealt_anew.nonzero()[0]
        if len(games):
            columns = {key: column[games] for key, column in self._infos_at_deal.items()}
            infos = self._reset_infos.copy()  # The caller may have kept the last list.
            for game, info in zip(games.tolist(), self._infos_by_game(columns), strict=True):
                infos[game] = info
            self._reset_infos = infos
            self._is_dealt_anew[:] = False
        return self._reset_infos

    @reset_infos.setter
    def reset_infos(self, infos: list[dict[str, Any]]) -> None:
        self._reset_infos = infos
        self._is_dealt_anew = np.zeros(len(infos), bool)

    def render(self, mode: str | None = None) -> Any:
        """Draw the games: all in one picture for `rgb_array`, a frame each for `ansi`, and the first for `human`."""
        if self.render_mode in ("ansi", "human") and mode in (None, self.render_mode):
            return self._frames()
        return super().render(mode)  # SB3 tiles what `get_images` returns, or warns of the mode.

    def get_images(self) -> list[np.ndarray | None]:
        if self.render_mode != "rgb_array":
            return [None] * self.num_envs
        frame_bytes = np.asarray(self._frame(0)).nbytes
        n_copies = 3  # Tiling them makes two more.
        refuse_unless_fits(n_copies * frame_bytes * self.num_envs, f"a picture of {self.num_envs:,} games")
        return [np.asarray(self._frame(game)) for game in range(self.num_envs)]

    def close(self) -> None:
        self._renderer.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        value = getattr(self, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name in _FIXED_ATTRIBUTES or attr_name in self._learner.game.settings():
            raise InputError(f"{attr_name} is fixed when the environment is made: pass it to make_sb3_env")
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise InputError(f"the games share their attributes, so {attr_name} cannot be set for only some")
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call one of the few methods that a single game has, and return its result for each of these games."""
        games = list(self._get_indices(indices))
        if method_name == "action_masks":
            masks = self.action_masks()
            if indices is not None:
                masks = masks[games]
            return list(masks)
        if method_name == "observe":
            columns = self.observe(*args, **kwargs)
            return [{key: rows[game] for key, rows in columns.items()} for game in games]
        if method_name == "get_state":
            return list(self.get_state()[games])
        if method_name == "set_opponent":
            arguments = [*args, *kwargs.values()]  # The one argument may come by position or by name.
            (opponent,) = arguments
            self.set_attr("opponent", opponent, games)
            return [None] * len(games)
        methods = "action_masks, get_state, observe and set_opponent"
        raise AttributeError(f"the games have no method {method_name!r}, only {methods}")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Claim to have a `Monitor`, so that SB3 reads the true returns from `episode`, also under `VecNormalize`."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
