"""This module checks a user's actions before the kernels see them: their type, their range, and their legality."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.kernels import sampling
from throwdown_env.errors import InputError, InputTypeError, known_name
from throwdown_env.support.copying import OwnsArrays


def _is_integer_scalar(value: object) -> bool:
    """Tell whether this is an array or a tensor without axes, of a whole number."""
    if not hasattr(value, "__array__"):
        return False
    array = np.asarray(value)
    return array.ndim == 0 and array.dtype.kind in "iu"


def one_action(action: Any, n_actions: int) -> int:
    """Return a single action as an `int` in range, or raise an `InputError`."""
    if type(action) is not int:
        # For speed, the usual type is tried first: `isinstance` is slower.
        if not (type(action) is np.int64 or isinstance(action, np.integer) or _is_integer_scalar(action)):
            raise InputTypeError(f"an action is a whole number from 0 to {n_actions - 1}, not {action!r}")
        action = int(action)
    if not 0 <= action < n_actions:
        raise InputError(f"action {action} is out of range: actions go from 0 to {n_actions - 1}")
    return action


def many_actions(actions: ArrayLike, n_games: int, n_actions: int) -> np.ndarray:
    """Return one action for each game, as int64. An array's range is not checked, but a list's is."""
    if isinstance(actions, (list, tuple)):  # NumPy would turn a stray bool into a number.
        actions = np.array([one_action(action, n_actions) for action in actions], np.int64)
    array = np.asarray(actions)
    if array.dtype.kind not in "iu":
        found = repr(actions) if array.ndim == 0 else f"of type {array.dtype}"
        raise InputTypeError(f"actions must be whole numbers, one for each game, not {found}")
    if array.shape != (n_games,):
        raise InputError(f"actions must have shape ({n_games},), one for each game, not {array.shape}")
    return np.array(array, np.int64)  # It is a copy, which no other thread can change once it is checked.


class ActionCheck(OwnsArrays):
    """This applies the setting `illegal_action`: it refuses an illegal action, or replaces it by a random one."""

    def __init__(self, illegal_action: str) -> None:
        choice = known_name(illegal_action, ("raise", "random"), "illegal_action")
        self.replaces = choice == "random"
        self.stream = np.zeros(1, np.uint64)
        self._has_warned = False

    def seed(self, seed: int | None) -> None:
        self.stream[:] = streams(seed, 1, Purpose.REPLACEMENTS)

    def approve(self, batch: BatchState, actions: np.ndarray, ignored: np.ndarray | None = None) -> np.ndarray | None:
        """Make `actions` legal, in place. Return the games that had theirs replaced, if any. No game is changed.

        The games marked in `ignored` may have any action that is in range, and get `NONE`.
        """
        if ignored is None:
            if sampling.first_illegal(batch.masks, actions) == sampling.NONE:
                return None
            ignored = batch.no_games
        listed_games = np.empty(batch.n_games, np.int64)
        n_illegal = sampling.list_masked(batch.masks, actions, ignored, listed_games)
        if n_illegal == 0:
            return None
        if n_illegal == sampling.NONE:
            raise _out_of_range(batch, actions)
        games = listed_games[:n_illegal]
        self._raise_or_warn(batch, games[0], actions[games[0]])
        replacements = np.zeros(n_illegal, np.int64)
        sampling.draw_legal(batch.masks.take(games, 0), self.stream, replacements)
        actions[games] = replacements
        return games

    def _raise_or_warn(self, batch: BatchState, game: int, action: int) -> None:
        """Refuse an illegal action, or else warn of the first one."""
        if self.replaces and self._has_warned:
            return
        complaint = (
            f"action {action}{_in_game(batch, game)} is illegal for player_{batch.movers[game]}; "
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


def _out_of_range(batch: BatchState, actions: np.ndarray) -> InputError:
    """Make the error for the first action that is out of range."""
    n_actions = batch.game.n_actions
    is_out_of_range = (actions < 0) | (actions >= n_actions)
    game = int(is_out_of_range.argmax())
    return InputError(
        f"action {actions[game]}{_in_game(batch, game)} is out of range: actions go from 0 to {n_actions - 1}"
    )


def _in_game(batch: BatchState, game: int) -> str:
    """Name a game in a message, unless it is the only one."""
    return f" in game {game}" if batch.n_games > 1 else ""
