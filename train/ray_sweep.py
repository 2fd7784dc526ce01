"""Tune `td.train` with Ray Tune, on this machine or on a Ray cluster. Needs the extras train and rllib.

Each drawn setting is trained by self-play with every seed, on one core a run. The run folders come back to this
machine, so the nodes need no shared storage.

Run: python train/ray_sweep.py --out DIR [--game GAME] [--samples N] [--seeds N] [--steps N] [--address HOST:PORT]
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import throwdown_env as td
from throwdown_env.errors import ThrowdownError, require_extra

require_extra("rllib", "The sweep", "ray")

import ray  # noqa: E402
from ray import tune  # noqa: E402
from ray.tune.search.basic_variant import BasicVariantGenerator  # noqa: E402
from ray.util.queue import Queue  # noqa: E402

# Any field of a recipe may stand here. A number is a constant schedule.
SPACE = {"learning_rate": tune.qloguniform(3e-4, 1e-2, 1e-4), "entropy": tune.qloguniform(0.02, 0.5, 0.001)}


def report(progress: Any) -> None:
    tune.report({name: value for name, value in progress.metrics.items() if math.isfinite(value)})


def trial(config: dict[str, Any], fixed: dict[str, Any], finished: Queue) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = td.train(**fixed, **config, out=scratch, callback=report).folder
        files = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    finished.put((tune.get_context().get_trial_id(), files))


class Collect(tune.Callback):
    """Stores each run as soon as it ends, so that a sweep that is cut short keeps those."""

    def __init__(self, finished: Queue, out: Path) -> None:
        self.finished, self.out = finished, out

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        while not self.finished.empty():
            name, files = self.finished.get()
            for path, content in sorted(files.items(), key=lambda item: item[0].name == "run.json"):  # That one last.
                (self.out / name / path).parent.mkdir(parents=True, exist_ok=True)
                (self.out / name / path).write_bytes(content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="a new folder, for the runs and the report")
    parser.add_argument("--game", default="pairing-hidden:n_pieces=3,deck_size=5")
    parser.add_argument("--samples", type=int, default=4, help="settings to draw")
    parser.add_argument("--seeds", type=int, default=2, help="runs of each")
    parser.add_argument("--steps", type=int, default=500_000, help="of each run")
    parser.add_argument("--seed", type=int, default=0, help="for the draws, and the first of the runs' seeds")
    parser.add_argument("--address", help="an existing Ray cluster, with this package on every node")
    args = parser.parse_args()

    out = args.out.expanduser().absolute()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        parser.error(f"{out} exists and is not an empty folder")
    if min(args.samples, args.seeds, args.steps) < 1 or args.seed < 0:
        parser.error("--samples, --seeds and --steps must be at least 1, and --seed at least 0")
    try:
        fixed = {"game": args.game, "self_play": len(td.make(args.game).possible_agents) > 1, "steps": args.steps}
    except ThrowdownError as error:
        parser.error(str(error))

    if args.address:
        ray.init(address=args.address)
    else:
        ray.init(
            address="local", num_gpus=0, resources={"TPU": 0}, include_dashboard=False, _node_ip_address="127.0.0.1"
        )
    try:
        finished = Queue(actor_options={"num_cpus": 0})
        results = tune.Tuner(
            lambda config: trial(config, fixed, finished),
            param_space=SPACE | {"seed": tune.grid_search(list(range(args.seed, args.seed + args.seeds)))},
            tune_config=tune.TuneConfig(
                num_samples=args.samples,
                search_alg=BasicVariantGenerator(constant_grid_search=True, random_state=args.seed),
            ),
            run_config=tune.RunConfig(
                name="tune",
                storage_path=str(out),
                callbacks=[Collect(finished, out / "runs")],
                failure_config=tune.FailureConfig(max_failures=1),  # A run whose node is lost starts again.
                verbose=1,
            ),
        ).fit()
    finally:
        ray.shutdown()

    if (out / "runs").exists():
        print(td.compare(out / "runs", out=out))
        print(f"Report: {out / 'report.html'}")
    if results.num_terminated < len(results):
        sys.exit(f"{len(results) - results.num_terminated} of {len(results)} runs did not finish")


if __name__ == "__main__":
    main()
