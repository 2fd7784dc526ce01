"""The four deterministic pickers as policies over a batch of observations."""

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel
from throwdown_env.core.layout import ABSENT
from throwdown_env.core.networks.feed_forward import hot_index
from throwdown_env.core.policy import BuiltinPolicy
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.state import OPENING, PAIRING, Offsets

_STYLES = ("first", "max", "just_max", "thrifty")
FIRST, MAX, JUST_MAX, THRIFTY = range(4)


@inlined
def _points_at_opening(at: Offsets, outcomes: np.ndarray, observation: np.ndarray) -> int:
    """Of one piece, against the opponent's whole hand, or the whole deck if it is hidden."""
    if at.opponent_unrevealed == ABSENT:
        return outcomes.sum()
    total = 0
    for start in range(at.opponent_unrevealed, at.active, at.deck_size):
        for other in range(at.deck_size):
            total += observation[start + other] * outcomes[other]
    return total


@inlined
def _reveal(at: Offsets, outcomes: np.ndarray, style: int, observation: np.ndarray, mask: np.ndarray) -> int:
    active = hot_index(observation, at.active, at.deck_size)
    best_slot, best_score = 0, -(2**31)
    for slot in range(at.n_pieces):
        if not (observation[at.unrevealed + slot] and mask[slot]):
            continue
        if style == FIRST:
            return slot
        score = rank = hot_index(observation, at.hand + slot * at.deck_size, at.deck_size)
        if style != MAX:
            is_opening = observation[at.phase + OPENING]
            points = _points_at_opening(at, outcomes[rank], observation) if is_opening else outcomes[rank, active]
            score = points * at.deck_size - rank
        if score > best_score:
            best_slot, best_score = slot, score
    return best_slot


@inlined
def _pairs_with_second(at: Offsets, outcomes: np.ndarray, style: int, observation: np.ndarray) -> bool:
    deck = at.deck_size
    first, second = hot_index(observation, at.offer, deck), hot_index(observation, at.offer + deck, deck)
    active = hot_index(observation, at.active, deck)
    gain = outcomes[active, second] - outcomes[active, first]
    if style == JUST_MAX:
        return gain < 0 or (gain == 0 and second < first)
    if style == THRIFTY:
        return gain > 0 or (gain == 0 and second > first)
    return style == MAX and second < first


@kernel
def _pick(
    at: Offsets, outcomes: np.ndarray, style: int, observations: np.ndarray, masks: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(observations)):
        observation = observations[row]
        own = outcomes[observation[at.seat + 1]]
        if observation[at.phase + PAIRING]:
            out[row, at.n_pieces + _pairs_with_second(at, own, style, observation)] = 1
        else:
            out[row, _reveal(at, own, style, observation, masks[row])] = 1


class BatchedPicker(BuiltinPolicy):
    is_deterministic = only_compares = True

    def __init__(self, game: Pairing, name: str) -> None:
        self._game, self.style = game, _STYLES.index(name)
        self.ignores_slots = self.ignores_order = self.style != FIRST

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        _pick(self._game.offsets, self._game.outcomes, self.style, observations, masks, probabilities)
        return probabilities
