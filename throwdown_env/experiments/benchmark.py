"""`benchmark` runs an algorithm over a suite's tasks and seeds, and sets runs and agents beside the baselines."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.core.settings import true_or_false, whole_number
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.experiments.algorithm import load_algorithm
from throwdown_env.experiments.benchmark_folder import BenchmarkFolder, is_complete, record_ending, set_aside
from throwdown_env.experiments.entries import Entry, agent_entry, baseline_entries, entries_of, stored_baselines
from throwdown_env.experiments.leaderboard import Benchmark, TaskResult
from throwdown_env.experiments.planned_run import Executor, PlannedRun, run_plans
from throwdown_env.experiments.ranking import by_title, overall_figures, ranked, what_entries_lack
from throwdown_env.experiments.stored_runs import Runs, StoredRun, find_runs, read_runs
from throwdown_env.experiments.suites import N_MEASUREMENTS, USUAL_SEEDS, Suite, Task, find_suite
from throwdown_env.reports.page import require_writable, write_report
from throwdown_env.support import signals
from throwdown_env.support.display import printable
from throwdown_env.support.files import DerivedFiles, require_writable_folder, user_path, write_atomically
from throwdown_env.support.progress import warn
from throwdown_env.support.shell import shell_words
from throwdown_env.support.workers import MAX_SEEDS
from throwdown_env.training.run_folder import RunFolder
from throwdown_env.training.single import RUNS
from throwdown_env.version import __version__

_MOST_MEASUREMENTS = 1000
_HIGHEST_SEED = 2**32 - 1  # NumPy's global generator takes no higher one.
_ALL_LEVELS = 64  # of folders. Only a link that leads in a circle goes deeper.


class _Request(NamedTuple):
    """These are the checked arguments that say what a benchmark's result is to show.

    Attributes:
        suite: The whole suite, which the overall figure needs.
        tasks: Those of its tasks that are shown.
        given_runs: The runs of earlier benchmarks that are shown too.
    """

    suite: Suite
    tasks: list[Task]
    given_runs: list[StoredRun]


class _Training(NamedTuple):
    """These are the checked arguments that say which runs to train, and where. `benchmark` describes them."""

    train: Callable[..., object] | str
    settings: Mapping[str, Any]
    seeds: range
    n_measurements: int
    jobs: int
    executor: Executor | None
    resume: bool


def _require_of_suite(run: StoredRun, suite: Suite) -> None:
    recording = run.recording
    if recording is None or recording.suite is None:
        raise InputError(
            f"the run in {run.folder} was not made by `throwdown benchmark`, so it has no task. "
            "`throwdown compare` takes it"
        )
    if recording.suite != suite.full_name:
        raise InputError(f"the run in {run.folder} is of the suite {recording.suite}, not of {suite.full_name}")
    tasks = [(task.name, task.game, task.budget, task.metric) for task in suite.tasks]
    if (recording.task, recording.game, recording.budget, recording.metric) not in tasks:
        raise InputError(
            f"the run in {run.folder} is of no task of {suite.full_name}: it has the task {recording.task}, "
            f"the game {recording.game} and {recording.budget:,} steps"
        )


def _read_given_runs(runs: Runs, suite: Suite) -> list[StoredRun]:
    found = read_runs(find_runs(runs, _ALL_LEVELS))
    for run in found:
        _require_of_suite(run, suite)
    return found


def _result(
    suite: Suite,
    tasks: list[Task],
    runs: list[StoredRun],
    agents: Mapping[str, Entry],
    notes_gaps: bool,
    folder: Path | None = None,
) -> Benchmark:
    """Set runs, and a finished agent's entry for each task, beside the baselines.

    With `notes_gaps`, the notes also say which tasks and seeds each entry lacks.
    """
    task_names = [task.name for task in tasks]
    shown_runs = [run for run in runs if run.recording and run.recording.task in task_names]
    own_entries, notes = entries_of(shown_runs)
    titles_of_runs = by_title(own_entries).keys()
    stored = stored_baselines(suite)
    results = []
    for task in tasks:
        entries = own_entries.get(task.name, []) + baseline_entries(stored[task.name]["entries"])
        if task.name in agents:
            agent = agents[task.name]
            is_title_taken = agent._title in titles_of_runs
            entries.append(replace(agent, variant="agent") if is_title_taken else agent)
        references = stored[task.name]["references"]
        results.append(TaskResult(task.name, task.game, task.budget, task.metric, ranked(entries), references))
    by_task = {result.name: result.entries for result in results}
    random_play = {task.name: stored[task.name]["references"]["random"] for task in suite.tasks}
    if notes_gaps:
        notes += what_entries_lack(by_task)
    overall = overall_figures(by_task, random_play)
    folder_name = str(folder) if folder else None
    return Benchmark(suite.full_name, __version__, results, folder_name, overall, notes)


def _write_own_report(result: Benchmark, folder: Path) -> None:
    """Bring the report in a benchmark's own folder up to date. It is of all runs there, so none drops out of it."""
    if not find_spec("matplotlib"):
        warn("warning: the tables and the page need the render extra. Install it, and repeat this with --resume")
        return
    files = DerivedFiles("the runs are kept, and --resume writes it")
    for name, content in zip(result._FILES, result._contents(), strict=True):
        files.write(write_atomically, folder / name, content)


