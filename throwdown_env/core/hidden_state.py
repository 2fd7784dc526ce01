"""These functions read and write the rows of any policy's hidden state.

A hidden state is a *leaf*, or a tuple or dict of hidden states. A leaf is an array, a tensor or a list with one row for
each game, or `None`. The policy chooses the containers and the array library, which is why the types here are open.
"""

import sys
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np


def has_rows(state: object, n_rows: int) -> bool:
    """Tell whether every leaf has this many rows."""
    if state is None:
        return True
    if isinstance(state, dict):
        return all(has_rows(part, n_rows) for part in state.values())
    if isinstance(state, tuple):
        return all(has_rows(part, n_rows) for part in state)
    if isinstance(state, list):
        return len(state) == n_rows
    shape = tuple(getattr(state, "shape", ()))
    return shape[:1] == (n_rows,)


def describe(state: object) -> str:
    """Show the containers of a hidden state, with the size of each leaf."""
    return str(_map_leaves(_describe_leaf, state))


def take_rows(state: object, rows: np.ndarray) -> object:
    """Return a new hidden state with these rows."""
    return _map_leaves(partial(_take_from_leaf, rows), state)


def copy_rows(state: object, rows: np.ndarray) -> object:
    """Return a new hidden state with these rows. Rows that repeat share nothing, even if they are Python objects."""
    return _map_leaves(_unshare_leaf, take_rows(state, rows))


def put_rows(state: Any, rows: np.ndarray, new: Any) -> object:
    """Return `state` with these rows replaced by those of `new`, in place where that is possible."""
    # Rows are kept in the first state's containers, so a part that comes or goes would be lost.
    is_one_missing = (state is None) != (new is None)
    if is_one_missing or (isinstance(state, dict) and state.keys() != new.keys()):
        raise ValueError("every hidden state must have the same parts as the one that initial_state returns")

    if state is None:
        return None
    if isinstance(state, dict):
        return {key: put_rows(part, rows, new[key]) for key, part in state.items()}
    if isinstance(state, tuple):
        parts = [put_rows(part, rows, new_part) for part, new_part in zip(state, new, strict=True)]
        return _tuple_like(state, parts)
    if isinstance(state, list):
        for row, entry in zip(rows, new, strict=True):
            state[row] = entry
        return state

    if isinstance(state, np.ndarray):  # Whole-number zeros at the start must not round later states.
        common_dtype = np.result_type(state, np.asarray(new))
        state = state.astype(common_dtype, copy=False)
    state[rows] = new.detach() if hasattr(new, "detach") else new
    return state


def _map_leaves(function: Callable[[Any], object], state: object) -> object:
    if state is None:
        return None
    if isinstance(state, dict):
        return {key: _map_leaves(function, part) for key, part in state.items()}
    if isinstance(state, tuple):
        return _tuple_like(state, [_map_leaves(function, part) for part in state])
    return function(state)


def _tuple_like(original: tuple[object, ...], parts: list[Any]) -> tuple[object, ...]:
    """Make a tuple of these parts, which is a named one if the original is."""
    if hasattr(original, "_fields"):
        return type(original)(*parts)
    return tuple(parts)


def _describe_leaf(leaf: object) -> str:
    if hasattr(leaf, "shape"):
        return f"shape {tuple(leaf.shape)}"
    if isinstance(leaf, list):
        return f"a list of {len(leaf)}"
    return f"one {type(leaf).__name__}"


def _take_from_leaf(rows: np.ndarray, leaf: Any) -> object:
    torch = sys.modules.get("torch")
    if torch and torch.is_tensor(leaf):  # `leaf[rows]` takes five times as long.
        indexes = torch.tensor(np.ascontiguousarray(rows, np.int64), device=leaf.device)
        return leaf.index_select(0, indexes)
    if isinstance(leaf, list):
        return [leaf[row] for row in rows]
    return leaf[rows]


def _unshare_leaf(leaf: object) -> object:
    if isinstance(leaf, list):
        return [deepcopy(entry) for entry in leaf]
    if isinstance(leaf, np.ndarray) and leaf.dtype.hasobject:
        for row in range(len(leaf)):
            leaf[row : row + 1] = deepcopy(leaf[row : row + 1])
    return leaf
