"""PPO and magnetic mirror descent (MMD) in self-play: baselines of the suites `equilibrium` and `mixing`.

Copy this file to your working directory, change it, and see where it lands:

    throwdown benchmark equilibrium self_play.py:ppo --task small --name mine --jobs 2

Each keyword of `train` is a hyperparameter that `--set` can change, as in `--set learning_rate=0.003`. The
baselines, on the last lines, are `train` with other defaults for some of them.

MMD is after Sokota et al., "A Unified Approach to Reinforcement Learning, Quantal Response Equilibria, and Two-Player
Zero-Sum Games" (2023). A rollout here is one whole game in each slot of the batch, so all games must be equally
long, as they are in these suites.
"""

from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import throwdown_env as td


class Network(nn.Module):
    """This is a plain MLP on the raw observation. It gives a logit for each action, and the mover's value."""

    def __init__(self, n_inputs: int, n_actions: int, width: int = 128) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(n_inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True))
        self.head = nn.Linear(width, n_actions + 1)
        nn.init.zeros_(self.head.weight)

    def logits(self, observations: Tensor) -> Tensor:
        return self.head(self.body(observations))[:, 1:]

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.head(self.body(observations))
        log_probs = outputs[:, 1:].masked_fill(~masks, -1e8).log_softmax(1)
        values = outputs[:, 0]
        return log_probs, values


class Move(NamedTuple):
    """This is one move in each game of the batch."""

    observations: Tensor
    masks: Tensor
    seats: Tensor
    actions: Tensor
    log_probs: Tensor  # of all actions
    values: Tensor  # for the mover
    rewards: Tensor  # of both seats


