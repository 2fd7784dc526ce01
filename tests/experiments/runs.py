"""Benchmark runs for tests: recordings that are written by hand, and real runs that learn nothing."""

from unittest.mock import patch

import throwdown_env as td
from throwdown_env.experiments.recording import Identity, Recording
from throwdown_env.experiments.suites import find_suite

ALGORITHM = Identity("mine:train", {}, {"the module mine": "0123"})


def write_run(folder, task="small", seed=0, figure=0.5, suite="equilibrium", **changes):
    found = find_suite(suite)
    (task,) = found.tasks_named(task)
    rows = [{"steps": task.budget // 2, task.metric: 2 * figure}, {"steps": task.budget, task.metric: figure}]
    values = {"name": "mine", "game": task.game, "seed": seed, "budget": task.budget, "metric": task.metric}
    values |= {"suite": found.full_name, "task": task.name, "algorithm": ALGORITHM, "status": "complete"}
    values |= {"measurements": [row | {"mean_return": 0.0} for row in rows]}
    folder.mkdir(parents=True)
    Recording(**values | changes).write(folder)
    return folder


def on_small(train, out, seeds=1, **arguments):
    """Benchmark it on the smallest task, without the seconds that the report takes to draw."""
    with patch("throwdown_env.experiments.benchmark._write_own_report"):
        return td.benchmark("equilibrium", train, tasks="small", seeds=seeds, out=out, **arguments)


def own_entries(result, task=0):
    return [entry for entry in result.tasks[task].entries if not entry.baseline]
