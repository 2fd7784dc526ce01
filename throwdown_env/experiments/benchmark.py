"""Running an algorithm over a suite's tasks and seeds, or measuring a finished agent on them."""

import hashlib
import inspect
import json
import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import cloudpickle

from throwdown_env.agents.agent import unchecked_player
from throwdown_env.agents.lookup import name_of
from throwdown_env.agents.names import BuiltinName, read_agent_name
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.settings import truth, whole_number
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.evaluation.matches import larger_view
from throwdown_env.experiments.forgetting import forgetting
from throwdown_env.experiments.leaderboard import Benchmark, Entry, TaskResult, entry_of, stored_baselines
from throwdown_env.experiments.recorder import COMPLETE, RECORDING, Recorder, measure, read_recording
from throwdown_env.experiments.suites import Suite, Task, find_suite
from throwdown_env.reports.page import require_writable, write_report
from throwdown_env.support import signals, user_code
from throwdown_env.support.display import printable
from throwdown_env.support.files import require_writable_folder, stored_json, user_path, write_atomically
from throwdown_env.support.process import seed_generators
from throwdown_env.support.progress import report, warn
from throwdown_env.support.workers import run_in_processes
from throwdown_env.training.run_folder import RunFolder
from throwdown_env.version import __version__

FORMAT_VERSION = 1
MAX_SEEDS = 1000
_ENTRY = "entry.json"


def _load(origin: user_code.Origin, name: str) -> Any:
    return getattr(origin.module(), name)


def _given(function: Any) -> Any:
    return function


def _algorithm(train: Any) -> tuple[Callable[[], Any], str, str]:
    """What loads it in a worker, its name, and a digest of its code."""
    load: Callable[[], Any] = partial(_given, train)
    if isinstance(train, str):
        source, _, name = train.strip().rpartition(":")
        if not (source and name.isidentifier()):
            raise InputError(f"name the function that trains, as in file.py:train, not {train!r}")
        train, origin = user_code.load(source, name)
        load, code = partial(_load, origin, name), origin.content or b""
    else:
        code = b""
        with suppress(TypeError, OSError):
            code = inspect.getsource(train).encode()
    if not callable(train):
        raise InputTypeError(f"train must be a function of one argument, the run, not a {type(train).__name__}")
    try:
        cloudpickle.dumps(load)
    except Exception as error:
        raise InputError(f"each run has its own process, so the function must pickle: {error}") from None
    return load, name_of(train), hashlib.sha256(code).hexdigest()[:16]


def _train_one(load: Callable[[], Any], task: Task, folder: Path, name: str, seed: int, ask: Any) -> None:
    with signals.interruptible(), Recorder._for_task(task, folder, name, seed) as run:
        train = load()
        seed_generators(seed)
        train(run)


def _is_complete(folder: Path) -> bool:
    with suppress(InputError, OSError):
        return read_recording(folder)["status"] == COMPLETE
    return False


def _claim(out: Path, entry: dict[str, Any], resume: bool, is_named: bool) -> dict[str, Any]:
    """Record whose runs a new folder holds, or hold the caller to that record. Returns it."""
    path = out / _ENTRY
    if resume:
        if not path.is_file():
            raise InputError(f"there is no benchmark to resume in {out}: it has no {_ENTRY}")
        with stored_json(path, FORMAT_VERSION) as stored:
            suite, name, code = stored["suite"], stored["name"], stored["code"]
        if suite != entry["suite"] or (is_named and name != entry["name"]):
            raise InputError(f"{out} holds {name} on {suite}, not {entry['name']} on {entry['suite']}: change --out")
        if code != entry["code"] and any(map(_is_complete, out.glob("*/seed-*"))):
            raise InputError(
                f"the code has changed since the runs in {out}, so new ones cannot join them: change --out"
            )
        entry = entry | {"name": name}
    write_atomically(path, json.dumps(entry, indent=2) + "\n")
    return entry


def _set_aside(folder: Path) -> None:
    """An attempt that did not complete is kept, under a hidden name."""
    if folder.exists():
        folder.rename(next(each for n in count(1) if not (each := folder.with_name(f".{folder.name}-{n}")).exists()))


def _train_all(runs: dict[tuple[Task, int], Path], load: Any, name: str, jobs: int) -> dict[tuple[Task, int], str]:
    """Returns what ended each process that failed."""
    waiting = [key for key, folder in runs.items() if not _is_complete(folder)]
    for key in waiting:
        _set_aside(runs[key])
    shares, ended = [0.0] * len(waiting), set()

    def on_message(index: int, kind: str, message: Any) -> None:
        task, seed = waiting[index]
        doing, shares[index] = ("ended", 1) if kind == "ended" else message
        ended.update([index] * (kind == "ended"))
        done = sum(share * each.budget for share, (each, _) in zip(shares, waiting, strict=True))
        text = f"{len(ended)} of {len(waiting)} runs done; {task.name}, seed {seed} {doing}"
        report(text, done / sum(each.budget for each, _ in waiting))

    tasks = [partial(_train_one, load, task, runs[task, seed], name, seed) for task, seed in waiting]
    outcomes = zip(waiting, run_in_processes(tasks, jobs, on_message), strict=True)
    return {key: outcome.failure or "a signal stopped it" for key, outcome in outcomes}


def _trained_entry(name: str, folders: dict[int, Path], endings: dict[int, str]) -> Entry:
    recordings = {seed: read_recording(each) for seed, each in folders.items() if (each / RECORDING).exists()}
    complete = [each for each in recordings.values() if each["status"] == COMPLETE]
    failures = {
        seed: recordings.get(seed, {}).get("cause") or endings[seed]
        for seed in folders
        if recordings.get(seed) not in complete
    }
    return entry_of(name, complete, failures)


