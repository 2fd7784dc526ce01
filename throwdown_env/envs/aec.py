"""The PettingZoo AEC environment plays a batch of one game, and does the checks of PettingZoo's wrappers itself.

A round of `agent_iter`, `last` and `step` costs little more than a few Python calls do. So these three are written for
speed, and call no helper on their usual path.
"""

from collections.abc import Container, Iterator
from functools import cache, cached_property
from itertools import repeat
from math import ceil
from sys import maxsize
from typing import Any, ClassVar, SupportsIndex

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from throwdown_env.core.engine.actions import ActionCheck, one_action
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seating import seat_number
from throwdown_env.core.engine.states import States, rows_of, states_of
from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.kernels.loops import ILLEGAL, MUST_SETTLE, kernels_of, observation_of
from throwdown_env.core.registry import default_game, resolve_game, spec_of, specs
from throwdown_env.core.spec import GameSpec
from throwdown_env.envs.common import blank_arrays, flat_space
from throwdown_env.envs.rendering import Frame, Renderer, render_metadata
from throwdown_env.errors import GAME_OVER, NO_GAME, InputError, OrderError
from throwdown_env.support.copying import OwnsArrays


class GameEnv(OwnsArrays, AECEnv):
    """This is one game as a PettingZoo AEC environment. The seats are named `player_0`, `player_1` and so on.

    `make` makes one. Each game has a subclass of its own, such as `MemoryEnv`, which takes these arguments.

    Args:
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or `None`.
        illegal_action: `"raise"`, or `"random"` to play a random legal action in its place.
        **settings: The game's settings.

    Raises:
        ValueError: An argument is invalid.
    """

    _default_game: ClassVar[str]
    # Copies and pickles leave these out, and `bind` makes them anew.
    transient = (
        # The kernels and their argument.
        "_deal",
        "_move",
        "_write_observation",
        "_packed",
        # Views of the batch's arrays.
        "_state",
        "_mask",
        "_state_memory",
        "_rewards_memory",
        # What is prepared once, since making it anew would slow every step.
        "_blanks",
        "_no_moves",
        "_no_rewards",
        "_all_false",
        "_all_true",
        "_first_infos",
        "_first_points_column",
    )
    __slots__ = transient  # That keeps the other attributes below 30, for CPython's fastest lookup.

    def __init__(self, *, render_mode: str | None = None, illegal_action: str = "raise", **settings: Any) -> None:
        self._set_up(resolve_game(self._default_game, **settings), render_mode, illegal_action)

    def _set_up(self, game: Game, render_mode: str | None, illegal_action: str) -> None:
        self._game = game
        self._renderer = Renderer(game, render_mode)
        self.render_mode = self._renderer.mode
        self._is_watched = self.render_mode == "human"
        self._action_check = ActionCheck(illegal_action)
        self._batch = BatchState(game, 1)
        self._n_actions = game.n_actions
        self._last_rewards = np.zeros((1, game.n_seats))
        self._is_dealt = False  # whether there has been a reset
        self._is_live = False  # whether a game is under way
        self._has_stepped = True  # False only while a round of `agent_iter` waits for its `step` or `reset`.

        self.possible_agents = [f"player_{seat}" for seat in range(game.n_seats)]
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}

        entries_space = flat_space(game)  # The seats share it, as it is large on a large board.
        self.observation_spaces: dict[str, spaces.Dict] = {}
        self.action_spaces: dict[str, spaces.Discrete] = {}
        for agent in self.possible_agents:
            mask_space = spaces.Box(0, 1, (game.n_actions,), np.int8)
            self.observation_spaces[agent] = spaces.Dict(observation=entries_space, action_mask=mask_space)
            self.action_spaces[agent] = spaces.Discrete(game.n_actions)

    def bind(self) -> None:
        """Make the `transient` attributes: at the first reset, and for a copy."""
        if not self._is_dealt:  # Nothing is compiled before the first reset.
            return
        game = self._game
        agents = self.possible_agents

        self._state = self._batch.states[0]
        self._mask = self._batch.masks[0]
        self._state_memory = self._state.data  # Single numbers are read faster from a memoryview than from an array.
        self._rewards_memory = self._last_rewards[0].data

        # Each item is a new observation and two new masks, drawn from one supply: one to go with it, one for the info.
        blank_observations = blank_arrays(game.layout.size, np.float32)
        blank_masks = blank_arrays(game.n_actions, np.int8)
        self._blanks = zip(blank_observations, blank_masks, blank_masks, strict=False)
        self._no_moves = np.zeros(game.n_actions, np.int8)
        self._no_rewards = dict.fromkeys(agents, 0.0)
        self._all_false = dict.fromkeys(agents, False)
        self._all_true = dict.fromkeys(agents, True)
        self._first_infos = {agent: {"action_mask": None, "points": None, "illegal_moves": 0} for agent in agents}
        self._first_points_column = game.points_columns.start

        kernels = kernels_of(game)
        self._packed = self._batch.packed(self._last_rewards)
        # The arguments here are only examples, which fix the types.
        self._deal = entry_point(kernels.deal_one, self._packed)
        self._move = entry_point(kernels.move_one, self._packed, 0)
        # This fills one item of `_blanks` for a seat, and returns the seat's points.
        self._write_observation = entry_point(kernels.show_one, self._packed, 0, *next(self._blanks))

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal a game.

        Args:
            seed: Without one, the stream of deals goes on.
            options: A fixed deal, such as `{"hands": …}` or `{"layout": …}`. Other keys are ignored.

        Raises:
            ValueError: The seed or the deal is invalid. The game has not changed.
        """
        batch = self._batch
        arrangement = batch.usual_arrangement if options is None else batch.arrangement(options)
        if seed is not None or not self._is_dealt:
            batch.seed(seed)
            self._action_check.seed(seed)
        if not self._is_dealt:
            self._is_dealt = True
            self.bind()
        self._deal(self._packed)
        if arrangement:  # The options, or a setting such as `hands`, fix parts of the deal.
            batch.arrange(batch.all_games, arrangement)
        self._begin()
        if self._is_watched:
            self.render()

    def _begin(self) -> None:
        """Start PettingZoo's bookkeeping afresh, for the position that the batch holds."""
        self._is_live = True
        self._has_stepped = True
        self.agents = self.possible_agents.copy()
        self.rewards = self._no_rewards.copy()
        self._cumulative_rewards = self._no_rewards.copy()
        self.terminations = self._all_false.copy()
        self.truncations = self._all_false.copy()
        self._infos: dict[str, dict[str, Any]] = self._first_infos.copy()
        # For speed, an info is written only when it is asked for. A move makes all of them stale.
        self._seats_with_fresh_info: Container[str] = ()
        self.agent_selection: str = self.agents[int(self._state_memory[MOVER])]

    @property
    def infos(self) -> dict[str, dict[str, Any]]:
        """Each seat's info has its `action_mask`, `points` and `illegal_moves`."""
        for agent, info in self._infos.items():
            if agent not in self._seats_with_fresh_info:
                mask = self._mask if agent == self.agent_selection else self._no_moves
                points = self._state_memory[self._first_points_column + self._seats[agent]]
                self._infos[agent] = info | {"action_mask": mask.copy(), "points": points}
        self._seats_with_fresh_info = self._seats  # all of them
        return self._infos

    @infos.setter
    def infos(self, infos: dict[str, dict[str, Any]]) -> None:
        self._infos = infos
        self._seats_with_fresh_info = self._seats

    def get_state(self) -> States:
        """Return a copy of the position, hidden cards included, as one row of `States`."""
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        states = states_of(self._batch)
        states._rows[:, OVER] = not self._is_live  # A wrapper may have ended the game.
        return states

    def set_state(self, states: States) -> None:
        """Go on from a position. Seats that had left rejoin, and rewards start from 0. Later deals do not change.

        Args:
            states: One state of this game, in any view.

        Raises:
            ValueError: They are not one state, or are of another game.
        """
        rows, masks = rows_of(states, self._game, 1)
        if not self._is_dealt:
            self.reset()
        self._batch.states[:] = rows
        self._batch.masks[:] = masks
        self._begin()
        if self._state_memory[OVER]:
            self._is_live = False
            self.terminations = self._all_true.copy()
        if self._is_watched:
            self.render()

    def state(self) -> np.ndarray:
        """Return the whole position, hidden cards included, for a centralised critic: float32, in `state_space`."""
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        parts = self._game.global_state(self._batch.states[0], observation_of)
        return np.concatenate(parts, dtype=np.float32)

    @cached_property
    def state_space(self) -> spaces.Box:
        """The arrays that `state()` returns lie in this space."""
        low, high = self._game.observation_bounds
        return spaces.Box(low, high, (self._game.global_state_size,), np.float32)

    def observe(self, agent: str, **view: bool) -> dict[str, np.ndarray]:
        """Return what a seat sees.

        Args:
            agent: The seat's name.
            **view: Such as `history=True`, or the `view` of an `Agent`. Without it, the game's own view.

        Returns:
            `"observation"`, float32 (D,), and `"action_mask"`, int8 (A,), which is all 0 unless the seat is to move.

        Raises:
            ValueError: There is no such seat or view.
            gymnasium.error.ResetNeeded: No game has been dealt.
        """
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        seat = self._seats.get(agent)
        if seat is None:  # It is a number, another spelling, or no seat at all.
            seat = seat_number(agent, len(self._seats))
            agent = self.possible_agents[seat]
        if view:
            entries = observation_of(self._game.in_view(view), self._state, seat).astype(np.float32)
            mask = self._mask.copy()
        else:
            entries, mask, spare_mask = next(self._blanks)
            self._write_observation(self._packed, seat, entries, mask, spare_mask)
        if agent != self.agent_selection:
            mask = self._no_moves.copy()
        return {"observation": entries, "action_mask": mask}

    def action_masks(self) -> np.ndarray:
        """Return the legal actions of the seat to move, as int8 (A,). A finished game has none."""
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        return self._mask.copy()

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            raise OrderError(GAME_OVER if self._is_dealt else NO_GAME)
        agent = self.agent_selection
        if observe:  # For speed, this repeats `observe` and `infos` for the seat to move, without calls and checks.
            entries, mask, info_mask = next(self._blanks)
            write_observation = self._write_observation  # CPython calls a local faster.
            points = write_observation(self._packed, self._seats[agent], entries, mask, info_mask)
            observation = {"observation": entries, "action_mask": mask}
            info = self._infos[agent]
            if agent not in self._seats_with_fresh_info:
                info = info.copy()  # The old one may still be in the caller's hands.
                info["action_mask"] = info_mask
                info["points"] = points
                self._infos[agent] = info
                self._seats_with_fresh_info = (agent,)
        else:
            observation = None
            info = self.infos[agent]
        return observation, self._cumulative_rewards[agent], self.terminations[agent], self.truncations[agent], info

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        n_turns = maxsize if max_iter > maxsize else ceil(max_iter)  # A caller may pass a float, even infinity.
        return self._turns(n_turns)

    def _turns(self, n_turns: int) -> Iterator[str]:
        """Yield the seat to move. This is apart from `agent_iter`, whose check must not wait for the first round."""
        self._has_stepped = True
        for _ in repeat(None, n_turns):  # This is faster than a range, which makes numbers.
            if not self.agents:
                return
            if not self._has_stepped:
                raise OrderError("each round of agent_iter() must call step() or reset()")
            self._has_stepped = False
            yield self.agent_selection

    def step(self, action: SupportsIndex | None) -> None:
        """Make a move for the seat in `agent_selection`.

        Args:
            action: A whole number, or `None` once the game is over.

        Raises:
            ValueError: The action is out of range or illegal. The game has not changed.
            gymnasium.error.ResetNeeded: No game has been dealt, or all seats have left it.
        """
        if not self._is_live:
            self._retire(action)
            return
        agent = self.agent_selection
        if self.truncations[agent] or self.terminations[agent]:  # A wrapper may end a game too, as a time limit does.
            self._retire(action)
            return
        if type(action) is not int or not 0 <= action < self._n_actions:  # A plain action is spared the call.
            action = one_action(action, self._n_actions)

        # The kernel returns the next mover, `ILLEGAL`, or `MUST_SETTLE`. That comes at the end of the game, with a
        # reward, and with the move after a reward, so that `rewards` is cleared again.
        move = self._move  # CPython calls a local faster.
        mover = move(self._packed, action)
        if mover == ILLEGAL:
            mover = move(self._packed, self._replace_illegal(agent, action))
        self._has_stepped = True
        self._seats_with_fresh_info = ()
        self._cumulative_rewards[agent] = 0.0
        if mover == MUST_SETTLE:
            self._settle()
            mover = int(self._state_memory[MOVER])
        self.agent_selection = self.possible_agents[mover]
        if self._is_watched:
            self.render()

    def _replace_illegal(self, agent: str, action: int) -> int:
        """Return a legal action in place of this one and count that, or raise, as `illegal_action` says."""
        actions = np.array([action], np.int64)
        self._action_check.approve(self._batch, actions)
        info = self._infos[agent]
        self._infos[agent] = info | {
            "illegal_moves": info.get("illegal_moves", 0) + 1
        }  # A wrapper may have set `infos`.
        return actions.item()

    def _settle(self) -> None:
        """Pass on the rewards of the last move, and the end of the game."""
        rewards = self._no_rewards.copy()
        for agent, seat in self._seats.items():
            reward = self._rewards_memory[seat]
            rewards[agent] = reward
            self._cumulative_rewards[agent] += reward
        self.rewards = rewards
        if self._state_memory[OVER]:
            self._is_live = False
            self.terminations = self._all_true.copy()

    def _retire(self, action: object) -> None:
        """Take a seat out of the game. PettingZoo has each seat make this last step, after it has seen the end."""
        if not self.agents:
            raise OrderError(GAME_OVER if self._is_dealt else NO_GAME)
        if action is not None:
            raise InputError(f"the game is over, so the only action left is None, not {action!r}")
        if self._is_live:  # No game can go on without one of its seats.
            self._is_live = False
            self._mask.fill(0)
            for agent in self.agents:
                if not self.terminations[agent]:
                    self.truncations[agent] = True
        leaving = self.agent_selection
        self.agents.remove(leaving)
        del self._cumulative_rewards[leaving]
        del self.terminations[leaving]
        del self.truncations[leaving]
        del self._infos[leaving]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._has_stepped = True
        self._seats_with_fresh_info = ()
        if self.agents:
            self.agent_selection = self.agents[0]

    def render(self, seat: int | str | None = None) -> Frame:
        """Draw what a seat may know.

        Args:
            seat: A number or a name. By default, the seat to move.

        Returns:
            Text for `ansi`, a uint8 array (height, width, 3) for `rgb_array`, and else `None`.
        """
        if self.render_mode is None:
            self._renderer.warn_of_no_mode()
            return None
        if not self._is_dealt:
            raise OrderError(NO_GAME)
        if seat is None:
            seat = self.agent_selection
        number = seat_number(seat, len(self._seats))
        return self._renderer.render(self.render_mode, self._state, number, self.metadata["render_fps"])

    def close(self) -> None:
        self._renderer.close()


@cache
def env_class(spec: GameSpec[Any]) -> type[GameEnv]:
    """Make a game's own subclass, since PettingZoo reads `metadata` from the class."""
    metadata = render_metadata(spec)
    metadata["name"] = f"{spec.name}_v{spec.version}"
    metadata["is_parallelizable"] = False
    members = {
        "_default_game": default_game(spec),
        "metadata": metadata,
        "__module__": __name__,
        "__doc__": GameEnv.__doc__,
    }
    return type(spec.class_name, (GameEnv,), members)


def __getattr__(name: str) -> type[GameEnv]:
    """Find a game's subclass by its name, such as `MemoryEnv`, for PettingZoo's registry and for pickles."""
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
    # `__init__` is passed over, since it cannot take a GAME.
    env: GameEnv = object.__new__(env_class(spec_of(resolved)))
    env._set_up(resolved, render_mode, illegal_action)
    return env
