"""Packing turns many arguments into one address.

Numba converts each argument at every call, which costs more than a move does.
"""

from functools import lru_cache
from typing import Any, NoReturn

import numba
import numpy as np
from numba.core.datamodel.models import PointerModel
from numba.core.registry import cpu_target
from numba.extending import NativeValue, register_model, typeof_impl, unbox

from throwdown_env.core.kernels.compiling import small_kernel


class _PackedType(numba.types.CPointer):
    """This is the Numba type of a packed argument: a pointer to its contents."""


class _Packed(int):
    """This is the address of packed contents, as Python holds it."""

    _numba_type_: _PackedType
    referents: tuple[Any, np.ndarray]  # They must live as long as the address does.

    def __reduce__(self) -> NoReturn:
        raise TypeError("packed arguments cannot be copied: pack the copied arrays anew")


register_model(_PackedType)(PointerModel)
typeof_impl.register(_Packed)(lambda packed, _: packed._numba_type_)


@unbox(_PackedType)
def _unbox(kind: _PackedType, packed: Any, call: Any) -> Any:
    address = call.pyapi.long_as_voidptr(packed)
    pointer = call.builder.bitcast(address, call.context.get_value_type(kind))
    return NativeValue(pointer)


@small_kernel
def _store(packed: Any, contents: Any) -> None:
    packed[0] = contents


def _as_constant(value: Any) -> Any:
    """Return the Numba type of this value, with its whole numbers as literals."""
    if isinstance(value, tuple):
        return numba.types.NamedTuple([_as_constant(each) for each in value], type(value))
    if type(value) is int:
        return numba.types.literal(value)
    return numba.typeof(value)


def pack(contents: tuple[Any, ...], n_constants: int = 0) -> Any:
    """Make an argument whose item 0, in a kernel, is `contents`.

    Args:
        contents: A tuple of arrays, numbers other than bools, and tuples. The arrays are shared, not copied, so change
            them only in place.
        n_constants: The whole numbers in this many first items of a named tuple are compiled in. A kernel's loops
            then unroll, and other values need another compilation.
    """
    if numba.config.DISABLE_JIT:
        return (contents,)
    kind = numba.typeof(contents)
    context = cpu_target.target_context
    n_bytes = context.get_abi_sizeof(context.get_data_type(kind))
    space = np.empty(n_bytes, np.uint8)
    packed = _Packed(space.ctypes.data)
    packed._numba_type_ = _PackedType(kind)
    packed.referents = (contents, space)
    _store(packed, contents)
    if n_constants:
        kinds = [*map(_as_constant, contents[:n_constants]), *kind.types[n_constants:]]
        packed._numba_type_ = _PackedType(numba.types.NamedTuple(kinds, type(contents)))
    return packed


pack_numbers = lru_cache(256, typed=True)(pack)  # For a tuple without arrays, such as a game's offsets.
