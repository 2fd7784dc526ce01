"""The Gymnasium vector environment steps all of its games at once, in the engine."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from throwdown_env.agents.agent_like import OneOrMoreAgents
from throwdown_env.core.engine.single_agent import Shown
from throwdown_env.core.kernels.loops import scatter_rows
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.settings import whole_number
from throwdown_env.envs.common import GymnasiumLearnerEnv, flat_space
from throwdown_env.envs.rendering import Frame
from throwdown_env.errors import InputError, OrderError, known_name

_AUTORESET_MODES = ("NextStep", "SameStep", "Disabled")
# The check of RAM allows this much for an observation's entry. It is more than the engine needs, since Gymnasium's
# batched space also holds two bounds and two flags for every entry.
_BYTES_PER_ENTRY = 36

StepResult = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]


class VectorEnv(GymnasiumLearnerEnv, gymnasium.vector.VectorEnv):
    """This is one learner in each of N games, as `gymnasium.make_vec` gives it.

    Args:
        num_envs: N.
        game: A GAME, such as `"pairing-hidden"`.
        opponent: An AGENT, a list to draw one from for each game, or `None` for the game's usual ones.
        seat: The learner's, as a number or a name. `None` draws it for each game.
        illegal_action: `"random"` to play a random legal action in its place, or `"raise"`.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or `None`.
        autoreset_mode: `"NextStep"`, `"SameStep"` or `"Disabled"`, as in Gymnasium.
        max_episode_steps: Truncates a game after this many steps of the learner.
        disable_env_checker: Ignored. It is accepted so that the arguments of `gymnasium.make` work here too.
        n_threads: How many threads share the work of a step. The games are the same with any number.
        **settings: The game's settings. They win over those in `game`.

    Raises:
        ValueError: An argument is invalid, the opponent cannot play this game, or the games would not fit into RAM.
    """

    def __init__(
        self,
        num_envs: int,
        game: str,
        opponent: OneOrMoreAgents | None = None,
        seat: int | str | None = None,
        illegal_action: str = "random",
        render_mode: str | None = None,
        autoreset_mode: str | Enum = "NextStep",
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        n_threads: int = 1,
        **settings: Any,
    ) -> None:
        resolved = resolve_game(game, **settings)
        mode_name = getattr(autoreset_mode, "value", autoreset_mode)
        self._mode = known_name(mode_name, _AUTORESET_MODES, "autoreset_mode")
        self._step_limit: int | None = None
        if max_episode_steps not in (None, -1):  # To Gymnasium, -1 also means that there is no limit.
            self._step_limit = whole_number("max_episode_steps", max_episode_steps, 1)
        self._set_up(
            resolved,
            num_envs,
            opponent,
            seat,
            illegal_action,
            render_mode,
            bytes_per_entry=_BYTES_PER_ENTRY,
            n_threads=n_threads,
        )
        mode_type = getattr(gymnasium.vector, "AutoresetMode", str)  # The enum exists from Gymnasium 1.1.
        self.metadata["autoreset_mode"] = mode_type(self._mode)
        self.num_envs = self._learner.n_games
        self._awaits_deal = np.zeros(self.num_envs, bool)  # the games that have ended, and are not yet dealt again
        self._n_steps = np.zeros(self.num_envs, np.int64)  # since each game's deal; counted only under a limit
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
        games = None if marked.all() else np.flatnonzero(marked)
        self._reset_games(seed, options, games)
        self._awaits_deal[marked] = False
        self._n_steps[marked] = 0
        self._render_if_watched()
        shown = self._learner.show()
        return shown.observations, self._infos(shown, marked)

    def _reset_mask(self, options: Mapping[str, Any] | None) -> np.ndarray:
        """Return which games a reset with these options deals, as bool (N,)."""
        if not isinstance(options, Mapping) or "reset_mask" not in options:
            return np.ones(self.num_envs, bool)
        marked = np.asarray(options["reset_mask"])
        if marked.dtype != bool or marked.shape != (self.num_envs,):
            raise InputError(
                f"reset_mask must be a bool array of shape ({self.num_envs},), not {marked.dtype} {marked.shape}"
            )
        return marked

    def step(self, actions: ArrayLike) -> StepResult:
        """Make each learner's move, and the opponents' moves up to its next turn.

        Args:
            actions: (N,) whole numbers.

        Returns:
            The observations (N, D); the rewards, terminations and truncations, each (N,); and the infos.

        Raises:
            ValueError: An action is out of range, or illegal under `illegal_action="raise"`, or the opponent failed.
                No game has changed.
            gymnasium.error.ResetNeeded: A game must be dealt first.
        """
        results = self._learner.run_or_undo(self._step, actions)
        self._render_if_watched()
        return results

    def _step(self, actions: ArrayLike) -> StepResult:
        """Move and deal. If an opponent fails the engine is put back, so this object changes only after the deal."""
        learner = self._learner
        skipped = self._awaits_deal
        if self._mode == "Disabled" and skipped.any():
            raise OrderError(f"game {skipped.argmax()} is over: deal it again with the reset option reset_mask")
        rewards, terminated = learner.step(actions, skipped)
        if self._step_limit:
            truncated = (self._n_steps + 1 >= self._step_limit) & ~skipped
        else:
            truncated = np.zeros(self.num_envs, bool)
        ended = terminated | truncated

        # With NextStep, a game that ended in the last step has skipped its move, and is dealt instead.
        deals_at_once = self._mode == "SameStep"
        needs_deal = ended if deals_at_once else skipped
        games_to_deal = needs_deal.nonzero()[0]
        final_infos = None
        if deals_at_once and len(games_to_deal):
            final_infos = self._final_infos(ended, games_to_deal)
        learner.deal(games_to_deal)

        if not deals_at_once:
            self._awaits_deal = ended
        if self._step_limit:
            self._n_steps = np.where(needs_deal, 0, self._n_steps + 1)
        shown = learner.show()
        infos = self._infos(shown, self._every_game)
        if final_infos:
            infos |= final_infos
        return shown.observations, rewards, terminated, truncated, infos

    def _infos(self, shown: Shown, present: np.ndarray) -> dict[str, Any]:
        """Return the infos in Gymnasium's form, in which `_key` marks the games that `key` tells of."""
        infos = self._learner.infos(shown)
        for key in ("_action_mask", "_points", "_illegal_moves", "_seat"):
            infos[key] = present.copy()
        return infos

    def _final_infos(self, ended: np.ndarray, games: np.ndarray) -> dict[str, Any]:
        """Return the last observations and infos of the games that `ended` marks and `games` lists."""
        last = self._learner.show(games)
        observations = np.empty(self.num_envs, object)  # The other games have `None`.
        observations[games] = np.fromiter(last.observations, object, len(games))
        masks = np.zeros(self._learner.batch.masks.shape, np.int8)
        scatter_rows(masks, games, last.masks)
        points = np.zeros(self.num_envs, last.points.dtype)
        points[games] = last.points
        return {
            "final_obs": observations,
            "_final_obs": ended.copy(),
            "final_info": self._infos(Shown(observations, masks, points), ended),
            "_final_info": ended.copy(),
        }

    def render(self) -> tuple[Frame, ...] | None:  # type: ignore[override]
        """Return a frame for each game. The window of `human` shows the first game."""
        if not self.render_mode:
            self._renderer.warn_of_no_mode()
            return None
        return self._frames()

    def close_extras(self, **_: Any) -> None:
        if hasattr(self, "_renderer"):  # Gymnasium 1.0 also closes an environment whose arguments were refused.
            self._renderer.close()
