"""The on-disk cache of compiled kernels.

Numba's own notices edits only in a kernel's own file, and keeps an index that two processes can spoil. This one keeps
Numba's folders. Each kernel and signature has one file, written atomically, whose checksum covers our sources.
"""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from throwdown_env.support.files import write_atomically
from throwdown_env.support.sources import KERNEL_DIGEST, KERNEL_FOLDERS, digest_of

_CHECKSUM_BYTES = 32


class KernelCache(FunctionCache):
    """Any trouble with a file counts as a miss."""

    def __init__(self, function: Any, called: list[Any]) -> None:
        super().__init__(function)
        folders = sorted({Path(each.__code__.co_filename).parent for each in (function, *called)})
        others = [folder for folder in folders if not any(map(folder.is_relative_to, KERNEL_FOLDERS))]
        self._stamp = KERNEL_DIGEST + b"".join(map(digest_of, others)) + numba.__version__.encode()

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{variant}.nbc")

    def _checksum(self, path: Path, payload: bytes) -> bytes:
        return hashlib.sha256(self._stamp + path.name.encode() + payload).digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(Exception):
            path = self._path(sig, target_context.codegen())
            content = path.read_bytes()
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == self._checksum(path, payload):
                return self._impl.rebuild(target_context, pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            if self._impl.check_cachable(data):
                path, payload = self._path(sig, data.codegen), dumps(self._impl.reduce(data))
                write_atomically(path, self._checksum(path, payload) + payload)
