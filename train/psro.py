"""Policy-space response oracles (PSRO): a baseline of the suite `mixing`.

    throwdown benchmark mixing train/psro.py:psro --task six --name mine --jobs 2

Each keyword of `psro` is a hyperparameter that `--set` can change.

After Lanctot et al., "A Unified Game-Theoretic Approach to Multiagent Reinforcement Learning" (2017). It grows a
population of deterministic policies. Each new one is a best response, learned by PPO, to the Nash equilibrium of the
game among those so far. That equilibrium is what the benchmark evaluates, as a `td.mixture`. Unlike in the paper, each
response starts from the weights of the last.

Every policy plays both seats, so the game among them is symmetric. Its payoffs are estimated by play, and those moves
count as steps too. All games must be equally long, as they are in this suite.
"""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linprog
from torch import Tensor, nn

import throwdown_env as td


class Moves(NamedTuple):
    """Each field has a row for each of some moves."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probabilities: Tensor  # of those actions, when they were drawn
    values: Tensor
    returns: Tensor


def mlp(n_inputs: int, n_actions: int, width: int = 128) -> nn.Sequential:
    """Build the network. Its first output is the mover's value, and the others are the logits."""
    layers = nn.Linear(n_inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True)
    return nn.Sequential(*layers, nn.Linear(width, 1 + n_actions))


def legal_logits(outputs: Tensor, masks: Tensor) -> Tensor:
    return outputs[:, 1:].masked_fill(~masks, -1e8)


def frozen(network: nn.Module) -> td.Policy:
    """Make a member of the population: a copy of the network that always takes its likeliest action."""
    copy = deepcopy(network).requires_grad_(False)
    return td.adapters.torch.as_policy(lambda observations: copy(observations)[:, 1:], deterministic=True)


def moves_of(population: list[td.Policy], members: np.ndarray, batch: td.Batch) -> np.ndarray:
    """Ask each game's member for its move. Where `members` is negative, the move is left at 0."""
    actions = np.zeros(batch.n_games, np.int64)
    for member in np.unique(members[members >= 0]):
        games = members == member
        probabilities = population[member].probabilities(batch.observation[games], batch.action_mask[games])
        actions[games] = probabilities.argmax(1)
    return actions


@torch.no_grad()
def collect(
    batch: td.Batch, network: nn.Module, population: list[td.Policy], opponents: np.ndarray, gae_lambda: float
) -> Moves:
    """Play one game in each slot against these members, and return the learner's moves. It has each seat in half."""
    games = np.arange(batch.n_games)
    own_seats = games % 2
    moves = []
    is_own_turn = []
    rewards = []
    done = np.array(False)
    while not done.all():  # All games end at one step, and `step` then deals the next ones.
        observations = torch.tensor(batch.observation, dtype=torch.float32)
        masks = torch.tensor(batch.action_mask != 0)
        outputs = network(observations)
        distribution = torch.distributions.Categorical(logits=legal_logits(outputs, masks), validate_args=False)
        actions = distribution.sample()
        is_own = batch.player == own_seats
        replies = moves_of(population, np.where(is_own, -1, opponents), batch)
        paid, done = batch.step(np.where(is_own, actions.numpy(), replies))
        if done.any() != done.all():
            raise ValueError("this script needs a game whose deals all last equally long")
        returns = torch.empty(batch.n_games)  # They are filled in below, when the games have ended.
        moves.append(Moves(observations, masks, actions, distribution.log_prob(actions), outputs[:, 0], returns))
        is_own_turn.append(torch.tensor(is_own))
        rewards.append(torch.tensor(paid[games, own_seats], dtype=torch.float32))

    # GAE runs along the learner's own moves.
    future = torch.zeros(batch.n_games)
    for t in reversed(range(len(moves))):
        future = future + rewards[t]
        moves[t].returns.copy_(future)
        future = torch.where(is_own_turn[t], moves[t].values.lerp(future, gae_lambda), future)
    own_moves = torch.cat(is_own_turn)
    return Moves(*(torch.cat(part)[own_moves] for part in zip(*moves, strict=True)))


