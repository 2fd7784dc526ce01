"""Neural fictitious self-play (NFSP) is a baseline of the suites `equilibrium` and `mixing`.

    throwdown benchmark equilibrium train/nfsp.py:nfsp --task small --name mine --jobs 2

Each keyword of `nfsp` is a hyperparameter that `--set` can change.

It follows Heinrich and Silver, "Deep Reinforcement Learning from Self-Play in Imperfect-Information Games" (2016). DQN
learns a best response to the average policy, and the average policy learns to imitate all best responses so far. Here
both seats share the two networks, since an observation tells which seat it is for.
"""

from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

import throwdown_env as td

N_SEATS = 2


def mlp(n_inputs: int, n_actions: int, width: int = 128) -> nn.Module:
    return nn.Sequential(
        nn.Linear(n_inputs, width),
        nn.ReLU(inplace=True),
        nn.Linear(width, width),
        nn.ReLU(inplace=True),
        nn.Linear(width, n_actions),
    )


def masked(scores: Tensor, masks: Tensor) -> Tensor:
    """Give the illegal actions a score that is too low to count."""
    return scores.masked_fill(masks == 0, -1e8)


class Buffer:
    """A buffer keeps the latest rows, or as a reservoir a uniform sample of all that it was given.

    The rows come and go as named columns, with one array for each name.
    """

    def __init__(self, size: int, generator: np.random.Generator, is_reservoir: bool) -> None:
        self.size = size
        self.generator = generator
        self.is_reservoir = is_reservoir
        self.n_given = 0
        self.columns: dict[str, np.ndarray] = {}

    def add(self, **columns: np.ndarray) -> None:
        if not self.columns:
            for name, values in columns.items():
                self.columns[name] = np.zeros((self.size, *values.shape[1:]), values.dtype)
        n_rows = len(columns["actions"])
        row_numbers = self.n_given + np.arange(n_rows)
        self.n_given += n_rows

        if self.is_reservoir:
            # Once it is full, row n draws one of n + 1 slots, and is dropped if the buffer has no such slot.
            drawn_slots = self.generator.integers(row_numbers + 1)
            slots = np.where(row_numbers < self.size, row_numbers, drawn_slots)
        else:
            slots = row_numbers % self.size
        is_kept = slots < self.size
        for name, values in columns.items():
            self.columns[name][slots[is_kept]] = values[is_kept]

    def sample(self, n_rows: int) -> dict[str, Tensor]:
        """Draw rows with replacement. All columns come as floats."""
        n_stored = min(self.n_given, self.size)
        rows = self.generator.integers(n_stored, size=n_rows)
        return {name: torch.tensor(values[rows], dtype=torch.float32) for name, values in self.columns.items()}


class SelfPlay:
    """This class plays a batch of games, and fills the two buffers that the networks learn from.

    A seat's transition runs from one of its moves to its next, or to the end of the game.
    """

    def __init__(self, batch: td.Batch, seed: int, anticipation: float, replay_size: int, reservoir_size: int) -> None:
        self.batch = batch
        self.anticipation = anticipation
        self.generator = np.random.default_rng(seed)
        self.replay = Buffer(replay_size, self.generator, is_reservoir=False)  # all transitions, for DQN
        self.reservoir = Buffer(reservoir_size, self.generator, is_reservoir=True)  # the best responses' moves

        # These arrays have an entry for each game and seat.
        shape = (batch.n_games, N_SEATS)
        self.plays_best_response = self.generator.random(shape) < anticipation
        self.has_moved = np.zeros(shape, bool)
        self.last_observations = np.zeros((*shape, batch.observation.shape[1]), batch.observation.dtype)
        self.last_actions = np.zeros(shape, int)
        self.rewards_since_move = np.zeros(shape)

    def store_transitions(self, games: np.ndarray, seats: np.ndarray, goes_on: bool) -> None:
        """End the transition of each of these seats that has one under way, and add it to the replay buffer."""
        has_moved = self.has_moved[games, seats]
        games = games[has_moved]
        seats = seats[has_moved]
        self.replay.add(
            observations=self.last_observations[games, seats],
            actions=self.last_actions[games, seats],
            rewards=self.rewards_since_move[games, seats],
            next_observations=self.batch.observation[games],
            next_masks=self.batch.action_mask[games],
            goes_on=np.full(len(games), goes_on),
        )

    @torch.no_grad()
    def choose_actions(
        self, q_network: nn.Module, average_network: nn.Module, is_best_response: np.ndarray, exploration: float
    ) -> np.ndarray:
        """Choose an action in each game: ε-greedy for a best response, and else a draw from the average policy."""
        observations = torch.tensor(self.batch.observation, dtype=torch.float32)
        masks = self.batch.action_mask
        # The highest score wins. Gumbel noise alone makes that a uniform draw, and with logits one from their softmax.
        scores = self.generator.gumbel(size=masks.shape)
        is_average = ~is_best_response
        scores[is_average] += average_network(observations[is_average]).numpy()
        explores = self.generator.random(self.batch.n_games) < exploration
        is_greedy = is_best_response & ~explores
        scores[is_greedy] = q_network(observations[is_greedy]).numpy()
        return np.where(masks, scores, -np.inf).argmax(axis=1)

    def move(self, q_network: nn.Module, average_network: nn.Module, exploration: float) -> None:
        """Make one move in every game."""
        batch = self.batch
        games = np.arange(batch.n_games)
        seats = batch.player
        self.store_transitions(games, seats, goes_on=True)

        is_best_response = self.plays_best_response[games, seats]
        actions = self.choose_actions(q_network, average_network, is_best_response, exploration)
        self.reservoir.add(
            observations=batch.observation[is_best_response],
            masks=batch.action_mask[is_best_response],
            actions=actions[is_best_response],
        )

        # The mover's next transition begins.
        self.has_moved[games, seats] = True
        self.last_observations[games, seats] = batch.observation
        self.last_actions[games, seats] = actions
        self.rewards_since_move[games, seats] = 0
        rewards, is_done = batch.step(actions)
        self.rewards_since_move += rewards

        # The end of a game ends both seats' transitions. For the next game, each draws anew how it will play.
        # `step` has dealt that game already, but with `goes_on` false its observation does not count.
        ended = games[is_done]
        both_seats = np.tile(np.arange(N_SEATS), len(ended))
        self.store_transitions(ended.repeat(N_SEATS), both_seats, goes_on=False)
        self.has_moved[ended] = False
        self.plays_best_response[ended] = self.generator.random((len(ended), N_SEATS)) < self.anticipation


