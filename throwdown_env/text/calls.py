"""Slow calls, several at once."""

import queue
import threading
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

T = TypeVar("T")
_SECONDS_BETWEEN_CHECKS = 0.2


def as_they_finish(
    work: Callable[[T, threading.Event], None], tasks: Sequence[T], at_once: int
) -> Generator[None, None, None]:
    """Yields now and then, until all are done. `work` should return soon after its event is set.

    After an error no task begins, and those under way are waited for, since they are paid for. Ctrl-C does not wait,
    which is why this is no `ThreadPoolExecutor`: Python joins that one's threads as it exits.
    """
    stopped, waiting = threading.Event(), queue.SimpleQueue[T]()
    if at_once == 1:
        for task in tasks:
            work(task, stopped)
            yield
        return
    errors: list[BaseException] = []

    def take_tasks() -> None:
        while not stopped.is_set():
            try:
                work(waiting.get_nowait(), stopped)
            except queue.Empty:
                return
            except BaseException as error:
                errors.append(error)
                stopped.set()

    for task in tasks:
        waiting.put(task)
    threads = [threading.Thread(target=take_tasks, daemon=True) for _ in range(min(at_once, len(tasks)))]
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
