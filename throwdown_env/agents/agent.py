"""Agents as users hold them."""

from functools import cached_property
from typing import Any

import numpy as np

from throwdown_env.agents.consistency import require_declared_memory
from throwdown_env.agents.lookup import find_policy
from throwdown_env.agents.views import require_fitting_view
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.compiling import entry_point, small_kernel
from throwdown_env.core.player import Player, no_move_error
from throwdown_env.core.policy import BuiltinPolicy, LibraryPolicy, UniformPolicy
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support.process import OwnsArrays

_USUAL_ARRAYS = np.dtype(np.float32), (4,), np.dtype(np.int8), (1,)  # dtypes and strides, as an environment gives them


@small_kernel
def _read_one(observation: np.ndarray, mask: np.ndarray, to_move: int, entries: np.ndarray, legal: np.ndarray) -> bool:
    """Convert a single observation and mask. Returns whether all is as usual: zeros and ones, and a move to make."""
    is_binary, has_move = True, False
    for index in range(len(observation)):
        entries[0, index] = observation[index] != 0
        is_binary &= (observation[index] == 0) | (observation[index] == 1)
    for action in range(len(mask)):
        legal[0, action] = mask[action] != 0
        has_move |= mask[action] != 0
    return is_binary and has_move and observation[to_move] != 0


