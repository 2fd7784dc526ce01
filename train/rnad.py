"""Regularised Nash dynamics (R-NaD) in self-play: a baseline of the suite `mixing`.

    throwdown benchmark mixing train/rnad.py:rnad --task six --name mine --jobs 2

Each keyword of `rnad` is a hyperparameter that `--set` can change.

After Perolat et al., "Mastering the Game of Stratego with Model-Free Multiagent Reinforcement Learning" (2022). Each
seat pays for moving away from an *anchor* policy, and gains what its opponent pays. In that game self-play converges,
where in the plain one it circles. At fixed intervals a running average of the network becomes the next anchor, and the
anchors approach a Nash equilibrium. The policy learns by neural replicator dynamics (NeuRD).

A rollout here is one whole game in each slot of the batch, so all games must be equally long, as they are in this
suite. It is played by the learner itself, so λ-returns take the place of the paper's V-trace.
"""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import throwdown_env as td


class Rollout(NamedTuple):
    """Each part has the shape (moves, games, ...)."""

    observations: Tensor
    masks: Tensor
    seats: Tensor
    actions: Tensor
    log_probabilities: Tensor  # of all actions, when they were drawn
    values: Tensor  # for the mover
    rewards: Tensor  # of both seats


def mlp(n_inputs: int, n_actions: int, width: int = 128) -> nn.Sequential:
    """Build the network. Its first output is the mover's value, and the others are the logits."""
    head = nn.Linear(width, 1 + n_actions)
    nn.init.zeros_(head.weight)
    return nn.Sequential(nn.Linear(n_inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True), head)


def log_policy(outputs: Tensor, masks: Tensor) -> Tensor:
    return outputs[..., 1:].masked_fill(~masks, -1e8).log_softmax(-1)


def of_action(for_each_action: Tensor, actions: Tensor) -> Tensor:
    return for_each_action.gather(-1, actions[..., None])[..., 0]


@torch.no_grad()
def collect(batch: td.Batch, network: nn.Module) -> Rollout:
    """Play one whole game in each slot of the batch, with the network in both seats."""
    moves = []
    done = np.array(False)
    while not done.all():  # All games end at one step, and `step` then deals the next ones.
        observations = torch.tensor(batch.observation, dtype=torch.float32)
        masks = torch.tensor(batch.action_mask != 0)
        seats = torch.tensor(batch.player)
        outputs = network(observations)
        log_probabilities = log_policy(outputs, masks)
        actions = torch.multinomial(log_probabilities.exp(), 1)[:, 0]
        rewards, done = batch.step(actions.numpy())
        if done.any() != done.all():
            raise ValueError("this script needs a game whose deals all last equally long")
        paid = torch.tensor(rewards, dtype=torch.float32)
        moves.append(Rollout(observations, masks, seats, actions, log_probabilities, outputs[:, 0], paid))
    return Rollout(*(torch.stack(part) for part in zip(*moves, strict=True)))


def regularised_returns(rollout: Rollout, penalties: Tensor, trace_decay: float) -> Tensor:
    """Compute each move's λ-return along its seat's own moves, less the penalties that the seat pays.

    Args:
        rollout: Whole games.
        penalties: (moves, games): what the mover is expected to pay the other seat for leaving the anchor.
        trace_decay: The λ.
    """
    n_moves, n_games = rollout.actions.shape
    games = torch.arange(n_games)
    returns = torch.empty(n_moves, n_games)
    future = torch.zeros(n_games, 2)  # for each game and seat
    for t in reversed(range(n_moves)):
        mover = rollout.seats[t]
        future += rollout.rewards[t]
        returns[t] = future[games, mover] - penalties[t]
        future[games, mover] = rollout.values[t].lerp(returns[t], trace_decay)
        future[games, 1 - mover] += penalties[t]
    return returns


