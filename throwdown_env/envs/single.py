"""The Gymnasium environment sets one learner against any opponent."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, SupportsIndex

import gymnasium
import numpy as np
from gymnasium import spaces

from throwdown_env.agents.agent_like import OneOrMoreAgents
from throwdown_env.core.engine.actions import one_action
from throwdown_env.core.engine.seeds import checked_seed
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.registry import resolve_game
from throwdown_env.envs.common import GymnasiumLearnerEnv, flat_space
from throwdown_env.envs.rendering import RENDER_FPS, RENDER_MODES, Frame
from throwdown_env.errors import GAME_OVER, OrderError


class SingleAgentEnv(GymnasiumLearnerEnv, gymnasium.Env):
    """This is one learner in one game, as `gymnasium.make` gives it. A step is the learner's move and the opponents'.

    Args:
        game: A GAME, such as `"pairing-hidden"`.
        opponent: An AGENT, a list to draw one from for each game, or `None` for the game's usual ones.
        seat: The learner's, as a number or a name. `None` draws it for each game.
        illegal_action: `"random"` to play a random legal action in its place, or `"raise"`.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or `None`.
        **settings: The game's settings. They win over those in `game`.

    Raises:
        ValueError: An argument is invalid, or the opponent cannot play this game.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012
    transient = ("_step_one", "_action_arrays")  # Copies and pickles leave these out.

    def __init__(
        self,
        game: str,
        opponent: OneOrMoreAgents | None = None,
        seat: int | str | None = None,
        illegal_action: str = "random",
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        resolved = resolve_game(game, **settings)
        self._set_up(resolved, 1, opponent, seat, illegal_action, render_mode)
        self._is_under_way = False
        self._n_actions = resolved.n_actions
        # Copying these is faster than making new zeros.
        self._blank_observation = np.zeros(resolved.layout.size, np.float32)
        self._blank_mask = np.zeros(resolved.n_actions, np.int8)
        self.observation_space = flat_space(resolved)
        self.action_space = spaces.Discrete(resolved.n_actions)

    @cached_property
    def _step_one(self) -> Callable[..., tuple[float, bool, float, int]]:
        """This kernel makes the learner's move and the compiled replies, and writes what the learner then sees.

        It takes `(packed, action, pays, observation, mask)`, and fills the last two. With the action `NONE` the learner
        makes no move. It returns the reward, whether the game is over, the points and the seat. Unless it `pays`, the
        reward also stays for the next call.
        """
        seating = self._learner.seating
        examples = (seating.packed, NONE, True, self._blank_observation, self._blank_mask)
        return entry_point(seating.kernels.step_one, *examples)

    @cached_property
    def _action_arrays(self) -> list[np.ndarray]:
        """This list has each action as a batch of one, so that no step has to make it."""
        return [np.array([action], np.int64) for action in range(self._n_actions)]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Deal a game, and play up to the learner's first turn.

        Args:
            seed: Without one, the stream of deals goes on.
            options: A fixed deal, as for the AEC environment.

        Returns:
            The observation, float32 (D,), and the info: `action_mask`, `points`, `illegal_moves` and `seat`.

        Raises:
            ValueError: The seed or the deal is invalid, or the opponent failed.
        """
        learner = self._learner
        seating = learner.seating
        observation = self._blank_observation.copy()
        mask = self._blank_mask.copy()
        with learner.batch.lock:
            if seed is None and options is None and learner.is_ready and not self._has_callers_generator:
                # For speed, this repeats what `_reset_games` comes to in the usual case.
                learner.illegal_moves[0] = 0
                learner.is_ready = False  # If an opponent fails, no learner may move in its place.
                seating.deal(learner.batch.all_games)
                learner.is_ready = True
            else:
                self._reset_games(checked_seed(seed), options)
            # With no move to make, the kernel only shows. What the learner has earned by now stays for its first step.
            _, _, points, seat = self._step_one(seating.packed, NONE, False, observation, mask)
        self._is_under_way = True
        self._render_if_watched()
        return observation, {"action_mask": mask, "points": points, "illegal_moves": 0, "seat": seat}

    def step(self, action: SupportsIndex) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Make the learner's move, and the opponents' moves up to its next turn.

        Args:
            action: A whole number.

        Returns:
            The observation, all that the learner earned meanwhile, whether the game is over, `False`, and the info.

        Raises:
            ValueError: The action is out of range, or illegal under `illegal_action="raise"`, or the opponent failed.
                The game has not changed.
            gymnasium.error.ResetNeeded: No game is under way.
        """
        learner = self._learner
        if not (self._is_under_way and learner.is_ready):
            learner.require_reset()  # It raises another message, if no game was dealt.
            raise OrderError(GAME_OVER)
        if type(action) is not int or not 0 <= action < self._n_actions:  # A plain action is spared the call.
            action = one_action(action, self._n_actions)
        seating = learner.seating
        observation = self._blank_observation.copy()
        mask = self._blank_mask.copy()
        with learner.batch.lock:
            # For speed, one kernel makes the whole step. In two cases Python moves, and the kernel only shows.
            if not learner.batch.masks.item(action):  # It is illegal: `learner.move` refuses or replaces it.
                learner.run_or_undo(learner.move, np.array([action], np.int64), deals=False)
                action = NONE
            elif seating.asked:  # Some opponents are not compiled. The action is legal, so no check is needed.
                learner.run_or_undo(seating.move, learner.batch.all_games, self._action_arrays[action], deals=False)
                action = NONE
            reward, is_over, points, seat = self._step_one(seating.packed, action, True, observation, mask)
        self._is_under_way = not is_over
        if self.render_mode:  # Most steps are spared the call.
            self._render_if_watched()
        info = {"action_mask": mask, "points": points, "illegal_moves": learner.illegal_moves.item(), "seat": seat}
        return observation, reward, is_over, False, info

    def observe(self, **view: bool) -> dict[str, np.ndarray]:
        """Return what the learner sees now, in any view.

        Args:
            **view: Such as `history=True`, or an agent's `**agent.view`.

        Returns:
            `"observation"`, float32 (D,), and `"action_mask"`, int8 (A,).
        """
        return {key: rows[0] for key, rows in super().observe(**view).items()}

    def action_masks(self) -> np.ndarray:
        """Return the learner's legal actions, as int8 (A,). A finished game allows action 0 alone."""
        return self._learner.action_masks()[0]

    def render(self) -> Frame:
        """Draw what the learner may know. Return text for `ansi`, a uint8 array for `rgb_array`, and else `None`."""
        if not self.render_mode:
            self._renderer.warn_of_no_mode()
            return None
        return self._frame(0)

    def close(self) -> None:
        self._renderer.close()
