"""Long work reports its progress here, and its caller may set a callback."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

# A callback is called with what is being done, and the share of it that is done.
ProgressCallback = Callable[[str, float], None]

_callback: ContextVar[ProgressCallback | None] = ContextVar("callback", default=None)
_kernels_being_compiled: list[object] = []  # in any thread


def report(doing: str, share: float) -> None:
    """Tell the callback, if there is one, what is being done and which share of it is done."""
    callback = _callback.get()
    if callback is not None:
        callback(doing, share)


def is_listened_to() -> bool:
    """Tell whether a callback is set."""
    return _callback.get() is not None


def is_compiling() -> bool:
    """Tell whether a kernel is being compiled, and not only read from the cache."""
    return bool(_kernels_being_compiled)


@contextmanager
def compiling(kernel: object) -> Iterator[None]:
    """Note that this block compiles a kernel."""
    _kernels_being_compiled.append(kernel)
    try:
        yield
    finally:
        _kernels_being_compiled.pop()


def warn(text: str) -> None:
    """Print to standard error, unless that is gone, as after a hang-up."""
    with suppress(OSError):
        print(text, file=sys.stderr, flush=True)


@contextmanager
def listening(callback: ProgressCallback | None) -> Iterator[None]:
    """Send the progress of this block to `callback`. With `None`, it goes nowhere."""
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)
