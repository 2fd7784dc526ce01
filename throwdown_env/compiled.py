"""How kernels are compiled.

Numba's cache notices edits only in a kernel's own file, so a kernel calls only kernels of that file,
apart from the random stream in `games/chance.py`, which never changes.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _compile(function: F, **options: bool) -> F:
    # Kernels allocate nothing. Without the runtime, taking a row of an array counts no references.
    options = {"_nrt": False, **options}
    try:
        return cast(F, numba.njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # No folder is writable: compile in every process.
        return cast(F, numba.njit(error_model="numpy", **options)(function))


def kernel(function: F) -> F:
    """A loop over many games. It releases the GIL and checks no bounds."""
    return _compile(function, nogil=True)


def inlined(function: F) -> F:
    """A part of a kernel, usually for one game."""
    return _compile(function, forceinline=True)


def entry_point(function: F, *example_arguments: Any) -> F:
    """`function` without Numba's dispatch on types, which costs more than a move does.

    The result must only be called with arguments of exactly the examples' types.
    """
    if not numba.extending.is_jitted(function):
        return function
    signature = tuple(numba.typeof(argument) for argument in example_arguments)
    return cast(F, cast(Any, function).compile(signature))
