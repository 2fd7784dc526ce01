"""This is a worker's side of `run_jobs`: it does one job, talks to the caller, and leaves the outcome in a file."""

import _thread
import atexit
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import cloudpickle
import psutil

from throwdown_env.errors import ThrowdownError
from throwdown_env.support import signals
from throwdown_env.support.files import write_atomically
from throwdown_env.support.progress import listening
from throwdown_env.support.workers import (
    ANSWER,
    OUTCOME,
    PREPARATION,
    PROGRESS,
    QUESTION,
    WORK,
    Outcome,
    worker_folder,
)

_SECONDS_BETWEEN_REPORTS = 0.2
_SECONDS_BETWEEN_LOOKS = 0.05
_SECONDS_FOR_CHILDREN = 5

# These are file descriptors.
_STDIN = 0
_STDOUT = 1
_STDERR = 2


class _Caller:
    """The caller is the process that started this worker. What began as standard input and output leads to it."""

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(_STDIN), "rb", buffering=0)
        self._outgoing = os.fdopen(os.dup(_STDOUT), "wb")
        # A user's code must neither read our messages, nor print among them.
        os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
        os.dup2(_STDERR, _STDOUT)
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        self._worker_id = os.getpid()
        self._answers: SimpleQueue[object] = SimpleQueue()
        self._next_report = 0.0

    def listen(self) -> None:
        """Take in answers until the caller asks to stop, or is gone. Then stop the job."""
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            kind, content = pickle.load(self._incoming)
            while kind == ANSWER:
                self._answers.put(content)
                kind, content = pickle.load(self._incoming)
        if hasattr(signal, "pthread_kill"):  # A real signal also ends a sleep.
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        else:
            _thread.interrupt_main(signal.SIGTERM)

    def _tell(self, kind: str, content: object) -> None:
        with signals.interruptible(False), suppress(OSError):  # Half a message would lose the next.
            pickle.dump((kind, cloudpickle.dumps(content)), self._outgoing)
            self._outgoing.flush()

    def ask(self, question: object) -> object:
        """Send a question, and wait for the answer. A request to stop ends the wait with `KeyboardInterrupt`."""
        self._tell(QUESTION, question)
        while not signals.received():
            with suppress(Empty):
                return self._answers.get(timeout=_SECONDS_BETWEEN_LOOKS)
        raise KeyboardInterrupt

    def report(self, doing: str, share: float) -> None:
        """Send the job's progress, unless some was sent a moment ago."""
        now = time.monotonic()
        is_forked_child = os.getpid() != self._worker_id
        if now >= self._next_report and not is_forked_child:
            self._next_report = now + _SECONDS_BETWEEN_REPORTS
            self._tell(PROGRESS, (doing, share))


def _outcome_of_job(folder: Path, caller: _Caller) -> Outcome:
    """Do the job, and turn its result, its error, a stop or `sys.exit` into an outcome."""
    try:
        with signals.interruptible():
            prepare = pickle.loads((folder / PREPARATION).read_bytes())
            names_for_main = prepare()
            vars(sys.modules["__main__"]).update(names_for_main)
            work = pickle.loads((folder / WORK).read_bytes())
        result = work(caller.ask)  # The work itself says where it may be interrupted.
        return Outcome(result, was_stopped=bool(signals.received()))
    except KeyboardInterrupt:
        return Outcome(was_stopped=True)
    except (ThrowdownError, OSError) as error:
        return Outcome(failure=str(error))
    except SystemExit as error:
        return Outcome(failure=f"it called sys.exit({error.code!r})")
    except Exception as error:
        traceback.print_exc()
        return Outcome(failure=f"{type(error).__name__}: {error}")


def _end_children_after_a_stop() -> None:
    """End all processes that the job has started, at once.

    Python waits for some kinds of child as it exits, and the request to stop may not have reached them.
    """
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.terminate()


def _end_children_at_exit() -> None:
    """Give the job's `multiprocessing` children a moment to end. Python itself would wait for them for ever."""
    deadline = time.monotonic() + _SECONDS_FOR_CHILDREN
    for child in multiprocessing.active_children():
        if not child.daemon:
            child.join(max(0, deadline - time.monotonic()))
            child.terminate()


def serve() -> None:
    """Do the job that lies in this worker's folder."""
    folder = worker_folder()
    caller = _Caller()
    with signals.caught(), listening(caller.report):
        signals.block(False)  # `LocalWorker` started this process with them blocked.
        threading.Thread(target=caller.listen, daemon=True).start()
        outcome = _outcome_of_job(folder, caller)
        with suppress(FileNotFoundError):  # A caller that has ended has removed the folder.
            write_atomically(folder / OUTCOME, cloudpickle.dumps(outcome))
        if outcome.was_stopped:
            _end_children_after_a_stop()
    atexit.register(_end_children_at_exit)  # It runs after Python has waited for pools of `concurrent.futures`.
