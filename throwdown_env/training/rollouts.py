"""The games that a feed-forward learner trains on, and each seat's advantages in them."""

from collections.abc import Sequence

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.engine.seeds import Purpose, streams
from throwdown_env.core.game import Game
from throwdown_env.core.kernels import sampling
from throwdown_env.core.kernels.compiling import kernel
from throwdown_env.core.network import FeedForwardNetwork
from throwdown_env.core.player import Player
from throwdown_env.errors import InputError

_MAX_REDEALS = 10_000


class RolloutCollector:
    """Each game draws one of `opponents` for all other seats, or, by `self_play_share`, the learner itself.

    With `random_starts`, a share of the games begins with some uniform moves in the learner's place, up to a number.
    """

    def __init__(
        self,
        game: Game,
        encoder: FeedForwardNetwork,
        n_games: int,
        opponents: Sequence[Player],
        self_play_share: float,
        random_starts: tuple[float, int] = (0, 1),
    ) -> None:
        self._random_starts = random_starts
        self.game, self.encoder, self.n_games = game, encoder, n_games
        self._batch = BatchState(game, n_games, bytes_per_entry=2)
        self._seating = Seating(self._batch, opponents, None, self_play_share)

    def reset(self, seed: int) -> None:
        self._seating.seed(seed)
        self._stream = streams(seed, 1, Purpose.REPLACEMENTS)
        self._generator = np.random.default_rng([seed, 2])
        self._deal_and_observe(self._batch.all_games)

    def _start_at_random(self, games: np.ndarray) -> None:
        share, most_moves = self._random_starts
        games = games[self._generator.random(len(games)) < share]
        moves_left = self._generator.integers(most_moves, size=len(games)) + 1
        while (is_moving := (moves_left > 0) & ~self._seating.over[games]).any():
            games, moves_left = games[is_moving], moves_left[is_moving] - 1
            sampling.draw_legal(self._batch.masks[games], self._stream, actions := np.empty(len(games), np.int64))
            self._seating.move(games, actions)

    def _deal_and_observe(self, games: np.ndarray) -> None:
        batch, encoder = self._batch, self.encoder
        for _ in range(_MAX_REDEALS):  # A game that ends before the learner moves teaches nothing.
            self._seating.deal(games)
            if self._random_starts[0]:
                self._start_at_random(games)
            if not len(games := games[batch.over[games]]):
                break
        else:
            advice = ": lower random_start_moves" if self._random_starts[0] else ""
            raise InputError(f"the learner hardly ever gets to move in {self.game.name}{advice}")
        self.movers = batch.movers
        observations = batch.observe(encoder.game, batch.all_games, self.movers)
        self._features, self._choices = encoder.encode(observations, batch.masks)
        self.masks = encoder.count_actions(self._choices) > 0

    def write_features(self, out: np.ndarray) -> None:
        """The movers' features, and after them the critic's privileged ones."""
        out[:, : self.encoder.n_features] = self._features
        if self.encoder.n_privileged:
            out[:, self.encoder.n_features :] = self.encoder.privileged_features(self._batch.states)

    def step(self, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Play the movers' choices and the replies. Returns each seat's reward, and which games ended."""
        actions = np.empty(self.n_games, np.int64)
        stuck = sampling.draw_legal((self._choices == choices[:, None]).view(np.int8), self._stream, actions)
        if stuck != sampling.NONE:
            raise RuntimeError(f"the learner made the masked choice {choices[stuck]}")
        self._seating.rewards[:] = 0
        self._seating.move(self._batch.all_games, actions)
        rewards, done = self._seating.rewards.copy(), self._batch.over
        self._deal_and_observe(np.flatnonzero(done))
        return rewards, done


@kernel
def _advantages(
    movers: np.ndarray,
    values: np.ndarray,
    rewards: np.ndarray,
    dones: np.ndarray,
    gae_lambda: float,
    gamma: float,
    advantages: np.ndarray,
) -> None:
    n_steps, n_games, n_seats = rewards.shape
    for game in range(n_games):
        for seat in range(n_seats):
            # The seat's lambda-return from here. It is unknown where the rollout ends before the seat's next move.
            is_known = movers[n_steps, game] == seat
            future = gamma * values[n_steps, game]
            for step in range(n_steps - 1, -1, -1):
                if dones[step, game]:
                    is_known, future = True, np.float64(0)
                future += rewards[step, game, seat]
                if movers[step, game] == seat:
                    advantage = future - values[step, game] if is_known else 0.0
                    advantages[step, game] = advantage
                    is_known, future = True, gamma * (values[step, game] + gae_lambda * advantage)


def seat_advantages(
    movers: np.ndarray, values: np.ndarray, rewards: np.ndarray, dones: np.ndarray, gae_lambda: float, gamma: float
) -> np.ndarray:
    """Generalised advantages (T, N) along each seat's own moves, each of which discounts by `gamma`.

    `movers` and `values` are (T + 1, N), `rewards` (T, N, seats) and `dones` (T, N).
    A move after which the rollout ends before the seat's next move, or the game's end, gets an advantage of zero.
    """
    advantages = np.zeros(dones.shape, np.float32)
    _advantages(movers, values, rewards, dones, gae_lambda, gamma, advantages)
    return advantages
