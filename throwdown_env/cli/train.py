"""The commands that make training runs and compare them: `train`, `compare` and `benchmark`."""

import math
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from throwdown_env.cli.terminal import (
    AGENT_HELP,
    AsJson,
    GameText,
    checked_game,
    exiting_on_signals,
    expanded,
    print_blocks,
    print_json,
    print_result,
    say,
    showing_progress,
)
from throwdown_env.errors import InputError
from throwdown_env.support.display import Table, signed

if TYPE_CHECKING:
    from throwdown_env.training.results import TrainingRun
Runs = Annotated[list[str], typer.Argument(metavar="RUN...", help="A run's folder, or a folder that holds runs.")]
CompareOut = Annotated[
    Path | None,
    typer.Option(metavar="DIR", callback=expanded, help="Write the curves, CSV, JSON and an HTML report here."),
]


def _last(run: "TrainingRun", metric: str) -> float:
    return run.metrics[-1].get(metric, math.nan) if run.metrics else math.nan


def _summary(runs: list["TrainingRun"]) -> dict[str, dict[str, Any]]:
    """For each metric that all runs ended with: its mean, and Student's 95% interval over the seeds."""
    from throwdown_env.experiments.stored_runs import METRICS
    from throwdown_env.support.statistics import interval

    values = {metric: np.array([_last(run, metric) for run in runs]) for metric in METRICS if runs}
    return {
        metric: {"mean": float(each.mean()), "ci95": interval(each) if len(each) > 1 else None, "seeds": len(each)}
        for metric, each in values.items()
        if np.isfinite(each).all()
    }


def _shown(metric: str, value: float) -> str:
    return signed(value) if metric == "mean_return" else f"{value:.4f}"


def print_runs(runs: list["TrainingRun"], as_json: bool) -> None:
    summary = _summary(finished := [run for run in runs if run.finished])
    if as_json:
        print_json({"runs": [run.summary() for run in runs], "summary": summary})
    elif finished:
        header = ["seed", "steps", "seconds", *(metric.replace("_", " ") for metric in summary)]
        rows = [
            [run.seed, f"{run.steps:,}", f"{run.seconds:.0f}", *(_shown(name, _last(run, name)) for name in summary)]
            for run in finished
        ]
        if len(finished) > 1:
            rows.append(["mean", "", "", *(_shown(name, each["mean"]) for name, each in summary.items())])
            rows.append(["95% CI", "", "", *(f"±{each['ci95'][1] - each['mean']:.4f}" for each in summary.values())])
        command = shlex.join(["throwdown", "compare", str(runs[0].folder.parent)])
        print_blocks(Table(header, rows, range(len(header))), "", f"For their curves: {command}")


def _pairs(texts: list[str]) -> list[tuple[str, str]]:
    for text in texts:
        if "=" not in text:
            raise InputError(f"cannot read --set {text!r}: write KEY=VALUE, as in entropy=0.2:0.05")
    return [(key.strip(), value.strip()) for key, _, value in (text.partition("=") for text in texts)]


def train_command(
    game: GameText,
    opponent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AGENT",
            help=f"{AGENT_HELP} Repeat to draw one for each game. Default: all five pickers, or greedy.",
        ),
    ] = None,
    self_play: Annotated[
        bool,
        typer.Option(
            "--self-play",
            help="The learner takes all seats; with opponents or past copies, in half the games.",
        ),
    ] = False,
    past_copies: Annotated[
        int | None,
        typer.Option(metavar="N", help="With --self-play: also play this many earlier copies of the learner."),
    ] = None,
    network: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="mlp, or your own as file.py:name. In Memory also equivariant and memoryless, and without recall "
            "board, attention and lstm. Default: the game's own.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A field of the recipe, which `throwdown list` shows. Repeatable."
        ),
    ] = None,
    device: Annotated[str, typer.Option(metavar="D", help="The torch device that the network learns on.")] = "cpu",
    steps: Annotated[int | None, typer.Option(metavar="N", help="Stop after this many more learner steps.")] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Stop after this many more seconds of training.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="With --steps, fixes the agent. Default: drawn, and recorded."),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Make this many runs, from --seed on, in --out/seed-N.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="With --seeds: how many run at once.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", callback=expanded, help="The run folder. Default: a new one in runs/.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    snapshots: Annotated[bool, typer.Option("--snapshots", help="Keep the agent of every measurement.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train an agent with masked PPO, and show how it does."""
    resolved = checked_game(game, opponent or [])
    from throwdown_env.training.config import recipe_settings
    from throwdown_env.training.entry import SeedsFailedError, train

    arguments = recipe_settings(_pairs(settings or []), resolved)
    arguments |= {"opponent": opponent, "self_play": self_play, "past_copies": past_copies, "network": network}
    arguments |= {"steps": steps, "seconds": seconds, "seed": seed, "seeds": seeds, "jobs": jobs}
    arguments |= {"out": out, "resume": resume, "snapshots": snapshots, "device": device}
    with exiting_on_signals():
        try:
            with showing_progress():
                result = train(resolved, **arguments)
        except SeedsFailedError as error:
            print_runs(error.runs, as_json)
            raise
        if isinstance(result, list):
            print_runs(result, as_json)
        elif as_json:
            print_json(result.summary())
        elif result.finished:
            print_result(result)


def compare_command(runs: Runs, out: CompareOut = None, as_json: AsJson = False) -> None:
    """Compare training runs, with intervals over seeds."""
    from throwdown_env.experiments.comparison import compare

    print_result(compare(runs, out), as_json)
    if out and not as_json:
        say(f"Report: {out / 'report.html'}")


def _list_suites(as_json: bool) -> None:
    from throwdown_env.experiments.suites import LABELS, SUITES

    if as_json:
        print_json(
            {
                "suites": [
                    {"suite": suite.full_name, "purpose": suite.purpose, "tasks": list(map(asdict, suite.tasks))}
                    for suite in SUITES
                ]
            }
        )
        return
    for suite in SUITES:
        rows = [[task.name, task.game, f"{task.budget:,}", LABELS[task.metric]] for task in suite.tasks]
        print_blocks(f"{suite.name}: {suite.purpose}", Table(["task", "game", "steps", "measure"], rows, [2]), "")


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
    name: Annotated[str | None, typer.Option(metavar="N", help="The name of your entry.")] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Runs on each task.")] = 3,
    jobs: Annotated[int, typer.Option(metavar="N", help="How many run at once.")] = 1,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", callback=expanded, help="For the report. Training defaults to runs/."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Keep the complete runs in --out, and do the rest.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run your algorithm on a suite of tasks, and see it among the baselines."""
    from throwdown_env.experiments.suites import SUITES, find_suite

    if suite is None:
        if task or agent or name or out or resume:
            raise InputError(f"name a suite: {', '.join(each.name for each in SUITES)}")
        _list_suites(as_json)
        return
    find_suite(suite).tasks_named(task or None)
    from throwdown_env.experiments.benchmark import benchmark

    arguments: dict[str, Any] = {
        "name": name,
        "seeds": seeds,
        "jobs": jobs,
        "out": out,
        "resume": resume,
        "agent": agent,
    }
    with exiting_on_signals():
        with showing_progress():
            result = benchmark(suite, train, tasks=task or None, **arguments)
        print_result(result, as_json)
    if (folder := result.folder or out) and not as_json and (page := Path(folder, "report.html")).exists():
        say(f"Report: {page}")
    if n_failed := sum(len(entry.failures) for each in result.tasks for entry in each.entries):
        raise InputError(
            f"not all runs are complete ({n_failed} failed). To try those again, add --out {folder} --resume"
        )