def _agent_entry(task: Task, agent: Any, name: str | None) -> Entry:
    game, remark = resolve_game(task.game), ""
    if isinstance(agent, str | os.PathLike):
        name, agent = name or os.fspath(agent), os.fspath(agent).replace("{task}", task.name)
        if isinstance(read_agent_name(agent, game), BuiltinName):
            larger = larger_view(game, unchecked_player(agent, game))
            remark = "built in" + f", given {' and '.join(larger)}" * bool(larger)
    figures, ci95 = measure(task, agent, allows_any_view=bool(remark))
    curve, figure = [forgetting(task, agent)] if task.metric == "regret_per_pair" else [], figures[task.metric]
    return Entry(name or name_of(agent), False, [], [figure], figure, ci95, forgetting=curve, remark=remark)


def _result(suite: Suite, own: dict[Task, list[Entry]], folder: Path | None = None) -> Benchmark:
    results, stored = [], stored_baselines(suite)
    for task, entries in own.items():
        known = stored[task.name]
        entries = entries + [entry_of(name, runs, {}, is_baseline=True) for name, runs in known["entries"].items()]
        entries.sort(key=lambda entry: (bool(entry.failures), entry.mean or 0))
        results.append(TaskResult(task.name, task.game, task.budget, task.metric, entries, known["references"]))
    return Benchmark(suite.full_name, __version__, results, str(folder) if folder else None)


def _run(
    suite: Suite,
    tasks: list[Task],
    train: Any,
    name: str | None,
    n_seeds: int,
    jobs: int,
    out: Path | None,
    resume: bool,
) -> Benchmark:
    if out and not resume:
        if (out / _ENTRY).exists():
            raise InputError(f"{out} holds an earlier benchmark: add --resume to go on with it, or change --out")
        RunFolder(out).require_unused()
    require_writable_folder(out or Path("runs"))
    load, own_name, code = _algorithm(train)
    out = out or RunFolder.claim(Path("runs"), suite.name).path
    if resume and not out.is_dir():
        raise InputError(f"there is no benchmark to resume in {out}")
    with signals.deferred(), RunFolder(out).held():
        entry = {"format_version": FORMAT_VERSION, "suite": suite.full_name, "name": name or own_name, "code": code}
        name = str(_claim(out, entry, resume, is_named=bool(name))["name"])
        runs = {(task, seed): out / task.name / f"seed-{seed}" for task in tasks for seed in range(n_seeds)}
        endings, own = _train_all(runs, load, name, jobs), {}
        for task in tasks:
            folders = {seed: runs[task, seed] for seed in range(n_seeds)}
            own[task] = [_trained_entry(name, folders, {seed: endings.get((task, seed), "") for seed in folders})]
        result = _result(suite, own, out)
        if signals.received():
            warn(
                printable(f"Stopped. The complete runs are kept: to go on, add --out {shlex.quote(str(out))} --resume")
            )
        elif find_spec("matplotlib"):
            for file, content in zip(result._FILES, result._contents(), strict=True):
                write_atomically(out / file, content)
        else:
            warn("warning: the page needs the render extra. Install it, and repeat this with --resume")
        return result


def benchmark(
    suite: str,
    train: Callable[[Recorder], Any] | str | None = None,
    *,
    tasks: Any = None,
    name: str | None = None,
    seeds: int = 3,
    jobs: int = 1,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    agent: Any = None,
) -> Benchmark:
    """Run your algorithm on a suite, and set it beside the stored baselines. Without one, give those alone.

    Each run has a process of its own, with one thread and with its global random generators seeded. One that fails
    is marked in the result with its cause, and loses no other.

    Args:
        suite: `"equilibrium"` or `"memory"`.
        train: A function, or `file.py:name`. It gets a `Recorder`, trains on its `game` for its `budget`, and
            calls its `log`.
        tasks: A task's name, or a list. Default: all.
        name: Of your entry. Default: the function's or the agent's.
        seeds: How many runs on each task. Their seeds count from 0.
        jobs: How many run at once.
        out: A new folder, for the runs and the report. Default with `train`: one in `runs/`.
        resume: Keep the complete runs in `out`, and start the others anew.
        agent: In place of `train`: a finished AGENT to measure. `{task}` in its text stands for each task's name.

    Returns:
        Each task's entries, the best first.

    Raises:
        InputError: An argument is invalid, or `out` is in use. Nothing is overwritten.
    """
    found, folder = find_suite(suite), None if out is None else user_path(out)
    chosen, resume = found.tasks_named(tasks), truth("resume", resume)
    seeds, jobs = whole_number("--seeds", seeds, 1, MAX_SEEDS), whole_number("--jobs", jobs, 1)
    if train is not None and agent is not None:
        raise InputError("give a function that trains or --agent, not both")
    if resume and (train is None or folder is None):
        raise InputError("--resume needs the function that trains, and --out, the folder of its runs")
    name = None if name is None else str(name)
    if name and name.rstrip().endswith(("(baseline)", "(reference)")):
        raise InputError(f"{name!r} would be taken for one of the stored entries: choose another --name")
    if train is not None:
        if user_code.is_loading():
            raise InputError('loading this file would start a benchmark: put that under `if __name__ == "__main__":`')
        return _run(found, chosen, train, name, seeds, jobs, folder, resume)
    if folder:
        require_writable(folder, Benchmark)
    result = _result(found, {task: [] if agent is None else [_agent_entry(task, agent, name)] for task in chosen})
    if folder:
        write_report(result, folder)
    return result
