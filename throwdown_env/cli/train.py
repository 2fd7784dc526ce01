"""The commands that make training runs and compare them: `train` and `compare`."""

import math
import shlex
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
    setting_pairs,
    showing_progress,
)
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
    from throwdown_env.evaluation.measures import METRICS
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

    arguments = recipe_settings(setting_pairs(settings or []), resolved)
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
