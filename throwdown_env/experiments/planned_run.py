"""One run of a benchmark as a job: in a worker on this machine, or through a user's executor on another."""

import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from throwdown_env.experiments.algorithm import Algorithm
from throwdown_env.experiments.recorder import Recorder
from throwdown_env.experiments.recording import RECORDING, Recording
from throwdown_env.experiments.suites import Task
from throwdown_env.support import signals
from throwdown_env.support.files import write_atomically
from throwdown_env.support.process import seed_generators
from throwdown_env.support.workers import STOP, Ask, Job, Outcome, run_jobs

Files = dict[str, bytes]  # by their paths in a run's folder


class Executor(Protocol):
    """What sends work elsewhere, as the executors of `concurrent.futures` and submitit do."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any:
        """Start the call, and return something whose `result()` waits for it."""


@dataclass(frozen=True)
class PlannedRun:
    """An algorithm on one task with one seed.

    Attributes:
        algorithm: What trains.
        suite: The suite's name with its version.
        task: One of its tasks.
        name: The entry's.
        seed: The run's.
        n_measurements: How many it takes.
        folder: Where it is recorded, as an absolute path.
    """

    algorithm: Algorithm
    suite: str
    task: Task
    name: str
    seed: int
    n_measurements: int
    folder: Path

    def blank_recording(self) -> Recording:
        task = self.task
        identity = self.algorithm.identity
        return Recording(self.name, task.game, self.seed, task.budget, task.metric, self.suite, task.name, identity)

    def job(self) -> Job:
        label = f"{self.task.name}, seed {self.seed}"
        return Job(label, partial(_train, self), self.task.budget, self.algorithm.prepare)


def _train(plan: PlannedRun, ask: Ask) -> None:
    algorithm = plan.algorithm
    with signals.interruptible():
        function = algorithm.function()
        settings = algorithm.settings()
        run = Recorder._in_benchmark(
            plan.task, plan.folder, plan.blank_recording(), plan.n_measurements, algorithm.identity_so_far
        )
        try:
            # Ctrl-C also reaches the run's children. The error that their end may cause is then a stop, and no failure.
            with run, signals.interruptible():
                seed_generators(plan.seed)
                function(run, **settings)
        except SystemExit as error:
            if error.code:
                raise


def _train_in_scratch_folder(plan: PlannedRun) -> tuple[Outcome, Files]:
    """On the executor's machine: do the run in a worker there, and return all files that it wrote."""
    with tempfile.TemporaryDirectory(prefix="throwdown-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "run")
        job = replace(plan, folder=folder).job()
        (outcome,) = run_jobs([job._replace(label="")])  # The caller reports a failure.
        paths = [path for path in folder.rglob("*") if path.is_file()]
        return outcome, {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


class ExecutorWorker:
    """A run that an executor does. Its files are stored as soon as they come back."""

    def __init__(self, executor: Executor, plan: PlannedRun) -> None:
        self._folder = plan.folder
        self._answer: tuple[Outcome, Files] | None = None
        self._is_given_up = False
        # Its folder is of no use there, and a path of one operating system does not unpickle on another.
        self._future = executor.submit(_train_in_scratch_folder, replace(plan, folder=None))  # type: ignore[arg-type]
        threading.Thread(target=self._wait, daemon=True).start()

    def _wait(self) -> None:
        try:
            self._answer = self._future.result()
        except BaseException as error:  # A cancelled future raises one that is no `Exception`.
            self._answer = Outcome(failure=f"the executor lost it: {type(error).__name__}: {error}".strip()), {}

    def send(self, kind: str, content: Any = None) -> None:
        if kind == STOP and self._answer is None:
            self._is_given_up = True
            with suppress(Exception):  # Not every future can be cancelled.
                self._future.cancel()

    def outcome(self) -> Outcome | None:
        if self._is_given_up:
            return Outcome(was_stopped=True)
        if self._answer is None:
            return None
        outcome, files = self._answer
        self._answer = outcome, {}
        # The recording goes last, since it says that the run is complete.
        for name in sorted(files, key=lambda name: name == RECORDING):
            path = self._folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, files[name])
        return outcome


def run_plans(plans: list[PlannedRun], jobs: int, executor: Executor | None) -> list[Outcome]:
    """Do these runs, `jobs` at a time here, or else all through the executor. Call it inside `signals.caught`."""
    waiting = [plan.job() for plan in plans]
    if executor is None:
        return run_jobs(waiting, jobs)
    return run_jobs(waiting, len(plans), start=lambda number, *_: ExecutorWorker(executor, plans[number]))
