"""A policy seated in many games at once: its view, its hidden states, and the checks of its answers."""

import pickle
import sys
from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from throwdown_env.core.game import Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.policy import NOT_COMPILED, BuiltinPolicy, Lookup, Mixture
from throwdown_env.core.settings import named_settings
from throwdown_env.errors import InputError
from throwdown_env.support.user_code import Origin, blamed_on

_MASKED_WEIGHT_TOLERANCE = 1e-6
_SUM_TOLERANCE = 5e-3  # Enough for half precision.
_NOT_DRAWN = -1  # in place of a member's index


def _rebuilt(like: tuple[Any, ...], parts: list[Any]) -> tuple[Any, ...]:
    return type(like)(*parts) if hasattr(like, "_fields") else tuple(parts)


def has_rows(state: Any, count: int) -> bool:
    if isinstance(state, tuple | dict):
        return all(has_rows(part, count) for part in (state.values() if isinstance(state, dict) else state))
    if isinstance(state, list):
        return len(state) == count
    return state is None or tuple(getattr(state, "shape", ()))[:1] == (count,)


def _map_leaves(function: Callable[[Any], Any], state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _map_leaves(function, part) for key, part in state.items()}
    if isinstance(state, tuple):
        return _rebuilt(state, [_map_leaves(function, part) for part in state])
    return None if state is None else function(state)


def _described(leaf: Any) -> str:
    if hasattr(leaf, "shape"):
        return f"shape {tuple(leaf.shape)}"
    return f"a list of {len(leaf)}" if isinstance(leaf, list) else f"one {type(leaf).__name__}"


def take_rows(state: Any, rows: np.ndarray) -> Any:
    def take(leaf: Any) -> Any:
        if (torch := sys.modules.get("torch")) and torch.is_tensor(leaf):  # `leaf[rows]` takes five times as long.
            return leaf.index_select(0, torch.tensor(np.ascontiguousarray(rows, np.int64), device=leaf.device))
        return [leaf[row] for row in rows] if isinstance(leaf, list) else leaf[rows]

    return _map_leaves(take, state)


def put_rows(state: Any, rows: np.ndarray, new: Any) -> Any:
    """`state` with these rows replaced, in place where it can be."""
    # Rows are kept in the first state's containers, so a part that comes or goes would be lost.
    if (state is None) != (new is None) or (isinstance(state, dict) and state.keys() != new.keys()):
        raise ValueError("every hidden state must have the same parts as the one that initial_state returns")
    if isinstance(state, dict):
        return {key: put_rows(part, rows, new[key]) for key, part in state.items()}
    if isinstance(state, tuple):
        return _rebuilt(state, [put_rows(part, rows, fresh) for part, fresh in zip(state, new, strict=True)])
    if isinstance(state, list):
        for row, entry in zip(rows, new, strict=True):
            state[row] = entry
    elif state is not None:
        if isinstance(state, np.ndarray):  # Whole-number zeros at the start must not round later states.
            state = state.astype(np.result_type(state, np.asarray(new)), copy=False)
        state[rows] = new.detach() if hasattr(new, "detach") else new
    return state


def _unshared(leaf: Any) -> Any:
    if isinstance(leaf, list):
        return [deepcopy(entry) for entry in leaf]
    if isinstance(leaf, np.ndarray) and leaf.dtype.hasobject:
        for row in range(len(leaf)):
            leaf[row : row + 1] = deepcopy(leaf[row : row + 1])
    return leaf


def copy_rows(state: Any, rows: np.ndarray) -> Any:
    """As `take_rows`, but rows that repeat share nothing, even where they are Python objects."""
    return _map_leaves(_unshared, take_rows(state, rows))


class NamedPolicy(NamedTuple):
    name: str
    policy: Any
    origin: Origin | None = None  # of code that was named by text
    maker: Any = None  # the user's class or picker, which can give a policy for another game too


def is_stateful(policy: Any) -> bool:
    return hasattr(policy, "initial_state") and hasattr(policy, "step")


def is_text_agent(agent: Any) -> bool:
    return hasattr(agent, "conversations") and hasattr(agent, "generate")


