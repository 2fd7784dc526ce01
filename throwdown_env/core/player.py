"""A player is a policy that is seated in many games at once. It is all that the engine and the solvers see of an AGENT.

`player_of` chooses the kind: `Player` itself, `RecurrentPlayer`, `MixturePlayer`, or the `TextPlayer` of `text/`.
"""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, ClassVar

import cloudpickle
import numpy as np

from throwdown_env.core.answers import checked_probabilities
from throwdown_env.core.game import Game
from throwdown_env.core.hidden_state import describe, has_rows, put_rows, take_rows
from throwdown_env.core.kernels import sampling
from throwdown_env.core.policy import (
    NOT_COMPILED,
    Lookup,
    Mixture,
    Policy,
    RecurrentPolicy,
    TrustedPolicy,
    is_recurrent,
)
from throwdown_env.core.settings import named_settings
from throwdown_env.errors import InputError
from throwdown_env.support.user_code import Origin, blamed_on

_NOT_DRAWN = -1  # in place of a member's index

Maker = Callable[..., object]  # a user's class or picker, which can give a policy for another game too
Undo = Callable[[], None]


class PlayerFactory(ABC):
    """This AGENT brings its own kind of player, as a text agent does. It plays any game for which it makes one."""

    @abstractmethod
    def new_player(self, name: str, game: Game, origin: Origin | None) -> "Player":
        """Make its player for one game."""


Playable = Policy | RecurrentPolicy | TrustedPolicy | Mixture | PlayerFactory


