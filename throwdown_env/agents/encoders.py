"""The fixed first and last stages of the trained networks.

An encoder pools an observation into features, and groups the actions into *choices*: actions that
differ only in where a piece or card happens to lie. The learned layers give one logit for each choice.
A change here needs a new encoder name, since agent files depend on every feature.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from throwdown_env.agents.memory_players import IN_KNOWN_PAIR, MATCH, N_KINDS, SINGLE, UNAVAILABLE, UNSEEN, cell_kinds
from throwdown_env.compiled import inlined, kernel, row
from throwdown_env.games.base import Game
from throwdown_env.games.layout import ABSENT
from throwdown_env.games.memory import state as memory_state
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.pairing import state as pairing_state
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.state import N_PHASES, PAIRING

MAX_LEAD = 8  # A larger lead counts as this one.
_N_LEADS = 2 * MAX_LEAD + 1
_PER_PIECE = 5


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
    for index in range(length):
        found += index * seen[start + index]
    return min(found, length - 1)


@inlined
def _count_ranks(at: pairing_state.Offsets, seen: np.ndarray, out: np.ndarray, slot_ranks: np.ndarray) -> None:
    """By rank: own unrevealed pieces, own spent ones, and what the opponent holds or may hold."""
    deck = at.deck_size
    for slot in range(at.n_pieces):
        slot_ranks[slot] = rank = _index(seen, at.hand + slot * deck, deck)
        out[rank + deck * (1 - seen[at.unrevealed + slot])] += 1
    is_open = at.opponent_unrevealed != ABSENT
    for start in range(at.opponent_unrevealed if is_open else at.opponent_revealed, at.active, deck):
        for rank in range(deck):
            out[2 * deck + rank] += seen[start + rank]
    if not is_open:
        for rank in range(deck):
            out[2 * deck + rank] = out[2 * deck + rank] == 0


@inlined
def _compare(out: np.ndarray, start: int, counts: int, deck: int, rank: int) -> None:
    """The shares of some counted pieces that `rank` beats and loses to, and the rank itself."""
    lower = higher = total = np.float32(0)
    for other in range(deck):
        count = out[counts + other]
        total += count
        lower += count * np.float32(other < rank)
        higher += count * np.float32(other > rank)
    scale = 2 / max(total, np.float32(1))
    out[start], out[start + 1], out[start + 2] = lower * scale, higher * scale, 2 * (rank + 1) / deck


@kernel
def _encode_pairing(
    at: pairing_state.Offsets, observations: np.ndarray, features: np.ndarray, choices: np.ndarray
) -> None:
    n, deck = at.n_pieces, at.deck_size
    table = 3 * deck + _PER_PIECE * n
    situation = table + 3 * _PER_PIECE
    for index in range(len(observations)):
        seen, out, choice = row(observations, index), row(features, index), row(choices, index)
        _count_ranks(at, seen, out, choice)
        phase, active = _index(seen, at.phase, N_PHASES), _index(seen, at.active, deck)
        n_held = 0
        for rank in range(deck):
            for _ in range(min(np.int64(out[rank]), n - n_held)):
                start = 3 * deck + _PER_PIECE * n_held
                _compare(out, start, 2 * deck, deck, rank)
                out[start + 3], out[start + 4] = phase > 0 and rank > active, phase > 0 and rank < active
                n_held += 1
        for slot in range(n):
            place = np.float32(0)
            for rank in range(choice[slot]):
                place += out[rank]
            choice[slot] = place if seen[at.unrevealed + slot] and phase != PAIRING else n + 2
        first = second = _index(seen, at.offer, deck)
        choice[n] = choice[n + 1] = n + 2
        if phase == PAIRING:
            second = _index(seen, at.offer + deck, deck)
            choice[n], choice[n + 1] = n + (first > second), n + (second > first)
        if phase > 0:
            out[table] = 2 * (active + 1) / deck
        # An offered piece that is not chosen meets the chooser's hand next.
        for place in range(phase - 1):
            rank, start = max(first, second) if place else min(first, second), table + _PER_PIECE * (1 + place)
            _compare(out, start, 0 if phase == PAIRING else 2 * deck, deck, rank)
            out[start + 3], out[start + 4] = rank > active, rank < active
        lead = _index(seen, at.points, n + 1) - _index(seen, at.points + n + 1, n + 1)
        reach = min(n - 1, MAX_LEAD)
        out[situation + phase] = out[situation + N_PHASES + max(n_held - 1, 0)] = 1
        out[table + 1] = lead / 2
        out[situation + N_PHASES + n + reach + max(-reach, min(reach, lead))] = 1


class RankEncoder(Encoder):
    """The pairing game by value, not by slot.

    The choices: the lowest piece held, the next lowest and so on, then the lower and the higher offered.
    """

    name = "ranks"

    def __init__(self, game: Pairing) -> None:
        n = game.n_pieces
        self._offsets, self.n_choices = game.offsets, n + 2
        self.n_features = 3 * game.deck_size + _PER_PIECE * (n + 3) + N_PHASES + n + 2 * min(n - 1, MAX_LEAD) + 1

    def encode(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features = np.zeros((len(observations), self.n_features), np.float32)
        choices = np.empty((len(observations), self.n_choices), np.int16)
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
    for index in range(len(kinds)):
        seen, out, kind = row(observations, index), row(features, index), row(kinds, index)
        is_up = taken = 0
        for cell in range(at.n_cells):
            is_up |= seen[at.face_up + cell]
            taken += seen[at.taken + cell]
            out[kind[cell]] += 1
        unseen, singles, paired = np.int64(out[UNSEEN]), np.int64(out[SINGLE]), np.int64(out[IN_KNOWN_PAIR])
        unseen_faces = max(0, unseen - singles - is_up + np.int64(out[MATCH])) // 2
        out[UNSEEN], out[SINGLE], out[IN_KNOWN_PAIR] = unseen / n_pairs, singles / n_pairs, min(paired, 1)
        out[UNAVAILABLE] = is_up
        # Counts as one-hot rows too: good play turns on exact numbers, not on rough shares.
        start = N_KINDS + 1
        for count in (unseen_faces, singles, paired // 2, taken // 2):
            out[start + min(count, n_pairs)] = 1
            start += n_pairs + 1
        if with_lead:
            best_other = 0
            for other in range(1, at.n_seats):
                best_other = max(best_other, _index(seen, at.points + other * (n_pairs + 1), n_pairs + 1))
            lead = _index(seen, at.points, n_pairs + 1) - best_other
            out[start + MAX_LEAD + max(-MAX_LEAD, min(MAX_LEAD, lead))] = 1


class CellEncoder(Encoder):
    """Memory with all cells treated alike: pooled over equal faces into kinds, then counted."""

    name = "cells"

    def __init__(self, game: Memory) -> None:
        self._offsets = game.in_view({"history": False}).offsets
        self._with_lead = game.reward == "win" and game.n_seats > 1
        self.n_features = N_KINDS + 1 + 4 * (game.n_pairs + 1) + self._with_lead * _N_LEADS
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
