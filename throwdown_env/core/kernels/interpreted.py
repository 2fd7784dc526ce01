"""Kernels as plain Python, for `NUMBA_DISABLE_JIT=1`: Numba's arithmetic, with every index checked."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import numpy as np


def _require_not_negative(index: Any) -> None:
    """A compiled kernel would reach outside the array."""
    if isinstance(index, int | np.integer) and index < 0:
        raise IndexError(f"a kernel used the negative index {index}")


class _KernelArray(np.ndarray):
    """Its small integers are read as int64, since Numba widens them before any arithmetic."""

    def __getitem__(self, index: Any) -> Any:
        _require_not_negative(index)
        entry = super().__getitem__(index)
        return np.int64(entry) if isinstance(entry, np.integer) and entry.itemsize < 8 else entry

    def __setitem__(self, index: Any, value: Any) -> None:
        _require_not_negative(index)
        super().__setitem__(index, value)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


def _checked(argument: Any) -> Any:
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)(map(_checked, argument))
    return argument.view(_KernelArray) if type(argument) is np.ndarray else argument


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def run(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):  # The random streams wrap around on purpose.
            return function(*map(_checked, arguments))

    return run