class Player:
    """A player asks its policy about many slots at once, checks the answers, and draws the moves.

    A *slot* is one seat of one game. Observations come in the game's dtype and masks as int8, both contiguous. This
    class plays a policy without a hidden state, so the methods by which the other kinds remember do nothing here.

    Attributes:
        name: What results and messages call it.
        observed: The game in the view that it is shown.
        view: The flags of that view that its policy asked for.
        observation_dtype: That in which its policy takes observations.
        style: How the game's kernel `choose` plays it, or `NOT_COMPILED`.
        runs_user_code: Whether asking it may call a user's code.
        members: The players that a mixture draws from, none of which is a mixture. Empty for the other kinds.
        is_stateful: Whether it has a hidden state, and so must be told the slots that it is asked about.
        hidden_state: It has a row for each slot.
        hears_moves: Whether it must be told every deal and every move, also those of other seats.
        gives_probabilities: Whether its answers are its policy's probabilities, and not just a move that was made.
    """

    is_stateful = False
    hears_moves = False
    gives_probabilities = True
    # A stored `policy.pkl` may hold players, so the names of a player's attributes are part of that format.
    _may_hold_user_code: ClassVar[tuple[str, ...]] = ("policy", "members", "_maker", "hidden_state")

    def __init__(
        self, policy: Playable, name: str, game: Game, origin: Origin | None = None, maker: Maker | None = None
    ) -> None:
        self.policy = policy
        self.name = name
        self.game = game
        self._origin = origin
        self._maker = maker
        self._culprit = f"the policy {name}"
        self.members: list[Player] = []
        self.hidden_state: object = None

        asked_flags = getattr(policy, "view", None) or {}
        try:
            self.observed = game.in_view(asked_flags)
        except InputError as error:
            raise InputError(f"the view of {name}: {error}") from None
        preset = game.name.partition(":")[0]
        needed = named_settings(asked_flags.items(), game.view_settings, preset)
        self.view = {setting: flag for setting, flag in self.observed.view_flags.items() if setting in needed}

        self.observation_dtype: type = np.float32
        self.style = NOT_COMPILED
        self.runs_user_code = True
        if isinstance(policy, TrustedPolicy):
            self.observation_dtype = game.observation_dtype
            self.style = policy.style
            self.runs_user_code = policy.runs_user_code

    @cached_property
    def is_trusted(self) -> bool:
        """Whether its policy is a `TrustedPolicy`."""
        return isinstance(self.policy, TrustedPolicy)

    @property
    def origin(self) -> Origin | None:
        """Where its code came from, if that was named by text."""
        return self._origin

    @property
    def maker(self) -> Maker | None:
        """The user's class or picker that its policy was made from, if any."""
        return self._maker

    @property
    def members_or_self(self) -> "list[Player]":
        """The players that make its moves."""
        return self.members or [self]

    @property
    def weights(self) -> list[float]:
        """A weight for each of `members_or_self`, whose chance is its share of their sum."""
        return [1.0]

    def with_policy(self, policy: Playable, game: Game) -> "Player":
        """Make a new player of the same name and origin."""
        return player_of(policy, self.name, game, self._origin, self._maker)

    def lookup(self, n_games: int) -> Lookup | None:
        """Return its policy's way to move inside a kernel, if there is one."""
        if isinstance(self.policy, TrustedPolicy):
            return self.policy.lookup(self.game, n_games)
        return None

    def hidden_state_for_lookup(self, n_slots: int) -> np.ndarray:
        """Return the hidden state as its lookup changes it in place, with a float32 row for each slot."""
        return np.empty((n_slots, 0), np.float32)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None = None) -> np.ndarray:
        """Return the probability of each action, as (N, A).

        A recurrent policy advances the hidden states of these `slots`. A mixture answers as the member of each slot
        does, so call `draw_members` first.
        """
        observations = observations.astype(self.observation_dtype, copy=not self.is_trusted)
        return self._ask(observations, masks, slots)

    def choose(
        self,
        observations: np.ndarray,
        masks: np.ndarray,
        slots: np.ndarray | None,
        streams: np.ndarray,
        games: np.ndarray,
    ) -> np.ndarray:
        """Draw each row's action from the stream of its game.

        For speed the observations are not copied, and a policy may keep or change them. So do not use them again.
        """
        observations = observations.astype(self.observation_dtype, copy=False)
        probabilities = self._ask(observations, masks, slots)
        actions = np.empty(len(masks), np.int64)
        stuck_row = sampling.draw_weighted(probabilities, streams, games, actions)
        if stuck_row != sampling.NONE:
            raise no_move_error(self.name, stuck_row, len(masks))
        return actions

    def _ask(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        policy: Policy = self.policy  # type: ignore[assignment]  # The other kinds override this method.
        if self.is_trusted:
            probabilities = policy.probabilities(observations, masks)
            sampling.restrict(probabilities, masks)  # A caller's mask may be narrower than the game's.
            return probabilities
        with blamed_on(self._culprit):
            answer = policy.probabilities(observations, masks.copy())
        return checked_probabilities(answer, masks, self._culprit)

    def start(self, n_slots: int) -> None:
        """Make the hidden state of this many new slots."""

    def reset(self, slots: np.ndarray) -> None:
        """Give these slots the hidden state of a new game."""

    def draw_members(self, slots: np.ndarray, streams: np.ndarray, games: np.ndarray) -> None:
        """Draw a mixture's member for each of these slots that has none yet, from the stream of the slot's game."""

    def hear_deals(self, games: np.ndarray, states: np.ndarray, masks: np.ndarray) -> None:
        """Take note that these games have been dealt."""

    def hear_moves(self, games: np.ndarray, actions: np.ndarray, states: np.ndarray) -> None:
        """Take note of any seat's move in each of these games. `states` follow the moves. A negative action is none."""

    def stop(self) -> None:
        """Take note that the games under way will not go on."""

    def save(self) -> Undo:
        """Return a function that puts back what it remembers at this moment."""
        return partial(setattr, self, "hidden_state", deepcopy(self.hidden_state))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle a user's code apart, since another process must load its file first."""
        state = vars(self).copy()
        code = {name: state.pop(name) for name in self._may_hold_user_code}
        state["code"] = cloudpickle.dumps(code)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        code = state.pop("code")
        vars(self).update(state)
        if self._origin:
            self._origin.module()
        vars(self).update(pickle.loads(code))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Player":
        """Copy the attributes as they are, without the pickling of `__getstate__`."""
        twin = object.__new__(type(self))
        memo[id(self)] = twin
        vars(twin).update(deepcopy(vars(self), memo))
        return twin


class RecurrentPlayer(Player):
    """This player keeps its policy's hidden state for each slot."""

    policy: RecurrentPolicy
    is_stateful = True

    def start(self, n_slots: int) -> None:
        # A copy, since rows are written in place and the policy may keep what it returned.
        self.hidden_state = take_rows(self._initial_state(n_slots), np.arange(n_slots))

    def reset(self, slots: np.ndarray) -> None:
        if len(slots):
            self.hidden_state = put_rows(self.hidden_state, slots, self._initial_state(len(slots)))

    def hidden_state_for_lookup(self, n_slots: int) -> np.ndarray:
        assert isinstance(self.hidden_state, tuple)
        (only_part,) = self.hidden_state
        return only_part.reshape(n_slots, -1)

    def _ask(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        assert slots is not None
        given_masks = masks if self.is_trusted else masks.copy()
        with blamed_on(self._culprit):
            state = take_rows(self.hidden_state, slots)
            probabilities, next_state = self.policy.step(observations, given_masks, state)
        if not self.is_trusted:
            probabilities = checked_probabilities(probabilities, masks, self._culprit)
        self._require_rows(next_state, len(slots))
        with blamed_on(f"storing the state of the policy {self.name}"):
            self.hidden_state = put_rows(self.hidden_state, slots, next_state)
        return probabilities

    def _initial_state(self, n_slots: int) -> object:
        with blamed_on(f"initial_state of the policy {self.name}"):
            state = self.policy.initial_state(n_slots)
        self._require_rows(state, n_slots)
        return state

    def _require_rows(self, state: object, n_slots: int) -> None:
        if not has_rows(state, n_slots):
            raise InputError(
                f"the state of the policy {self.name} must have one row for each of the {n_slots} games, in an array "
                f"or list, or in a tuple or dict of those. It is: {describe(state)}"
            )


class MixturePlayer(Player):
    """This player passes each slot to one of its members. Its hidden state is the index of that member."""

    policy: Mixture
    hidden_state: np.ndarray
    is_stateful = True

    def __init__(self, mixture: Mixture, name: str, game: Game, origin: Origin | None = None) -> None:
        super().__init__(mixture, name, game, origin)
        for member in mixture.members:
            assert isinstance(member, Player), "the members are looked up first"
            self.members.append(member)
        self.observation_dtype = game.observation_dtype  # Each member converts them for itself.
        self.runs_user_code = any(member.runs_user_code for member in self.members)

    @property
    def weights(self) -> list[float]:
        return self.policy.weights

    def start(self, n_slots: int) -> None:
        self.hidden_state = np.full(n_slots, _NOT_DRAWN)

    def reset(self, slots: np.ndarray) -> None:
        if len(slots):
            self.hidden_state[slots] = _NOT_DRAWN

    def draw_members(self, slots: np.ndarray, streams: np.ndarray, games: np.ndarray) -> None:
        is_new = self.hidden_state[slots] == _NOT_DRAWN
        if not is_new.any():
            return
        drawn = np.empty(np.count_nonzero(is_new), np.int64)
        weights = np.tile(self.policy.weights, (len(drawn), 1))
        sampling.draw_weighted(weights, streams, games[is_new], drawn)
        self.hidden_state[slots[is_new]] = drawn

    def choose(
        self,
        observations: np.ndarray,
        masks: np.ndarray,
        slots: np.ndarray | None,
        streams: np.ndarray,
        games: np.ndarray,
    ) -> np.ndarray:
        assert slots is not None
        self.draw_members(slots, streams, games)
        return super().choose(observations, masks, slots, streams, games)

    def _ask(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        drawn = self.hidden_state[slots]
        probabilities = np.empty(masks.shape)
        for index in np.unique(drawn).tolist():
            assert index != _NOT_DRAWN, "draw_members comes first"
            rows = np.flatnonzero(drawn == index)
            probabilities[rows] = self.members[index].probabilities(observations[rows], masks[rows])
        return probabilities


def player_of(
    policy: Playable, name: str, game: Game, origin: Origin | None = None, maker: Maker | None = None
) -> Player:
    """Make a new player of the kind that this policy needs. A mixture's members must be players already."""
    if isinstance(policy, PlayerFactory):
        return policy.new_player(name, game, origin)
    if isinstance(policy, Mixture):
        return MixturePlayer(policy, name, game, origin)
    if is_recurrent(policy):
        return RecurrentPlayer(policy, name, game, origin, maker)
    return Player(policy, name, game, origin, maker)


def no_move_error(name: str, row: int, n_rows: int) -> InputError:
    """Make the error for an agent that is asked about a row whose mask is empty."""
    where = f" in row {row}" if n_rows > 1 else ""
    return InputError(f"{name} has no legal action{where}: it is not this seat's turn, or the game is over")