class Agent(OwnsArrays):
    """A policy with a random stream, for one game at a time or for a batch. `make_agent` makes one."""

    transient = ("_kernels_for_one",)

    def __init__(self, player: Player, seed: int | None) -> None:
        self._player = player
        self._stream = streams(seed, 1, Purpose.AGENTS)
        self._slots: np.ndarray | None = None
        self._is_uniform = type(player.policy) is UniformPolicy
        self._has_builtin = any(each.is_builtin for each in player.members_or_self)
        self._to_move = player.game.largest_view.layout.starts.get("to_move") if self._has_builtin else None
        views = [view for view in player.game.views.values() if player.view.items() <= view.view_flags.items()]
        self._views = {view.layout.size: view for view in views}  # those that it takes, by their length
        usual_sizes = [view.layout.size for view in views if "to_move" in view.layout.starts]
        is_plain = self._to_move is not None and player.is_builtin and not player.runs_user_code
        is_binary = player.game.observation_dtype == np.uint8
        # The shapes of the usual call for one game, which takes a shorter path.
        self._usual_shapes = {((size,), (player.game.n_actions,)) for size in usual_sizes if is_plain and is_binary}

    @cached_property
    def _kernels_for_one(self) -> tuple[Any, Any]:
        given, masks = (np.zeros(1, np.float32), np.zeros(1, np.int8)), np.zeros((1, 1), np.int8)
        read = entry_point(_read_one, *given, 0, masks.view(np.uint8), masks)
        return read, entry_point(sampling.draw_restricted, np.zeros((1, 1)), masks, self._stream)

    @property
    def name(self) -> str:
        """What results call it."""
        return self._player.name

    @property
    def view(self) -> dict[str, bool]:
        """What to pass to `observe`, so that this agent gets the view that it needs."""
        return dict(self._player.view)

    def __repr__(self) -> str:
        return f"<agent {self.name} for {self._player.game.name}>"

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """Sample a legal action.

        Args:
            observation: The dict that `observe` returns, or a flat observation: (D,), or (N, D) for a batch.
            action_mask: (A,) or (N, A), beside a flat observation.

        Returns:
            An `int`, or int64 (N,) for a batch.

        Raises:
            ValueError: A shape is wrong, the observation lacks the agent's `view`, or a mask allows no action.
        """
        if action_mask is None:
            try:
                observation, action_mask = observation["observation"], observation["action_mask"]
            except (KeyError, IndexError, TypeError):
                raise InputTypeError(
                    "act takes a dict with 'observation' and 'action_mask', or an observation and its mask"
                ) from None
        if (
            type(observation) is type(action_mask) is np.ndarray
            and (observation.shape, action_mask.shape) in self._usual_shapes
            and (action := self._act_once(observation, action_mask)) != sampling.NONE
        ):
            return action
        observations, masks, is_single = self._as_batch(observation, action_mask)
        if self._is_uniform:
            if sampling.draw_legal(masks, self._stream, actions := np.empty(len(masks), np.int64)) != sampling.NONE:
                self._require_moves(masks)
            return int(actions[0]) if is_single else actions
        live = self._live_rows(observations, masks)
        slots = self._slots_for(len(masks))
        if live is None:
            actions = self._choose(observations, masks, slots)
        else:
            self._player.reset(np.flatnonzero(~live))  # The next observation of these rows is a new game's.
            actions = masks.argmax(1)
            actions[live] = self._choose(observations[live], masks[live], np.flatnonzero(live))
        return int(actions[0]) if is_single else actions

    def _act_once(self, observation: np.ndarray, mask: np.ndarray) -> int:
        """As `act` for a batch of one, or `NONE` for anything unusual."""
        if (observation.dtype, observation.strides, mask.dtype, mask.strides) != _USUAL_ARRAYS:
            return sampling.NONE
        read, draw = self._kernels_for_one
        observations, masks = np.empty((1, len(observation)), np.uint8), np.empty((1, len(mask)), np.int8)
        if not read(observation, mask, self._to_move, observations, masks):
            return sampling.NONE
        if self._is_uniform:
            return draw(np.zeros(masks.shape), masks, self._stream)
        player = self._player
        if not player.is_stateful:
            return draw(player.policy.probabilities(observations, masks), masks, self._stream)
        self._slots_for(1)
        probabilities, player.hidden_state = player.policy.step(observations, masks, player.hidden_state)
        return draw(probabilities, masks, self._stream)

    def _choose(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        return self._player.choose(observations, masks, slots, self._stream, np.zeros(len(masks), np.int64))

    def probabilities(self, observations: Any, masks: Any) -> np.ndarray:
        """Each action's probability.

        Args:
            observations: (D,), or (N, D) for a batch.
            masks: (A,) or (N, A).

        Returns:
            float64, in the shape of `masks`.

        Raises:
            ValueError: As for `act`, or the agent has a hidden state or is a mixture.
        """
        if self._player.members:
            raise InputError(
                f"{self.name} keeps the member that it drew for a whole game, so no observation fixes its "
                "probabilities. Ask the members themselves"
            )
        if self._player.is_stateful:
            raise InputError(f"{self.name} has a hidden state, so no observation fixes its probabilities")
        observations, masks, is_single = self._as_batch(observations, masks)
        self._require_moves(masks)
        live = None if self._is_uniform else self._live_rows(observations, masks)
        if live is None:
            probabilities = self._player.probabilities(observations, masks)
        else:
            probabilities = masks / masks.sum(1, keepdims=True)
            probabilities[live] = self._player.probabilities(observations[live], masks[live])
        return probabilities[0] if is_single else probabilities

    def reset(self, done: Any = None) -> None:
        """Reset the agent's hidden state, if it has one. A mixture then draws a new member.

        Args:
            done: bool (N,): the games to reset. By default, all.

        Raises:
            ValueError: `done` has another shape.
        """
        if done is None or self._slots is None:
            self._slots = None
            return
        marked = np.atleast_1d(done)
        if marked.shape != self._slots.shape:
            raise InputError(f"done must have one flag for each of {len(self._slots)} games, not {marked.shape}")
        self._player.reset(np.flatnonzero(marked))

    def _live_rows(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray | None:
        """The rows to ask the policy about, or `None` for all.

        The single-agent environments show a finished game with one legal action; our policies know no such position.
        """
        if not self._has_builtin:
            return None
        live = self._views[observations.shape[1]].is_to_move(observations, masks)
        return None if live.all() else live

    def _slots_for(self, n_games: int) -> np.ndarray | None:
        if not self._player.is_stateful:
            return None
        if self._slots is None:
            self._player.start(n_games)
            self._slots = np.arange(n_games)
        if len(self._slots) != n_games:
            raise InputError(
                f"{self.name} remembers {len(self._slots)} games but was given {n_games}; call reset() first"
            )
        return self._slots

    def _require_moves(self, masks: np.ndarray) -> None:
        for row in np.flatnonzero(~masks.any(1))[:1]:
            raise no_move_error(self.name, row, len(masks))

    def _as_batch(self, observations: Any, masks: Any) -> tuple[np.ndarray, np.ndarray, bool]:
        observations, masks = np.asarray(observations), np.asarray(masks)
        player = self._player
        if observations.ndim not in (1, 2):
            raise InputError(f"observations must have shape (D,) or (N, D), not {observations.shape}")
        if observations.shape[-1] not in self._views:
            given = player.game.view_of_size(observations.shape[-1]).view_flags
            raise InputError(
                f"{self.name} needs the view {player.view}, but this observation has {given}; "
                "ask the environment for it with observe(**agent.view), on env.unwrapped if it is wrapped"
            )
        expected = (*observations.shape[:-1], player.game.n_actions)
        if masks.shape != expected:
            raise InputError(f"the action mask must have shape {expected}, not {masks.shape}")
        is_single = observations.ndim == 1
        if is_single:
            observations, masks = observations[None], masks[None]
        masks = masks.astype(bool, order="C").view(np.int8)
        if self._is_uniform:  # It reads no observation, and finds an empty mask itself.
            return observations, masks, is_single
        self._require_moves(masks)
        if player.game.observation_dtype != np.uint8:
            return np.ascontiguousarray(observations, player.game.observation_dtype), masks, is_single
        # Kernels index by what they read, so every entry must be 0 or 1.
        if observations.dtype == np.uint8 and observations.max(initial=0) <= 1:
            return np.ascontiguousarray(observations), masks, is_single
        binary = np.ascontiguousarray(observations != 0).view(np.uint8)
        if not np.array_equal(binary, observations):
            raise InputError(f"every entry of an observation is 0 or 1, but {self.name} was given others")
        return binary, masks, is_single


def unwrapped(agent: Any) -> Any:
    """Return the player of an `Agent`, which `find_policy` takes, and any other AGENT as it is."""
    return agent._player if isinstance(agent, Agent) else agent


def unchecked_player(agent: Any, game: Game) -> Player:
    player = Player(find_policy(unwrapped(agent), game), game)
    for each in player.members_or_self:
        if isinstance(each.policy, LibraryPolicy):
            each.policy.require_fit(game)
    return player


def make_player(agent: Any, game: Game) -> Player:
    """A new player for an AGENT, a policy, a picker or an `Agent`, checked so that it can play many games at once."""
    player = unchecked_player(agent, game)
    for each in player.members_or_self:
        if isinstance(each.policy, LibraryPolicy):
            require_fitting_view(each)
        elif not (isinstance(each.policy, BuiltinPolicy) or each.listener):
            require_declared_memory(each)
    return player


def make_opponents(opponent: Any, game: Game) -> list[Player]:
    """The players that one opponent is drawn from for each game. `None` means the game's usual ones."""
    if opponent is None:
        opponent = game.usual_opponents if game.n_seats > 1 else []
    elif not isinstance(opponent, list | tuple):
        opponent = [opponent]
    if not opponent and game.n_seats > 1:
        raise InputError("the list of opponents is empty")
    return [make_player(each, game) for each in opponent]


def make_agent(agent: Any, game: str | Game, seed: int | None = None, **settings: Any) -> Agent:
    """Make an agent that samples actions from observations.

    Args:
        agent: An AGENT: a built-in name, an agent file, `file.py:name`, a policy, a picker or a mixture.
        game: A GAME, such as `"pairing-hidden"`.
        seed: For the agent's draws.
        **settings: The game's settings. They win over those in `game`.

    Returns:
        The agent.

    Raises:
        ValueError: There is no such agent, or it cannot play this game.
    """
    return Agent(unchecked_player(agent, resolve_game(game, **settings)), seed)
