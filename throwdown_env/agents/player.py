"""A policy seated in many games at once: its view, its random stream and its memory."""

import pickle
from copy import deepcopy
from typing import Any

import cloudpickle
import numpy as np

from throwdown_env.agents import memories
from throwdown_env.agents.lookup import NamedPolicy, has_memory
from throwdown_env.agents.own_picker import PickerPolicy
from throwdown_env.agents.policy import BuiltinPolicy, BuiltinRecurrentPolicy, UniformPolicy
from throwdown_env.agents.user_code import blamed_on
from throwdown_env.copying import OwnsArrays
from throwdown_env.engine import sampling
from throwdown_env.errors import InputError
from throwdown_env.games.base import Game
from throwdown_env.games.values import named_settings

_MASKED_WEIGHT_TOLERANCE = 1e-6
_SUM_TOLERANCE = 5e-3  # Enough for half precision.


class Player(OwnsArrays):
    """A slot is one seat of one game. Observations come as uint8 and masks as int8, both contiguous."""

    def __init__(self, named: NamedPolicy, game: Game) -> None:
        self.name, self.policy, self._origin, self._maker = named
        self.game = game
        view = getattr(self.policy, "view", None) or {}
        try:
            self.sees = game.in_view(view)
        except InputError as error:
            raise InputError(f"the view of {self.name}: {error}") from None
        needed = named_settings(view.items(), game.view_settings, game.kind)
        self.view = {name: flag for name, flag in self.sees.view_flags.items() if name in needed}
        self.has_memory = has_memory(self.policy)
        self.is_builtin = isinstance(self.policy, BuiltinPolicy | BuiltinRecurrentPolicy)
        self.can_fail = not self.is_builtin or isinstance(self.policy, PickerPolicy)
        self.stream = np.zeros(1, np.uint64)  # one for all games, or one for each
        self.memory: Any = None

    @property
    def named(self) -> NamedPolicy:
        return NamedPolicy(self.name, self.policy, self._origin, self._maker)

    def __getstate__(self) -> dict[str, Any]:
        """A user's code is pickled apart, since another process must load its file first."""
        state = vars(self).copy()
        with self._origin.entered():
            state["code"] = cloudpickle.dumps({name: state.pop(name) for name in ("policy", "_maker", "memory")})
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        code = state.pop("code")
        super().__setstate__(state)
        if self._origin.folder:
            self._origin.module()
        with self._origin.entered():
            vars(self).update(pickle.loads(code))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Player":
        twin = memo[id(self)] = object.__new__(Player)
        vars(twin).update(deepcopy(vars(self), memo))
        return twin

    def _fresh_memory(self, count: int) -> Any:
        with blamed_on(f"initial_state of the policy {self.name}"), self._origin.entered():
            state = self.policy.initial_state(count)
        return self._checked_memory(state, count)

    def _checked_memory(self, state: Any, count: int) -> Any:
        if not memories.has_rows(state, count):
            raise InputError(
                f"the state of the policy {self.name} must have one row for each of the {count} games: "
                "an array or list, or a tuple or dict of those"
            )
        return state

    def sit(self, n_slots: int) -> None:
        if self.has_memory:
            # A copy, since rows are written in place and the policy may keep what it returned.
            self.memory = memories.take_rows(self._fresh_memory(n_slots), np.arange(n_slots))

    def forget(self, slots: np.ndarray) -> None:
        if self.has_memory and len(slots):
            self.memory = memories.put_rows(self.memory, slots, self._fresh_memory(len(slots)))

    def probabilities(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None = None) -> np.ndarray:
        """(N, A). A policy with a memory moves it on, for these `slots`."""
        with self._origin.entered():
            return self._probabilities(observations, masks, slots)

    def _probabilities(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        if not self.has_memory and self.is_builtin:
            probabilities = self.policy.probabilities(observations, masks)
            sampling.restrict(probabilities, masks)  # A caller's mask may be narrower than the game's.
            return probabilities
        inputs = (observations, masks) if self.is_builtin else (observations.astype(np.float32), masks.copy())
        if not self.has_memory:
            with blamed_on(f"the policy {self.name}"):
                result = self.policy.probabilities(*inputs)
            return self._checked(result, masks)
        assert slots is not None
        with blamed_on(f"the policy {self.name}"):
            result, state = self.policy.step(*inputs, memories.take_rows(self.memory, slots))
        result = result if self.is_builtin else self._checked(result, masks)
        state = self._checked_memory(state, len(slots))
        with blamed_on(f"storing the state of the policy {self.name}"):
            self.memory = memories.put_rows(self.memory, slots, state)
        return result

    def _checked(self, result: Any, masks: np.ndarray) -> np.ndarray:
        culprit = f"the policy {self.name}"
        try:
            weights = np.array(result.detach().cpu().numpy() if hasattr(result, "detach") else result, float)
        except (TypeError, ValueError):
            raise InputError(f"{culprit} returned a {type(result).__name__}, not an array of numbers") from None
        if weights.shape != masks.shape:
            raise InputError(f"{culprit} returned probabilities of shape {weights.shape}, not {masks.shape}")
        if not np.isfinite(weights).all():
            raise InputError(f"{culprit} returned probabilities with NaN or infinity")
        if (weights < 0).any():
            raise InputError(f"{culprit} returned a negative probability")
        for row, action in np.argwhere((weights > _MASKED_WEIGHT_TOLERANCE) & (masks == 0))[:1]:
            raise InputError(
                f"{culprit} gave probability {weights[row, action]:.3g} to the masked action {action}; "
                f"the legal actions are {np.flatnonzero(masks[row]).tolist()}"
            )
        weights *= masks != 0
        totals = weights.sum(1, keepdims=True)
        for total in totals[abs(totals - 1) > _SUM_TOLERANCE][:1]:
            raise InputError(f"{culprit} returned probabilities that sum to {total:.4g}, not 1")
        return np.ascontiguousarray(weights / totals)

    def choose(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        actions = np.empty(len(masks), np.int64)
        owners = slots // self.game.n_seats if len(self.stream) > 1 and slots is not None else None
        if type(self.policy) is UniformPolicy and slots is None:
            stuck = sampling.draw_legal(masks, self.stream, actions)
        else:
            stuck = sampling.draw_weighted(self.probabilities(observations, masks, slots), self.stream, actions, owners)
        if stuck != sampling.NONE:
            raise no_move_error(self.name, stuck, len(masks))
        return actions


def no_move_error(name: str, row: int, n_rows: int) -> InputError:
    where = f" in row {row}" if n_rows > 1 else ""
    return InputError(f"{name} has no legal action{where}: it is not this seat's turn, or the game is over")
