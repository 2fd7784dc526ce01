"""This module runs jobs, each in a Python process of its own, so that none can change or end another.

A worker is a plain subprocess. So a job's code can start processes in every way that a script can, and the caller may
itself be a daemonic worker. The two talk through the worker's standard input and output, and the outcome comes back in
a file. A worker takes the closing of its input as a request to stop, so it also stops if the caller is killed.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol

import cloudpickle

from throwdown_env.errors import InputError
from throwdown_env.support import signals
from throwdown_env.support.display import printable
from throwdown_env.support.progress import report, warn

MAX_SEEDS = 1000  # `train` and `benchmark` take no more in one command. Each seed is a job.

# This environment variable names a worker's folder, which holds these files.
FOLDER_VARIABLE = "THROWDOWN_WORKER_FOLDER"
IMPORT_PATH = "import-path"
PREPARATION = "preparation"
WORK = "work"
OUTCOME = "outcome"

# A worker sends these kinds of message.
PROGRESS = "progress"
QUESTION = "question"
# It receives these.
ANSWER = "answer"
STOP = "stop"

_WORKER_SCRIPT = Path(__file__).with_name("worker_script.py")
# The last one is for Accelerate, the BLAS of macOS.
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_ONE_THREAD = dict.fromkeys(_THREAD_LIMITS, "1")
_SECONDS_BETWEEN_LOOKS = 0.05

# It takes a question and returns the answer. A training run, for one, asks the caller's callback whether to go on.
# An answer must be small plain data, since the worker reads it from an unbuffered pipe with plain `pickle`.
Ask = Callable[[Any], Any]


def pickled_for_worker(value: object, what: str) -> bytes:
    """Pickle something of the user's that a job needs, or refuse it by the name `what`."""
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise InputError(f"each run has its own process, so {what} must pickle: {error}") from None


def worker_folder() -> Path:
    """Return the scratch folder of this worker, which the processes that it starts share."""
    return Path(os.environ[FOLDER_VARIABLE])


class Job(NamedTuple):
    """A job is work for a process of its own. Its functions, their questions and the result must cloudpickle.

    Attributes:
        label: What progress and warnings call it, such as "seed 3".
        work: It gets the function that asks the caller. A request to stop does not interrupt it, unless it is waiting
            for an answer or is inside `signals.interruptible`. Elsewhere it has to look at `signals.received`.
        size: Its weight in the progress of all jobs.
        prepare: Runs before `work` is unpickled, and again in each process that the work spawns. It returns names for
            `__main__`, where `pickle` looks for what a script has defined.
    """

    label: str
    work: Callable[[Ask], Any]
    size: float = 1
    prepare: Callable[[], dict[str, Any]] = dict


@dataclass
class Outcome:
    """An outcome says how a job ended.

    Attributes:
        result: What its work returned.
        failure: What went wrong, if anything did.
        was_stopped: Whether a request to stop came while it ran, or before it began. It may still have a result.
            A crash or SIGKILL is a `failure` instead.
    """

    result: Any = None
    failure: str | None = None
    was_stopped: bool = False


class Message(NamedTuple):
    """A message carries a worker's progress or question, still pickled, to the caller."""

    job_number: int
    kind: str
    content: bytes


class Worker(Protocol):
    """A worker does one job, on this machine or elsewhere."""

    def outcome(self) -> Outcome | None:
        """Return how the job ended, or `None` while it runs."""

    def send(self, kind: str, content: object = None) -> None:
        """Pass an answer, or the request to stop, to the job."""


StartWorker = Callable[[int, Job, "SimpleQueue[Message]"], Worker]


