"""This module plays the games that a feed-forward learner trains on, and computes each seat's advantages in them."""

from collections.abc import Sequence

import numpy as np

from throwdown_env.core.compiled_network import FeedForwardNetwork
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.compiling import kernel
from throwdown_env.core.player import Player
from throwdown_env.errors import InputError

_MAX_REDEALS = 10_000


class RolloutCollector:
    """A collector steps many games for a learner, and deals each anew when it ends. Call `reset` first.

    The learner makes one of its network's *choices*, which may stand for several actions that are alike.

    Args:
        game: The game as it is played, which may have another view than the network's.
        network: Its encoder turns observations into features, and actions into choices. Its weights are not used.
        n_games: How many are played at once.
        opponents: Each game draws one of them for all other seats.
        self_play_share: In this share of the games, the learner takes all seats instead.
        random_starts: The share of the games that begin with uniform moves in the learner's place, and the most
            moves that they get.

    Attributes:
        movers: For each game, the seat that the learner moves next.
        masks: For each game, which choices are legal.
    """

    def __init__(
        self,
        game: Game,
        network: FeedForwardNetwork,
        n_games: int,
        opponents: Sequence[Player],
        self_play_share: float,
        random_starts: tuple[float, int] = (0, 1),
    ) -> None:
        self._game = game
        self._network = network
        self._n_games = n_games
        self._random_start_share, self._most_random_moves = random_starts
        self._batch = BatchState(game, n_games, bytes_per_entry=2)
        self._seating = Seating(self._batch, opponents, self_play_share=self_play_share)

    def reset(self, seed: int) -> None:
        """Seed all draws, and deal every game."""
        self._seating.seed(seed)
        # It draws the learner's actions. No illegal ones are replaced here, so the stream for that is free.
        self._stream = streams(seed, 1, Purpose.REPLACEMENTS)
        self._generator = np.random.default_rng([seed, 2])  # It draws which games start at random, and for how long.
        self._deal_and_observe(self._batch.all_games)

    def write_features(self, out: np.ndarray) -> None:
        """Write the movers' features into `out`, and after them the critic's privileged ones."""
        network = self._network
        out[:, : network.n_features] = self._features
        if network.n_privileged:
            out[:, network.n_features :] = network.privileged_features(self._batch.states)

    def step(self, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Play the movers' choices and the opponents' replies. Return each seat's reward, and which games ended."""
        # Each choice becomes one of its actions, drawn uniformly.
        fits_choice = self._choice_of_action == choices[:, None]
        actions = np.empty(self._n_games, np.int64)
        row_without_action = sampling.draw_legal(fits_choice.view(np.int8), self._stream, actions)
        if row_without_action != sampling.NONE:
            raise RuntimeError(f"the learner made the masked choice {choices[row_without_action]}")

        self._seating.rewards[:] = 0
        self._seating.move(self._batch.all_games, actions)
        rewards = self._seating.rewards.copy()
        dones = self._batch.over  # It is a new array, which dealing does not change.
        self._deal_and_observe(np.flatnonzero(dones))
        return rewards, dones

    def _deal_and_observe(self, games: np.ndarray) -> None:
        """Deal these games anew, and then encode what the mover of every game observes."""
        batch = self._batch
        for _ in range(_MAX_REDEALS):
            self._seating.deal(games)
            if self._random_start_share:
                self._start_at_random(games)
            games = games[batch.over[games]]  # A game that ends before the learner moves teaches nothing.
            if not len(games):
                break
        if len(games):
            advice = ": lower random_start_moves" if self._random_start_share else ""
            raise InputError(f"the learner hardly ever gets to move in {self._game.name}{advice}")

        network = self._network
        self.movers = batch.movers
        observations = batch.observe(network.game, batch.all_games, self.movers)
        # `_choice_of_action` is (games, actions). An action that is not to be taken has the choice `n_choices`.
        self._features, self._choice_of_action = network.encode(observations, batch.masks)
        self.masks = network.count_actions(self._choice_of_action) > 0

    def _start_at_random(self, games: np.ndarray) -> None:
        """Make a few uniform moves in the learner's place, in a share of these new games."""
        starts_at_random = self._generator.random(len(games)) < self._random_start_share
        games = games[starts_at_random]
        moves_left = self._generator.integers(self._most_random_moves, size=len(games)) + 1
        while True:
            is_moving = (moves_left > 0) & ~self._batch.over[games]
            if not is_moving.any():
                return
            games = games[is_moving]
            moves_left = moves_left[is_moving] - 1
            actions = np.empty(len(games), np.int64)
            sampling.draw_legal(self._batch.masks[games], self._stream, actions)
            self._seating.move(games, actions)


@kernel
def _write_advantages(
    movers: np.ndarray,
    values: np.ndarray,
    rewards: np.ndarray,
    dones: np.ndarray,
    gae_lambda: float,
    gamma: float,
    advantages: np.ndarray,
) -> None:
    """Go back through the rollout once for each seat of each game, and write the advantages of that seat's moves."""
    n_steps, n_games, n_seats = rewards.shape
    for game in range(n_games):
        for seat in range(n_seats):
            # The seat's lambda-return from here on. It is unknown where the rollout ends before the seat's next move:
            # the last value is then another seat's, and is never used.
            lambda_return = gamma * values[n_steps, game]
            is_known = movers[n_steps, game] == seat
            for step in range(n_steps - 1, -1, -1):
                if dones[step, game]:
                    lambda_return = np.float64(0)
                    is_known = True
                lambda_return += rewards[step, game, seat]
                if movers[step, game] == seat:
                    value = values[step, game]
                    advantage = lambda_return - value if is_known else 0.0
                    advantages[step, game] = advantage
                    # This is gamma * ((1 - lambda) * value + lambda * return).
                    lambda_return = gamma * (value + gae_lambda * advantage)
                    is_known = True


def seat_advantages(
    movers: np.ndarray, values: np.ndarray, rewards: np.ndarray, dones: np.ndarray, gae_lambda: float, gamma: float
) -> np.ndarray:
    """Return the generalised advantages (T, N) along each seat's own moves, each of which discounts by `gamma`.

    `movers` and `values` are (T + 1, N), `rewards` (T, N, seats) and `dones` (T, N).
    A move after which the rollout ends before the seat's next move, or the game's end, gets an advantage of zero.
    """
    advantages = np.zeros(dones.shape, np.float32)
    _write_advantages(movers, values, rewards, dones, gae_lambda, gamma, advantages)
    return advantages
