"""A policy seated in many games at once: its view, its hidden states, and the checks of its answers."""

import pickle
from copy import deepcopy
from typing import Any

import cloudpickle
import numpy as np

from throwdown_env.agents import hidden_states
from throwdown_env.agents.lookup import NamedPolicy, is_stateful, is_text_agent
from throwdown_env.agents.user_code import blamed_on
from throwdown_env.core.game import Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.policy import NOT_COMPILED, BuiltinPolicy
from throwdown_env.core.settings import named_settings
from throwdown_env.errors import InputError

_MASKED_WEIGHT_TOLERANCE = 1e-6
_SUM_TOLERANCE = 5e-3  # Enough for half precision.


class Player:
    """A slot is one seat of one game. Observations come in the game's dtype and masks as int8, both contiguous."""

    def __init__(self, named: NamedPolicy, game: Game) -> None:
        self.name, self.policy, self._origin, self._maker = named
        self.game = game
        view = getattr(self.policy, "view", None) or {}
        try:
            self.observed = game.in_view(view)
        except InputError as error:
            raise InputError(f"the view of {self.name}: {error}") from None
        needed = named_settings(view.items(), game.view_settings, game.spec.name)
        self.view = {name: flag for name, flag in self.observed.view_flags.items() if name in needed}
        self.is_stateful = is_stateful(self.policy)
        self.is_builtin = isinstance(self.policy, BuiltinPolicy)
        self.runs_user_code = not self.is_builtin or self.policy.runs_user_code
        self.style = self.policy.style if self.is_builtin else NOT_COMPILED
        self.observation_dtype = game.observation_dtype if self.is_builtin else np.float32
        self.hidden_state: Any = None
        self.listener: Any = self.policy.conversations(game) if is_text_agent(self.policy) else None

    @property
    def named(self) -> NamedPolicy:
        return NamedPolicy(self.name, self.policy, self._origin, self._maker)

    def __getstate__(self) -> dict[str, Any]:
        """A user's code is pickled apart, since another process must load its file first."""
        state = vars(self).copy()
        with self._origin.entered():
            state["code"] = cloudpickle.dumps(
                {name: state.pop(name) for name in ("policy", "_maker", "hidden_state", "listener")}
            )
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        code = state.pop("code")
        vars(self).update(state)
        if self._origin.folder:
            self._origin.module()
        with self._origin.entered():
            vars(self).update(pickle.loads(code))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Player":
        twin = memo[id(self)] = object.__new__(Player)
        vars(twin).update(deepcopy(vars(self), memo))
        return twin

    def _initial_state(self, count: int) -> Any:
        with blamed_on(f"initial_state of the policy {self.name}"), self._origin.entered():
            state = self.policy.initial_state(count)
        return self._checked_state(state, count)

    def _checked_state(self, state: Any, count: int) -> Any:
        if not hidden_states.has_rows(state, count):
            raise InputError(
                f"the state of the policy {self.name} must have one row for each of the {count} games: "
                "an array or list, or a tuple or dict of those"
            )
        return state

    def start(self, n_slots: int) -> None:
        if self.is_stateful:
            # A copy, since rows are written in place and the policy may keep what it returned.
            self.hidden_state = hidden_states.take_rows(self._initial_state(n_slots), np.arange(n_slots))

    def reset(self, slots: np.ndarray) -> None:
        if self.is_stateful and len(slots):
            self.hidden_state = hidden_states.put_rows(self.hidden_state, slots, self._initial_state(len(slots)))

    def probabilities(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None = None) -> np.ndarray:
        """(N, A). A recurrent policy advances the hidden states of these `slots`."""
        with self._origin.entered():
            return self._ask(observations.astype(self.observation_dtype, copy=not self.is_builtin), masks, slots)

    def _ask(self, observations: np.ndarray, masks: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        if self.listener:
            return self.listener.probabilities(masks, slots)
        if not self.is_stateful and self.is_builtin:
            probabilities = self.policy.probabilities(observations, masks)
            sampling.restrict(probabilities, masks)  # A caller's mask may be narrower than the game's.
            return probabilities
        inputs = observations, masks if self.is_builtin else masks.copy()
        if not self.is_stateful:
            with blamed_on(f"the policy {self.name}"):
                result = self.policy.probabilities(*inputs)
            return self._checked(result, masks)
        assert slots is not None
        with blamed_on(f"the policy {self.name}"):
            result, state = self.policy.step(*inputs, hidden_states.take_rows(self.hidden_state, slots))
        result = result if self.is_builtin else self._checked(result, masks)
        state = self._checked_state(state, len(slots))
        with blamed_on(f"storing the state of the policy {self.name}"):
            self.hidden_state = hidden_states.put_rows(self.hidden_state, slots, state)
        return result

    def _checked(self, result: Any, masks: np.ndarray) -> np.ndarray:
        culprit = f"the policy {self.name}"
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
        slots = games if self.listener else slots
        with self._origin.entered():
            probabilities = self._ask(observations.astype(self.observation_dtype, copy=False), masks, slots)
        actions = np.empty(len(masks), np.int64)
        if (stuck := sampling.draw_weighted(probabilities, streams, games, actions)) != sampling.NONE:
            raise no_move_error(self.name, stuck, len(masks))
        return actions


def no_move_error(name: str, row: int, n_rows: int) -> InputError:
    where = f" in row {row}" if n_rows > 1 else ""
    return InputError(f"{name} has no legal action{where}: it is not this seat's turn, or the game is over")