def ppo_loss(network: nn.Module, moves: Moves, clip_range: float, entropy_weight: float) -> Tensor:
    outputs = network(moves.observations)
    distribution = torch.distributions.Categorical(logits=legal_logits(outputs, moves.masks), validate_args=False)
    ratios = (distribution.log_prob(moves.actions) - moves.log_probabilities).exp()
    advantages = moves.returns - moves.values
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    gain = torch.minimum(ratios * advantages, clipped * advantages)
    value_loss = (outputs[:, 0] - moves.returns).square()
    return (0.5 * value_loss - gain - entropy_weight * distribution.entropy()).mean()


def payoffs_of_newest(batch: td.Batch, population: list[td.Policy]) -> np.ndarray:
    """Estimate the newest member's mean return against each earlier one, with as many games from either seat."""
    newest = len(population) - 1
    games = np.arange(batch.n_games)
    own_seats = games % 2
    n_earlier = len(population) - 1
    opponents = games // 2 % n_earlier  # Games 2k and 2k + 1 meet the same one, from either seat.
    returns = np.zeros(batch.n_games)
    done = np.array(False)
    while not done.all():
        members = np.where(batch.player == own_seats, newest, opponents)
        rewards, done = batch.step(moves_of(population, members, batch))
        returns += rewards[games, own_seats]
    return np.bincount(opponents, returns) / np.bincount(opponents)


def equilibrium(payoffs: np.ndarray) -> np.ndarray:
    """Solve a symmetric zero-sum game. Its value is 0, so any mix that loses to no column is an equilibrium."""
    n_members = len(payoffs)
    zeros = np.zeros(n_members)
    solved = linprog(c=zeros, A_ub=-payoffs.T, b_ub=zeros, A_eq=np.ones((1, n_members)), b_eq=[1])
    weights = solved.x.clip(0)
    return weights / weights.sum()


def psro(
    run: td.Recorder,
    n_responses: int = 100,  # Each gets an equal share of the budget.
    n_games: int = 250,
    minibatch_size: int = 500,
    epochs: int = 4,
    learning_rate: float = 1e-3,
    entropy_weight: float = 0.3,  # It keeps the weights soft enough to learn the next response.
    gae_lambda: float = 0.8,
    clip_range: float = 0.2,
    max_grad_norm: float = 0.5,
) -> None:
    """Grow the population until the run's budget of moves is spent, and log its equilibrium."""
    if n_games % 2 or n_games < 2 * n_responses:
        raise ValueError("n_games must be even and at least twice n_responses, so that every payoff is estimated")
    torch.manual_seed(run.seed)
    generator = np.random.default_rng(run.seed)
    batch = td.make_batch(run.game, n_games, seed=run.seed)
    network = mlp(batch.observation.shape[1], batch.action_mask.shape[1])
    optimizer = torch.optim.Adam(network.parameters(), learning_rate, eps=1e-5, fused=True)
    population = [frozen(network)]
    payoffs = np.zeros((n_responses + 1, n_responses + 1))  # of the row against the column
    weights = np.ones(1)
    moves_in_a_rollout = 0

    while batch.n_moves < run.budget:
        # Learn a best response. Stop one rollout early, since estimating its payoffs takes as many moves.
        end_of_share = run.budget * len(population) / n_responses
        while batch.n_moves + moves_in_a_rollout < end_of_share:
            moves_before = batch.n_moves
            opponents = generator.choice(len(population), n_games, p=weights)
            moves = collect(batch, network, population, opponents, gae_lambda)
            moves_in_a_rollout = batch.n_moves - moves_before
            for _ in range(epochs):
                for rows in torch.randperm(len(moves.actions)).split(minibatch_size):
                    loss = ppo_loss(network, Moves(*(part[rows] for part in moves)), clip_range, entropy_weight)
                    optimizer.zero_grad()
                    loss.backward()
                    nn.utils.clip_grad_norm_(network.parameters(), max_grad_norm, foreach=True)
                    optimizer.step()

        # Add it to the population, and solve the game among them.
        newest = len(population)
        population.append(frozen(network))
        payoffs[newest, :newest] = payoffs_of_newest(batch, population)
        payoffs[:newest, newest] = -payoffs[newest, :newest]
        weights = equilibrium(payoffs[: newest + 1, : newest + 1])
        run.log(batch.n_moves, td.mixture(population, weights), members_in_use=int(np.count_nonzero(weights)))
