"""Train the suites' stored baselines, and tune them. Each finished task of an entry is stored at once."""

import argparse
import json
import math
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from filelock import FileLock

import throwdown_env as td
from throwdown_env.experiments.leaderboard import BASELINES
from throwdown_env.experiments.recorder import measure, read_recording
from throwdown_env.experiments.suites import SUITES, Suite, Task, find_suite
from throwdown_env.support.files import write_atomically
from train import nfsp, self_play, sequence_models

ENTRIES = {
    "equilibrium": {"ppo": "self_play.py:ppo", "mmd": "self_play.py:mmd", "nfsp": "nfsp.py:nfsp"},
    "memory": {
        "lstm": "sequence_models.py:lstm",
        "transformer": "sequence_models.py:transformer",
        "linear-attention": "sequence_models.py:linear_attention",
        "linear-attention-flat": "sequence_models.py:linear_attention_flat",
    },
}
ONLY_ON = {"linear-attention-flat": "labels-6x6"}  # It shows what the hand-made token is worth, and is not tuned.
TUNING_SEED = 100
_FIRST_NFSP = replace(nfsp.NFSP, target_rate=0.02, replay_size=200_000)
_LOWER_ENTROPY = {"first_entropy": 0.2, "last_entropy": 0.02}
_FOR_BOTH: list[dict[str, Any]] = [
    {"minibatch_size": 500, "gae_lambda": 0.8, "learning_rate": rate, "epochs": epochs, **entropy}
    for rate, epochs in ((5e-3, 1), (2.5e-3, 2), (5e-3, 2))
    for entropy in ({"first_entropy": 0.3, "last_entropy": 0.03}, _LOWER_ENTROPY)
]
# Six configs each on `small`. The best two go on to `hidden`, where the best is chosen.
CANDIDATES: dict[str, tuple[Callable[..., None], list[Any]]] = {
    "ppo": (self_play.train, [replace(self_play.PPO, **each) for each in _FOR_BOTH]),
    "mmd": (self_play.train, [replace(self_play.MMD, **each) for each in _FOR_BOTH]),
    "nfsp": (
        nfsp.train,
        [
            replace(_FIRST_NFSP, anticipation=share, q_learning_rate=rate, average_learning_rate=rate)
            for share in (0.1, 0.25, 0.5)
            for rate in (1e-3, 3e-3)
        ],
    ),
}
_SECOND_ROUND: list[dict[str, Any]] = [
    {"first_entropy": 0.25, "last_entropy": 0.02, "epochs": 3, **each}
    for each in ({"learning_rate": 1.5e-3}, {"learning_rate": 2.5e-3, "minibatch_size": 1000, "gae_lambda": 0.9})
]
_FOR_NFSP = {"anticipation": 0.25, "q_learning_rate": 3e-3, "average_learning_rate": 3e-3}
# Two more for each, on `hidden` alone.
FURTHER = {
    "ppo": _SECOND_ROUND,
    "mmd": _SECOND_ROUND,
    "nfsp": [_FOR_NFSP | {"target_rate": 0.1, "replay_size": 50_000}, _FOR_NFSP | {"reservoir_size": 200_000}],
}


def _update(path: Path, change: Callable[[dict[str, Any]], Any]) -> None:
    with FileLock(Path(tempfile.gettempdir()) / "throwdown-baselines.lock"):  # One call may run on each core.
        stored = json.loads(path.read_text()) if path.exists() else {"format_version": 1}
        change(stored)
        write_atomically(path, json.dumps(stored, separators=(",", ":")).replace('{"format', '\n{"format') + "\n")


def _last_figure(train: Callable[..., None], task: Task, config: Any) -> float:
    """Tuning needs no curve, so it measures only once."""
    latest: dict[str, Any] = {}
    run = SimpleNamespace(game=task.game, budget=task.budget, seed=TUNING_SEED, config={})
    run.oracle = td.make_oracle(task.game) if task.allows_labels else None
    run.log = lambda steps, policy, **_: latest.update(policy=policy)
    train(run, config=config)
    figure = measure(task, latest["policy"])[0][task.metric]
    print(task.name, config, figure, flush=True)
    return round(figure, 4)


