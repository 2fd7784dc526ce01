"""PPO and magnetic mirror descent (MMD) in self-play: two baselines of the suite `equilibrium`.

Copy this file, change it, and see where it lands:

    throwdown benchmark equilibrium self_play.py:ppo --task small --name mine --jobs 2

Each keyword of `train` is a hyperparameter that `--set` can change, as in `--set learning_rate=0.003`.

MMD is after Sokota et al., "A Unified Approach to Reinforcement Learning, Quantal Response Equilibria, and Two-Player
Zero-Sum Games" (2023). A rollout here is one whole game in each place of the batch, so all games must be equally
long, as they are in this suite.
"""

from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import throwdown_env as td


class Network(nn.Module):
    """A plain MLP on the raw observation. It gives a logit for each action, and the mover's value."""

    def __init__(self, n_inputs: int, n_actions: int, width: int = 128) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(n_inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True))
        self.head = nn.Linear(width, n_actions + 1)
        nn.init.zeros_(self.head.weight)

    def logits(self, observations: Tensor) -> Tensor:
        return self.head(self.body(observations))[:, 1:]

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.head(self.body(observations))
        return outputs[:, 1:].masked_fill(~masks, -1e8).log_softmax(1), outputs[:, 0]


class Rollout(NamedTuple):
    observations: Tensor
    masks: Tensor
    actions: Tensor
    logs: Tensor  # the log-probabilities of all actions, when they were drawn
    advantages: Tensor
    returns: Tensor


@torch.no_grad()
def collect(batch: td.Batch, network: Network, gae_lambda: float) -> Rollout:
    """Play one whole game in each place of the batch, with the network in both seats."""
    observations, masks, actions, logs, seats, values, rewards = [], [], [], [], [], [], []
    done = np.array(False)
    while not done.all():
        observations.append(torch.tensor(batch.observation, dtype=torch.float32))
        masks.append(torch.tensor(batch.action_mask != 0))
        seats.append(torch.tensor(batch.player))
        log_probabilities, value = network(observations[-1], masks[-1])
        action = torch.multinomial(log_probabilities.exp(), 1)[:, 0]
        reward, done = batch.step(action.numpy())
        logs.append(log_probabilities)
        values.append(value)
        actions.append(action)
        rewards.append(torch.tensor(reward, dtype=torch.float32))

    # GAE runs along each seat's own moves, since the other seat knows other things.
    games = torch.arange(batch.n_games)
    returns = torch.empty(len(values), batch.n_games)
    future = torch.zeros_like(rewards[0])  # for each game and seat
    for t in reversed(range(len(values))):
        future += rewards[t]
        returns[t] = future[games, seats[t]]
        future[games, seats[t]] = values[t].lerp(returns[t], gae_lambda)
    return Rollout(
        observations=torch.cat(observations),
        masks=torch.cat(masks),
        actions=torch.cat(actions),
        logs=torch.cat(logs),
        advantages=returns.flatten() - torch.cat(values),
        returns=returns.flatten(),
    )


def clipped_policy_loss(logs: Tensor, steps: Rollout, clip_range: float) -> Tensor:
    ratios = (logs - steps.logs).gather(1, steps.actions[:, None])[:, 0].exp()
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    advantages = (steps.advantages - steps.advantages.mean()) / (steps.advantages.std() + 1e-8)
    return -torch.minimum(ratios * advantages, clipped * advantages).mean()


def train(
    run: td.Recorder,
    n_games: int = 1000,
    minibatch_size: int = 1000,
    epochs: int = 3,
    learning_rate: float = 2.5e-3,  # It falls to 0 in a line.
    first_entropy: float = 0.25,  # The entropy bonus's weight falls exponentially to the last.
    last_entropy: float = 0.02,
    gae_lambda: float = 0.9,
    clip_range: float = 0.2,
    value_weight: float = 0.5,
    max_grad_norm: float = 0.5,
    # MMD alone:
    step_weight: float = 0.0,  # of the KL divergence from the policy that played the rollout
    magnet_weight: float = 0.0,  # of the KL divergence from the magnet
    magnet_rate: float = 0.0,  # how far the magnet's weights move to the learner's after each rollout
) -> None:
    torch.manual_seed(run.seed)
    batch = td.make_batch(run.game, n_games, seed=run.seed)
    network = Network(batch.observation.shape[1], batch.action_mask.shape[1])
    magnet = deepcopy(network)
    policy = td.adapters.torch.as_policy(network.logits)
    optimizer = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)

    while batch.n_moves < run.budget:
        progress = batch.n_moves / run.budget
        optimizer.param_groups[0]["lr"] = learning_rate * (1 - progress)
        entropy_weight = first_entropy * (last_entropy / first_entropy) ** progress
        rollout = collect(batch, network, gae_lambda)

        for _ in range(epochs):
            for rows in torch.randperm(len(rollout.actions)).split(minibatch_size):
                steps = Rollout(*(column[rows] for column in rollout))
                logs, values = network(steps.observations, steps.masks)
                probabilities = logs.exp()
                policy_loss = clipped_policy_loss(logs, steps, clip_range)
                value_loss = (values - steps.returns).square().mean()
                entropy = -(probabilities * logs).sum(1).mean()
                loss = policy_loss + value_weight * value_loss - entropy_weight * entropy
                if step_weight:
                    loss += step_weight * (probabilities * (logs - steps.logs)).sum(1).mean()
                if magnet_weight:
                    with torch.no_grad():
                        magnet_logs, _ = magnet(steps.observations, steps.masks)
                    loss += magnet_weight * (probabilities * (logs - magnet_logs)).sum(1).mean()

                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), max_grad_norm, foreach=True)
                optimizer.step()

        for own, learned in zip(magnet.parameters(), network.parameters(), strict=True):
            own.data.lerp_(learned.data, magnet_rate)
        run.log(batch.n_moves, policy, loss=loss.item())


ppo = partial(train, minibatch_size=500, learning_rate=1.5e-3, gae_lambda=0.8)
mmd = partial(train, step_weight=0.05, magnet_weight=0.3, magnet_rate=0.05)
