"""These functions let a kernel work on 16 float32 or 8 float64 at once, in the processor's vector registers.

Numba vectorises a loop by itself, but keeps its sums in memory, which makes short loops several times slower. LLVM
splits these *lanes* into the registers that a processor has, so they run on any. Each function's body says what it
does, and runs under `NUMBA_DISABLE_JIT=1`.
"""

from collections.abc import Callable
from functools import wraps
from math import prod
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function
from numba.core.datamodel.models import PrimitiveModel
from numba.extending import lower_builtin, register_model, type_callable

F = TypeVar("F", bound=Callable[..., Any])
Lanes = np.ndarray

_BYTES_OF_LANES = 64  # as in a cache line
N_LANES = 16  # of float32
N_FLOAT64_LANES = 8
_INDEX = ir.IntType(32)


class _LanesType(numba.types.Type):
    """This is the Numba type of `Lanes`."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype


def _vector_of(dtype: Any) -> Any:
    """Return LLVM's type for lanes of this Numba type."""
    if dtype == numba.float32:
        return ir.VectorType(ir.FloatType(), N_LANES)
    return ir.VectorType(ir.DoubleType(), N_FLOAT64_LANES)


register_model(_LanesType)(lambda manager, kind: PrimitiveModel(manager, kind, _vector_of(kind.dtype)))


def _entry_type(kind: Any) -> Any:
    """Return the Numba type of a number, or of the entries of lanes or of a bare pointer."""
    return getattr(kind, "dtype", kind)


def _compiled_as(generate: Callable[..., Any], result_type: Callable[[Any], Any] = _LanesType) -> Callable[[F], F]:
    """Have kernels compile a function as `generate(builder, vector, *arguments)`, which writes LLVM's instructions.

    The first argument decides between float32 and float64. `vector` is LLVM's type for such lanes.
    """

    def register(function: F) -> F:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vector = _vector_of(_entry_type(signature.args[0]))
            result = generate(builder, vector, *arguments)
            return context.get_dummy_value() if result is None else result

        typer = wraps(function)(lambda first, *others: result_type(_entry_type(first)))
        type_callable(function)(lambda context: typer)
        lower_builtin(function, numba.types.VarArg(numba.types.Any))(lower)
        return function

    return register


def _address(builder: Any, vector: Any, entries: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(entries, [start]), vector.as_pointer())


def _generate_load(builder: Any, vector: Any, entries: Any, start: Any) -> Any:
    return builder.load(_address(builder, vector, entries, start), align=4)


def _generate_store(builder: Any, vector: Any, entries: Any, start: Any, lanes: Any) -> None:
    builder.store(lanes, _address(builder, vector, entries, start), align=4)


def _generate_spread(builder: Any, vector: Any, value: Any) -> Any:
    in_first_lane = builder.insert_element(vector(None), value, _INDEX(0))
    always_the_first = ir.VectorType(_INDEX, vector.count)(None)
    return builder.shuffle_vector(in_first_lane, in_first_lane, always_the_first)


def _generate_multiply_add(builder: Any, vector: Any, *arguments: Any) -> Any:
    name = f"llvm.fmuladd.v{vector.count}{vector.element.intrinsic_name}"
    function = get_or_insert_function(builder.module, ir.FunctionType(vector, [vector] * 3), name)
    return builder.call(function, arguments)


def _generate_larger(builder: Any, vector: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


def _generate_smaller(builder: Any, vector: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", one, other), one, other)


def _generate_total(builder: Any, vector: Any, lanes: Any) -> Any:
    distance = vector.count // 2
    while distance:  # Each step adds the upper half of the lanes that still count to the lower half.
        partners = ir.VectorType(_INDEX, vector.count)([lane ^ distance for lane in range(vector.count)])
        lanes = builder.fadd(lanes, builder.shuffle_vector(lanes, lanes, partners))
        distance //= 2
    return builder.extract_element(lanes, _INDEX(0))


@_compiled_as(_generate_load)
def load(entries: np.ndarray, start: int) -> Lanes:
    """Read lanes from a bare pointer."""
    n_lanes = _BYTES_OF_LANES // entries.itemsize
    return np.array([entries[start + lane] for lane in range(n_lanes)])


@_compiled_as(_generate_store, lambda entry_type: numba.void)
def store(entries: np.ndarray, start: int, lanes: Lanes) -> None:
    """Write lanes to a bare pointer."""
    for lane, value in enumerate(lanes):
        entries[start + lane] = value


@_compiled_as(_generate_spread)
def spread(value: float | np.float32) -> Lanes:
    """Put a number into all lanes."""
    return np.full(N_LANES if isinstance(value, np.float32) else N_FLOAT64_LANES, value)


@_compiled_as(lambda builder, vector, one, other: builder.fadd(one, other))
def add(one: Lanes, other: Lanes) -> Lanes:
    return one + other


@_compiled_as(lambda builder, vector, one, other: builder.fsub(one, other))
def subtract(one: Lanes, other: Lanes) -> Lanes:
    return one - other


@_compiled_as(lambda builder, vector, one, other: builder.fmul(one, other))
def multiply(one: Lanes, other: Lanes) -> Lanes:
    return one * other


@_compiled_as(_generate_multiply_add)
def multiply_add(one: Lanes, other: Lanes, total: Lanes) -> Lanes:
    return one * other + total


@_compiled_as(_generate_larger)
def larger(one: Lanes, other: Lanes) -> Lanes:
    return np.where(one > other, one, other)


@_compiled_as(_generate_smaller)
def smaller(one: Lanes, other: Lanes) -> Lanes:
    return np.where(one < other, one, other)


@_compiled_as(lambda builder, vector, lanes: _generate_larger(builder, vector, vector(None), lanes))
def rectified(lanes: Lanes) -> Lanes:
    """Apply the ReLU."""
    return np.maximum(lanes, 0)


@_compiled_as(_generate_total, lambda entry_type: entry_type)
def total_of(lanes: Lanes) -> np.float32:
    return lanes.sum()


def padded(width: int, n_lanes: int = N_LANES) -> int:
    """Round a width up to whole sets of lanes."""
    return width + -width % n_lanes


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Return zeros that start at a cache line. Lanes that straddle two lines take twice as long to load."""
    n_bytes = prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + _BYTES_OF_LANES, np.uint8)
    start = -room.ctypes.data % _BYTES_OF_LANES
    return room[start : start + n_bytes].view(dtype).reshape(shape)