class LocalWorker:
    """This worker does its job in a subprocess of this machine."""

    def __init__(self, number: int, job: Job, messages: "SimpleQueue[Message]") -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="throwdown-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name)
        import_path = [os.path.abspath(entry) for entry in sys.path]
        (self._folder / IMPORT_PATH).write_bytes(pickle.dumps(import_path))
        (self._folder / PREPARATION).write_bytes(cloudpickle.dumps(job.prepare))
        (self._folder / WORK).write_bytes(cloudpickle.dumps(job.work))
        variables = os.environ | _ONE_THREAD | {FOLDER_VARIABLE: str(self._folder)}
        signals.block(True)  # The worker inherits this, so Ctrl-C prints no traceback while it starts.
        try:
            self._process = subprocess.Popen(
                [sys.executable, _WORKER_SCRIPT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables
            )
        finally:
            signals.block(False)
        threading.Thread(target=self._pass_on_messages, args=[number, messages], daemon=True).start()

    def _pass_on_messages(self, number: int, messages: "SimpleQueue[Message]") -> None:
        assert self._process.stdout
        with self._process.stdout as stream, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                kind, content = pickle.load(stream)
                messages.put(Message(number, kind, content))

    def send(self, kind: str, content: object = None) -> None:
        assert self._process.stdin
        with suppress(OSError):  # It has ended.
            pickle.dump((kind, content), self._process.stdin)
            self._process.stdin.flush()

    def outcome(self) -> Outcome | None:
        # The process tells when the job is over. Its pipe does not, since a child that it left behind may hold that.
        status = self._process.poll()
        if status is None:
            return None
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        with self._scratch:
            if not (self._folder / OUTCOME).exists():
                return _crashed(status)
            try:
                return pickle.loads((self._folder / OUTCOME).read_bytes())
            except Exception as error:
                return Outcome(failure=f"what it sent cannot be unpickled: {error!r}")


def _crashed(status: int) -> Outcome:
    """Return the outcome of a worker that ended without writing one. A negative status is a signal's number."""
    if status >= 0:
        return Outcome(failure=f"its process ended with status {status}")
    signal_number = -status
    if signal_number in signals.STOPPING:
        return Outcome(was_stopped=True)
    return Outcome(failure=f"its process was ended by signal {signal_number} ({signal.strsignal(signal_number)})")


class _Runner:
    """A runner starts the jobs in order, and reports their progress as one."""

    def __init__(self, jobs: Sequence[Job], at_once: int, answer: Ask | None, start: StartWorker) -> None:
        self._jobs = jobs
        self._at_once = at_once
        self._answer = answer
        self._start = start
        self._messages: SimpleQueue[Message] = SimpleQueue()
        self._running: dict[int, Worker] = {}
        self._n_started = 0
        self._shares_done = [0.0] * len(jobs)
        self.outcomes = [Outcome(was_stopped=True) for _ in jobs]

    @property
    def _has_waiting_jobs(self) -> bool:
        return self._n_started < len(self._jobs)

    def run(self) -> None:
        """Fill in `outcomes`. However this ends, no worker is left running."""
        try:
            while not signals.received() and (self._running or self._has_waiting_jobs):
                self._start_waiting_jobs()
                self._handle_next_message()
                self._collect_outcomes()
        finally:
            self._stop_running_jobs()

    def _stop_running_jobs(self) -> None:
        """Ask the workers to stop, and wait until they have. Their messages are dropped meanwhile."""
        for worker in self._running.values():
            worker.send(STOP)
        while self._running:
            with suppress(Empty):
                self._messages.get(timeout=_SECONDS_BETWEEN_LOOKS)
            self._collect_outcomes()

    def _start_waiting_jobs(self) -> None:
        while len(self._running) < self._at_once and self._has_waiting_jobs and not signals.received():
            number = self._n_started
            self._running[number] = self._start(number, self._jobs[number], self._messages)
            self._n_started += 1

    def _handle_next_message(self) -> None:
        try:
            message = self._messages.get(timeout=_SECONDS_BETWEEN_LOOKS)
        except Empty:
            return
        worker = self._running.get(message.job_number)
        if worker is None:
            return
        content = pickle.loads(message.content)
        if message.kind == PROGRESS:
            doing, share = content
            self._report(message.job_number, doing, share)
        elif self._answer:
            worker.send(ANSWER, self._answer(content))

    def _collect_outcomes(self) -> None:
        for number, worker in list(self._running.items()):
            outcome = worker.outcome()
            if outcome is None:
                continue
            del self._running[number]
            self.outcomes[number] = outcome
            label = self._jobs[number].label
            if outcome.failure and label:
                warn(printable(f"warning: {label}: {outcome.failure}"))
            self._report(number, "ended", 1)

    def _report(self, number: int, doing: str, share: float) -> None:
        self._shares_done[number] = max(self._shares_done[number], share)
        size_done = sum(done * job.size for done, job in zip(self._shares_done, self._jobs, strict=True))
        total_size = sum(job.size for job in self._jobs)
        n_ended = self._n_started - len(self._running)
        label = self._jobs[number].label
        if label:
            report(f"{n_ended} of {len(self._jobs)} runs done; {label} {doing}", size_done / total_size)


def run_jobs(
    jobs: Sequence[Job], at_once: int = 1, answer: Ask | None = None, start: StartWorker = LocalWorker
) -> list[Outcome]:
    """Run each job in a worker of its own. One that fails or dies ends no other.

    Call it inside `signals.caught` or `signals.deferred`.
    After a signal, or an error in `answer`, no more jobs begin, and those that run are stopped and waited for.

    Args:
        jobs: In the order in which they begin. One without a label gets no warning and reports no progress.
        at_once: How many run at the same time.
        answer: Answers the jobs' questions, in this process. Without it, no job may ask.
        start: Starts a job's worker. By default that is a subprocess of this machine.

    Returns:
        Each job's outcome.
    """
    runner = _Runner(jobs, at_once, answer, start)
    runner.run()
    return runner.outcomes
