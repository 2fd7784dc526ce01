"""The Gymnasium vector environment, on the engine."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from throwdown_env.core.engine.single_agent import Shown
from throwdown_env.core.kernels.loops import scatter_rows
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.settings import whole_number
from throwdown_env.envs.common import GymnasiumLearnerEnv, flat_space
from throwdown_env.errors import InputError, OrderError, known_name

_AUTORESET_MODES = ("NextStep", "SameStep", "Disabled")


class VectorEnv(GymnasiumLearnerEnv, gymnasium.vector.VectorEnv):
    """One learner in each of N games, as `gymnasium.make_vec` gives it.

    Args:
        num_envs: N.
        game: A GAME, such as `"pairing-hidden"`.
        opponent: An AGENT, a list to draw one from for each game, or `None` for the game's usual ones.
        seat: The learner's, as a number or a name. `None` draws it for each game.
        illegal_action: `"random"` to play a random legal action in its place, or `"raise"`.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or `None`.
        autoreset_mode: `"NextStep"`, `"SameStep"` or `"Disabled"`, as in Gymnasium.
        max_episode_steps: Truncates a game after this many steps of the learner.
        disable_env_checker: Ignored, since no checker is added here. `gymnasium.make` takes it.
        n_threads: How many threads share the work of a step. The games are the same with any number.
        **settings: The game's settings. They win over those in `game`.

    Raises:
        ValueError: An argument is invalid, the opponent cannot play this game, or the games would not fit into RAM.
    """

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
        disable_env_checker: bool | None = None,
        n_threads: int = 1,
        **settings: Any,
    ) -> None:
        resolved = resolve_game(game, **settings)
        self._mode = known_name(getattr(autoreset_mode, "value", autoreset_mode), _AUTORESET_MODES, "autoreset_mode")
        has_limit = max_episode_steps not in (None, -1)
        self._step_limit = whole_number("max_episode_steps", max_episode_steps, 1) if has_limit else None
        # Gymnasium's batched space holds two bounds and two flags for every entry.
        sizes = {"bytes_per_entry": 36, "n_threads": n_threads}
        self._set_up(resolved, num_envs, opponent, seat, illegal_action, render_mode, **sizes)
        modes = getattr(gymnasium.vector, "AutoresetMode", str)  # The enum exists from Gymnasium 1.1.
        self.metadata["autoreset_mode"] = modes(self._mode)
        self.num_envs = self._learner.n_games
        self._ended, self._n_steps = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, np.int64)
        self._every_game = np.ones(self.num_envs, bool)
        self.single_observation_space = flat_space(resolved)
        self.single_action_space = spaces.Discrete(resolved.n_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Deal the games, and play up to each learner's first turn.

        Args:
            seed: One seed gives each game a stream of its own. With a list, each plays as a single environment would.
            options: A fixed deal, as for the AEC environment. `"reset_mask"`, bool (N,), marks the games to deal.

        Returns:
            The observations, float32 (N, D), and the infos: `action_mask`, `points`, `illegal_moves` and `seat`.

        Raises:
            ValueError: The seed or an option is invalid, or the opponent failed.
        """
        marked = self._reset_mask(options)
        self._reset_games(seed, options, None if marked.all() else np.flatnonzero(marked))
        self._ended[marked], self._n_steps[marked] = False, 0
        self._show_if_watched()
        shown = self._learner.show()
        return shown.observations, self._infos(shown, marked)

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
        """Make each learner's move, and the opponents' moves up to its next turn.

        Args:
            actions: (N,) whole numbers.

        Returns:
            The observations (N, D); the rewards, terminations and truncations, each (N,); and the infos.

        Raises:
            ValueError: An action is out of range or illegal, or the opponent failed. No game has changed.
            gymnasium.error.ResetNeeded: A game must be dealt first.
        """
        results = self._learner.run(self._step, actions)
        self._show_if_watched()
        return results

    def _step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        learner, restarting = self._learner, self._ended
        final: dict[str, Any] = {}
        if self._mode == "Disabled" and restarting.any():
            raise OrderError(f"game {restarting.argmax()} is over: deal it again with the reset option reset_mask")
        rewards, terminated = learner.step(actions, restarting)
        truncated = np.zeros(self.num_envs, bool)
        if self._step_limit:
            truncated = (self._n_steps + 1 >= self._step_limit) & ~restarting
        ended = terminated | truncated
        if self._mode == "SameStep" and len(games := ended.nonzero()[0]):
            final, restarting, ended = self._final_infos(ended, games), ended, restarting
        else:
            games = restarting.nonzero()[0]
        learner.deal(games)
        self._ended = ended
        if self._step_limit:
            self._n_steps = (self._n_steps + 1) * ~restarting
        shown = learner.show()
        infos = self._infos(shown, self._every_game)
        return shown.observations, rewards, terminated, truncated, infos | final if final else infos

    def _infos(self, shown: Shown, present: np.ndarray) -> dict[str, Any]:
        infos = self._learner.infos(shown)
        for key in ("_action_mask", "_points", "_illegal_moves", "_seat"):
            infos[key] = present.copy()
        return infos

    def _final_infos(self, ended: np.ndarray, games: np.ndarray) -> dict[str, Any]:
        last = self._learner.show(games)
        observations = np.empty(self.num_envs, object)
        masks, points = np.zeros(self._learner.batch.masks.shape, np.int8), np.zeros(self.num_envs, last.points.dtype)
        observations[games] = np.fromiter(last.observations, object, len(games))
        scatter_rows(masks, games, last.masks)
        points[games] = last.points
        return {
            "final_obs": observations,
            "_final_obs": ended.copy(),
            "final_info": self._infos(Shown(observations, masks, points), ended),
            "_final_info": ended.copy(),
        }

    def render(self) -> Any:
        """A frame for each game. The window of `human` shows the first game."""
        return self._frames() if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        if hasattr(self, "_renderer"):  # Gymnasium 1.0 also closes an environment whose arguments were refused.
            self._renderer.close()
