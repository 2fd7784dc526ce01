"""Rows of a policy's hidden state: an array or list with one entry a game, or a tuple or dict of those."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np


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


def take_rows(state: Any, rows: np.ndarray) -> Any:
    return _map_leaves(lambda leaf: [leaf[row] for row in rows] if isinstance(leaf, list) else leaf[rows], state)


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
