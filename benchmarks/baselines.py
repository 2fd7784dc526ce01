"""Train the suites' stored baselines, and tune them. Each finished task of an entry is stored at once.

It runs them through `td.benchmark`, as a user would.
"""

import argparse
import json
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

import throwdown_env as td
from benchmarks.candidates import FOR_EQUILIBRIUM, FOR_MIXING, LEARNING_RATES, Settings
from benchmarks.machine import RESULTS
from throwdown_env.experiments.entries import BASELINES
from throwdown_env.experiments.suites import FIRST_TUNING_SEED, REGRET_PER_PAIR, USUAL_SEEDS, Suite, Task, find_suite
from throwdown_env.support.files import write_atomically

SCRIPTS = Path(__file__).parents[1] / "train"
_SELF_PLAY = {"ppo": "self_play.py:ppo", "mmd": "self_play.py:mmd", "nfsp": "nfsp.py:nfsp"}
ENTRIES = {
    "equilibrium": _SELF_PLAY,
    "mixing": _SELF_PLAY | {"rnad": "rnad.py:rnad", "psro": "psro.py:psro"},
    "memory": {
        "lstm": "sequence_models.py:lstm",
        "gru": "sequence_models.py:gru",
        "transformer": "sequence_models.py:transformer",
        "linear-attention": "sequence_models.py:linear_attention",
        "linear-attention-flat": "sequence_models.py:linear_attention_flat",
    },
}
NOT_TUNED = "linear-attention-flat"  # It shows what the view is worth.
ONLY_ON = {NOT_TUNED: ["labels-6x6"], "psro": ["six", "drawn"]}  # A mixture has no exact figure on `eight`.
MORE_SEEDS = {"reward-6x6": 5, "six": 10, "eight": 5, "drawn": 5}  # The seeds of these tasks lie far apart.


