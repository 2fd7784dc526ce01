"""These decorators compile kernels, or run them as plain Python under `NUMBA_DISABLE_JIT=1`.

The helpers after them give kernels bare pointers, which are faster than Numba's arrays.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from operator import setitem
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.types import Array, CPointer, Integer
from numba.extending import intrinsic, lower_builtin, type_callable

from throwdown_env.core.kernels.cache import KernelCache
from throwdown_env.core.kernels.compilers import KernelCompiler, PartCompiler

F = TypeVar("F", bound=Callable[..., Any])
as_int64 = cast(Callable[[Any], int], np.int64)  # In a kernel, `int` leaves an unsigned number unsigned.
_BITS_OF_ONE = int(np.float32(1).view(np.int32))


def _require_not_negative(index: Any) -> None:
    """Refuse a negative index, with which a compiled kernel would reach outside the array."""
    if isinstance(index, int | np.integer) and index < 0:
        raise IndexError(f"a kernel used the negative index {index}")


class _KernelArray(np.ndarray):
    """This array behaves as it would in a kernel. Numba widens small integers to int64 before any arithmetic."""

    def __getitem__(self, index: Any) -> Any:
        _require_not_negative(index)
        entry = super().__getitem__(index)
        if isinstance(entry, np.integer) and entry.itemsize < 8:
            return np.int64(entry)
        return entry

    def __setitem__(self, index: Any, value: Any) -> None:
        _require_not_negative(index)
        super().__setitem__(index, value)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


def _checked(argument: Any) -> Any:
    """Turn each array in this argument into a `_KernelArray`."""
    if type(argument) is np.ndarray:
        return argument.view(_KernelArray)
    if not isinstance(argument, tuple):
        return argument
    parts = [_checked(part) for part in argument]
    if hasattr(argument, "_fields"):
        return type(argument)(*parts)
    return tuple(parts)


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run a kernel as plain Python, with every index checked."""

    @wraps(function)
    def run(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):  # The random streams wrap around on purpose.
            return function(*map(_checked, arguments))

    return run


def _called_by(function: Any) -> list[Any]:
    """List the kernels that this closure encloses, and those that they enclose in turn."""
    called = []
    for cell in function.__closure__ or ():
        enclosed = cell.cell_contents.py_func
        called += [enclosed, *_called_by(enclosed)]
    return called


def _without_value(kind: Any) -> Any:
    if isinstance(kind, numba.types.Literal):
        return kind.literal_type
    return kind


def _share_between_constants(compiled: Any) -> None:
    """Keep Numba from compiling a kernel again for each constant argument, which inlining makes needless."""
    get_call_template = compiled.get_call_template

    def without_values(kinds: Any, named_kinds: Any) -> Any:
        return get_call_template(tuple(map(_without_value, kinds)), named_kinds)

    compiled.get_call_template = without_values