def _train_missing_runs(plans: list[PlannedRun], jobs: int, executor: Executor | None) -> None:
    missing = [plan for plan in plans if not is_complete(plan)]
    for plan in missing:
        set_aside(plan)
    outcomes = run_plans(missing, jobs, executor)
    for plan, outcome in zip(missing, outcomes, strict=True):
        record_ending(plan, outcome)


def _require_usable_executor(executor: Executor, jobs: int) -> None:
    if not hasattr(executor, "submit"):
        raise InputTypeError(f"an executor has submit(function, *arguments), which a {type(executor).__name__} lacks")
    if jobs > 1:
        raise InputError("an executor decides how many runs go at once, so leave out jobs")


def _checked_name(name: object) -> str | None:
    if name is None:
        return None
    text = str(name)
    if text.rstrip().endswith(("(baseline)", "(reference)")):
        raise InputError(f"{text!r} would be taken for one of the stored entries: choose another --name")
    return text


def _require_arguments_that_go_together(
    train: object, agent: AgentLike | None, folder: Path | None, resume: bool, only_to_train: Mapping[str, bool]
) -> None:
    """Refuse arguments that contradict each other. `only_to_train` tells which of the flags for training are given."""
    if train is not None and agent is not None:
        raise InputError("give a function that trains or --agent, not both")
    if resume and (train is None or folder is None):
        raise InputError("--resume needs the function that trains, and --out, the folder of its runs")
    for flag, is_given in only_to_train.items():
        if is_given and train is None:
            raise InputError(f"{flag} goes with a function that trains, as in file.py:train")


def benchmark(
    suite: str,
    train: Callable[..., object] | str | None = None,
    *,
    tasks: str | Sequence[str] | None = None,
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    seeds: int = USUAL_SEEDS,
    measurements: int = N_MEASUREMENTS,
    jobs: int = 1,
    executor: Executor | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    agent: AgentLike | None = None,
    runs: Runs | None = None,
) -> Benchmark:
    """Run your algorithm on a suite, and set it beside the stored baselines. Without one, give those alone.

    Each run has a process of its own, with one thread and with its global random generators seeded. One that fails
    is marked in the result with its cause, and loses no other. All runs use your code as it was at this call.

    Args:
        suite: `"equilibrium"`, `"mixing"` or `"memory"`.
        train: A function, or `file.py:name`. It gets a `Recorder`, trains on its `game` for its `budget`, and
            calls its `log`.
        tasks: A task's name, or a list. Default: all.
        name: Of your entry. Default: the function's or the agent's.
        settings: Keywords for the function. They are recorded, with the defaults of its other keywords.
        seed: The first seed. Runs to report count from 0, and those for tuning from 100.
        seeds: How many runs on each task.
        measurements: How many each run takes, at equal shares of its budget. The last is at the budget.
        jobs: How many run at once on this machine.
        executor: Sends the runs elsewhere. It is anything whose `submit(function, *arguments)` returns something with
            `result()`. Its workers need this package and your libraries, but neither your files nor shared storage.
        out: A new folder, for the runs and the report. Default with `train`: one in `runs/`.
        resume: Keep the complete runs in `out`, and start the others anew. The result has all runs in `out`.
        agent: In place of `train`: a finished AGENT to measure. `{task}` in its text stands for each task's name.
        runs: A folder, or a list. The runs of earlier benchmarks that lie in or below them are shown too.

    Returns:
        A `Benchmark`, with each task's entries, the best first, and the overall figures.

    Raises:
        InputError: An argument is invalid, `out` is in use, or its complete runs are of another algorithm. Nothing is
            overwritten.
    """
    chosen_suite = find_suite(suite)
    chosen_tasks = chosen_suite.tasks_named(tasks)
    folder = None if out is None else user_path(out)
    resume = true_or_false("resume", resume)
    n_seeds = whole_number("--seeds", seeds, 1, MAX_SEEDS)
    first_seed = whole_number("--seed", seed, 0, _HIGHEST_SEED + 1 - n_seeds)
    n_measurements = whole_number("--measurements", measurements, 1, _MOST_MEASUREMENTS)
    jobs = whole_number("--jobs", jobs, 1)
    if not isinstance(settings, Mapping | None):
        raise InputTypeError(f"settings must be a dict of keywords, not a {type(settings).__name__}")
    if executor is not None:
        _require_usable_executor(executor, jobs)
    only_to_train = {
        "--set": bool(settings),
        "--seed": first_seed != 0,
        "--seeds": n_seeds != USUAL_SEEDS,
        "--jobs": jobs != 1,
        "--measurements": n_measurements != N_MEASUREMENTS,
        "executor": executor is not None,
    }
    _require_arguments_that_go_together(train, agent, folder, resume, only_to_train)
    name = _checked_name(name)
    given_runs = [] if runs is None else _read_given_runs(runs, chosen_suite)

    request = _Request(chosen_suite, chosen_tasks, given_runs)
    if train is None:
        return _without_training(request, agent, name, folder)
    all_seeds = range(first_seed, first_seed + n_seeds)
    training = _Training(train, settings or {}, all_seeds, n_measurements, jobs, executor, resume)
    return _with_training(request, training, name, folder)