def tune(name: str, results: Path) -> None:
    torch.set_num_threads(1)
    (train, configs), (small, hidden) = CANDIDATES[name], SUITES[0].tasks[:2]
    rows = [{"config": vars(config), "small": _last_figure(train, small, config)} for config in configs]
    for row, config in sorted(zip(rows, configs, strict=True), key=lambda pair: pair[0]["small"])[:2]:
        row["hidden"] = _last_figure(train, hidden, config)
    for config in (replace(configs[0], **each) for each in FURTHER[name]):
        rows.append({"config": vars(config), "hidden": _last_figure(train, hidden, config)})
    _update(results / "tuning.json", lambda stored: stored.update({name: rows}))


def tune_sequence_model(name: str, results: Path) -> None:
    """The same three learning rates for each, on the smallest task of each track."""
    torch.set_num_threads(1)
    train = partial(sequence_models.train, layer=sequence_models.BASELINES[name][0])
    rows = [
        {"learning_rate": rate}
        | {
            task.name: _last_figure(train, task, sequence_models.Config(learning_rate=rate))
            for task in SUITES[1].tasks_named(["reward-2x4", "labels-6x6"])
        }
        for rate in (1e-3, 2e-3, 4e-3)
    ]
    _update(results / "tuning.json", lambda stored: stored.update({name: rows}))


def references(task: Task) -> dict[str, float]:
    """Of the handcrafted agents, `random` and the best other one; and our own network with features built by hand."""
    figures = {name: measure(task, name, allows_any_view=True)[0][task.metric] for name in task.references}
    if task.metric == "regret_per_pair":
        with tempfile.TemporaryDirectory() as scratch:
            board = td.train(task.game, network="board", seed=0, out=scratch).policy
        return {"board": measure(task, board)[0][task.metric]} | dict(sorted(figures.items()))
    kept = min(figures.keys() - {"random", "ppo"}, key=figures.__getitem__), "random"
    return ({"shipped ppo": figures["ppo"]} if "ppo" in figures else {}) | {name: figures[name] for name in kept}


def train_entry(suite: Suite, task: Task, name: str, runs: Path, seeds: int = 3) -> list[dict[str, Any]]:
    out, code = runs / suite.name / name, f"{Path(self_play.__file__).parent}/{ENTRIES[suite.name][name]}"
    out = out.with_name(f"{name}-{task.name}")
    result = td.benchmark(suite.name, code, tasks=task.name, name=name, seeds=seeds, out=out, resume=out.exists())
    print(result, flush=True)
    recordings = [read_recording(out / task.name / f"seed-{seed}") for seed in range(seeds)]
    assert all(each["status"] == "complete" for each in recordings)
    return recordings


def _store(task: Task, part: str, values: dict[str, Any], stored: dict[str, Any]) -> None:
    stored["tasks"][task.name][part] |= values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=ENTRIES)
    parser.add_argument("--task", nargs="+")
    parser.add_argument("--entry", nargs="*", help="with no names, measure only the references")
    parser.add_argument("--runs", type=Path, default=Path("runs/baselines"), help="it goes on from the runs here")
    parser.add_argument("--store", type=Path, default=BASELINES)
    parser.add_argument("--tune", type=Path, metavar="RESULTS", help="tune, and write tuning.json into this folder")
    parser.add_argument("--verify", action="store_true", help="train seed 0, and compare it with the stored run")
    args = parser.parse_args()
    suite = find_suite(args.suite)
    names, path = (
        list(ENTRIES[suite.name]) if args.entry is None else args.entry,
        args.store / f"{suite.full_name}.json",
    )
    for name in (each for each in names if args.tune and each not in ONLY_ON):
        (tune if suite.name == "equilibrium" else tune_sequence_model)(name, args.tune)
    for task in () if args.tune else suite.tasks_named(args.task):
        if not args.entry and not args.verify:
            _update(path, partial(_store, task, "references", references(task)))
        for name in (each for each in names if ONLY_ON.get(each, task.name) == task.name):
            if not args.verify:
                _update(path, partial(_store, task, "entries", {name: train_entry(suite, task, name, args.runs)}))
                continue
            with tempfile.TemporaryDirectory() as scratch:
                again = train_entry(suite, task, name, Path(scratch), seeds=1)[0]
            first = json.loads(path.read_text())["tasks"][task.name]["entries"][name][0]
            figures = [each["measurements"][-1][task.metric] for each in (first, again)]
            print(f"{name} on {task.name}: stored {figures[0]!r}, and now {figures[1]!r}")
            if not math.isclose(*figures, rel_tol=1e-9):
                raise SystemExit("They differ. That is expected only on another processor or version of torch.")


if __name__ == "__main__":
    main()