def dqn_loss(q_network: nn.Module, target_network: nn.Module, transitions: dict[str, Tensor]) -> Tensor:
    """Return the mean squared error of the Q-values against their one-step targets, without discount."""
    next_q_values = masked(target_network(transitions["next_observations"]), transitions["next_masks"])
    targets = transitions["rewards"] + transitions["goes_on"] * next_q_values.amax(dim=1)
    actions = transitions["actions"].long()
    q_values = q_network(transitions["observations"]).gather(1, actions[:, None])[:, 0]
    return (q_values - targets).square().mean()


def imitation_loss(average_network: nn.Module, moves: dict[str, Tensor]) -> Tensor:
    """Return the cross-entropy of the average policy on moves that best responses have made."""
    logits = masked(average_network(moves["observations"]), moves["masks"])
    return nn.functional.cross_entropy(logits, moves["actions"].long())


def gradient_step(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def nfsp(
    run: td.Recorder,
    n_games: int = 1000,
    minibatch_size: int = 500,  # Each network gets one minibatch after each move of all games.
    anticipation: float = 0.25,  # the share of games in which a seat plays its best response
    exploration: float = 0.1,  # The best response's share of random moves. It decays linearly to 0.
    q_learning_rate: float = 3e-3,
    average_learning_rate: float = 3e-3,  # It decays linearly to 0.
    target_rate: float = 0.1,  # how far the target network's weights move to the learner's at each update
    replay_size: int = 50_000,
    reservoir_size: int = 2_000_000,
) -> None:
    """Train until the run's budget of moves is spent, and log the average policy."""
    torch.manual_seed(run.seed)
    batch = td.make_batch(run.game, n_games, seed=run.seed)
    self_play = SelfPlay(batch, run.seed, anticipation, replay_size, reservoir_size)

    n_inputs = batch.observation.shape[1]
    n_actions = batch.action_mask.shape[1]
    q_network = mlp(n_inputs, n_actions)
    average_network = mlp(n_inputs, n_actions)
    target_network = deepcopy(q_network).requires_grad_(False)
    q_optimizer = torch.optim.Adam(q_network.parameters(), q_learning_rate, fused=True)
    average_optimizer = torch.optim.Adam(average_network.parameters(), fused=True)  # The loop sets its rate.
    policy = td.adapters.torch.as_policy(average_network)

    while batch.n_moves < run.budget:
        share_left = 1 - batch.n_moves / run.budget
        self_play.move(q_network, average_network, exploration * share_left)

        if min(self_play.replay.n_given, self_play.reservoir.n_given) >= minibatch_size:
            # The best response learns by DQN.
            transitions = self_play.replay.sample(minibatch_size)
            gradient_step(q_optimizer, dqn_loss(q_network, target_network, transitions))
            for target_weights, weights in zip(target_network.parameters(), q_network.parameters(), strict=True):
                target_weights.lerp_(weights.data, target_rate)

            # The average policy learns to imitate it.
            moves = self_play.reservoir.sample(minibatch_size)
            average_optimizer.param_groups[0]["lr"] = average_learning_rate * share_left
            gradient_step(average_optimizer, imitation_loss(average_network, moves))

        run.log(batch.n_moves, policy)  # It measures only when a measurement is due.


# The defaults above were tuned for the suite `equilibrium`, and these for `mixing`.
nfsp_for_mixing = partial(nfsp, n_games=125, minibatch_size=250, anticipation=0.5, exploration=0.3)
