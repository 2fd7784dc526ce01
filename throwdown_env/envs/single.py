"""The Gymnasium environment: one learner against any opponent."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from throwdown_env.core.engine.batch_state import one_action
from throwdown_env.core.engine.seeds import checked_seed
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.registry import resolve_game
from throwdown_env.envs.common import GymnasiumLearnerEnv, flat_space
from throwdown_env.envs.rendering import RENDER_FPS, RENDER_MODES
from throwdown_env.errors import GAME_OVER, OrderError


class SingleAgentEnv(GymnasiumLearnerEnv, gymnasium.Env):
    """One learner in one game, as `gymnasium.make` gives it. A step is the learner's move and the opponents'.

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
    transient = ("_step_one", "_actions")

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
        self._is_under_way, self._n_actions = False, resolved.n_actions
        self._blank, self._no_moves = np.zeros(resolved.layout.size, np.float32), np.zeros(resolved.n_actions, np.int8)
        self.observation_space = flat_space(resolved)
        self.action_space = spaces.Discrete(resolved.n_actions)

    @cached_property
    def _step_one(self) -> Any:
        seating = self._learner.seating
        return entry_point(seating.kernels.step_one, seating.packed, NONE, True, self._blank, self._no_moves)

    @cached_property
    def _actions(self) -> list[np.ndarray]:
        """Each as a batch of one."""
        return list(np.arange(self._n_actions, dtype=np.int64)[:, None])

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
        learner, seating = self._learner, self._learner.seating
        observation, mask = self._blank.copy(), self._no_moves.copy()
        with learner.batch.lock:
            if seed is None and options is None and learner.is_seeded and not self._draws_seeds:
                learner.illegal_moves[0], learner.is_seeded = 0, False
                seating.deal(learner.batch.all_games)
                learner.is_seeded = True
            else:
                self._reset_games(checked_seed(seed), options)
            _, _, points, seat = self._step_one(seating.packed, NONE, False, observation, mask)
        self._is_under_way = True
        self._show_if_watched()
        return observation, {"action_mask": mask, "points": points, "illegal_moves": 0, "seat": seat}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Make the learner's move, and the opponents' moves up to its next turn.

        Args:
            action: A whole number.

        Returns:
            The observation, all that the learner earned meanwhile, whether the game is over, `False`, and the info.

        Raises:
            ValueError: The action is out of range or illegal, or the opponent failed. The game has not changed.
            gymnasium.error.ResetNeeded: No game is under way.
        """
        learner = self._learner
        if not (self._is_under_way and learner.is_seeded):
            learner.require_reset()
            raise OrderError(GAME_OVER)
        if type(action) is not int or not 0 <= action < self._n_actions:
            action = one_action(action, self._n_actions)
        observation, mask, seating = self._blank.copy(), self._no_moves.copy(), learner.seating
        with learner.batch.lock:
            if not learner.batch.masks.item(action):
                learner.run(learner.move, np.array([action], np.int64), deals=False)
                action = NONE
            elif seating.asked:
                learner.run(seating.move, learner.batch.all_games, self._actions[action], deals=False)
                action = NONE
            reward, is_over, points, seat = self._step_one(seating.packed, action, True, observation, mask)
        self._is_under_way = not is_over
        if self.render_mode:
            self._show_if_watched()
        info = {"action_mask": mask, "points": points, "illegal_moves": learner.illegal_moves.item(), "seat": seat}
        return observation, reward, is_over, False, info

    def observe(self, **view: bool) -> dict[str, np.ndarray]:
        """What the learner sees now, in any view.

        Args:
            **view: Such as `history=True`, or an agent's `**agent.view`.

        Returns:
            `"observation"`, float32 (D,), and `"action_mask"`, int8 (A,).
        """
        return {key: rows[0] for key, rows in super().observe(**view).items()}

    def action_masks(self) -> np.ndarray:
        """The learner's legal actions, as int8 (A,). A finished game allows action 0 alone."""
        return self._learner.action_masks()[0]

    def render(self) -> Any:
        """A frame of what the learner may know."""
        return self._frame(0) if self.render_mode else self._renderer.warn_of_no_mode()

    def close(self) -> None:
        self._renderer.close()