class Rollout(NamedTuple):
    """A rollout has a row for each move of each game."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probs: Tensor  # of all actions, when they were drawn
    advantages: Tensor
    returns: Tensor


def lambda_returns(moves: list[Move], gae_lambda: float) -> Tensor:
    """Compute GAE's returns (moves, games). They run along a seat's own moves, since a value rests on its view."""
    n_games = len(moves[0].actions)
    games = torch.arange(n_games)
    returns = torch.empty(len(moves), n_games)
    future = torch.zeros_like(moves[0].rewards)  # for each game and seat
    for t in reversed(range(len(moves))):
        move = moves[t]
        future += move.rewards
        returns[t] = future[games, move.seats]
        future[games, move.seats] = move.values.lerp(returns[t], gae_lambda)
    return returns


@torch.no_grad()
def collect(batch: td.Batch, network: Network, gae_lambda: float) -> Rollout:
    """Play one whole game in each slot of the batch, with the network in both seats."""
    moves = []
    done = np.array(False)
    while not done.all():  # All games end at one step, and `step` then deals the next ones.
        observations = torch.tensor(batch.observation, dtype=torch.float32)
        masks = torch.tensor(batch.action_mask != 0)
        seats = torch.tensor(batch.player)
        log_probs, values = network(observations, masks)
        actions = torch.multinomial(log_probs.exp(), 1)[:, 0]
        rewards, done = batch.step(actions.numpy())
        if done.any() != done.all():
            raise ValueError("this script needs a game whose deals all last equally long")
        paid = torch.tensor(rewards, dtype=torch.float32)
        moves.append(Move(observations, masks, seats, actions, log_probs, values, paid))

    returns = lambda_returns(moves, gae_lambda).flatten()
    return Rollout(
        observations=torch.cat([move.observations for move in moves]),
        masks=torch.cat([move.masks for move in moves]),
        actions=torch.cat([move.actions for move in moves]),
        log_probs=torch.cat([move.log_probs for move in moves]),
        advantages=returns - torch.cat([move.values for move in moves]),
        returns=returns,
    )


def clipped_policy_loss(log_probs: Tensor, steps: Rollout, clip_range: float) -> Tensor:
    log_ratios = (log_probs - steps.log_probs).gather(1, steps.actions[:, None])
    ratios = log_ratios[:, 0].exp()
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    advantages = (steps.advantages - steps.advantages.mean()) / (steps.advantages.std() + 1e-8)
    return -torch.minimum(ratios * advantages, clipped * advantages).mean()


def train(
    run: td.Recorder,
    n_games: int = 1000,
    minibatch_size: int = 1000,
    epochs: int = 3,
    learning_rate: float = 2.5e-3,  # It decays linearly to 0.
    first_entropy: float = 0.25,  # The entropy bonus's weight falls exponentially to the last.
    last_entropy: float = 0.02,
    gae_lambda: float = 0.9,
    clip_range: float = 0.2,
    value_weight: float = 0.5,
    max_grad_norm: float = 0.5,
    magnet_rate: float = 0.0,  # The magnet is a copy whose weights move this far to the learner's after each rollout.
    hand_in_magnet: bool = False,  # Evaluate it in place of the learner. It is an average, and so circles less.
    # MMD alone:
    step_weight: float = 0.0,  # of the KL divergence from the policy that played the rollout
    magnet_weight: float = 0.0,  # of the KL divergence from the magnet
) -> None:
    """Train one network in both seats until the run's budget of moves is spent."""
    if first_entropy <= 0:
        raise ValueError("first_entropy must be above 0, since the weight falls from it exponentially")
    if hand_in_magnet and not magnet_rate:
        raise ValueError("hand_in_magnet needs a magnet_rate above 0, or the magnet never learns")
    torch.manual_seed(run.seed)
    batch = td.make_batch(run.game, n_games, seed=run.seed)
    network = Network(batch.observation.shape[1], batch.action_mask.shape[1])
    magnet = deepcopy(network)
    evaluated = magnet if hand_in_magnet else network
    policy = td.adapters.torch.as_policy(evaluated.logits)
    optimizer = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)  # The loop sets its rate.

    while batch.n_moves < run.budget:
        progress = batch.n_moves / run.budget
        optimizer.param_groups[0]["lr"] = learning_rate * (1 - progress)
        entropy_weight = first_entropy * (last_entropy / first_entropy) ** progress
        rollout = collect(batch, network, gae_lambda)

        for _ in range(epochs):
            for rows in torch.randperm(len(rollout.actions)).split(minibatch_size):
                steps = Rollout(*(column[rows] for column in rollout))
                log_probs, values = network(steps.observations, steps.masks)
                probabilities = log_probs.exp()
                policy_loss = clipped_policy_loss(log_probs, steps, clip_range)
                value_loss = (values - steps.returns).square().mean()
                entropy = -(probabilities * log_probs).sum(1).mean()
                loss = policy_loss + value_weight * value_loss - entropy_weight * entropy
                if step_weight:
                    loss += step_weight * (probabilities * (log_probs - steps.log_probs)).sum(1).mean()
                if magnet_weight:
                    with torch.no_grad():
                        magnet_log_probs, _ = magnet(steps.observations, steps.masks)
                    loss += magnet_weight * (probabilities * (log_probs - magnet_log_probs)).sum(1).mean()

                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(network.parameters(), max_grad_norm, foreach=True)
                optimizer.step()

        for following, learned in zip(magnet.parameters(), network.parameters(), strict=True):
            following.data.lerp_(learned.data, magnet_rate)
        run.log(batch.n_moves, policy, loss=loss.item())  # It measures only when a measurement is due.


# These were tuned for the suite `equilibrium`.
ppo = partial(train, minibatch_size=500, learning_rate=1.5e-3, gae_lambda=0.8)
mmd = partial(train, step_weight=0.05, magnet_weight=0.3, magnet_rate=0.05)

# These were tuned for the suite `mixing`.
ppo_for_mixing = partial(
    ppo,
    n_games=500,
    minibatch_size=1000,
    epochs=6,
    learning_rate=4e-3,
    first_entropy=0.3,
    last_entropy=0.15,
    magnet_rate=0.05,
    hand_in_magnet=True,
)
mmd_for_mixing = partial(
    mmd,
    minibatch_size=2000,
    epochs=10,
    learning_rate=4e-3,
    last_entropy=0.1,
    gae_lambda=0.8,
    value_weight=1.0,
    hand_in_magnet=True,
)
