"""The PettingZoo parallel environment plays a game whose two seats choose at the same time."""

from collections.abc import Mapping
from typing import Any, SupportsIndex

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from throwdown_env.core.engine.actions import ActionCheck, one_action
from throwdown_env.core.engine.seating import seat_number
from throwdown_env.core.engine.states import rows_of
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.envs.aec import make
from throwdown_env.envs.rendering import Frame, Renderer
from throwdown_env.errors import GAME_OVER, NO_GAME, InputError, InputTypeError, OrderError

Observations = dict[str, dict[str, np.ndarray]]
Infos = dict[str, dict[str, Any]]


class ParallelGameEnv(ParallelEnv):
    """This is one game as a PettingZoo parallel environment. A step is one choice of both seats.

    Each seat gets the observation, the mask and the info that it has on its turn in the AEC environment.

    Args:
        game: A GAME whose seats choose at the same time.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or `None`.
        illegal_action: `"raise"`, or `"random"` to play a random legal action in its place.
        **settings: The game's settings.

    Raises:
        ValueError: An argument is invalid.
    """

    def __init__(
        self, game: str, *, render_mode: str | None = None, illegal_action: str = "raise", **settings: Any
    ) -> None:
        resolved = resolve_game(game, **settings)
        if not spec_of(resolved).is_simultaneous:
            raise InputError(f"the seats of {resolved.name} take turns, so it has no parallel form. Use td.make")
        # The AEC game draws no frame itself, as it would show one between the two moves of a step.
        self._aec = make(game, illegal_action=illegal_action, **settings)
        self._renderer = Renderer(resolved, render_mode)
        self._replaces_illegal_actions = ActionCheck(illegal_action).replaces
        self._game = resolved
        self._masks: dict[str, np.ndarray] = {}
        self.render_mode = self._renderer.mode
        self.metadata = self._aec.metadata
        self.possible_agents = self._aec.possible_agents
        self.observation_spaces = self._aec.observation_spaces
        self.action_spaces = self._aec.action_spaces
        self.state_space = self._aec.state_space
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observations, Infos]:
        """Deal a game.

        Args:
            seed: Without one, the stream of deals goes on.
            options: A fixed deal, such as `{"matrix": …}`. Other keys are ignored.

        Returns:
            The observations and the infos, by seat.

        Raises:
            ValueError: The seed or the deal is invalid. The game has not changed.
        """
        self._aec.reset(seed, options)
        self.agents = self.possible_agents.copy()
        return self._observe_seats()

    def step(
        self, actions: Mapping[str, SupportsIndex]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Make one choice for both seats.

        Args:
            actions: A whole number for each seat, by its name.

        Returns:
            The observations, rewards, terminations, truncations and infos, by seat.

        Raises:
            ValueError: An action is missing, out of range or illegal. The game has not changed.
            gymnasium.error.ResetNeeded: No game is under way.
        """
        if not self.agents:
            was_dealt = bool(self._masks)
            raise OrderError(GAME_OVER if was_dealt else NO_GAME)
        rewards = dict.fromkeys(self.agents, 0.0)
        for action in self._checked(actions):
            self._aec.step(action)
            for agent in rewards:
                rewards[agent] += self._aec.rewards[agent]
        terminations = dict(self._aec.terminations)
        if all(terminations.values()):
            self.agents = []
        observations, infos = self._observe_seats()
        return observations, rewards, terminations, dict(self._aec.truncations), infos

    def _checked(self, actions: Mapping[str, SupportsIndex]) -> list[int]:
        """Check both actions before either is played, and return them in the order of the seats."""
        if not isinstance(actions, Mapping):
            raise InputTypeError(f"a step takes a dict with an action for each of {self.agents}, not {actions!r}")
        if set(actions) != set(self.agents):
            raise InputError(f"a step takes an action for each of {self.agents}, but these are for {list(actions)}")
        checked = [one_action(actions[agent], self._game.n_actions) for agent in self.agents]
        for agent, action in zip(self.agents, checked, strict=True):
            if not (self._masks[agent][action] or self._replaces_illegal_actions):
                legal = np.flatnonzero(self._masks[agent]).tolist()
                raise InputError(f"action {action} is illegal for {agent}; the legal actions are {legal}")
        return checked

    def _observe_seats(self) -> tuple[Observations, Infos]:
        """Return each seat's observation and info, and draw a frame if the game is watched."""
        now = self._aec.get_state()
        # The engine has only the mover's mask, so the second seat's takes a trial move. It does not depend on the
        # first's choice, so any legal one will do. A finished game ignores the move.
        any_choice = now.action_mask.argmax(1)
        after_any_choice, _ = now.step(any_choice)
        masks = (now.action_mask[0], after_any_choice.action_mask[0])
        self._masks = dict(zip(self.possible_agents, masks, strict=True))
        observations = {}
        infos = {}
        for agent, mask in self._masks.items():
            observations[agent] = self._aec.observe(agent) | {"action_mask": mask.copy()}
            infos[agent] = self._aec.infos[agent] | {"action_mask": mask.copy()}
        if self.render_mode == "human":
            self.render()
        return observations, infos

    def state(self) -> np.ndarray:
        """Return the whole position, for a centralised critic: float32, in `state_space`."""
        return self._aec.state()

    def render(self, seat: int | str = 0) -> Frame:
        """Draw what a seat may know.

        Args:
            seat: A number or a name.

        Returns:
            Text for `ansi`, a uint8 array (height, width, 3) for `rgb_array`, and else `None`.
        """
        if self.render_mode is None:
            self._renderer.warn_of_no_mode()
            return None
        rows, _ = rows_of(self._aec.get_state(), self._game)
        number = seat_number(seat, self._game.n_seats)
        return self._renderer.render(self.render_mode, rows[0], number, self.metadata["render_fps"])

    def close(self) -> None:
        self._renderer.close()
