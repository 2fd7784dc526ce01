"""The fixed first and last stages of the trained networks.

An encoder pools an observation into features, and groups the actions into *choices*: actions that
differ only in where a piece or card happens to lie. The learned layers give one logit for each choice.
A change here needs a new encoder name, since agent files depend on every feature.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from throwdown_env.agents.memory_players import MATCH, N_KINDS, UNAVAILABLE, cell_kinds
from throwdown_env.compiled import inlined, kernel
from throwdown_env.games.base import Game
from throwdown_env.games.layout import ABSENT
from throwdown_env.games.memory import state as memory_state
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.pairing import state as pairing_state
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.state import N_PHASES, PAIRING, SECOND_REVEAL

MAX_LEAD = 8  # A larger lead counts as this one.
_N_LEADS = 2 * MAX_LEAD + 1


class Encoder(ABC):
    name: ClassVar[str]
    n_features: int
    n_choices: int

    @abstractmethod
    def encode(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features (N, F) float32, and each action's choice (N, A); `n_choices` for an illegal action."""


@inlined
def _index(seen: np.ndarray, start: int, length: int) -> int:
    """Where the one lies in a one-hot part."""
    found = 0
    for index, entry in enumerate(seen[start : start + length]):
        found += index * entry
    return min(found, length - 1)


@inlined
def _encode_hands(at: pairing_state.Offsets, seen: np.ndarray, out: np.ndarray, choices: np.ndarray) -> int:
    """Count by rank: own unrevealed, own spent, the opponent's (open: unrevealed). Returns pieces left."""
    deck, n_left = at.deck_size, 0
    for slot in range(at.n_pieces):
        rank = _index(seen, at.hand + slot * deck, deck)
        unrevealed = seen[at.unrevealed + slot]
        choices[slot] = rank if unrevealed and not seen[at.phase + PAIRING] else deck + 2
        out[rank + deck * (1 - unrevealed)] += 1
        n_left += unrevealed
    is_open = at.opponent_unrevealed != ABSENT
    for row in range(at.opponent_unrevealed if is_open else at.opponent_revealed, at.active, deck):
        for rank in range(deck):
            out[2 * deck + rank] += seen[row + rank]
    return n_left


@kernel
def _encode_pairing(
    at: pairing_state.Offsets, observations: np.ndarray, features: np.ndarray, choices: np.ndarray
) -> None:
    n, deck = at.n_pieces, at.deck_size
    for row in range(len(observations)):
        seen, out, choice = observations[row], features[row], choices[row]
        n_left = _encode_hands(at, seen, out, choice)
        phase = _index(seen, at.phase, N_PHASES)
        active = _index(seen, at.active, deck)
        first = second = _index(seen, at.offer, deck)
        choice[n] = choice[n + 1] = deck + 2
        if phase == PAIRING:
            second = _index(seen, at.offer + deck, deck)
            choice[n], choice[n + 1] = deck + (first > second), deck + (second > first)
        # Ranks as thermometers, so that comparing two of them is a linear matter.
        for rank in range(deck):
            out[3 * deck + rank] = (phase > 0) & (rank <= active)
            out[4 * deck + rank] = (phase >= SECOND_REVEAL) & (rank <= min(first, second))
            out[5 * deck + rank] = (phase == PAIRING) & (rank <= max(first, second))
        rest = out[6 * deck :]
        if phase >= SECOND_REVEAL:
            rest[1 + np.sign(min(first, second) - active)] = 1
        if phase == PAIRING:
            rest[4 + np.sign(max(first, second) - active)] = 1
        rest[6 + phase] = 1
        lead = _index(seen, at.points, n + 1) - _index(seen, at.points + n + 1, n + 1)
        rest[10] = lead / 2
        rest[11 + n_left] = 1
        reach = min(n - 1, MAX_LEAD)
        rest[12 + n + reach + max(-reach, min(reach, lead))] = 1


class RankEncoder(Encoder):
    """The pairing game by value, not by slot. The choices: each rank, the lower offer, the higher."""

    name = "ranks"

    def __init__(self, game: Pairing) -> None:
        self._offsets, self._n_actions = game.offsets, game.n_actions
        self.n_features = 6 * game.deck_size + 12 + game.n_pieces + 2 * min(game.n_pieces - 1, MAX_LEAD) + 1
        self.n_choices = game.deck_size + 2

    def encode(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features = np.zeros((len(observations), self.n_features), np.float32)
        choices = np.empty((len(observations), self._n_actions), np.int16)
        _encode_pairing(self._offsets, observations, features, choices)
        return features, choices


@kernel
def _pool_cells(
    at: memory_state.Offsets,
    with_lead: bool,
    observations: np.ndarray,
    kinds: np.ndarray,
    features: np.ndarray,
) -> None:
    n_pairs = at.n_cells // 2
    for row in range(len(kinds)):
        seen, out = observations[row], features[row]
        is_up = taken = 0
        for cell in range(at.n_cells):
            is_up |= seen[at.face_up + cell]
            taken += seen[at.taken + cell]
            if kinds[row, cell] != UNAVAILABLE:
                out[kinds[row, cell]] += 1
        # Each count also as a one-hot row: good play turns on exact counts, not on rough shares.
        start = N_KINDS + 2
        for kind in range(MATCH):
            count = np.int64(out[kind])
            out[start + count] = 1
            out[kind] = count / n_pairs
            start += at.n_cells + 1
        out[N_KINDS], out[N_KINDS + 1] = is_up, taken / at.n_cells
        out[start + taken // 2] = 1
        if with_lead:
            best_other = 0
            for other in range(1, at.n_seats):
                best_other = max(best_other, _index(seen, at.points + other * (n_pairs + 1), n_pairs + 1))
            lead = _index(seen, at.points, n_pairs + 1) - best_other
            out[start + n_pairs + 1 + MAX_LEAD + max(-MAX_LEAD, min(MAX_LEAD, lead))] = 1


class CellEncoder(Encoder):
    """Memory with all cells treated alike: pooled over equal faces into kinds, then counted."""

    name = "cells"

    def __init__(self, game: Memory) -> None:
        self._offsets = game.in_view({"history": False}).offsets
        self._with_lead = game.reward == "win" and game.n_seats > 1
        counts = MATCH * (game.n_cells + 1) + game.n_pairs + 1
        self.n_features = N_KINDS + 2 + counts + self._with_lead * _N_LEADS
        self.n_choices = N_KINDS

    def encode(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kinds = cell_kinds(self._offsets, observations)
        features = np.zeros((len(observations), self.n_features), np.float32)
        _pool_cells(self._offsets, self._with_lead, observations, kinds, features)
        return features, kinds


def encoder_for(game: Game) -> Encoder:
    if isinstance(game, Pairing):
        return RankEncoder(game)
    assert isinstance(game, Memory)
    return CellEncoder(game)
