"""Neural fictitious self-play (NFSP): a baseline of the suite `equilibrium`.

    throwdown benchmark equilibrium nfsp.py:nfsp --task small --name mine --jobs 2

Each keyword of `nfsp` is a hyperparameter that `--set` can change.

After Heinrich and Silver, "Deep Reinforcement Learning from Self-Play in Imperfect-Information Games" (2016). DQN
learns a best response to the average policy, and the average policy learns to imitate all best responses so far. Here
both seats share the two networks, since an observation tells which seat it is for.
"""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

import throwdown_env as td


def mlp(n_inputs: int, n_actions: int, width: int = 128) -> nn.Module:
    body = nn.Linear(n_inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True)
    return nn.Sequential(*body, nn.Linear(width, n_actions))


def legal(scores: Tensor, masks: Tensor) -> Tensor:
    return scores.masked_fill(masks == 0, -1e8)


class Buffer:
    """It keeps the latest rows, or as a reservoir a uniform sample of all that it was given."""

    def __init__(self, size: int, is_reservoir: bool, generator: np.random.Generator) -> None:
        self.size, self.is_reservoir, self.generator = size, is_reservoir, generator
        self.n_given, self.columns = 0, list[np.ndarray]()

    def add(self, *columns: np.ndarray) -> None:
        self.columns = self.columns or [np.zeros((self.size, *each.shape[1:]), each.dtype) for each in columns]
        numbers = self.n_given + np.arange(len(columns[0]))
        self.n_given += len(numbers)
        drawn = self.generator.integers(numbers + 1) if self.is_reservoir else numbers % self.size
        places = np.where(numbers < self.size, numbers, drawn)
        for kept, new in zip(self.columns, columns, strict=True):
            kept[places[places < self.size]] = new[places < self.size]

    def sample(self, count: int) -> list[Tensor]:
        rows = self.generator.integers(min(self.n_given, self.size), size=count)
        return [torch.tensor(each[rows], dtype=torch.float32) for each in self.columns]


class SelfPlay:
    """A seat's transition runs from one of its moves to its next, or to the end of the game."""

    def __init__(self, batch: td.Batch, seed: int, anticipation: float, replay_size: int, reservoir_size: int) -> None:
        self.batch = batch
        self.anticipation = anticipation
        self.generator = np.random.default_rng(seed)
        self.replay = Buffer(replay_size, False, self.generator)
        self.reservoir = Buffer(reservoir_size, True, self.generator)
        shape = batch.n_games, 2
        self.responds = self.generator.random(shape) < anticipation
        self.observations = np.zeros((*shape, batch.observation.shape[1]), batch.observation.dtype)
        self.actions, self.rewards, self.has_moved = np.zeros(shape, int), np.zeros(shape), np.zeros(shape, bool)

    def remember(self, games: np.ndarray, seats: np.ndarray, goes_on: bool) -> None:
        games, seats = games[moved := self.has_moved[games, seats]], seats[moved]
        before = self.observations[games, seats], self.actions[games, seats], self.rewards[games, seats]
        after = self.batch.observation[games], self.batch.action_mask[games], np.full(len(games), goes_on)
        self.replay.add(*before, *after)

    @torch.no_grad()
    def move(self, q: nn.Module, average: nn.Module, exploration: float) -> None:
        batch, generator = self.batch, self.generator
        games, seats, masks = np.arange(batch.n_games), batch.player, batch.action_mask
        self.remember(games, seats, goes_on=True)
        observations, responds = torch.tensor(batch.observation, dtype=torch.float32), self.responds[games, seats]
        scores = generator.gumbel(size=masks.shape)  # The highest score is then a draw from the softmax.
        scores[~responds] += average(observations[~responds]).numpy()
        is_greedy = responds & (generator.random(len(games)) >= exploration)
        scores[is_greedy] = q(observations[is_greedy]).numpy()
        actions = np.where(masks, scores, -np.inf).argmax(1)
        self.reservoir.add(batch.observation[responds], masks[responds], actions[responds])
        self.observations[games, seats], self.actions[games, seats] = batch.observation, actions
        self.rewards[games, seats], self.has_moved[games, seats] = 0, True
        rewards, done = batch.step(actions)
        self.rewards += rewards
        self.remember(games[done].repeat(2), np.tile([0, 1], done.sum()), goes_on=False)
        self.has_moved[done] = False
        self.responds[done] = generator.random((done.sum(), 2)) < self.anticipation


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def nfsp(
    run: td.Recorder,
    n_games: int = 1000,
    minibatch_size: int = 500,  # Each network gets one minibatch after each move of all games.
    anticipation: float = 0.25,  # the share of games in which a seat plays its best response
    exploration: float = 0.1,  # The best response's share of random moves. It falls to 0 in a line.
    q_learning_rate: float = 3e-3,
    average_learning_rate: float = 3e-3,  # It falls to 0 in a line.
    target_rate: float = 0.1,  # how far the target network's weights move to the learner's at each update
    replay_size: int = 50_000,
    reservoir_size: int = 2_000_000,
) -> None:
    torch.manual_seed(run.seed)
    batch = td.make_batch(run.game, n_games, seed=run.seed)
    games = SelfPlay(batch, run.seed, anticipation, replay_size, reservoir_size)
    q = mlp(batch.observation.shape[1], batch.action_mask.shape[1])
    average = mlp(batch.observation.shape[1], batch.action_mask.shape[1])
    target = deepcopy(q).requires_grad_(False)
    policy = td.adapters.torch.as_policy(average)
    q_optimizer = torch.optim.Adam(q.parameters(), q_learning_rate, fused=True)
    average_optimizer = torch.optim.Adam(average.parameters(), fused=True)

    while batch.n_moves < run.budget:
        left = 1 - batch.n_moves / run.budget
        games.move(q, average, exploration * left)
        if min(games.replay.n_given, games.reservoir.n_given) >= minibatch_size:
            before, actions, rewards, after, masks, goes_on = games.replay.sample(minibatch_size)
            wanted = rewards + goes_on * legal(target(after), masks).amax(1)
            predicted = q(before).gather(1, actions.long()[:, None])[:, 0]
            descend(q_optimizer, (predicted - wanted).square().mean())
            for own, learned in zip(target.parameters(), q.parameters(), strict=True):
                own.lerp_(learned.data, target_rate)

            observations, masks, actions = games.reservoir.sample(minibatch_size)
            average_optimizer.param_groups[0]["lr"] = average_learning_rate * left
            descend(average_optimizer, nn.functional.cross_entropy(legal(average(observations), masks), actions.long()))
        run.log(batch.n_moves, policy)