def neurd_loss(logits: Tensor, masks: Tensor, action_values: Tensor, largest_logit: float) -> Tensor:
    """Move each logit by its action's advantage, but no further once it is `largest_logit` from the legal mean."""
    probabilities = logits.detach().masked_fill(~masks, -1e8).softmax(1)
    advantages = action_values - (probabilities * action_values).sum(1, keepdim=True)
    mean_logit = (logits * masks).sum(1, keepdim=True) / masks.sum(1, keepdim=True)
    centred = logits - mean_logit
    has_room = torch.where(advantages > 0, centred < largest_logit, centred > -largest_logit)
    return -(centred * advantages * (masks & has_room)).sum(1).mean()


def rnad(
    run: td.Recorder,
    n_games: int = 100,
    minibatch_size: int = 400,
    learning_rate: float = 3e-3,  # It decays linearly to 0.
    regularisation: float = 0.2,  # the paper's η: the price of leaving the anchor
    n_anchors: int = 3,  # in a run, for equal shares of the budget
    trace_decay: float = 0.8,  # the λ of the returns
    largest_logit: float = 3.0,  # the paper's β
    largest_correction: float = 20.0,  # It clips the importance-weighted term of an action's value.
    value_weight: float = 1.0,
    max_grad_norm: float = 1.0,
    average_rate: float = 0.02,  # how far the average network's weights move to the learner's after each rollout
) -> None:
    """Train until the run's budget of moves is spent, and log the average network."""
    torch.manual_seed(run.seed)
    batch = td.make_batch(run.game, n_games, seed=run.seed)
    network = mlp(batch.observation.shape[1], batch.action_mask.shape[1])
    average = deepcopy(network).requires_grad_(False)  # It is evaluated, and becomes each new anchor.
    anchors = [deepcopy(average), deepcopy(average)]  # the last but one, and the last
    policy = td.adapters.torch.as_policy(lambda observations: average(observations)[:, 1:])
    optimizer = torch.optim.Adam(network.parameters(), fused=True)  # The loop sets its rate.
    n_anchors_done = 0

    while batch.n_moves < run.budget:
        progress = batch.n_moves / run.budget
        optimizer.param_groups[0]["lr"] = learning_rate * (1 - progress)
        anchor_time = progress * n_anchors  # Its whole part counts the anchors that are done.
        if anchor_time >= n_anchors_done + 1:
            anchors = [anchors[1], deepcopy(average)]
            n_anchors_done += 1
        rollout = collect(batch, network)

        # Price leaving the anchor. A new one takes over gradually, in the first half of its share.
        takeover = min(1, 2 * (anchor_time - n_anchors_done))  # the paper's alpha
        earlier, latest = (log_policy(anchor(rollout.observations), rollout.masks) for anchor in anchors)
        # An action costs η log(π / anchor), and a move's penalty is the expected cost under π.
        action_costs = regularisation * (rollout.log_probabilities - earlier.lerp(latest, takeover)) * rollout.masks
        penalties = (rollout.log_probabilities.exp() * action_costs).sum(2)
        returns = regularised_returns(rollout, penalties, trace_decay)

        # Estimate Q(a) - V for every action: minus its cost, plus (return - V) / π(a) for the one that was played.
        advantages = returns - rollout.values
        played_probabilities = of_action(rollout.log_probabilities, rollout.actions).exp()
        correction = (advantages / played_probabilities).clamp(-largest_correction, largest_correction)
        action_values = (-action_costs).scatter_add(2, rollout.actions[..., None], correction[..., None]).flatten(0, 1)

        observations = rollout.observations.flatten(0, 1)
        masks = rollout.masks.flatten(0, 1)
        wanted_values = returns.flatten()
        for rows in torch.randperm(len(observations)).split(minibatch_size):
            outputs = network(observations[rows])
            policy_loss = neurd_loss(outputs[:, 1:], masks[rows], action_values[rows], largest_logit)
            value_loss = (outputs[:, 0] - wanted_values[rows]).square().mean()
            optimizer.zero_grad()
            (policy_loss + value_weight * value_loss).backward()
            nn.utils.clip_grad_norm_(network.parameters(), max_grad_norm, foreach=True)
            optimizer.step()

        for averaged, learned in zip(average.parameters(), network.parameters(), strict=True):
            averaged.lerp_(learned.data, average_rate)
        run.log(batch.n_moves, policy, value_loss=value_loss.item())