def _compile(function: F, compiler: type[KernelCompiler], **options: bool) -> F:
    if numba.config.DISABLE_JIT:
        return cast(F, interpreted(function))
    # A closure is named after the kernels that it calls, since cached code of equal names would be linked as one.
    called = _called_by(function)
    if called:
        names = sorted(f"{each.__module__}.{each.__qualname__}" for each in called)
        function.__qualname__ += "_" + hashlib.sha256(" ".join(names).encode()).hexdigest()[:12]
    # Kernels allocate nothing. Without the runtime, taking a row of an array counts no references.
    decorate = numba.njit(pipeline_class=compiler, error_model="numpy", _nrt=False, no_cfunc_wrapper=True, **options)
    compiled = decorate(function)
    _share_between_constants(compiled)
    with suppress(RuntimeError, OSError):  # No folder is writable: compile in every process.
        compiled._cache = KernelCache(function, options)
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile a loop over many games. It releases the GIL and checks no bounds."""
    return _compile(function, KernelCompiler, nogil=True)


def inlined(function: F) -> F:
    """Compile a part of a kernel, usually for one game. Python cannot call it."""
    return _compile(function, PartCompiler, forceinline=True, no_cpython_wrapper=True)


def small_kernel(function: F) -> F:
    """Compile work on one game, which is too short to release the GIL for. Both Python and kernels can call it."""
    return _compile(function, KernelCompiler, forceinline=True)


def entry_point(function: F, *example_arguments: Any) -> F:
    """Return `function` without Numba's dispatch on types, which costs more than a move does.

    The result must only be called with arguments of exactly the examples' types.
    """
    if not numba.extending.is_jitted(function):
        return function
    signature = tuple(numba.typeof(argument) for argument in example_arguments)
    return cast(F, cast(Any, function).compile(signature))


def row(array: np.ndarray, index: int) -> np.ndarray:
    """Return a row of a C-contiguous matrix. In a kernel it is a bare pointer, which can only be indexed.

    That spares every access the test for a negative index, and halves the cost of a move.
    """
    return array[index]


def flat(array: np.ndarray) -> np.ndarray:
    """Return all entries of a C-contiguous array. In a kernel it is a bare pointer, as a `row` is."""
    return array.reshape(-1)


def after(pointer: np.ndarray, count: int) -> np.ndarray:
    """Return what follows the first `count` entries of a bare pointer."""
    return pointer[count:]


def set_flag(entries: np.ndarray, index: int, flag: bool) -> None:
    """Set an entry to 0 or 1. With a plain assignment, a float32 entry gets a branch, which would be mispredicted."""
    entries[index] = flag


# Each of those four gets its types, and then its LLVM instructions. An `overload` would be one more thing to compile.


def _pointer_into(array: Any) -> Any:
    return CPointer(array.dtype) if array.layout == "C" else None


type_callable(row)(lambda context: lambda array, index: _pointer_into(array) if array.ndim == 2 else None)
type_callable(flat)(lambda context: lambda array: _pointer_into(array))
type_callable(after)(lambda context: lambda pointer, count: pointer)
type_callable(set_flag)(lambda context: lambda entries, index, flag: numba.void)


def _offset_in(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return the second argument as a whole number of a pointer's width."""
    return context.cast(builder, arguments[1], signature.args[1], numba.intp)


@lower_builtin(row, Array, Integer)
def _generate_row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    width = builder.extract_value(array.shape, 1)
    start = builder.mul(_offset_in(context, builder, signature, arguments), width, flags=["nsw"])
    return builder.gep(array.data, [start])


@lower_builtin(flat, Array)
def _generate_flat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


@lower_builtin(after, CPointer, Integer)
def _generate_after(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [_offset_in(context, builder, signature, arguments)])


@lower_builtin(set_flag, Array, Integer, numba.types.Any)
def _generate_assignment(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.get_function(setitem, signature)(builder, arguments)


@lower_builtin(set_flag, CPointer, Integer, numba.types.Any)
def _generate_set_flag(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    entry_type = signature.args[0].dtype
    flag_type = signature.args[2]
    address = _generate_after(context, builder, signature, arguments)
    if entry_type == numba.float32:
        flag = context.cast(builder, arguments[2], flag_type, numba.int32)
        bits = builder.mul(flag, flag.type(_BITS_OF_ONE))
        builder.store(bits, builder.bitcast(address, bits.type.as_pointer()))
    else:
        builder.store(context.cast(builder, arguments[2], flag_type, entry_type), address)
    return context.get_dummy_value()


@intrinsic
def _on_stack(typing_context: Any, size: Any, dtype: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.alloca(context.get_data_type(dtype.dtype), arguments[0])

    return CPointer(dtype.dtype)(numba.intp, dtype), generate


# `scratch(size, dtype)` gives room on the kernel's stack, as a bare pointer. It is freed when the function that
# takes it returns, so take it outside of that function's loops.
scratch: Callable[[int, type], np.ndarray] = np.zeros if numba.config.DISABLE_JIT else _on_stack
