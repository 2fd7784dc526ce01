"""Calls to a language model are slow, so several run at once, in threads that Ctrl-C does not wait for."""

import queue
import threading
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

T = TypeVar("T")
_SECONDS_BETWEEN_CHECKS = 0.2


def work_with_pauses(
    work: Callable[[T, threading.Event], None], items: Sequence[T], at_once: int
) -> Generator[None, None, None]:
    """Call `work(item, stopped)` on each item. Until all are done, yield now and then, for the caller to show progress.

    The event `stopped` is set after an error or Ctrl-C, and `work` should then return soon.

    After an error no call begins, and those under way are waited for, since they are paid for. Ctrl-C does not wait,
    which is why this is no `ThreadPoolExecutor`: Python joins that one's threads as it exits.
    """
    stopped = threading.Event()
    if at_once == 1:
        for item in items:
            work(item, stopped)
            yield
        return

    waiting = queue.SimpleQueue[T]()
    for item in items:
        waiting.put(item)
    errors: list[BaseException] = []
    n_threads = min(at_once, len(items))
    arguments = (work, waiting, stopped, errors)
    threads = [threading.Thread(target=_work_off, args=arguments, daemon=True) for _ in range(n_threads)]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(_SECONDS_BETWEEN_CHECKS)
                yield
    finally:
        stopped.set()
    if errors:
        raise errors[0]


def _work_off(
    work: Callable[[T, threading.Event], None],
    waiting: queue.SimpleQueue[T],
    stopped: threading.Event,
    errors: list[BaseException],
) -> None:
    """Take items from the queue until it is empty, or any thread has failed."""
    while not stopped.is_set():
        try:
            item = waiting.get_nowait()
        except queue.Empty:
            return
        try:
            work(item, stopped)
        except BaseException as error:
            errors.append(error)
            stopped.set()