def _agent_entries(tasks: list[Task], agent: AgentLike, name: str | None) -> dict[str, Entry]:
    """Measure a finished agent on each task. If it fits only the earlier ones, say how to choose those."""
    entries: dict[str, Entry] = {}
    for task in tasks:
        try:
            entries[task.name] = agent_entry(task, agent, name)
        except InputError as error:
            if not entries:
                raise
            raise InputError(
                f"on the task {task.name}: {error}. To leave it out, name the others with --task"
            ) from None
    return entries


def _without_training(request: _Request, agent: AgentLike | None, name: str | None, out: Path | None) -> Benchmark:
    """Show the baselines and the given runs, with a finished agent if there is one."""
    if out:
        require_writable(out, Benchmark)
    agents = {} if agent is None else _agent_entries(request.tasks, agent, name)
    result = _result(request.suite, request.tasks, request.given_runs, agents, notes_gaps=bool(request.given_runs))
    if out:
        write_report(result, out)
    return result


def _with_training(request: _Request, training: _Training, name: str | None, out: Path | None) -> Benchmark:
    """Take a folder, train the runs that it lacks, and show all of its runs."""
    suite = request.suite
    if out is None:
        require_writable_folder(RUNS)
    elif training.resume:
        name = BenchmarkFolder(out).name_to_resume(suite.full_name, name)
    else:
        BenchmarkFolder(out).require_unused()

    with signals.deferred():
        algorithm = load_algorithm(training.train, training.settings)
        name = name or algorithm.name
        folder = BenchmarkFolder(out or RunFolder.claim(RUNS, suite.name).path)
        with RunFolder(folder.path).held():
            if training.resume:
                folder.require_same_algorithm(algorithm.identity)
            else:
                folder.require_unused()  # Another command may have taken it while the algorithm was loading.
            folder.claim(suite.full_name, name)
            plans = []
            for task, seed in product(request.tasks, training.seeds):
                run_folder = folder.folder_of(task.name, seed)
                plans.append(
                    PlannedRun(algorithm, suite.full_name, task, name, seed, training.n_measurements, run_folder)
                )
            _train_missing_runs(plans, training.jobs, training.executor)
            return _conclude(request, folder)


def _conclude(request: _Request, folder: BenchmarkFolder) -> Benchmark:
    """Read all runs of the folder, and write their report unless a signal has come."""
    suite = request.suite
    own_runs = folder.runs()
    for run in own_runs:
        _require_of_suite(run, suite)
    tasks_in_folder = {run.recording.task for run in own_runs if run.recording}
    tasks = [task for task in suite.tasks if task in request.tasks or task.name in tasks_in_folder]
    other_runs = [run for run in request.given_runs if not folder.holds(run)]
    result = _result(suite, tasks, own_runs + other_runs, {}, notes_gaps=bool(request.given_runs), folder=folder.path)
    if signals.received():
        again = shell_words("--out", folder.path, "--resume")
        warn(printable(f"Stopped. The complete runs are kept: to go on, add {again}"))
    else:
        _write_own_report(result, folder.path)
    return result
