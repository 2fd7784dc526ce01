"""Rows of a policy's own state: an array or list with one entry a game, or a tuple or dict of those."""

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


def take_rows(state: Any, rows: np.ndarray) -> Any:
    if isinstance(state, dict):
        return {key: take_rows(part, rows) for key, part in state.items()}
    if isinstance(state, tuple):
        return _rebuilt(state, [take_rows(part, rows) for part in state])
    if isinstance(state, list):
        return [state[row] for row in rows]
    return None if state is None else state[rows]


def put_rows(state: Any, rows: np.ndarray, new: Any) -> Any:
    """`state` with these rows replaced, in place where it can be."""
    # Rows are kept in the first state's containers, so a part that comes or goes would be lost.
    if (state is None) != (new is None) or (isinstance(state, dict) and state.keys() != new.keys()):
        raise ValueError("every state must have the same parts as the one that initial_state returns")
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


def copy_rows(state: Any, rows: np.ndarray) -> Any:
    """As `take_rows`, but rows that repeat share nothing, even where they are Python objects."""
    if isinstance(state, dict):
        return {key: copy_rows(part, rows) for key, part in state.items()}
    if isinstance(state, tuple):
        return _rebuilt(state, [copy_rows(part, rows) for part in state])
    if isinstance(state, list):
        return [deepcopy(state[row]) for row in rows]
    taken = take_rows(state, rows)
    if isinstance(taken, np.ndarray) and taken.dtype.hasobject:
        for row in range(len(taken)):
            taken[row : row + 1] = deepcopy(taken[row : row + 1])
    return taken
