"""PPO and magnetic mirror descent (MMD) in self-play: two baselines of the suite `equilibrium`.

Copy this file, change it, and see where it lands:

    throwdown benchmark equilibrium self_play.py:ppo --task small --name mine --jobs 2

MMD is after Sokota et al., "A Unified Approach to Reinforcement Learning, Quantal Response Equilibria, and Two-Player
Zero-Sum Games" (2023). A rollout here is one whole game in each place of the batch, so all games must be equally
long, as they are in this suite.
"""

from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import throwdown_env as td


@dataclass(frozen=True)
class Config:
    n_games: int = 1000
    minibatch_size: int = 1000
    epochs: int = 3
    learning_rate: float = 2.5e-3  # falls to 0 in a line
    first_entropy: float = 0.25  # The entropy bonus's weight falls exponentially to the last.
    last_entropy: float = 0.02
    gae_lambda: float = 0.9
    clip_range: float = 0.2
    value_weight: float = 0.5
    max_grad_norm: float = 0.5
    # MMD alone:
    step_weight: float = 0.0  # of the KL divergence from the policy that played the rollout
    magnet_weight: float = 0.0  # of the KL divergence from the magnet
    magnet_rate: float = 0.0  # how far the magnet's weights move to the learner's after each rollout


PPO = Config(minibatch_size=500, learning_rate=1.5e-3, gae_lambda=0.8)
MMD = Config(step_weight=0.05, magnet_weight=0.3, magnet_rate=0.05)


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
def collect(batch: td.Batch, network: Network, config: Config) -> Rollout:
    """The network plays both seats. GAE runs along each seat's own moves, since the other seat knows other things."""
    moves, done = [], np.array(False)
    while not done.all():
        observations, masks = torch.tensor(batch.observation, dtype=torch.float32), torch.tensor(batch.action_mask != 0)
        seats = torch.tensor(batch.player)
        logs, values = network(observations, masks)
        actions = torch.multinomial(logs.exp(), 1)[:, 0]
        rewards, done = batch.step(actions.numpy())
        moves.append((observations, masks, actions, logs, seats, values, torch.tensor(rewards, dtype=torch.float32)))
    observations, masks, actions, logs, seats, values, paid = map(torch.stack, zip(*moves, strict=True))
    returns, future, games = torch.empty_like(values), torch.zeros_like(paid[0]), torch.arange(batch.n_games)
    for t in reversed(range(len(moves))):
        future += paid[t]
        returns[t] = future[games, seats[t]]
        future[games, seats[t]] = values[t].lerp(returns[t], config.gae_lambda)
    return Rollout(*(each.flatten(0, 1) for each in (observations, masks, actions, logs, returns - values, returns)))


def loss_of(network: Network, magnet: Network, steps: Rollout, entropy_weight: float, config: Config) -> Tensor:
    logs, values = network(steps.observations, steps.masks)
    probabilities = logs.exp()
    ratios = (logs - steps.logs).gather(1, steps.actions[:, None])[:, 0].exp()
    clipped = ratios.clamp(1 - config.clip_range, 1 + config.clip_range)
    advantages = (steps.advantages - steps.advantages.mean()) / (steps.advantages.std() + 1e-8)

    policy_loss = -torch.minimum(ratios * advantages, clipped * advantages).mean()
    value_loss = (values - steps.returns).square().mean()
    entropy = -(probabilities * logs).sum(1).mean()
    loss = policy_loss + config.value_weight * value_loss - entropy_weight * entropy

    if config.step_weight:
        loss += config.step_weight * (probabilities * (logs - steps.logs)).sum(1).mean()
    if config.magnet_weight:
        with torch.no_grad():
            magnet_logs, _ = magnet(steps.observations, steps.masks)
        loss += config.magnet_weight * (probabilities * (logs - magnet_logs)).sum(1).mean()
    return loss


def train(run: td.Recorder, config: Config) -> None:
    run.config.update(asdict(config))
    torch.manual_seed(run.seed)
    batch = td.make_batch(run.game, config.n_games, seed=run.seed)
    network = Network(batch.observation.shape[1], batch.action_mask.shape[1])
    magnet, policy = deepcopy(network), td.adapters.torch.as_policy(network.logits)
    optimizer = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)
    steps = 0
    while steps < run.budget:
        progress = steps / run.budget
        optimizer.param_groups[0]["lr"] = config.learning_rate * (1 - progress)
        entropy_weight = config.first_entropy * (config.last_entropy / config.first_entropy) ** progress
        rollout = collect(batch, network, config)
        steps += len(rollout.actions)
        for _ in range(config.epochs):
            for rows in torch.randperm(len(rollout.actions)).split(config.minibatch_size):
                loss = loss_of(network, magnet, Rollout(*(each[rows] for each in rollout)), entropy_weight, config)
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), config.max_grad_norm, foreach=True)
                optimizer.step()
        for own, learned in zip(magnet.parameters(), network.parameters(), strict=True):
            own.data.lerp_(learned.data, config.magnet_rate)
        run.log(steps, policy, loss=loss.item())


def ppo(run: td.Recorder) -> None:
    train(run, PPO)


def mmd(run: td.Recorder) -> None:
    train(run, MMD)
