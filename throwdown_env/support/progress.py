"""Long work reports its progress here, and its caller may set a callback."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

# Called with what is being done, and the share of it that is done.
ProgressCallback = Callable[[str, float], None]

_callback: ContextVar[ProgressCallback | None] = ContextVar("callback", default=None)


def report(task: str, share: float) -> None:
    callback = _callback.get()
    if callback is not None:
        callback(task, share)


def is_listened_to() -> bool:
    return _callback.get() is not None


def warn(text: str) -> None:
    """Print to standard error, unless that is gone, as after a hang-up."""
    with suppress(OSError):
        print(text, file=sys.stderr, flush=True)


@contextmanager
def listening(callback: ProgressCallback | None) -> Iterator[None]:
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)
