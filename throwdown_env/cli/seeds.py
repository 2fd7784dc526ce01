"""What `throwdown train --seeds` prints."""

import math
import shlex
from typing import Any

import numpy as np

from throwdown_env.cli.terminal import print_blocks, print_json
from throwdown_env.experiments.stored_runs import METRICS
from throwdown_env.support.display import Table, signed
from throwdown_env.support.statistics import interval
from throwdown_env.training.results import TrainingRun


def _last(run: TrainingRun, metric: str) -> float:
    return run.metrics[-1].get(metric, math.nan) if run.metrics else math.nan


def _summary(runs: list[TrainingRun]) -> dict[str, dict[str, Any]]:
    """For each metric that all runs ended with: its mean, and Student's 95% interval over the seeds."""
    values = {metric: np.array([_last(run, metric) for run in runs]) for metric in METRICS if runs}
    return {
        metric: {"mean": float(each.mean()), "ci95": interval(each) if len(each) > 1 else None, "seeds": len(each)}
        for metric, each in values.items()
        if np.isfinite(each).all()
    }


def _shown(metric: str, value: float) -> str:
    return signed(value) if metric == "mean_return" else f"{value:.4f}"


def print_runs(runs: list[TrainingRun], as_json: bool) -> None:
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
