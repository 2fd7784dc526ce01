"""The games that a learner trains on, seen through its encoder. It may hold one seat of a game, or all."""

from collections.abc import Sequence

import numpy as np

from throwdown_env.agents.encoders.base import Encoder
from throwdown_env.agents.player import Player
from throwdown_env.engine import sampling
from throwdown_env.engine.opponents import LEARNER, play_out
from throwdown_env.engine.seeds import Purpose, streams
from throwdown_env.engine.table import Table
from throwdown_env.errors import InputError
from throwdown_env.games.base import Game
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.state import HANDS

_MAX_REDEALS = 10_000


class Arena:
    """Each game draws one of `opponents` for all other seats, or, by `self_play_share`, the learner itself."""

    def __init__(
        self,
        game: Game,
        encoder: Encoder,
        n_games: int,
        opponents: Sequence[Player],
        self_play_share: float,
        seed: int,
    ) -> None:
        self.game, self.encoder, self.n_games = game, encoder, n_games
        self.n_secrets = game.deck_size if isinstance(game, Pairing) and not game.open_hands else 0
        self._opponents, self._self_play_share = opponents, self_play_share
        self._table = Table(game, n_games, bytes_per_entry=2)
        self._table.seed(seed)
        self._generator = np.random.default_rng(streams(seed, 2, Purpose.SEATING))
        self._stream = streams(seed, 1, Purpose.REPLACEMENTS)
        self._seating = np.zeros((n_games, game.n_seats), np.int64)
        for index, opponent in enumerate(opponents):
            opponent.stream = streams(seed, 1, Purpose.AGENTS, index)
            opponent.sit(self._seating.size)
        self._deal(self._table.all_games)
        self._look()

    def _deal(self, games: np.ndarray) -> None:
        """A game that ends before the learner moves teaches nothing, and is dealt again."""
        table, n_seats = self._table, self.game.n_seats
        for _ in range(_MAX_REDEALS):
            if not len(games):
                return
            table.deal(games)
            seat, opponent, mode = self._generator.random((3, len(games)))
            self._seating[games] = opponent[:, None] * len(self._opponents)
            self._seating[games, (seat * n_seats).astype(np.int64)] = LEARNER
            self._seating[games[mode < self._self_play_share]] = LEARNER
            for player in self._opponents:
                player.forget((games[:, None] * n_seats + np.arange(n_seats)).ravel())
            play_out(table, self._opponents, self._seating, games, np.zeros(self._seating.shape))
            games = games[table.over[games]]
        raise InputError(f"the learner hardly ever gets to move in {self.game.name}")

    def _look(self) -> None:
        table, n_choices = self._table, self.encoder.n_choices
        self.movers = table.movers.astype(np.int64)
        self.features, self._choices = self.encoder.encode(table.observe(self.game, table.all_games, self.movers))
        if self.n_secrets:
            self.features = np.concatenate([self.features, self._hidden_pieces()], 1)
        legal = np.zeros((self.n_games, n_choices + 1), bool)
        legal[table.all_games[:, None], self._choices] = True
        self.masks = legal[:, :n_choices]

    def _hidden_pieces(self) -> np.ndarray:
        """The opponent's unrevealed pieces by rank. Only the critic reads them, to tell luck from skill."""
        assert isinstance(self.game, Pairing)
        table, n = self._table, self.game.n_pieces
        hands = table.states[:, HANDS : HANDS + 4 * n].reshape(-1, 2, 2, n)[table.all_games, :, 1 - self.movers]
        pieces = np.zeros((self.n_games, self.n_secrets), np.float32)
        pieces[table.all_games[:, None], hands[:, 0]] = hands[:, 1] == 0
        return pieces

    def step(self, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Play the movers' choices and the replies. Returns each seat's reward, and which games ended."""
        table = self._table
        actions = np.empty(self.n_games, np.int64)
        stuck = sampling.draw_legal((self._choices == choices[:, None]).view(np.int8), self._stream, actions)
        if stuck != sampling.NONE:
            raise RuntimeError(f"the learner made the masked choice {choices[stuck]}")
        rewards = np.zeros(self._seating.shape)
        table.play(table.all_games, actions, rewards)
        if self._opponents:
            play_out(table, self._opponents, self._seating, table.all_games, rewards)
        done = table.over
        self._deal(np.flatnonzero(done))
        self._look()
        return rewards, done
