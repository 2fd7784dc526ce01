"""What happens to malformed and masked actions."""

import warnings
from typing import Any

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.kernels import sampling
from throwdown_env.errors import InputError, InputTypeError, known_name
from throwdown_env.support.copying import OwnsArrays


def one_action(action: Any, n_actions: int) -> int:
    """A single action as an `int` in range."""
    if type(action) is not int:
        if type(action) is not np.int64 and not isinstance(action, np.integer):
            array = np.asarray(action) if hasattr(action, "__array__") else None
            if array is None or array.ndim or array.dtype.kind not in "iu":
                raise InputTypeError(f"an action is a whole number from 0 to {n_actions - 1}, not {action!r}")
        action = int(action)
    if not 0 <= action < n_actions:
        raise InputError(f"action {action} is out of range: actions go from 0 to {n_actions - 1}")
    return action


def many_actions(actions: Any, n_games: int, n_actions: int) -> np.ndarray:
    """One action for each game as int64. The range is left to `ActionCheck.approve`."""
    if isinstance(actions, (list, tuple)):  # NumPy would turn a stray bool into a number.
        actions = np.array([one_action(action, n_actions) for action in actions], np.int64)
    array = np.asarray(actions)
    if array.dtype.kind not in "iu":
        found = repr(actions) if array.ndim == 0 else f"of type {array.dtype}"
        raise InputTypeError(f"actions must be whole numbers, one for each game, not {found}")
    if array.shape != (n_games,):
        raise InputError(f"actions must have shape ({n_games},), one for each game, not {array.shape}")
    return np.array(array, np.int64)  # A copy, which no other thread can change once it is checked.


class ActionCheck(OwnsArrays):
    """Applies the `illegal_action` setting."""

    def __init__(self, illegal_action: str) -> None:
        self.replaces = known_name(illegal_action, ("raise", "random"), "illegal_action") == "random"
        self._has_warned = False

    def seed(self, seed: int | None) -> None:
        self.stream = streams(seed, 1, Purpose.REPLACEMENTS)

    def approve(self, batch: BatchState, actions: np.ndarray, ignored: np.ndarray | None = None) -> np.ndarray | None:
        """Make `actions` legal, in place. Returns the games that had theirs replaced, if any. No game is changed.

        The games marked in `ignored` may have any action that is in range, and get `NONE`.
        """
        if ignored is None and sampling.first_illegal(batch.masks, actions) == sampling.NONE:
            return None
        games, n_actions = np.empty(batch.n_games, np.int64), batch.masks.shape[1]
        count = sampling.list_masked(batch.masks, actions, batch.no_games if ignored is None else ignored, games)
        if not count:
            return None
        if count == sampling.NONE:
            game = ((actions < 0) | (actions >= n_actions)).argmax()
            raise InputError(
                f"action {actions[game]}{_where(batch, game)} is out of range: actions go from 0 to {n_actions - 1}"
            )
        games = games[:count]
        self._object(batch, games[0], actions[games[0]])
        sampling.draw_legal(batch.masks.take(games, 0), self.stream, replacements := np.zeros(count, np.int64))
        actions[games] = replacements
        return games

    def _object(self, batch: BatchState, game: int, action: int) -> None:
        if self.replaces and self._has_warned:
            return
        complaint = (
            f"action {action}{_where(batch, game)} is illegal for player_{batch.movers[game]}; "
            f"the legal actions are {np.flatnonzero(batch.masks[game]).tolist()}"
        )
        if not self.replaces:
            raise InputError(complaint)
        warnings.warn(
            f"{complaint}. A random legal one is played instead, here and from now on; "
            "illegal_moves counts them. Pass illegal_action='raise' for an error.",
            stacklevel=4,
        )
        self._has_warned = True


def _where(batch: BatchState, game: Any) -> str:
    return f" in game {game}" if batch.n_games > 1 else ""
