"""The pairing game as an OpenSpiel state."""

from collections.abc import Callable
from itertools import count
from math import comb
from typing import Any

import numpy as np
import pyspiel

from throwdown_env.adapters.openspiel_state import GameState, Outcomes, marks
from throwdown_env.core.engine.states import States
from throwdown_env.core.game import Game
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.reveals import HANDS


class PairingState(GameState):
    """Chance deals piece by piece. A sorted hand is dealt in rising order, so each deal has one history."""

    text_settings = ("hands", "reward")
    seat_range, has_information_tensor = (2, 2), True

    @staticmethod
    def bounds(game: Pairing) -> tuple[int, int, int]:
        return game.deck_size, game.n_pieces, 5 * game.n_pieces  # with the deal

    @staticmethod
    def has_perfect_information(game: Pairing) -> bool:
        return game.open_hands and not game.shuffle

    def __init__(self, spiel_game: Any, name: str) -> None:
        super().__init__(spiel_game, name)
        self._n_undealt = 0 if self._game.hands else 2 * self._game.n_pieces

    def _awaits_chance(self) -> bool:
        return self._n_undealt > 0

    def chance_outcomes(self) -> Outcomes:
        n, deck = self._game.n_pieces, self._game.deck_size
        place = 2 * n - self._n_undealt
        held = self._row[HANDS + place - place % n : HANDS + place].tolist()
        if self._game.shuffle:
            return [(rank, 1 / (deck - len(held))) for rank in range(deck) if rank not in held]
        lowest, wanted = max(held, default=-1) + 1, n - len(held)
        hands = comb(deck - lowest, wanted)
        return [(rank, comb(deck - rank - 1, wanted - 1) / hands) for rank in range(lowest, deck - wanted + 1)]

    def _apply_outcome(self, outcome: int) -> None:
        self._row[HANDS + 2 * self._game.n_pieces - self._n_undealt] = outcome
        self._n_undealt -= 1

    def observation_of(self, seat: int, view: Game) -> np.ndarray:
        return np.zeros(view.layout.size, np.float32) if self._n_undealt else super().observation_of(seat, view)

    def information(self, seat: int) -> str:
        return marks(seat, self.observation_of(seat, self._game.views[True,]))

    def resample_from_infostate(self, player_id: int, probability_sampler: Callable[[], float]) -> GameState:
        """The new deal is replayed, so that the state has a history. During the deal, no seat has seen a piece yet."""
        game, n, twin = self._game, self._game.n_pieces, self.get_game().new_initial_state()
        seed = int(probability_sampler() * 2**53)
        if self._n_undealt:
            generator = np.random.default_rng(seed)
            while twin._n_undealt > self._n_undealt:
                outcomes, chances = zip(*twin.chance_outcomes(), strict=True)
                twin.apply_action(int(generator.choice(outcomes, p=chances)))
            return twin
        row = States(game, self._row[None], self._mask[None]).resample(player_id, seed)._rows[0].tolist()
        for rank in row[HANDS : HANDS + twin._n_undealt]:
            twin.apply_action(rank)
        revealed_at, reveals = row[HANDS + 2 * n : HANDS + 4 * n], count(1)
        for move in self.history()[len(twin.history()) :]:
            twin.apply_action(revealed_at.index(next(reveals)) % n if move < n else move)
        return twin

    def _action_to_string(self, player: int, action: int) -> str:
        if player == pyspiel.PlayerId.CHANCE:
            return f"deal {action + 1}"
        n = self._game.n_pieces
        return f"reveal slot {action}" if action < n else f"pair with the {('first', 'second')[action - n]}"

    def enter(self, observation: np.ndarray) -> None:
        """Replay a history view. Pieces that it hides are filled in, which changes nothing that the seat knows."""
        game = self._game
        parts = game.views[True,].layout.split(observation)
        seat, reveals = int(parts["seat"].argmax()), parts["reveals"].nonzero()[1].tolist()
        other = parts["opponent_revealed"].nonzero()[1].tolist()
        if game.open_hands:
            other += parts["opponent_unrevealed"].nonzero()[1].tolist()
        other += [rank for rank in range(game.deck_size) if rank not in other][: game.n_pieces - len(other)]
        hands = [parts["hand"].argmax(1).tolist(), sorted(other)][:: 1 - 2 * seat]
        for rank in [*hands[0], *hands[1]][: self._n_undealt]:
            self.apply_action(rank)
        own_slots, pairings = iter(parts["revealed_slots"].nonzero()[1]), parts["pairings"].nonzero()[1]
        for order, rank in enumerate(reveals):
            mover = self.current_player()
            hand = self._row[HANDS + mover * game.n_pieces :][: game.n_pieces]
            self.apply_action(int(next(own_slots) if mover == seat else ((hand == rank) & self._mask[:-2]).argmax()))
            if order and order % 2 == 0 and order // 2 <= len(pairings):
                self.apply_action(game.n_pieces + int(pairings[order // 2 - 1]))