class Player:
    """A policy that plays in many slots at once. A slot is one seat of one game.

    Observations come in the game's dtype and masks as int8, both contiguous.

    Attributes:
        members: The players that a mixture draws from, none of which is a mixture. Empty for any other policy.
        hidden_state: It has a row for each slot. A mixture's is the index of the member that plays there.
    """

    def __init__(self, named: NamedPolicy, game: Game) -> None:
        self.name, self.policy, self._origin, self._maker = named
        self.game, self._culprit = game, f"the policy {self.name}"
        view = getattr(self.policy, "view", None) or {}
        try:
            self.observed = game.in_view(view)
        except InputError as error:
            raise InputError(f"the view of {self.name}: {error}") from None
        needed = named_settings(view.items(), game.view_settings, game.name.partition(":")[0])
        self.view = {name: flag for name, flag in self.observed.view_flags.items() if name in needed}
        self.members: list[Player] = self.policy.members if isinstance(self.policy, Mixture) else []
        self.is_stateful = is_stateful(self.policy) or bool(self.members)
        self.is_builtin = isinstance(self.policy, BuiltinPolicy)
        self.style = self.policy.style if self.is_builtin else NOT_COMPILED
        self.observation_dtype = game.observation_dtype if self.is_builtin or self.members else np.float32
        self.runs_user_code: bool = not self.is_builtin or self.policy.runs_user_code
        if self.members:
            self.runs_user_code = any(member.runs_user_code for member in self.members)
        self.hidden_state: Any = None
        self.listener: Any = self.policy.conversations(game) if is_text_agent(self.policy) else None

    @property
    def named(self) -> NamedPolicy:
        return NamedPolicy(self.name, self.policy, self._origin, self._maker)

    @property
    def members_or_self(self) -> "list[Player]":
        """The players that make its moves."""
        return self.members or [self]

    def __getstate__(self) -> dict[str, Any]:
        """A user's code is pickled apart, since another process must load its file first."""
        state = vars(self).copy()
        code = {name: state.pop(name) for name in ("policy", "members", "_maker", "hidden_state", "listener")}
        state["code"] = cloudpickle.dumps(code)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        code = state.pop("code")
        vars(self).update(state)
        if self._origin:
            self._origin.module()
        vars(self).update(pickle.loads(code))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Player":
        twin = memo[id(self)] = object.__new__(Player)
        vars(twin).update(deepcopy(vars(self), memo))
        return twin

    def _initial_state(self, count: int) -> Any:
        if self.members:
            return np.full(count, _NOT_DRAWN)
        with blamed_on(f"initial_state of the policy {self.name}"):
            state = self.policy.initial_state(count)
        return self._checked_state(state, count)

    def _checked_state(self, state: Any, count: int) -> Any:
        if not has_rows(state, count):
            raise InputError(
                f"the state of the policy {self.name} must have one row for each of the {count} games, in an array "
                f"or list, or in a tuple or dict of those. It is: {_map_leaves(_described, state)}"
            )
        return state

    def lookup(self, n_games: int, observe: Any) -> Lookup | None:
        return self.policy.lookup(self.game, n_games, observe) if self.is_builtin else None

    def start(self, n_slots: int) -> None:
        if self.is_stateful:
            # A copy, since rows are written in place and the policy may keep what it returned.
            self.hidden_state = take_rows(self._initial_state(n_slots), np.arange(n_slots))

    def reset(self, slots: np.ndarray) -> None:
        if self.is_stateful and len(slots):
            self.hidden_state = put_rows(self.hidden_state, slots, self._initial_state(len(slots)))

    def draw_members(self, slots: np.ndarray, streams: np.ndarray, games: np.ndarray) -> None:
        """Draw a mixture's member for each of these slots that has none yet, from the stream of the slot's game."""
        if not self.members:
            return
        is_new = self.hidden_state[slots] == _NOT_DRAWN
        if not is_new.any():
            return
        drawn = np.empty(np.count_nonzero(is_new), np.int64)
        weights = np.tile(self.policy.weights, (len(drawn), 1))
        sampling.draw_weighted(weights, streams, games[is_new], drawn)
        self.hidden_state[slots[is_new]] = drawn

    def probabilities(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None = None) -> np.ndarray:
        """Return the probability of each action, as (N, A).

        A recurrent policy advances the hidden states of these `slots`. A mixture answers as the member of each slot
        does, so call `draw_members` first.
        """
        return self._ask(observations.astype(self.observation_dtype, copy=not self.is_builtin), masks, slots)

    def _ask(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        if self.listener:
            return self.listener.probabilities(masks, slots)
        if not self.is_stateful and self.is_builtin:
            probabilities = self.policy.probabilities(observations, masks)
            sampling.restrict(probabilities, masks)  # A caller's mask may be narrower than the game's.
            return probabilities
        if self.members:
            return self._ask_members(observations, masks, self.hidden_state[slots])
        inputs = observations, masks if self.is_builtin else masks.copy()
        if not self.is_stateful:
            with blamed_on(self._culprit):
                result = self.policy.probabilities(*inputs)
            return self._checked(result, masks)
        assert slots is not None
        with blamed_on(self._culprit):
            result, state = self.policy.step(*inputs, take_rows(self.hidden_state, slots))
        result = result if self.is_builtin else self._checked(result, masks)
        state = self._checked_state(state, len(slots))
        with blamed_on(f"storing the state of the policy {self.name}"):
            self.hidden_state = put_rows(self.hidden_state, slots, state)
        return result

    def _ask_members(self, observations: np.ndarray, masks: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        probabilities = np.empty(masks.shape)
        for index in np.unique(drawn).tolist():
            assert index != _NOT_DRAWN, "draw_members comes first"
            rows = np.flatnonzero(drawn == index)
            probabilities[rows] = self.members[index].probabilities(observations[rows], masks[rows])
        return probabilities

    def _checked(self, result: Any, masks: np.ndarray) -> np.ndarray:
        culprit = self._culprit
        try:
            weights = np.array(result.detach().cpu().numpy() if hasattr(result, "detach") else result, float, order="C")
        except (TypeError, ValueError):
            raise InputError(f"{culprit} returned a {type(result).__name__}, not an array of numbers") from None
        if weights.shape != masks.shape:
            raise InputError(f"{culprit} returned probabilities of shape {weights.shape}, not {masks.shape}")
        if sampling.normalise(weights, np.ascontiguousarray(masks), _MASKED_WEIGHT_TOLERANCE, _SUM_TOLERANCE):
            return weights
        if not np.isfinite(weights).all():
            raise InputError(f"{culprit} returned probabilities with NaN or infinity")
        if (weights < 0).any():
            raise InputError(f"{culprit} returned a negative probability")
        for row, action in np.argwhere((weights > _MASKED_WEIGHT_TOLERANCE) & (masks == 0))[:1]:
            raise InputError(
                f"{culprit} gave probability {weights[row, action]:.3g} to the masked action {action}; "
                f"the legal actions are {np.flatnonzero(masks[row]).tolist()}"
            )
        totals = (weights * (masks != 0)).sum(1)
        raise InputError(f"{culprit} returned probabilities that sum to {totals[abs(totals - 1).argmax()]:.4g}, not 1")

    def choose(
        self, observations: np.ndarray, masks: np.ndarray, slots: Any, streams: np.ndarray, games: np.ndarray
    ) -> np.ndarray:
        """Draw each row's action from the stream of its game. The policy may keep or change the observations."""
        if self.listener:
            slots = games
        elif self.members:
            self.draw_members(slots, streams, games)
        probabilities = self._ask(observations.astype(self.observation_dtype, copy=False), masks, slots)
        actions = np.empty(len(masks), np.int64)
        stuck = sampling.draw_weighted(probabilities, streams, games, actions)
        if stuck != sampling.NONE:
            raise no_move_error(self.name, stuck, len(masks))
        return actions


def no_move_error(name: str, row: int, n_rows: int) -> InputError:
    where = f" in row {row}" if n_rows > 1 else ""
    return InputError(f"{name} has no legal action{where}: it is not this seat's turn, or the game is over")
