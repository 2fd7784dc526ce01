"""This script tunes `td.train` with Ray Tune, on this machine or on a Ray cluster. It needs the extras train and rllib.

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

# Any hyperparameter of `td.train` may stand here: `throwdown list` shows them. One number holds a schedule constant.
SPACE = {"learning_rate": tune.qloguniform(3e-4, 1e-2, 1e-4), "entropy": tune.qloguniform(0.02, 0.5, 0.001)}


def report(progress: td.Progress) -> None:
    """Pass a run's measurement on to Tune, without what was not measured."""
    measured = {name: value for name, value in progress.metrics.items() if math.isfinite(value)}
    tune.report(measured)


def trial(drawn: dict[str, Any], fixed: dict[str, Any], finished: Queue) -> None:
    """Train one run, on any node, and send its files back. `drawn` and `fixed` are keywords of `td.train`."""
    files = {}
    with tempfile.TemporaryDirectory() as scratch:
        run = td.train(**fixed, **drawn, out=scratch, callback=report)
        for path in run.folder.rglob("*"):
            if path.is_file():
                files[path.relative_to(run.folder)] = path.read_bytes()
    trial_id = tune.get_context().get_trial_id()
    finished.put((trial_id, files))


class Collect(tune.Callback):
    """This callback stores each run as soon as it ends, so that a sweep that is cut short keeps those."""

    def __init__(self, finished: Queue, out: Path) -> None:
        self.finished = finished
        self.out = out

    def on_trial_complete(self, *_: object, **__: object) -> None:
        while not self.finished.empty():
            trial_id, files = self.finished.get()
            # `run.json` marks a folder as a run, so it is written last.
            for relative_path in sorted(files, key=lambda path: path.name == "run.json"):
                path = self.out / trial_id / relative_path
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files[relative_path])


def start_ray(address: str | None) -> None:
    """Join the cluster at this address. Without one, start Ray on this machine alone."""
    if address:
        ray.init(address=address)
    else:
        # Ray is told that there are no accelerators, and to use the loopback address.
        ray.init(
            address="local", num_gpus=0, resources={"TPU": 0}, include_dashboard=False, _node_ip_address="127.0.0.1"
        )


def sweep(args: argparse.Namespace, self_play: bool, out: Path) -> "tune.ResultGrid":
    """Run all trials, and store their run folders in `out/runs`."""
    fixed = {"game": args.game, "self_play": self_play, "steps": args.steps}
    seeds = list(range(args.seed, args.seed + args.seeds))
    finished = Queue(actor_options={"num_cpus": 0})
    tuner = tune.Tuner(
        lambda config: trial(config, fixed, finished),
        param_space=SPACE | {"seed": tune.grid_search(seeds)},
        tune_config=tune.TuneConfig(
            num_samples=args.samples,
            # With `constant_grid_search`, all seeds get the same drawn setting.
            search_alg=BasicVariantGenerator(constant_grid_search=True, random_state=args.seed),
        ),
        run_config=tune.RunConfig(
            name="tune",
            storage_path=str(out),
            callbacks=[Collect(finished, out / "runs")],
            failure_config=tune.FailureConfig(max_failures=1),  # A run whose node is lost starts again.
            verbose=1,
        ),
    )
    return tuner.fit()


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
        n_seats = len(td.make(args.game).possible_agents)
    except ThrowdownError as error:
        parser.error(str(error))

    start_ray(args.address)
    try:
        results = sweep(args, self_play=n_seats > 1, out=out)
    finally:
        ray.shutdown()

    if (out / "runs").exists():
        print(td.compare(out / "runs", out=out))
        print(f"Report: {out / 'report.html'}")
    n_unfinished = len(results) - results.num_terminated
    if n_unfinished > 0:
        sys.exit(f"{n_unfinished} of {len(results)} runs did not finish")


if __name__ == "__main__":
    main()
