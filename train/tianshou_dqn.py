"""This script is masked multi-agent DQN in self-play with Tianshou. One network plays all seats.

Run: python train/tianshou_dqn.py [--game GAME] [--seconds S] [--seed N]    (extra: tianshou)
"""

import argparse
import logging
import time
from typing import NamedTuple

import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import throwdown_env as td
from throwdown_env.adapters.tianshou import SeatReplayBuffer, as_policy

N_ENVS = 32
STEPS_PER_ROUND = 8  # Each round plays this many moves in each env, and then makes as many updates.


class Setup(NamedTuple):
    """A setup has one DQN, the algorithm that lets it play every seat, and the collector of its games."""

    dqn: DQN
    algorithm: MultiAgentOffPolicyAlgorithm  # It gives every seat to that one DQN.
    collector: Collector


def build(game: str, seed: int) -> Setup:
    env = PettingZooEnv(td.make(game))
    n_inputs = env.observation_space["observation"].shape
    model = Net(state_shape=n_inputs, action_shape=env.action_space.n, hidden_sizes=[64, 64])
    policy = DiscreteQLearningPolicy(model=model, action_space=env.action_space, eps_training=0.4)
    dqn = DQN(policy=policy, optim=AdamOptimizerFactory(lr=2e-3), gamma=1.0, target_update_freq=30)
    algorithm = MultiAgentOffPolicyAlgorithm(algorithms=[dqn] * len(env.agents), env=env)

    envs = DummyVectorEnv([lambda: PettingZooEnv(td.make(game))] * N_ENVS)
    envs.seed(seed)
    buffer = SeatReplayBuffer(50_000, N_ENVS)
    collector = Collector(algorithm, envs, buffer, exploration_noise=True)
    collector.reset()
    return Setup(dqn, algorithm, collector)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="pairing")
    parser.add_argument("--seconds", type=float, default=25)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    logging.getLogger("tianshou.data.stats").setLevel(logging.ERROR)  # It warns of every return with several seats.
    np.random.seed(args.seed)  # noqa: NPY002  Tianshou explores with the global generator.
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)
    dqn, algorithm, collector = build(args.game, args.seed)

    deadline = time.monotonic() + args.seconds
    # The first does not reach the policy that it wraps, which explores only within a training step.
    with policy_within_training_step(algorithm.policy), policy_within_training_step(dqn.policy):
        while time.monotonic() < deadline:
            collector.collect(n_step=STEPS_PER_ROUND * N_ENVS)
            for _ in range(STEPS_PER_ROUND):
                algorithm.update(collector.buffer, sample_size=256)

    agent = as_policy(dqn, preprocess=lambda observations: observations)  # No wrapper changed the observations.
    evaluation = td.evaluate(args.game, agent, optimum=False)
    for match in evaluation.by_opponent:
        half_width = match.ci95[1] - match.mean_return
        print(f"against {match.opponent!s:<9} {match.mean_return:+.3f} ± {half_width:.3f}")


if __name__ == "__main__":
    main()
