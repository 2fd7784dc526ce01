"""The command `train` makes training runs, and `compare` sets them side by side."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
import typer

from throwdown_env.cli.arguments import AGENT_HELP, AsJson, GameArgument, checked_game, expand_home, setting_pairs
from throwdown_env.cli.progress_bar import showing_progress
from throwdown_env.cli.terminal import exiting_on_signals, print_blocks, print_json, print_result, say
from throwdown_env.support.display import Table, with_sign
from throwdown_env.support.shell import shell_words

if TYPE_CHECKING:
    from throwdown_env.support.statistics import Interval
    from throwdown_env.training.results import TrainingRun

Runs = Annotated[
    list[str], typer.Argument(metavar="RUN...", help="Name the folder of a run, or a folder that holds runs.")
]
CompareOut = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", callback=expand_home, help="Write the curves, CSV, JSON and an HTML report to this folder."
    ),
]


class _OverSeeds(NamedTuple):
    """This is the mean of one metric's final value over several runs, with its interval."""

    mean: float
    ci95: "Interval | None"  # Student's, over the seeds; `None` with only one
    seeds: int


def _final_value(run: "TrainingRun", metric: str) -> float:
    """Return the metric in the run's last measurement, or NaN if that lacks it."""
    if not run.metrics:
        return math.nan
    return run.metrics[-1].get(metric, math.nan)


def _summarize(runs: list["TrainingRun"]) -> dict[str, _OverSeeds]:
    """Return the mean and its interval, for each metric that all of these runs ended with."""
    from throwdown_env.evaluation.measures import METRICS
    from throwdown_env.support.statistics import interval

    if not runs:
        return {}
    summary = {}
    for metric in METRICS:
        values = np.array([_final_value(run, metric) for run in runs])
        if np.isfinite(values).all():
            ci95 = interval(values) if len(runs) > 1 else None
            summary[metric] = _OverSeeds(float(values.mean()), ci95, seeds=len(runs))
    return summary


def _value_text(metric: str, value: float) -> str:
    return with_sign(value) if metric == "mean_return" else f"{value:.4f}"


def _seeds_table(runs: list["TrainingRun"], summary: dict[str, _OverSeeds]) -> Table:
    """Make a table with a row for each run. Several runs also get their mean and its interval."""
    header = ["seed", "steps", "seconds"] + [metric.replace("_", " ") for metric in summary]
    rows = []
    for run in runs:
        values = [_value_text(metric, _final_value(run, metric)) for metric in summary]
        rows.append([str(run.seed), f"{run.steps:,}", f"{run.seconds:.0f}", *values])

    if len(runs) > 1:
        row_of_means = ["mean", "", ""]
        row_of_intervals = ["95% CI", "", ""]
        for metric, over_seeds in summary.items():
            assert over_seeds.ci95 is not None
            half_width = over_seeds.ci95[1] - over_seeds.mean
            row_of_means.append(_value_text(metric, over_seeds.mean))
            row_of_intervals.append(f"±{half_width:.4f}")
        rows += [row_of_means, row_of_intervals]
    return Table(header, rows, numbers=range(len(header)))


def _print_runs(runs: list["TrainingRun"], as_json: bool) -> None:
    """Print the runs of `--seeds`. The table and the means have only those that reached their budget."""
    finished = [run for run in runs if run.finished]
    summary = _summarize(finished)
    if as_json:
        summary_as_json = {metric: over_seeds._asdict() for metric, over_seeds in summary.items()}
        print_json({"runs": [run.summary() for run in runs], "summary": summary_as_json})
    elif finished:
        command = shell_words("throwdown", "compare", runs[0].folder.parent)
        print_blocks(_seeds_table(finished, summary), "", f"For their curves: {command}")


def train_command(
    game: GameArgument,
    opponent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AGENT",
            help="Train against this agent. If you repeat the flag, each episode picks one of them at random. "
            "Without --self-play, the default is first, random, max, just_max and thrifty in pairing; "
            f"first, random and greedy in matchup and sealed; and greedy in Memory. {AGENT_HELP}",
        ),
    ] = None,
    self_play: Annotated[
        bool,
        typer.Option(
            "--self-play",
            help="Let the learner take all seats. If you also give --opponent or --past-copies, "
            "it does so in half of the episodes.",
        ),
    ] = False,
    past_copies: Annotated[
        int | None,
        typer.Option(metavar="N", help="With --self-play, also train against this many earlier copies of the learner."),
    ] = None,
    network: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Train this network in place of the game's own: mlp, or yours as file.py:name. Memory also has "
            "equivariant and memoryless. With recall=false, it has board, attention and lstm too.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change a hyperparameter; `throwdown list` shows them all. You can repeat this flag.",
        ),
    ] = None,
    device: Annotated[str, typer.Option(metavar="D", help="Let the network learn on this torch device.")] = "cpu",
    steps: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Stop once the learner has made this many moves. Without --steps and --seconds, "
            "the game's default number of steps applies. With --resume, both flags count from where the run stopped.",
        ),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Stop after this many seconds of training.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The same seed and --steps give the same weights. The default is a random seed, which is recorded.",
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Make this many runs, whose seeds count up from --seed. Each gets a folder seed-N inside --out.",
        ),
    ] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="With --seeds, train this many runs at once.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", callback=expand_home, help="Write the run to this folder. The default is a new one in runs/."
        ),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    snapshots: Annotated[
        bool, typer.Option("--snapshots", help="Keep a copy of the agent each time that it is measured.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Train an agent with masked PPO, and show how it does."""
    resolved = checked_game(game, opponent or [])
    from throwdown_env.training.config import recipe_settings
    from throwdown_env.training.entry import train
    from throwdown_env.training.seeds import SeedsFailedError

    keywords = recipe_settings(setting_pairs(settings or []), resolved)
    keywords.update(
        opponent=opponent,
        self_play=self_play,
        past_copies=past_copies,
        network=network,
        steps=steps,
        seconds=seconds,
        seed=seed,
        seeds=seeds,
        jobs=jobs,
        out=out,
        resume=resume,
        snapshots=snapshots,
        device=device,
    )
    with exiting_on_signals():
        try:
            with showing_progress():
                result = train(resolved, **keywords)
        except SeedsFailedError as error:
            _print_runs(error.runs, as_json)
            raise
        if isinstance(result, list):
            _print_runs(result, as_json)
        elif as_json:
            print_json(result.summary())
        elif result.finished:  # Else a signal has stopped it, and `train` has said how to go on.
            print_result(result)


def compare_command(runs: Runs, out: CompareOut = None, as_json: AsJson = False) -> None:
    """Compare training runs, with intervals over seeds."""
    from throwdown_env.experiments.comparison import compare

    comparison = compare(runs, out)
    print_result(comparison, as_json)
    if out and not as_json:
        say(f"Report: {out / 'report.html'}")