@contextmanager
def _updating(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the content of a JSON file, and write it back as the block has changed it."""
    with FileLock(Path(tempfile.gettempdir()) / "throwdown-baselines.lock"):  # One command may run on each core.
        stored = json.loads(path.read_text()) if path.exists() else {"format_version": 1}
        yield stored
        one_line_a_run = json.dumps(stored, separators=(",", ":")).replace('{"format', '\n{"format')
        write_atomically(path, one_line_a_run + "\n")


def _own_entry(result: td.Benchmark) -> td.Entry:
    (task,) = result.tasks
    (entry,) = [entry for entry in task.entries if not entry.baseline]
    if entry.failures:
        raise SystemExit(str(result))
    return entry


def run_entry(suite: Suite, task: str, name: str, out: Path, **arguments: Any) -> td.Entry:
    """Train one baseline on one task, or go on with the runs that are in `out`."""
    script = str(SCRIPTS / ENTRIES[suite.name][name])
    result = td.benchmark(suite.name, script, tasks=task, name=name, out=out, resume=out.exists(), **arguments)
    entry = _own_entry(result)
    print(name, task, arguments, entry.values, flush=True)
    return entry


def try_settings(suite: Suite, task: str, name: str, settings: Settings, runs: Path) -> td.Entry:
    """Make one tuning run. It needs no curve, so it measures only once."""
    out = runs / "tuning" / "-".join([name, task, *(f"{key}={value}" for key, value in settings.items())])
    return run_entry(suite, task, name, out, settings=settings, seed=FIRST_TUNING_SEED, seeds=1, measurements=1)


def _rounded(entry: td.Entry) -> float:
    return round(entry.values[0], 4)


def tune_for_equilibrium(suite: Suite, name: str, runs: Path) -> list[dict[str, Any]]:
    first_round, further = FOR_EQUILIBRIUM[name]
    on_small = [try_settings(suite, "small", name, settings, runs) for settings in first_round]
    rows: list[dict[str, Any]] = [{"config": entry.config, "small": _rounded(entry)} for entry in on_small]
    best_first = sorted(range(len(rows)), key=lambda index: rows[index]["small"])
    for index in best_first[:2]:
        rows[index]["hidden"] = _rounded(try_settings(suite, "hidden", name, first_round[index], runs))
    for settings in further:
        entry = try_settings(suite, "hidden", name, settings, runs)
        rows.append({"config": entry.config, "hidden": _rounded(entry)})
    return rows


def tune_for_memory(suite: Suite, name: str, runs: Path) -> list[dict[str, Any]]:
    rows = []
    for rate in LEARNING_RATES:
        row = {"learning_rate": rate}
        for task in ("reward-2x4", "labels-6x6"):
            row[task] = _rounded(try_settings(suite, task, name, {"learning_rate": rate}, runs))
        rows.append(row)
    return rows


def tune_for_mixing(suite: Suite, name: str, runs: Path) -> list[dict[str, Any]]:
    rows = []
    for settings in FOR_MIXING[name]:
        entry = try_settings(suite, "six", name, settings, runs)
        rows.append({"settings": settings, "six": _rounded(entry)})
    return rows


def tune(suite: Suite, name: str, runs: Path, results: Path) -> None:
    """Tune one baseline, and store every try's figure."""
    search = {"equilibrium": tune_for_equilibrium, "memory": tune_for_memory, "mixing": tune_for_mixing}[suite.name]
    rows = search(suite, name, runs)
    with _updating(results / "tuning.json") as stored:
        stored.setdefault(suite.name, {})[name] = rows


def tuned_settings(suite: Suite, name: str) -> Settings:
    """Return what a baseline is given beside its script's defaults, which were tuned for the other suites."""
    if suite.name != "mixing":
        return {}
    rows = json.loads((RESULTS / "tuning.json").read_text()).get(suite.name, {}).get(name)
    if rows is None:
        raise SystemExit(f"{name} is not tuned for {suite.name}: run this command with --tune {RESULTS} first.")
    best = min(rows, key=lambda row: row["six"])
    return best["settings"]


def entries_of(suite: Suite, task: Task) -> list[str]:
    """List the baselines that are stored on this task."""
    return [name for name in ENTRIES[suite.name] if name not in ONLY_ON or task.name in ONLY_ON[name]]


class Argmax:
    """This deterministic policy takes an agent's likeliest action."""

    def __init__(self, agent: td.Agent) -> None:
        self._agent = agent

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        likeliest = self._agent.probabilities(observations, masks).argmax(1)
        return np.eye(masks.shape[1])[likeliest]


def references(suite: Suite, task: Task) -> dict[str, float]:
    """Measure the agents that were built or helped by hand."""

    def figure_of(agent: Any) -> float:
        return _own_entry(td.benchmark(suite.name, tasks=task.name, agent=agent)).values[0]

    figures = {name: figure_of(name) for name in task.references}
    if task.metric == REGRET_PER_PAIR:
        with tempfile.TemporaryDirectory() as scratch:
            board = td.train(task.game, network="board", seed=0, out=scratch).policy
        return {"board": figure_of(board)} | dict(sorted(figures.items()))
    if suite.name == "mixing":
        return dict(sorted(figures.items(), key=lambda item: item[1]))
    # Of the handcrafted agents, the table shows only the best one beside `random`.
    best = min(figures.keys() - {"random", "ppo"}, key=figures.__getitem__)
    shipped = {}
    if "ppo" in figures:
        shipped["shipped ppo"] = figures["ppo"]
        shipped["shipped ppo's argmax"] = figure_of(Argmax(td.make_agent("ppo", task.game)))
    return shipped | {name: figures[name] for name in (best, "random")}


def store_entry(suite: Suite, task: Task, name: str, first_seed: int, runs: Path, store: Path) -> None:
    """Train a baseline's seeds from `first_seed` on, and store them beside its stored lower ones."""
    n_seeds = MORE_SEEDS.get(task.name, USUAL_SEEDS) - first_seed
    out = runs / suite.name / f"{name}-{task.name}"
    entry = run_entry(suite, task.name, name, out, settings=tuned_settings(suite, name), seed=first_seed, seeds=n_seeds)
    # The stored runs leave out the digest of their script, which a new comment would change. `--verify` shows instead
    # that the script still gives them.
    recordings = [json.loads(Path(run, "recording.json").read_text()) | {"algorithm": None} for run in entry.runs]
    with _updating(store) as stored:
        entries = stored["tasks"][task.name]["entries"]
        kept = [run for run in entries.get(name, []) if run["seed"] not in entry.seeds and run["seed"] < first_seed]
        if any(run["config"] != entry.config for run in kept):
            raise SystemExit(
                f"The stored runs of {name} on {task.name} have another config, so these cannot join them."
            )
        entries[name] = kept + recordings


def verify(suite: Suite, task: Task, name: str, store: Path) -> None:
    """Train seed 0 again, and compare its figure with the stored one."""
    settings = tuned_settings(suite, name)
    with tempfile.TemporaryDirectory() as scratch:
        entry = run_entry(suite, task.name, name, Path(scratch, "run"), settings=settings, seeds=1, measurements=1)
    (now,) = entry.values
    first_run = json.loads(store.read_text())["tasks"][task.name]["entries"][name][0]
    stored = first_run["measurements"][-1][task.metric]
    print(f"{name} on {task.name}: stored {stored!r}, and now {now!r}")
    if not math.isclose(stored, now, rel_tol=1e-9):
        raise SystemExit("They differ. That is expected only on another processor or version of torch.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=ENTRIES)
    parser.add_argument("--task", nargs="+")
    parser.add_argument("--entry", nargs="*", help="with no names, measure only the references")
    parser.add_argument("--seed", type=int, default=0, help="keep the stored runs with lower seeds than this")
    parser.add_argument("--runs", type=Path, default=Path("runs/baselines"), help="it goes on from the runs here")
    parser.add_argument("--store", type=Path, default=BASELINES)
    parser.add_argument("--tune", type=Path, metavar="RESULTS", help="tune, and write tuning.json into this folder")
    parser.add_argument("--verify", action="store_true", help="train seed 0, and compare it with the stored run")
    args = parser.parse_args()
    suite = find_suite(args.suite)
    names = list(ENTRIES[suite.name]) if args.entry is None else args.entry
    store = args.store / f"{suite.full_name}.json"

    if args.tune:
        for name in names:
            if name != NOT_TUNED:
                tune(suite, name, args.runs, args.tune)
        return

    for task in suite.tasks_named(args.task):
        if not args.entry and not args.verify:
            figures = references(suite, task)
            with _updating(store) as stored:
                stored["tasks"][task.name]["references"] = figures
        for name in names:
            if name not in entries_of(suite, task):
                continue
            if args.verify:
                verify(suite, task, name, store)
            else:
                store_entry(suite, task, name, args.seed, args.runs, store)


if __name__ == "__main__":
    main()
