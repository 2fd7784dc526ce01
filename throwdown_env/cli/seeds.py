"""What `throwdown train --seeds` prints."""

import math
import shlex

from throwdown_env.cli.terminal import print_blocks, print_json
from throwdown_env.experiments.stored_runs import METRICS
from throwdown_env.support.display import Table, signed
from throwdown_env.training.results import TrainingRun


def _last(run: TrainingRun, metric: str) -> str:
    values = [row[metric] for row in run.metrics if math.isfinite(row.get(metric, math.nan))]
    return "" if not values else signed(values[-1]) if metric == "mean_return" else f"{values[-1]:.4f}"


def print_runs(runs: list[TrainingRun], as_json: bool) -> None:
    if as_json:
        print_json({"runs": [run.summary() for run in runs]})
    elif finished := [run for run in runs if run.finished]:
        metrics = [metric for metric in METRICS if any(_last(run, metric) for run in finished)]
        header = ["seed", "steps", "seconds", *(metric.replace("_", " ") for metric in metrics)]
        rows = [
            [run.seed, f"{run.steps:,}", f"{run.seconds:.0f}", *(_last(run, metric) for metric in metrics)]
            for run in finished
        ]
        command = shlex.join(["throwdown", "compare", str(runs[0].folder.parent)])
        print_blocks(Table(header, rows, range(len(header))), "", f"For their mean and its interval: {command}")
