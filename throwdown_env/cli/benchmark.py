"""The command `benchmark` runs a user's algorithm on a suite, or lists the suites."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.cli.arguments import AsJson, expand_home, setting_pairs
from throwdown_env.cli.progress_bar import showing_progress
from throwdown_env.cli.terminal import exiting_on_signals, print_blocks, print_json, print_result, say
from throwdown_env.errors import InputError
from throwdown_env.experiments.keywords import SettingText
from throwdown_env.experiments.suites import LABELS, N_MEASUREMENTS, SUITES, USUAL_SEEDS, find_suite
from throwdown_env.support.display import Table


def _print_suites_as_json() -> None:
    suites = []
    for suite in SUITES:
        tasks = [asdict(task) for task in suite.tasks]
        suites.append({"suite": suite.full_name, "purpose": suite.purpose, "tasks": tasks})
    print_json({"suites": suites})


def _print_suites_as_tables() -> None:
    for suite in SUITES:
        rows = [[task.name, task.game, f"{task.budget:,}", LABELS[task.metric]] for task in suite.tasks]
        table = Table(["task", "game", "steps", "measure"], rows, numbers=[2])
        print_blocks(f"{suite.name}: {suite.purpose}", table, "")


def _read_settings(texts: list[str]) -> dict[str, SettingText]:
    """Return what was given to `--set`, by key."""
    settings = {}
    for key, value in setting_pairs(texts):
        if key in settings:
            raise InputError(f"the setting {key} is given twice")
        settings[key] = SettingText(value)
    return settings


def _require_complete_runs(training_folder: str) -> None:
    """Raise an error that tells how to try again, if any run in this folder has failed.

    The runs that `--runs` only shows do not count, since `--resume` would not try them again.
    """
    from throwdown_env.experiments.benchmark_folder import BenchmarkFolder

    runs = BenchmarkFolder(Path(training_folder)).runs()
    n_failed = sum(1 for run in runs if run.recording and not run.recording.is_complete)
    if n_failed:
        flags = f"--out {shlex.quote(training_folder)} --resume"
        raise InputError(f"not all runs are complete ({n_failed} failed). To try those again, add {flags}")


def benchmark_command(
    suite: Annotated[str | None, typer.Argument(metavar="[SUITE]", help="Without one, the suites are listed.")] = None,
    train: Annotated[
        str | None,
        typer.Argument(metavar="[file.py:train]", help="Your algorithm. Without it, the baselines are shown."),
    ] = None,
    task: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Repeat it for several. Default: all.")] = None,
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="AGENT", help="Measure a finished agent. {task} stands for a task's name."),
    ] = None,
    runs: Annotated[
        list[str] | None,
        typer.Option(metavar="FOLDER", help="Show the runs in or below this folder among the baselines. Repeatable."),
    ] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="The name of your entry.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A keyword for your function. Repeatable.")
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", help="The first seed. Reported runs count from 0, and tuning from 100.")
    ] = 0,
    seeds: Annotated[int, typer.Option(metavar="N", help="Runs on each task.")] = USUAL_SEEDS,
    measurements: Annotated[
        int, typer.Option(metavar="N", help="How many a run takes, the last at its budget.")
    ] = N_MEASUREMENTS,
    jobs: Annotated[int, typer.Option(metavar="N", help="How many run at once.")] = 1,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", callback=expand_home, help="For the report. Training defaults to runs/."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Keep the complete runs in --out, and do the rest.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run your algorithm on a suite of tasks, and see it among the baselines."""
    if suite is None:
        changes_a_default = (seed, seeds, measurements, jobs) != (0, USUAL_SEEDS, N_MEASUREMENTS, 1)
        if task or agent or runs or name or settings or out or resume or changes_a_default:
            raise InputError(f"name a suite: {', '.join(known.name for known in SUITES)}")
        if as_json:
            _print_suites_as_json()
        else:
            _print_suites_as_tables()
        return

    find_suite(suite).tasks_named(task or None)  # This refuses unknown names.
    if train and runs and Path(train).is_dir():  # A shell has expanded a pattern.
        raise InputError(f"{train} is a folder: give each folder a --runs of its own, or name the one that holds all")
    keywords = _read_settings(settings or [])
    from throwdown_env.experiments.benchmark import benchmark

    with exiting_on_signals():
        with showing_progress():
            result = benchmark(
                suite,
                train,
                tasks=task or None,
                name=name,
                settings=keywords,
                seed=seed,
                seeds=seeds,
                measurements=measurements,
                jobs=jobs,
                out=out,
                resume=resume,
                agent=agent,
                runs=runs or None,
            )
        print_result(result, as_json)

    folder = result.folder or out
    if folder and not as_json:
        page = Path(folder, "report.html")
        if page.exists():
            say(f"Report: {page}")
    if result.folder:
        _require_complete_runs(result.folder)
