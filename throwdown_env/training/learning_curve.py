"""This module draws the learning curve of one run, from its metrics."""

import math
from collections.abc import Mapping, Sequence

from throwdown_env.evaluation.measures import EXPLOITABILITY
from throwdown_env.reports.plots import Line, Panel, curves
from throwdown_env.training.config import Config
from throwdown_env.training.run_folder import REGRET_COLUMNS, RETURN_COLUMNS, Metrics


def _line(metrics: Metrics, columns: Sequence[str]) -> Line:
    """Make the line of one measure. `columns` name its mean, and then the ends of its interval if it has one."""
    mean_column, *interval_columns = columns
    steps = []
    means = []
    intervals = []
    for row in metrics:
        mean = row.get(mean_column, math.nan)
        if math.isnan(mean):
            continue
        steps.append(row["steps"])
        means.append(mean)
        if interval_columns:
            intervals.append([row[column] for column in interval_columns])
    return Line("learner, with 95% interval", steps, means, intervals)


def _panels(metrics: Metrics, references: Mapping[str, float]) -> list[Panel]:
    """Make the panel of the return, and under it that of the distance from perfect play if any row has it."""
    returns = _line(metrics, RETURN_COLUMNS)
    panels = [Panel("mean return", is_loss=False, lines=[returns], references=references)]
    for columns in ([EXPLOITABILITY], REGRET_COLUMNS):
        distances = _line(metrics, columns)
        if distances.steps:
            panels.append(Panel(columns[0], is_loss=True, lines=[distances]))
            break
    return panels


def learning_curve(config: Config, metrics: Metrics, references: Mapping[str, float]) -> bytes:
    """Draw the curve as a PNG. `references` are returns to compare with, by name."""
    title = config.game.name
    if config.evaluation_opponents:
        title += f" against {', '.join(config.evaluation_opponents)}"
    return curves(title, _panels(metrics, references))
