"""Each run of a benchmark is a job: for a worker on this machine, or for a user's executor on another."""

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
    """An executor sends work elsewhere, as those of `concurrent.futures` and submitit do."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any:
        """Start the call, and return something whose `result()` waits for it."""


@dataclass(frozen=True)
class PlannedRun:
    """A planned run trains an algorithm on one task with one seed.

    Attributes:
        algorithm: What trains.
        suite: The suite's name with its version.
        task: One of its tasks.
        name: The entry's.
        seed: It seeds the worker's global generators, and the function gets it as `run.seed`.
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
        return Recording(
            name=self.name,
            game=self.task.game,
            seed=self.seed,
            budget=self.task.budget,
            metric=self.task.metric,
            suite=self.suite,
            task=self.task.name,
            algorithm=self.algorithm.identity,
        )

    def job(self) -> Job:
        label = f"{self.task.name}, seed {self.seed}"
        return Job(label, partial(_train, self), self.task.budget, self.algorithm.prepare)


def _train(plan: PlannedRun, _ask: Ask) -> None:
    """Do the run, as the `work` of its job. It has no questions for the caller."""
    algorithm = plan.algorithm
    with signals.interruptible():
        function = algorithm.function()
        settings = algorithm.settings()
        run = Recorder._in_benchmark(
            plan.task, plan.folder, plan.blank_recording(), plan.n_measurements, algorithm.identity_so_far
        )
        try:
            # Ctrl-C also reaches the run's children, whose end may cause an error here. This inner `interruptible`
            # turns that into `KeyboardInterrupt` before the recorder would take it for a failure.
            with run, signals.interruptible():
                seed_generators(plan.seed)
                function(run, **settings)
        except SystemExit as error:
            if error.code:
                raise


def _train_in_scratch_folder(plan: PlannedRun) -> tuple[Outcome, Files]:
    """Do the run in a worker on the executor's machine, and return all files that it wrote."""
    with tempfile.TemporaryDirectory(prefix="throwdown-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "run")
        job = replace(plan, folder=folder).job()
        outcome = run_jobs([job._replace(label="")])[0]  # Without a label, it leaves a failure to the caller to report.
        paths = [path for path in folder.rglob("*") if path.is_file()]
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        return outcome, files


class ExecutorWorker:
    """This is the `Worker` of a run that an executor does. It stores the files as soon as they come back."""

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
            failure = f"the executor lost it: {type(error).__name__}: {error}".strip()
            self._answer = (Outcome(failure=failure), {})

    def send(self, kind: str, content: object = None) -> None:
        if kind == STOP and self._answer is None:
            self._is_given_up = True
            with suppress(Exception):  # Not every future can be cancelled.
                self._future.cancel()

    def outcome(self) -> Outcome | None:
        """Return `None` while the run goes on. Once it has ended, write its files and return its outcome."""
        if self._is_given_up:
            return Outcome(was_stopped=True)
        if self._answer is None:
            return None
        outcome, files = self._answer
        self._answer = (outcome, {})  # The files are written only once.
        # The recording goes last, since it says that the run is complete.
        for name in sorted(files, key=lambda name: name == RECORDING):
            path = self._folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, files[name])
        return outcome


def run_plans(plans: list[PlannedRun], jobs: int, executor: Executor | None) -> list[Outcome]:
    """Do these runs, `jobs` at a time here, or else all through the executor. Call it inside `signals.deferred`."""
    waiting = [plan.job() for plan in plans]
    if executor is None:
        return run_jobs(waiting, jobs)

    def submit(number: int, _job: Job, _messages: object) -> ExecutorWorker:
        return ExecutorWorker(executor, plans[number])

    return run_jobs(waiting, len(plans), start=submit)
