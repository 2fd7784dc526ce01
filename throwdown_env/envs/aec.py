"""The PettingZoo AEC environment: a batch of one game. It does the checks of PettingZoo's wrappers itself."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from throwdown_env.core.engine.actions import ActionCheck, one_action
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.global_state import global_state, global_state_size
from throwdown_env.core.engine.seating import seat_number
from throwdown_env.core.engine.states import States, rows_of, states_of
from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.kernels.loops import PAID, OneGame
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.registry import default_game, resolve_game, specs
from throwdown_env.core.spec import GameSpec
from throwdown_env.envs.common import flat_space
from throwdown_env.envs.rendering import Renderer, render_metadata
from throwdown_env.errors import GAME_OVER, NO_GAME, InputError, OrderError
from throwdown_env.support.copying import OwnsArrays


class GameEnv(OwnsArrays, AECEnv):
    """One game as a PettingZoo AEC environment. The seats are named `player_0`, `player_1` and so on.

    Args:
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or `None`.
        illegal_action: `"raise"`, or `"random"` to play a random legal action in its place.
        **settings: The game's settings.

    Raises:
        ValueError: An argument is invalid.
    """

    _default_game: ClassVar[str]
    transient = ("_packed", "_state", "_columns", "_mask", "_payout", "_deal", "_move", "_write_observation")

    def __init__(self, *, render_mode: str | None = None, illegal_action: str = "raise", **settings: Any) -> None:
        self._set_up(resolve_game(self._default_game, **settings), render_mode, illegal_action)

    def _set_up(self, game: Game, render_mode: str | None, illegal_action: str) -> None:
        self._game = game
        self._renderer = Renderer(game, render_mode)
        self.render_mode, self._is_watched = self._renderer.mode, self._renderer.mode == "human"
        self._action_check = ActionCheck(illegal_action)
        self._batch = BatchState(game, 1)
        self._n_actions = game.n_actions
        self._n_steps = 0
        self._is_dealt = self._is_live = False
        self.possible_agents = [f"player_{seat}" for seat in range(game.n_seats)]
        self.agents: list[str] = []
        self._no_rewards = dict.fromkeys(self.possible_agents, 0.0)
        self._no_moves = np.zeros(game.n_actions, np.int8)
        self._blank = np.zeros(game.layout.size, np.float32)
        self._no_points = self._batch.points.item(0)
        self._first_points_column = game.points_columns.start
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        observation = flat_space(game)  # Shared, as it is large on a large board.
        self.observation_spaces = {
            agent: spaces.Dict(observation=observation, action_mask=spaces.Box(0, 1, (game.n_actions,), np.int8))
            for agent in self.possible_agents
        }
        self.action_spaces: dict[str, spaces.Discrete] = {
            agent: spaces.Discrete(game.n_actions) for agent in self.possible_agents
        }

    def bind(self) -> None:
        if not self._is_dealt:  # Nothing is compiled before the first reset.
            return
        game, batch, rewards = self._game, self._batch, np.zeros((1, self._game.n_seats))
        self._state, self._mask, self._payout = batch.states[0], batch.masks[0], rewards[0]
        self._columns = self._state.data  # Reads single numbers faster than the array does.
        self._packed = pack(OneGame(game.setup, game.offsets, batch.states, batch.masks, batch.streams, rewards))
        self._deal = entry_point(game.kernels.deal_one, self._packed)
        self._move = entry_point(game.kernels.move_one, self._packed, 0)
        self._write_observation = entry_point(game.kernels.observe_one, self._packed, 0, self._blank)

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a game.

        Args:
            seed: Without one, the stream of deals goes on.
            options: A deal to lay down, such as `{"hands": …}` or `{"layout": …}`. Other keys are ignored.

        Raises:
            ValueError: The seed or the deal is invalid. The game has not changed.
        """
        batch = self._batch
        arrangement = batch.arrangement(options)
        if seed is not None or not self._is_dealt:
            batch.seed(seed)
            self._action_check.seed(seed)
        if not self._is_dealt:
            self._is_dealt = True
            self.bind()
        self._deal(self._packed)
        if arrangement:
            batch.arrange(batch.all_games, arrangement)
        self._begin()
        if self._is_watched:
            self.render()

    def _begin(self) -> None:
        self._is_live = True
        self._n_steps += 1
        self._was_paid = False
        agents = self.agents = self.possible_agents.copy()
        self.rewards = self._no_rewards.copy()
        self._cumulative_rewards = self._no_rewards.copy()
        self.terminations = dict.fromkeys(agents, False)
        self.truncations = self.terminations.copy()
        self.infos: dict[str, dict[str, Any]] = {
            agent: {"action_mask": self._no_moves.copy(), "points": self._no_points, "illegal_moves": 0}
            for agent in agents
        }
        self.agent_selection: str = agents[int(self._columns[MOVER])]
        self.infos[self.agent_selection]["action_mask"] = self._mask.copy()

    def get_state(self) -> States:
        """A copy of the position, hidden cards included, as one row of `States`."""
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        states = states_of(self._batch)
        states._rows[:, OVER] = not self._is_live  # A wrapper may have ended the game.
        return states

    def set_state(self, states: States) -> None:
        """Go on from a position. All seats are back, their rewards start from 0, and the next deal stays the same.

        Args:
            states: One state of this game, in any view.

        Raises:
            InputError: They are not one state, or are of another game.
        """
        rows, masks = rows_of(states, self._game, 1)
        if not self._is_dealt:
            self.reset()
        self._batch.states[:], self._batch.masks[:] = rows, masks
        self._begin()
        self._settle()
        if self._is_watched:
            self.render()

    def state(self) -> np.ndarray:
        """The whole position, hidden cards included, for a centralised critic: float32, in `state_space`."""
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        return global_state(self._game, self._batch.states[0])

    @cached_property
    def state_space(self) -> spaces.Box:
        """The space of `state()`."""
        return spaces.Box(*self._game.observation_bounds, (global_state_size(self._game),), np.float32)

    def observe(self, agent: str, **view: bool) -> dict[str, np.ndarray]:
        """What a seat sees.

        Args:
            agent: The seat's name.
            **view: Such as `history=True`, or an agent's `**agent.view`. Without it, the game's own view.

        Returns:
            `"observation"`, float32 (D,), and `"action_mask"`, int8 (A,), which is all 0 unless the seat is to move.

        Raises:
            ValueError: There is no such seat or view.
        """
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        seat = self._seats.get(agent)
        if seat is None:
            seat = seat_number(agent, len(self._seats))
            agent = self.possible_agents[seat]
        if view:
            observation = self._game.in_view(view).observation(self._state, seat).astype(np.float32)
        else:
            self._write_observation(self._packed, seat, observation := self._blank.copy())
        mask = (self._mask if agent == self.agent_selection else self._no_moves).copy()
        return {"observation": observation, "action_mask": mask}

    def action_masks(self) -> np.ndarray:
        """The legal actions of the seat to move, as int8 (A,)."""
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        return self._mask.copy()

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            raise OrderError(GAME_OVER if self._is_dealt else NO_GAME)
        agent = self.agent_selection
        observation = None
        if observe:  # As `self.observe(agent)`, without the checks that cannot fail here.
            self._write_observation(self._packed, self._seats[agent], entries := self._blank.copy())
            observation = {"observation": entries, "action_mask": self._mask.copy()}
        return (
            observation,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        return self._turns(max_iter)

    def _turns(self, remaining: int) -> Iterator[str]:
        while self.agents and remaining > 0:
            remaining -= 1
            n_steps = self._n_steps
            yield self.agent_selection
            if n_steps == self._n_steps and remaining:
                raise OrderError("each round of agent_iter() must call step() or reset()")

    def step(self, action: Any) -> None:
        """Make a move for the seat in `agent_selection`.

        Args:
            action: A whole number, or `None` once the game is over.

        Raises:
            ValueError: The action is out of range or illegal. The game has not changed.
        """
        # A wrapper may end a game too, as a time limit does.
        if not self._is_live or self.truncations[agent := self.agent_selection] or self.terminations[agent]:
            self._retire(action)
            return
        if type(action) is not int or not 0 <= action < self._n_actions:
            action = one_action(action, self._n_actions)
        infos = self.infos
        info = infos[agent].copy()  # The old one may still be in the caller's hands.
        if (mover := self._move(self._packed, action)) == NONE:
            self._action_check.approve(self._batch, actions := np.array([action], np.int64))
            mover = self._move(self._packed, actions.item())
            info["illegal_moves"] += 1
        infos[agent] = info
        self._n_steps += 1
        self._cumulative_rewards[agent] = 0.0
        if self._was_paid:
            self.rewards, self._was_paid = self._no_rewards.copy(), False
        if mover >= PAID:
            mover -= PAID
            self._settle()
        following = self.possible_agents[mover]
        if following != agent:
            info["action_mask"] = self._no_moves.copy()
            infos[following] = info = infos[following].copy()
            self.agent_selection = following
        info["action_mask"] = self._mask.copy()
        if self._is_watched:
            self.render()

    def _settle(self) -> None:
        """Pass on the points and rewards that the last move brought."""
        agents, infos, columns = self.agents, self.infos, self._columns
        column = self._first_points_column
        for agent in agents:
            if columns[column] != infos[agent]["points"]:
                if agent != self.agent_selection:
                    infos[agent] = infos[agent].copy()
                infos[agent]["points"] = columns[column]
            column += 1
        payout = self._payout.tolist()
        if any(payout):
            self._payout.fill(0)
            self.rewards, self._was_paid = {}, True
            for seat, agent in enumerate(agents):
                self.rewards[agent] = payout[seat]
                self._cumulative_rewards[agent] += payout[seat]
        if columns[OVER]:
            self._is_live = False
            self.terminations = dict.fromkeys(agents, True)

    def _retire(self, action: Any) -> None:
        """PettingZoo's last step for each seat, after it has seen the end."""
        if not self.agents:
            raise OrderError(GAME_OVER if self._is_dealt else NO_GAME)
        if action is not None:
            raise InputError(f"the game is over, so the only action left is None, not {action!r}")
        if self._is_live:  # No game can go on without one of its seats.
            self._is_live = False
            self._mask.fill(0)
            for each in self.agents:
                self.truncations[each] |= not self.terminations[each]
                self.infos[each] = self.infos[each] | {"action_mask": self._no_moves.copy()}
        agent = self.agent_selection
        self.agents.remove(agent)
        del (
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._n_steps += 1
        if self.agents:
            self.agent_selection = self.agents[0]

    def render(self, seat: int | str | None = None) -> Any:
        """Draw what a seat may know.

        Args:
            seat: A number or a name. By default, the seat to move.

        Returns:
            Text for `ansi`, a uint8 array (height, width, 3) for `rgb_array`, and else `None`.
        """
        if self.render_mode is None:
            return self._renderer.warn_of_no_mode()
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        number = seat_number(self.agent_selection if seat is None else seat, len(self._seats))
        return self._renderer.render(self.render_mode, self._state, number, self.metadata["render_fps"])

    def close(self) -> None:
        self._renderer.close()


@cache
def env_class(spec: GameSpec) -> type[GameEnv]:
    """A game's own subclass, since PettingZoo reads `metadata` from the class."""
    metadata = render_metadata(spec) | {"name": f"{spec.name}_v{spec.version}", "is_parallelizable": False}
    members = {"_default_game": default_game(spec), "metadata": metadata, "__module__": __name__}
    return type(spec.class_name, (GameEnv,), members | {"__doc__": GameEnv.__doc__})


def __getattr__(name: str) -> type[GameEnv]:
    """Those classes by name, such as `MemoryEnv`, for PettingZoo's registry and for pickles."""
    for spec in specs():
        if spec.class_name == name:
            return env_class(spec)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def make(game: str, *, render_mode: str | None = None, illegal_action: str = "raise", **settings: Any) -> GameEnv:
    """Make a PettingZoo AEC environment.

    Args:
        game: A GAME, such as `"memory:n_rows=6,n_cols=6"`.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or `None`.
        illegal_action: `"raise"`, or `"random"` to play a random legal action in its place.
        **settings: The game's settings. They win over those in `game`.

    Returns:
        The environment. Call `reset` first.

    Raises:
        ValueError: An argument is invalid.
    """
    resolved = resolve_game(game, **settings)
    env: GameEnv = object.__new__(env_class(resolved.spec))
    env._set_up(resolved, render_mode, illegal_action)
    return env
