"""This module turns Ctrl-C, SIGTERM and SIGHUP into one request to stop, which acts only where no work can be lost.

- Inside `caught()`, a signal is only noted, and the work asks `received()` when that suits it.
- `deferred()` does the same, and raises the signal again at its end.
- Inside either, `interruptible()` marks a part that a signal ends at once, and `interruptible(False)` protects a part
  of that part. Outside of them, `interruptible` does nothing.
- `block` and `unwind_on_termination` stand alone, and change how the operating system's signals reach the process.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from types import FrameType

STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_SECONDS_TO_UNWIND = 1  # Signals often come in twos, and the second must not cut short what the first began.


_Handler = Callable[[int, FrameType | None], object] | int | None


@dataclass
class _Request:
    """This is the state of the process's one request to stop."""

    number: int | None = None  # of the first signal that came
    may_interrupt: bool = False  # It is true inside `interruptible`.
    quiet_until: float = 0.0  # Before this time, a further signal raises nothing.


_request = _Request()
_replaced_handlers: dict[int, _Handler] = {}  # By signal, the handler that `caught` found in place of ours.


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _interrupt_if_asked() -> None:
    if _request.number and _request.may_interrupt:
        _request.quiet_until = time.monotonic() + _SECONDS_TO_UNWIND
        raise KeyboardInterrupt


def _note(number: int, frame: FrameType | None) -> None:
    """Handle a signal inside `caught`."""
    if _request.number is None:
        _request.number = number
    if time.monotonic() >= _request.quiet_until:
        _interrupt_if_asked()


def received() -> int | None:
    """Return the number of the first signal that `caught` has noted, if any."""
    return _request.number


def block(is_blocked: bool) -> None:
    """Hold the signals back, or let them through. Windows cannot."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if is_blocked else signal.SIG_UNBLOCK, STOPPING)


def _exit_with_status_of(number: int, frame: FrameType | None) -> None:
    sys.exit(128 + number)  # A shell reports this status for a process that the signal has ended.


def unwind_on_termination() -> None:
    """Let `finally` blocks and finalizers run first, at any later signal that would end the process at once."""
    if not _is_main_thread():
        return
    for number in STOPPING:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _exit_with_status_of)


def _install_handlers() -> dict[int, _Handler]:
    """Have `_note` handle the signals, but for those that are ignored or not Python's. Return the earlier handlers."""
    earlier_handlers: dict[int, _Handler] = {}
    for number in STOPPING:
        handler = signal.getsignal(number)
        if handler in (signal.SIG_IGN, None):
            continue
        earlier_handlers[number] = handler
        if handler is not _note:
            _replaced_handlers[number] = handler
        signal.signal(number, _note)
    return earlier_handlers


@contextmanager
def caught() -> Iterator[None]:
    """Note the signals, and act on them only inside `interruptible`. One that is ignored, as under nohup, stays so.

    Blocks may nest. A signal that an inner one has noted also stops the outer one. The outermost one forgets the
    signal as it ends, so ask `received` inside it.
    """
    if not _is_main_thread():  # Only the main thread gets signals.
        yield
        return
    outer = copy(_request)
    _request.may_interrupt = False
    earlier_handlers = _install_handlers()
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
        _request.may_interrupt = outer.may_interrupt
        is_nested = _note in earlier_handlers.values()
        if not is_nested:
            _request.number = outer.number
            _request.quiet_until = outer.quiet_until
    _interrupt_if_asked()  # The code around this block may be interruptible.


@contextmanager
def deferred() -> Iterator[None]:
    """Note the signals as `caught` does. If one has arrived, raise it again afterwards, for the earlier handler."""
    number = None
    try:
        with caught():
            try:
                yield
            finally:
                number = received()
    finally:
        if number:
            signal.raise_signal(number)


@contextmanager
def interruptible(allowed: bool = True) -> Iterator[None]:
    """Let a signal end this block at once, also one that came before it.

    Args:
        allowed: False protects a part of a block that is interruptible.

    Raises:
        KeyboardInterrupt: For any of the signals.
    """
    if not _is_main_thread():
        yield
        return
    was_allowed = _request.may_interrupt
    try:
        _request.may_interrupt = allowed
        _interrupt_if_asked()
        yield
    except Exception:
        _interrupt_if_asked()  # Compiled code may turn the interruption into an error of its own.
        raise
    finally:
        _request.may_interrupt = was_allowed
    _interrupt_if_asked()


def _caught_signals() -> list[int]:
    return [number for number in STOPPING if signal.getsignal(number) is _note]


def _hold_back_during_fork() -> None:
    """Block the signals, since Python drops one that reaches a child in the instant after the fork."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _caught_signals())


def _let_through_after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _caught_signals())


def _restore_handlers_in_child() -> None:
    """Give a forked child the handlers from before `caught`.

    With ours, it would outlive SIGTERM, and `Pool.terminate` would wait for it for ever.
    """
    numbers = _caught_signals()
    for number in numbers:
        signal.signal(number, _replaced_handlers[number])
    _request.number = None
    signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold_back_during_fork,
        after_in_parent=_let_through_after_fork,
        after_in_child=_restore_handlers_in_child,
    )
