"""`Recorder` takes exact learning curves from anyone's training loop."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple

from throwdown_env.agents.agent import Agent, unchecked_player
from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.agents.policy_file import POLICY_FILE, pickled_policy
from throwdown_env.core.policy import Mixture
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.evaluation.measures import METRICS
from throwdown_env.evaluation.oracle import Oracle
from throwdown_env.experiments.forgetting import forgetting
from throwdown_env.experiments.recording import (
    COMPLETE,
    FAILED,
    RECORDING,
    UNFINISHED,
    Identity,
    Recording,
    as_plain_data,
)
from throwdown_env.experiments.scoring import score, task_for
from throwdown_env.experiments.suites import N_MEASUREMENTS, REGRET_PER_PAIR, Task
from throwdown_env.support.display import printable
from throwdown_env.support.files import DerivedFiles, user_path, write_atomically
from throwdown_env.support.process import generators_kept
from throwdown_env.support.progress import listening, report, warn
from throwdown_env.training.run_folder import RunFolder, write_csv

_MOST_OVERRUN = 1.01  # times the budget
_OWN_COLUMNS = {"steps", "seconds", REGRET_PER_PAIR, *METRICS}
_THIS_FOLDER = "<the run's folder>"  # in a config, since it differs from seed to seed


class _Call(NamedTuple):
    """These are the arguments of a call of `log`, and when it came."""

    steps: int
    seconds: float
    policy: AgentLike
    scalars: Mapping[str, Any]


class Recorder:
    """This records one training run of any algorithm, in a folder that `compare` takes. Use it in a `with` block.

    It measures whenever `log` finds another tenth of the budget done: the exact exploitability where the game has one
    for any agent, else the regret where it can be solved, and always the mean return against the handcrafted agents.
    The run's figure is that of a policy that is logged at the budget, or up to 1% past it: `log` says which. That
    policy is kept as `policy.pkl`.

    Args:
        game: A GAME.
        out: The run's folder, which must be new or empty.
        name: The algorithm's. Runs with the same name and config form a group.
        seed: The run's. Seeding the algorithm with it is up to you.
        budget: The steps that the run will take. A step is one move drawn from an environment, of any seat.
        config: Hyperparameters, for the record. A key called `seed` tells no runs apart.

    Attributes:
        game: The GAME, as text.
        seed: As given.
        budget: As given.
        config: A dict, which you may add to. In a benchmark, it starts with your function's keywords.
        folder: Where it is recorded, as an absolute path.
        task: In a benchmark, the task's name. Else `None`.
        oracle: In a task that allows labels, the game's `Oracle`. Else `None`.
    """

    def __init__(
        self,
        game: str,
        out: str | os.PathLike[str],
        *,
        name: str = "mine",
        seed: int = 0,
        budget: int,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(config, Mapping | None):
            raise InputTypeError(f"config must be a dict, not a {type(config).__name__}")
        task = task_for(resolve_game(game), whole_number("budget", budget, 1))
        seed = whole_number("seed", seed, 0)
        recording = Recording(str(name), task.game, seed, task.budget, task.metric)
        self._begin(task, user_path(out), recording, config or {})

    @classmethod
    def _in_benchmark(
        cls, task: Task, out: Path, recording: Recording, n_measurements: int, identify: Callable[[], Identity]
    ) -> "Recorder":
        """Make the recorder of a benchmark's run. `identify` tells which code the run has used so far."""
        run = cls.__new__(cls)
        run._begin(task, out, recording, identify().settings, n_measurements, identify)
        return run

    def _begin(
        self,
        task: Task,
        out: Path,
        recording: Recording,
        config: Mapping[str, Any],
        n_measurements: int = N_MEASUREMENTS,
        identify: Callable[[], Identity] | None = None,
    ) -> None:
        self.game = task.game
        self.seed = recording.seed
        self.budget = task.budget
        self.config = dict(config)
        self.folder = out.absolute()  # The algorithm may change the working directory.
        self.task = recording.task
        self.oracle = Oracle(resolve_game(task.game)) if task.allows_labels else None

        self._task = task
        self._recording = recording
        self._identify = identify
        self._n_measurements = n_measurements
        self._names_of_folder = (out, self.folder)
        self._files = DerivedFiles(f"{RECORDING} has the measurements")
        self._rows: list[dict[str, float]] = []  # of `metrics.csv`, which also has the user's own figures
        self._start = time.monotonic()
        self._steps: int | None = None  # at the latest call of `log`
        self._is_measured_at_budget = False
        self._later_call: _Call | None = None  # It counts if it turns out to be the last.

        if (out / RECORDING).exists():
            raise InputError(f"{out} holds an earlier run: choose another folder")
        RunFolder(out).require_unused()
        out.mkdir(parents=True, exist_ok=True)
        try:
            self._write(replace=False)  # This claims the folder: of several runs, only one can make the file.
        except FileExistsError:
            raise InputError(f"another run has just begun in {out}: choose another folder") from None

    def _write(self, replace: bool = True) -> None:
        config = as_plain_data(self.config)
        for key, value in config.items():
            if isinstance(value, str) and value and user_path(value) in self._names_of_folder:
                config[key] = _THIS_FOLDER
        self._recording.config = config
        if self._identify:
            self._recording.algorithm = self._identify()
        self._recording.write(self.folder, replace)
        if self._rows:
            self._files.write(write_csv, self.folder / "metrics.csv", self._rows)

    def _set_status(self, status: str, cause: str = "") -> None:
        """Store a new status. A run that has failed stays so."""
        has_failed = self._recording.status == FAILED
        if not has_failed and status != self._recording.status:
            self._recording.status = status
            self._recording.cause = cause
            self._write()

    def _fail_unless_measured_at_budget(self, cause: str) -> None:
        if not self._is_measured_at_budget:
            self._set_status(FAILED, cause)

    def log(self, steps: int, policy: AgentLike, **scalars: float) -> None:
        """Tell how far the run is. Call it after every update: it measures only when a measurement is due.

        It measures at the first call that reaches the budget. If the run's very last call is a later one, and within
        1% of the budget, that policy is measured as the run ends, and counts instead. So do not change it meanwhile.
        Measuring leaves the global random generators, and the modes of your torch modules, as they were.

        Args:
            steps: All steps so far. One call must reach the budget, and pass it by no more than 1%.
            policy: The AGENT that would be the result if training ended now, such as `as_policy(network)` of an
                adapter, or any object with `probabilities(observations, masks)`.
            **scalars: Your own figures, such as a loss. Those of a call that measures go into `metrics.csv`.

        Raises:
            InputError: The steps went backwards, or the policy failed or gave NaN. The run is then marked as failed,
                unless it has been measured at its budget.
        """
        try:
            steps = whole_number("steps", steps, 0)
            seconds = time.monotonic() - self._start
            self._log(_Call(steps, seconds, policy, scalars))
        except InputError as error:
            self._fail_unless_measured_at_budget(str(error))
            raise

    def _log(self, call: _Call) -> None:
        if self._steps is not None and call.steps < self._steps:
            raise InputError(f"the steps went backwards, from {self._steps:,} to {call.steps:,}")
        self._steps = call.steps
        self._report_progress(call.steps)
        is_too_late = call.steps > _MOST_OVERRUN * self.budget
        if self._is_measured_at_budget and is_too_late:  # It trains on, so the first measurement at the budget stands.
            self._later_call = None
            self._set_status(COMPLETE)
        elif self._is_measured_at_budget:  # If no call follows this one, `__exit__` measures it instead.
            self._later_call = call._replace(scalars=_checked_scalars(call.scalars))
            self._set_status(UNFINISHED)  # Until that policy is measured, the stored figure may not be the run's.
        elif is_too_late:  # No call came within the 1%.
            cause = f"it ran to {call.steps:,} steps, which is more than 1% past the budget of {self.budget:,}"
            self._set_status(FAILED, cause)
        elif self._recording.status == UNFINISHED and self._is_due(call.steps):
            self._measure(call)

    def _report_progress(self, steps: int) -> None:
        doing = f"at {steps:,} steps"
        if self._rows:
            metric = self._task.metric
            doing += f", {metric.replace('_', ' ')} {self._rows[-1][metric]:.3g}"
        report(doing, min(1, steps / self.budget))

    def _is_due(self, steps: int) -> bool:
        """Tell whether the run has entered another of the equal shares of its budget since it was last measured."""
        steps_measured = self._rows[-1]["steps"] if self._rows else 0
        shares_done = steps * self._n_measurements // self.budget
        shares_measured = steps_measured * self._n_measurements // self.budget
        return shares_done > shares_measured

    def _measure(self, call: _Call) -> None:
        recording = self._recording
        users_figures = _checked_scalars(call.scalars)
        is_final = call.steps >= self.budget
        with generators_kept(), listening(None):
            result = score(self._task, call.policy)
            if is_final and self._task.metric == REGRET_PER_PAIR:
                recording.forgetting = forgetting(self._task, call.policy)
            if is_final:
                self._keep(call.policy)

        if self._is_measured_at_budget:  # This one takes the place of that measurement.
            self._rows.pop()
            recording.measurements.pop()
        when = {"steps": call.steps, "seconds": round(call.seconds, 2)}
        self._rows.append(when | users_figures | result.figures)
        recording.measurements.append(when | result.figures)
        recording.built_in = result.built_in
        recording.view = result.view
        recording.larger_view = result.larger_view
        recording.stalled = result.stalled
        recording.status = COMPLETE if is_final else UNFINISHED
        self._write()
        self._is_measured_at_budget = is_final

    def _keep(self, policy: AgentLike) -> None:
        """Write `policy.pkl`. A policy that cannot be kept is reported, and fails nothing."""
        path = self.folder / POLICY_FILE
        self._recording.policy_not_kept = ""
        try:
            if isinstance(policy, str | os.PathLike | Agent | Mixture):  # A name may stand for something else tomorrow.
                policy = unchecked_player(policy, resolve_game(self.game)).policy
            write_atomically(path, pickled_policy(policy, self.game))
        except Exception as error:
            path.unlink(missing_ok=True)  # It would be an earlier policy than the one that counts.
            self._recording.policy_not_kept = f"{type(error).__name__}: {error}"
            warn(printable(f"warning: {path} is not written ({self._recording.policy_not_kept}). The run counts"))

    def _measure_last_call(self, call: _Call) -> None:
        """Measure the policy that counts in place of the one at the budget. If it fails, so does the run."""
        try:
            self._measure(call)
        except InputError as error:
            self._set_status(FAILED, str(error))
            raise

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt):
            return
        has_ended_well = error is None or (isinstance(error, SystemExit) and not error.code)
        if self._later_call:
            self._measure_last_call(self._later_call)
        if not has_ended_well:
            cause = f"it raised {type(error).__name__}: {error}"
            self._fail_unless_measured_at_budget(cause)
            self._recording.cause = self._recording.cause or cause  # A complete run's tables then mention it.
        elif self._steps is None:
            self._set_status(FAILED, "it never called log")
        elif not self._is_measured_at_budget:
            self._set_status(FAILED, f"it stopped at {self._steps:,} steps, short of the budget of {self.budget:,}")
        self._write()  # with the config as it is now
        is_in_benchmark = bool(self.task)  # A benchmark reports its failures itself.
        if self._recording.status == FAILED and has_ended_well and not is_in_benchmark:
            warn(printable(f"warning: the run in {self.folder} is marked as failed: {self._recording.cause}"))


def _checked_scalars(scalars: Mapping[str, Any]) -> dict[str, float]:
    figures = {}
    for name, value in scalars.items():
        if name in _OWN_COLUMNS:
            raise InputError(f"{name} is a column that the recorder writes: give your figure another name")
        try:
            number = value.detach() if hasattr(value, "detach") else value  # A tensor may need a gradient.
            figures[name] = float(number)
        except (TypeError, ValueError, RuntimeError):
            raise InputTypeError(f"{name} must be one number, not {value!r}") from None
    return figures
