"""The four deterministic pickers as policies over a batch of observations."""

import numpy as np

from throwdown_env.agents.policy import BuiltinPolicy
from throwdown_env.compiled import inlined, kernel
from throwdown_env.games.layout import ABSENT
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.state import OPENING, PAIRING, Offsets

_STYLES = ("first", "max", "just_max", "thrifty")
FIRST, MAX, JUST_MAX, THRIFTY = range(4)


@inlined
def _rank(at: Offsets, seen: np.ndarray, start: int) -> int:
    rank = 0
    for index, entry in enumerate(seen[start : start + at.deck_size]):
        rank += index * entry
    return min(rank, at.deck_size - 1)


@inlined
def _half_points(rank: int, against: int) -> int:
    return np.int64(rank > against) + np.int64(rank >= against)  # type: ignore[return-value]


@inlined
def _half_points_at_opening(at: Offsets, seen: np.ndarray, rank: int) -> int:
    """Against the opponent's whole hand, or the whole deck if it is hidden."""
    if at.opponent_unrevealed == ABSENT:
        return 2 * rank + 1
    total = 0
    for row in range(at.opponent_unrevealed, at.active, at.deck_size):
        for other in range(rank + 1):
            total += seen[row + other] * _half_points(rank, other)
    return total


@inlined
def _reveal(at: Offsets, style: int, seen: np.ndarray, mask: np.ndarray) -> int:
    active = _rank(at, seen, at.active)
    best_slot, best_merit = 0, -at.deck_size
    for slot in range(at.n_pieces):
        if not (seen[at.unrevealed + slot] and mask[slot]):
            continue
        if style == FIRST:
            return slot
        merit = rank = _rank(at, seen, at.hand + slot * at.deck_size)
        if style != MAX:
            opening = seen[at.phase + OPENING]
            points = _half_points_at_opening(at, seen, rank) if opening else _half_points(rank, active)
            merit = points * at.deck_size - rank
        if merit > best_merit:
            best_slot, best_merit = slot, merit
    return best_slot


@inlined
def _pairs_with_second(at: Offsets, style: int, seen: np.ndarray) -> bool:
    if style == FIRST:
        return False
    first, second = _rank(at, seen, at.offer), _rank(at, seen, at.offer + at.deck_size)
    active = _rank(at, seen, at.active)
    gain = _half_points(second, active) - _half_points(first, active)  # the offered piece's gain
    if style == MAX:
        return second < first
    if style == JUST_MAX:
        return gain > 0 or (gain == 0 and second < first)
    return gain < 0 or (gain == 0 and second > first)


@kernel
def _pick(at: Offsets, style: int, observations: np.ndarray, masks: np.ndarray, probabilities: np.ndarray) -> None:
    for row in range(len(observations)):
        seen = observations[row]
        if seen[at.phase + PAIRING]:
            probabilities[row, at.n_pieces + _pairs_with_second(at, style, seen)] = 1
        else:
            probabilities[row, _reveal(at, style, seen, masks[row])] = 1


class BatchedPicker(BuiltinPolicy):
    is_deterministic = only_compares = True

    def __init__(self, game: Pairing, name: str) -> None:
        self._offsets = game.offsets
        self.style = _STYLES.index(name)
        self.ignores_slots = self.ignores_order = self.style != FIRST

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        _pick(self._offsets, self.style, observations, masks, probabilities)
        return probabilities
