"""Tasks in processes of their own, so that none can change or end another.

They are loky's, since `multiprocessing` would import the caller's script again, and cannot send a notebook's classes.
A worker stops when the caller's end of a pipe closes, so it also saves its work and ends if the caller is killed.
"""

import _thread
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Pipe, wait
from typing import Any

import cloudpickle
from loky.backend.process import LokyProcess
from loky.backend.spawn import get_preparation_data

from throwdown_env.errors import ThrowdownError
from throwdown_env.support import signals
from throwdown_env.support.progress import listening

# A task runs in its worker. It is given a function that passes a question to the caller, and returns the answer.
Task = Callable[[Callable[[Any], Any]], Any]

_SECONDS_BETWEEN_REPORTS = 0.2
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@dataclass
class Outcome:
    result: Any = None
    failure: str | None = None
    was_stopped: bool = False  # by a signal, or before it began; it may still have a result


def _stop_when_closed(lifeline: Any) -> None:
    wait([lifeline])
    if hasattr(signal, "pthread_kill"):  # A real signal also ends a sleep.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    else:
        _thread.interrupt_main(signal.SIGTERM)


def _work(task: bytes, caller: Any, lifeline: Any) -> None:
    os.dup2(2, 1)  # What a user's code prints must not mix with results.
    due = 0.0

    def tell(kind: str, message: Any) -> None:
        with signals.interruptible(False), suppress(OSError):  # Half a message would lose the next.
            caller.send_bytes(cloudpickle.dumps((kind, message)))

    def ask(question: Any) -> Any:
        tell("question", question)
        try:
            return caller.recv()
        except (EOFError, OSError):
            raise KeyboardInterrupt from None

    def report(doing: str, share: float) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + _SECONDS_BETWEEN_REPORTS
            tell("progress", (doing, share))

    with signals.caught(), listening(report):
        signals.block(False)
        threading.Thread(target=_stop_when_closed, args=[lifeline], daemon=True).start()
        try:
            tell("outcome", Outcome(pickle.loads(task)(ask), None, bool(signals.received())))
        except KeyboardInterrupt:
            tell("outcome", Outcome(was_stopped=True))
        except (ThrowdownError, OSError) as error:
            tell("outcome", Outcome(failure=str(error)))
        except Exception as error:
            traceback.print_exc()
            tell("outcome", Outcome(failure=f"{type(error).__name__}: {error}"))


def _crashed(status: int) -> Outcome:
    if status >= 0:
        return Outcome(failure=f"its process ended with status {status}")
    if -status in signals.STOPPING:
        return Outcome(was_stopped=True)
    return Outcome(failure=f"its process was ended by signal {-status} ({signal.strsignal(-status)})")


class _Worker:
    def __init__(self, index: int, task: Task) -> None:
        self.index, self.outcome = index, None
        (self.pipe, far_end), (watched, self.lifeline) = Pipe(), Pipe(duplex=False)
        self.process = LokyProcess(target=_work, args=(cloudpickle.dumps(task), far_end, watched), env=_ONE_THREAD)
        get_preparation_data("", False)  # This starts the resource trackers, which would undo the block below.
        with far_end, watched:
            signals.block(True)  # It inherits this, so Ctrl-C prints no traceback while it starts.
            try:
                self.process.start()
            finally:
                signals.block(False)

    def receive(self) -> tuple[str, Any]:
        try:
            content = self.pipe.recv_bytes()
        except (EOFError, OSError):
            self.process.join()
            return "ended", self.outcome or _crashed(self.process.exitcode)
        try:
            kind, message = pickle.loads(content)
        except Exception as error:  # It ends this task alone.
            kind, message = "outcome", Outcome(failure=f"what it sent cannot be unpickled: {error!r}")
            self.lifeline.close()
        if kind == "outcome":
            self.outcome = self.outcome or message
        return kind, message


def run_in_processes(tasks: Sequence[Task], jobs: int, on_message: Callable[[int, str, Any], Any]) -> list[Outcome]:
    """Run each task in a new process, `jobs` at a time. Call it inside `signals.caught`.

    After a signal, or an error in `on_message`, no more tasks begin, and those that run are stopped and waited for.

    Args:
        tasks: They must pickle with cloudpickle, and so must their questions and results.
        jobs: How many run at once.
        on_message: Called here with a task's index, and `"progress"` with what it reports, `"question"` with its
            question, which it answers, or `"ended"` with its outcome.

    Returns:
        Each task's outcome.
    """
    waiting, running = list(enumerate(tasks)), dict[Any, _Worker]()
    outcomes = [Outcome(was_stopped=True) for _ in tasks]
    try:
        while running or (waiting and not signals.received()):
            while waiting and len(running) < jobs and not signals.received():
                worker = _Worker(*waiting.pop(0))
                running[worker.pipe] = worker
            for worker in running.values() if signals.received() else ():
                worker.lifeline.close()
            for worker in map(running.__getitem__, wait(list(running), _SECONDS_BETWEEN_REPORTS)):
                kind, message = worker.receive()
                if kind == "ended":
                    outcomes[running.pop(worker.pipe).index] = message
                answer = kind != "outcome" and on_message(worker.index, kind, message)
                if kind == "question":
                    with suppress(OSError):
                        worker.pipe.send(answer)
    finally:
        for worker in running.values():
            worker.lifeline.close()
            worker.pipe.close()
        for worker in running.values():
            worker.process.join()
    return outcomes
