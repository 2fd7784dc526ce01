"""Compiled kernels are kept on disk, each for as long as nothing changes that it can depend on.

Numba's own cache notices edits only in a kernel's own file, and keeps an index that two processes can spoil.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from throwdown_env.support.files import write_atomically
from throwdown_env.support.fingerprint import Fingerprint

_CHECKSUM_BYTES = 32
_LIBRARIES = {"numba", "numpy", *sys.stdlib_module_names}

# These files tell Numba how to compile, in ways that no kernel names. They are read on import: after an upgrade under
# a running process, its old code must not be cached as the new one.
_COMPILER_MODULES = ("cache", "compilers", "compiling", "lanes", "packing")
_COMPILER_FILES = [Path(__file__).with_name(f"{name}.py") for name in _COMPILER_MODULES]
_COMPILER_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _COMPILER_FILES)).hexdigest()


def _is_outside_libraries(module_name: str | None) -> bool:
    package, _, _ = str(module_name).partition(".")
    return package not in _LIBRARIES


def _field_names(kind: Any) -> Iterator[str]:
    """Yield the fields of all named tuples in a Numba type, which the type's own name leaves out."""
    if isinstance(kind, numba.types.CPointer):
        yield from _field_names(kind.dtype)
    if isinstance(kind, numba.types.BaseNamedTuple):
        yield from kind.fields
    if isinstance(kind, numba.types.BaseTuple):
        for part in kind:
            yield from _field_names(part)


class KernelCache(FunctionCache):
    """This cache has one file for each kernel and signature. Any trouble with a file counts as a miss.

    A file's checksum covers what Numba compiles in: the kernel's code, that of the kernels that it calls, and the
    constants that they read.
    """

    def __init__(self, function: Callable[..., Any], options: Mapping[str, bool]) -> None:
        super().__init__(function)
        self._function = function
        self._options = options

    @cached_property
    def _dependencies(self) -> str:
        """Describe all that the kernel depends on. Like Numba, it looks only when the kernel is first called."""
        fingerprint = Fingerprint(self._function, _is_outside_libraries)
        return repr([fingerprint.whole, self._options, _COMPILER_DIGEST, numba.__version__])

    def _path(self, signature: Any, codegen: Any) -> Path:
        module = Path(self._function.__code__.co_filename).stem
        name = re.sub("[<>]", "", self._function.__qualname__)
        variant = repr((signature, codegen.magic_tuple(), sys.implementation.cache_tag))
        variant_digest = hashlib.sha256(variant.encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{module}.{name}.{variant_digest}.nbc")

    def _checksum(self, signature: Any, path: Path, payload: bytes) -> bytes:
        fields = [name for kind in signature for name in _field_names(kind)]
        stamp = repr([self._dependencies, fields, path.name])
        return hashlib.sha256(stamp.encode() + payload).digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(Exception):
            path = self._path(sig, target_context.codegen())
            content = path.read_bytes()
            checksum = content[:_CHECKSUM_BYTES]
            payload = content[_CHECKSUM_BYTES:]
            if checksum == self._checksum(sig, path, payload):
                return self._impl.rebuild(target_context, pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        with suppress(OSError):
            path = self._path(sig, data.codegen)
            payload = dumps(self._impl.reduce(data))
            write_atomically(path, self._checksum(sig, path, payload) + payload)
