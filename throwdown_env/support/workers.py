"""Tasks in processes of their own, so that none can change or end another.

`multiprocessing` would import the caller's script again in each, and cannot send a class from a notebook.
A worker stops when its standard input closes, so it also saves its work and ends if the caller is killed.
"""

import _thread
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import cloudpickle

from throwdown_env.errors import ThrowdownError
from throwdown_env.support import signals
from throwdown_env.support.progress import listening

# A task runs in its worker. It is given a function that passes a question to the caller, and returns the answer.
Task = Callable[[Callable[[Any], Any]], Any]

_SECONDS_BETWEEN_REPORTS = 0.2
# Until it has work to save, a worker dies of a signal in silence.
_START = f"""
import signal, sys
signal.signal(signal.SIGTERM, signal.SIG_DFL)
if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
sys.path[:] = sys.argv[1:]
from {__name__} import _serve
_serve()
"""


@dataclass
class Outcome:
    result: Any = None
    failure: str | None = None
    was_stopped: bool = False  # by a signal, or before it began; it may still have a result


def _send(file: IO[bytes], message: Any) -> None:
    """Pickled twice, so that a message that cannot be unpickled does not spoil the stream."""
    content = pickle.dumps(cloudpickle.dumps(message))
    with suppress(OSError, ValueError):  # The other side is gone, or the pipe was closed to stop it.
        file.write(content)
        file.flush()


def _receive(file: IO[bytes], deliver: Callable[[bytes | None], None]) -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            deliver(pickle.load(file))
    deliver(None)


def _serve() -> None:
    """The worker's side. What a user's code prints goes to standard error."""
    from_caller, to_caller = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    due = 0.0

    def watch() -> None:
        _receive(from_caller, inbox.put)
        if hasattr(signal, "pthread_kill"):  # A real signal also ends a sleep.
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        else:
            _thread.interrupt_main(signal.SIGTERM)

    def answer() -> Any:
        if (content := inbox.get()) is None:
            inbox.put(None)
            raise KeyboardInterrupt
        return pickle.loads(content)

    def tell(kind: str, message: Any) -> None:
        with signals.interruptible(False):  # Half a message would lose the next.
            _send(to_caller, (kind, message))

    def ask(question: Any) -> Any:
        tell("question", question)
        return answer()

    def report(doing: str, share: float) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + _SECONDS_BETWEEN_REPORTS
            tell("progress", (doing, share))

    threading.Thread(target=watch, daemon=True).start()
    with signals.caught(), listening(report):
        try:
            tell("outcome", Outcome(answer()(ask), None, bool(signals.received())))
        except KeyboardInterrupt:
            tell("outcome", Outcome(was_stopped=True))
        except (ThrowdownError, OSError) as error:
            tell("outcome", Outcome(failure=str(error)))
        except Exception as error:
            traceback.print_exc()
            tell("outcome", Outcome(failure=f"{type(error).__name__}: {error}"))


def _without_a_word(status: int) -> Outcome:
    if status >= 0:
        return Outcome(failure=f"its process ended with status {status}")
    if -status in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", None)):
        return Outcome(was_stopped=True)
    return Outcome(failure=f"its process was ended by signal {-status} ({signal.strsignal(-status)})")


class _Pool:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks, self.outcomes = tasks, dict[int, Outcome]()
        self.running: dict[int, Any] = {}
        self._inbox: queue.SimpleQueue[tuple[int, bytes | None]] = queue.SimpleQueue()

    def start(self, index: int) -> None:
        command = [sys.executable, "-c", _START, *map(str, sys.path)]
        try:
            self.running[index] = process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            self.outcomes[index] = Outcome(failure=f"its process could not start: {error}")
            return
        arguments = process.stdout, lambda content: self._inbox.put((index, content))
        threading.Thread(target=_receive, args=arguments, daemon=True).start()
        self.send(index, self._tasks[index])

    def send(self, index: int, message: Any) -> None:
        _send(self.running[index].stdin, message)

    def stop(self, indexes: Iterable[int]) -> None:
        for index in indexes:
            with suppress(OSError):
                self.running[index].stdin.close()

    def next_message(self) -> tuple[int, str, Any]:
        """Its kind is `progress`, `question`, `outcome` or `ended`, or empty after a short wait."""
        try:
            index, content = self._inbox.get(timeout=_SECONDS_BETWEEN_REPORTS)
        except queue.Empty:
            return -1, "", None
        if content is not None:
            try:
                kind, message = pickle.loads(content)
            except Exception as error:  # It ends this task alone.
                self.outcomes[index] = Outcome(failure=f"what it sent cannot be unpickled: {error!r}")
                self.stop([index])
                return index, "", None
            if kind == "outcome":
                self.outcomes.setdefault(index, message)
            return index, kind, message
        with suppress(OSError), (process := self.running.pop(index)):
            process.wait()
        return index, "ended", self.outcomes.setdefault(index, _without_a_word(process.returncode))


def run_apart(tasks: Sequence[Task], jobs: int, hear: Callable[[int, str, Any], Any]) -> list[Outcome]:
    """Run each task in a new process, `jobs` at a time. Call it inside `signals.caught`.

    After a signal, or an error in `hear`, no more tasks begin, and those that run get SIGTERM and are waited for.

    Args:
        tasks: They must pickle with cloudpickle, and so must their questions and results.
        jobs: How many run at once.
        hear: Called here with a task's index, and `"progress"` with what it reports, `"question"` with its question,
            which it answers, or `"ended"` with its outcome.

    Returns:
        Each task's outcome.
    """
    pool, waiting = _Pool(tasks), list(range(len(tasks)))
    try:
        while pool.running or (waiting and not signals.received()):
            if signals.received():
                pool.stop(pool.running)
            elif waiting and len(pool.running) < jobs:
                pool.start(waiting.pop(0))
                continue
            index, kind, message = pool.next_message()
            if kind == "question":
                pool.send(index, hear(index, kind, message))
            elif kind in ("progress", "ended"):
                hear(index, kind, message)
    finally:
        pool.stop(pool.running)
        for process in pool.running.values():
            process.wait()
    return [pool.outcomes.get(index, Outcome(was_stopped=True)) for index in range(len(tasks))]
