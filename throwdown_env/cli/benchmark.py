"""The command `benchmark` runs a user's algorithm on a suite, or lists the suites."""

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
from throwdown_env.support.shell import shell_words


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
        flags = shell_words("--out", training_folder, "--resume")
        raise InputError(f"not all runs are complete ({n_failed} failed). To try those again, add {flags}")


def benchmark_command(
    suite: Annotated[
        str | None, typer.Argument(metavar="[SUITE]", help="Name a suite of tasks. Without one, the suites are listed.")
    ] = None,
    train: Annotated[
        str | None,
        typer.Argument(
            metavar="[file.py:train]",
            help="Name the function that runs your algorithm. Without one, only finished results are shown.",
        ),
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Take only this task of the suite. You can repeat this flag."),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(
            "--agent",
            metavar="AGENT",
            help="Measure a finished agent, and train nothing. In AGENT, {task} stands for each task's name.",
        ),
    ] = None,
    runs: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FOLDER", help="Also show the earlier runs in or below this folder. You can repeat this flag."
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Show your algorithm or agent under this name.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Pass this keyword argument to your function. You can repeat this flag."
        ),
    ] = None,
    seed: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="Count the seeds up from this one. Use 0 for results that you report, and 100 or more for tuning: "
            "such runs are marked in the table.",
        ),
    ] = 0,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="Train this many runs on each task, each with its own seed.")
    ] = USUAL_SEEDS,
    measurements: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="Measure each run this many times, evenly spaced over the task's steps. The last time is at the end.",
        ),
    ] = N_MEASUREMENTS,
    jobs: Annotated[int, typer.Option(metavar="N", help="Train this many runs at once.")] = 1,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            callback=expand_home,
            help="Write the report and any new runs to this folder. If you train, the default is a new one in runs/.",
        ),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep the complete runs in --out, and train the others anew.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run your algorithm on a suite of tasks, beside the baselines."""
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
    # A shell expands `--runs runs/*` to several folders, and the second is then read as the argument `train`.
    if train and runs and Path(train).is_dir():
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

    training_folder = result.folder  # It is `None` if nothing was trained.
    report_folder = training_folder or out
    if report_folder and not as_json:
        page = Path(report_folder, "report.html")
        if page.exists():  # If it could not be written, `benchmark` has warned of that.
            say(f"Report: {page}")
    if training_folder:
        _require_complete_runs(training_folder)
