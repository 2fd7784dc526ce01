"""This module presents the pairing game as an OpenSpiel state."""

from collections.abc import Callable
from math import comb

import numpy as np
import pyspiel

from throwdown_env.adapters.openspiel_state import Bounds, GameState, Outcomes, observation_as_text
from throwdown_env.core.engine.states import States
from throwdown_env.core.game import Game
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.reveals.rows import hands_of, reveal_numbers_of


def _ones_by_row(part: np.ndarray) -> list[int]:
    """Return the column of each 1 in a part of an observation, row by row."""
    return part.nonzero()[1].tolist()


def _opponents_hand(game: Pairing, parts: dict[str, np.ndarray]) -> list[int]:
    """Return a sorted hand that fits an observation. Pieces that it hides are filled in with the lowest ranks left."""
    known = _ones_by_row(parts["opponent_revealed"])
    if game.open_hands:
        known += _ones_by_row(parts["opponent_unrevealed"])
    unseen = [rank for rank in range(game.deck_size) if rank not in known]
    return sorted(known + unseen[: game.n_pieces - len(known)])


class PairingState(GameState):
    """Chance deals piece by piece. A sorted hand is dealt in rising order, so each deal has one history."""

    text_settings = ("hands", "reward")
    seat_range = (2, 2)
    has_information_tensor = True

    @staticmethod
    def bounds(game: Pairing) -> Bounds:
        most_steps = 5 * game.n_pieces  # The deal takes 2n, and the play fewer than 3n.
        return Bounds(most_outcomes=game.deck_size, most_points=game.n_pieces, most_steps=most_steps)

    @staticmethod
    def has_perfect_information(game: Pairing) -> bool:
        return game.open_hands and not game.shuffle

    def __init__(self, spiel_game: pyspiel.Game, name: str) -> None:
        super().__init__(spiel_game, name)
        self._n_undealt = 0 if self._game.hands else 2 * self._game.n_pieces

    def _awaits_chance(self) -> bool:
        return self._n_undealt > 0

    def chance_outcomes(self) -> Outcomes:
        """Return each rank that the next slot may be dealt, with its probability. It means nothing after the deal."""
        n = self._game.n_pieces
        deck_size = self._game.deck_size
        seat, slot = divmod(2 * n - self._n_undealt, n)
        # A slice does not fail after the deal, when there is no such seat.
        held = hands_of(n, self._row)[seat : seat + 1, :slot].ravel().tolist()
        if self._game.shuffle:
            probability = 1 / (deck_size - len(held))
            return [(rank, probability) for rank in range(deck_size) if rank not in held]

        # All sorted hands are equally likely, so a rank's probability is the share of them that go on with it.
        lowest = max(held, default=-1) + 1
        n_wanted = n - len(held)
        n_hands = comb(deck_size - lowest, n_wanted)
        outcomes = []
        for rank in range(lowest, deck_size - n_wanted + 1):
            n_hands_with_it = comb(deck_size - rank - 1, n_wanted - 1)
            outcomes.append((rank, n_hands_with_it / n_hands))
        return outcomes

    def _apply_outcome(self, outcome: int) -> None:
        n = self._game.n_pieces
        seat, slot = divmod(2 * n - self._n_undealt, n)
        hands_of(n, self._row)[seat, slot] = outcome
        self._n_undealt -= 1

    def _deal(self, ranks: list[int]) -> None:
        """Let chance deal these ranks, which are both hands in turn. Fixed hands need no deal."""
        for rank in ranks[: self._n_undealt]:
            self.apply_action(rank)

    def observation_of(self, seat: int, view: Game) -> np.ndarray:
        if self._n_undealt:
            return np.zeros(view.layout.size, np.float32)
        return super().observation_of(seat, view)

    def information(self, seat: int) -> str:
        with_history = self._game.largest_view
        return observation_as_text(seat, self.observation_of(seat, with_history))

    def resample_from_infostate(self, player_id: int, probability_sampler: Callable[[], float]) -> GameState:
        """Return a state that this player cannot tell from this one. Its deal is replayed, so that it has a history."""
        twin = self.get_game().new_initial_state()
        seed = int(probability_sampler() * 2**53)
        if self._n_undealt:  # During the deal, no seat has seen a piece yet.
            generator = np.random.default_rng(seed)
            while twin._n_undealt > self._n_undealt:
                outcomes, probabilities = zip(*twin.chance_outcomes(), strict=True)
                twin.apply_action(int(generator.choice(outcomes, p=probabilities)))
            return twin

        n = self._game.n_pieces
        resampled = States(self._game, self._row[None], self._mask[None]).resample(player_id, seed)
        row = resampled._rows[0]
        twin._deal(hands_of(n, row).ravel().tolist())

        # The same pieces are revealed in the same order, but they may lie in other slots.
        reveal_numbers = reveal_numbers_of(n, row).ravel().tolist()
        n_revealed = 0
        for action in self.history()[len(twin.history()) :]:
            if action < n:
                n_revealed += 1
                slot = reveal_numbers.index(n_revealed) % n
                twin.apply_action(slot)
            else:
                twin.apply_action(action)
        return twin

    def _action_to_string(self, player: int, action: int) -> str:
        if player == pyspiel.PlayerId.CHANCE:
            return f"deal {action + 1}"
        n = self._game.n_pieces
        if action < n:
            return f"reveal slot {action}"
        place = ("first", "second")[action - n]
        return f"pair with the {place}"

    def _movers_slot_of(self, rank: int) -> int:
        """Return the first slot from which the mover can reveal a piece of this rank."""
        n = self._game.n_pieces
        hand = hands_of(n, self._row)[self.current_player()]
        fits = (hand == rank) & self._mask[:n]
        return int(fits.argmax())

    def enter(self, observation: np.ndarray) -> None:
        """Replay the mover's history view. Pieces that it hides are filled in, which changes nothing that it knows."""
        game = self._game
        parts = game.largest_view.layout.split(observation)
        seat = int(parts["seat"].argmax())
        own_hand = parts["hand"].argmax(1).tolist()
        opponents_hand = _opponents_hand(game, parts)
        self._deal(own_hand + opponents_hand if seat == 0 else opponents_hand + own_hand)

        own_slots = iter(_ones_by_row(parts["revealed_slots"]))
        choices = _ones_by_row(parts["pairings"])
        for n_earlier, rank in enumerate(_ones_by_row(parts["reveals"])):
            if self.current_player() == seat:
                self.apply_action(next(own_slots))
            else:
                self.apply_action(self._movers_slot_of(rank))
            completes_an_offer = n_earlier > 0 and n_earlier % 2 == 0
            pairing = n_earlier // 2 - 1
            if completes_an_offer and pairing < len(choices):
                self.apply_action(game.n_pieces + choices[pairing])
