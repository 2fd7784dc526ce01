"""Long work reports its progress here, and its caller may set a listener."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

# Called with what is being done, and the share of it that is done.
Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(task: str, share: float) -> None:
    listener = _listener.get()
    if listener is not None:
        listener(task, share)


def is_listened_to() -> bool:
    return _listener.get() is not None


def warn(text: str) -> None:
    """Print to standard error, unless that is gone, as after a hang-up."""
    with suppress(OSError):
        print(text, file=sys.stderr, flush=True)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
