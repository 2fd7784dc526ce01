"""This script trains masked PPO with RLlib, on this machine or on a Ray cluster. It needs the rllib extra.

Run: python train/rllib_ppo.py [--game GAME] [--opponent AGENT]... [--self-play] [--runners N] [--address HOST:PORT]
"""

import argparse
import math
import sys
import time

import throwdown_env as td
from throwdown_env.adapters.rllib import as_policy, ppo_config

# isort: split
# After the adapter, which says how to install them.
import ray
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.ppo import PPOConfig

PICKERS = ["first", "random", "max", "just_max", "thrifty"]  # the pairing game's handcrafted agents


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="pairing")
    others = parser.add_mutually_exclusive_group()
    others.add_argument("--opponent", action="append", help="may be repeated; default: the five pickers, or greedy")
    others.add_argument("--self-play", action="store_true", help="one network plays every seat")
    parser.add_argument("--runners", type=int, default=2, help="processes that play games; 0 plays them in this one")
    parser.add_argument("--address", help="an existing Ray cluster, with this package on every node")
    parser.add_argument("--seconds", type=float, default=30, help="of training, without Ray's start")
    parser.add_argument("--steps", type=int, default=math.inf, help="stop sooner, after this many")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def make_config(args: argparse.Namespace) -> PPOConfig:
    is_pairing = td.make(args.game).metadata["name"].startswith("pairing")
    usual_opponent = PICKERS if is_pairing else "greedy"
    if args.self_play:
        opponent = None
    else:
        opponent = args.opponent or usual_opponent
    return (
        ppo_config(args.game, opponent=opponent)
        .env_runners(num_env_runners=args.runners, num_envs_per_env_runner=32)
        .rl_module(model_config={"fcnet_hiddens": [128, 128], "fcnet_activation": "relu", "vf_share_layers": False})
        .training(
            train_batch_size_per_learner=2048,
            minibatch_size=256,
            num_epochs=4,
            lr=2e-3,
            lambda_=0.9,
            entropy_coeff=0.01,
            use_kl_loss=False,
        )
        .fault_tolerance(restart_failed_env_runners=True)
        .debugging(seed=args.seed)
    )


def start_ray(address: str | None, n_runners: int) -> None:
    """Join the cluster at this address. Without one, start Ray on this machine alone."""
    if address:
        ray.init(address=address)
    else:
        # Ray is told that there are no accelerators, and to use the loopback address.
        ray.init(
            address="local",
            num_cpus=max(n_runners, 1),
            num_gpus=0,
            resources={"TPU": 0},
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
        )


def train(algorithm: Algorithm, args: argparse.Namespace) -> float:
    """Train until the steps or the seconds are spent, and return the steps per second."""
    steps = 0
    seconds = 0.0
    start = time.perf_counter()
    while steps < args.steps and seconds < args.seconds:
        result = algorithm.train()
        steps = int(result["num_env_steps_sampled_lifetime"])
        seconds = time.perf_counter() - start
        n_healthy = algorithm.env_runner_group.num_healthy_remote_workers()
        print(f"{steps} steps, {seconds:.0f} s, {n_healthy} of {args.runners} runners", file=sys.stderr)
    return steps / max(seconds, 1e-9)


def main() -> None:
    args = parse_arguments()
    config = make_config(args)

    torch.set_num_threads(1)
    start_ray(args.address, args.runners)
    try:
        algorithm = config.build_algo()
        throughput = train(algorithm, args)
        policy = as_policy(algorithm)
        algorithm.stop()
    finally:
        ray.shutdown()

    print(f"throughput: {throughput:.0f} steps/s with --runners {args.runners}")
    evaluation = td.evaluate(args.game, policy, optimum=False)
    for match in evaluation.by_opponent:
        half_width = match.ci95[1] - match.mean_return
        print(f"against {match.opponent!s:<9} {match.mean_return:+.3f} ± {half_width:.3f}")


if __name__ == "__main__":
    main()
