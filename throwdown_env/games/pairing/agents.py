"""The four deterministic pickers: as policies over a batch of observations, and as opponents inside a kernel."""

from functools import cached_property
from typing import Any

import numpy as np

from throwdown_env.core.game import ABSENT, MOVER
from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.network import hot_index
from throwdown_env.core.policy import UNIFORM, BuiltinPolicy
from throwdown_env.games.pairing.game import Offsets, Pairing, Setup
from throwdown_env.games.reveals import ACTIVE, HANDS, OFFER, OPENING, PAIRING, PHASE
from throwdown_env.support.process import OwnsArrays

_STYLES = ("first", "max", "just_max", "thrifty")
FIRST, MAX, JUST_MAX, THRIFTY = range(4)
_BARRED = -(2**62)


@inlined
def _preference(style: int, slot: int, rank: int, points: int) -> int:
    """The highest is revealed. Its low byte is 255 less the slot, so that the first slot wins a tie."""
    liking = 0 if style == FIRST else rank if style == MAX else points * 256 - rank
    return liking * 256 + 255 - slot


@inlined
def _pairs_with_second(style: int, outcomes: np.ndarray, first: int, second: int) -> bool:
    """`outcomes` are those of the active piece."""
    gain = 256 * (as_int64(outcomes[second]) - outcomes[first]) + second - first
    return gain < 0 if style == JUST_MAX else gain > 0 if style == THRIFTY else (style == MAX) & (second < first)


@inlined
def choose(
    setup: Setup, style: int, state: np.ndarray, mask: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int
) -> int:
    """The picker's move in a state row, or `NONE` for a uniform one."""
    if style == UNIFORM:
        return NONE
    n, seat, outcomes = setup.n_pieces, as_int64(state[MOVER]), setup.outcomes[state[MOVER]]
    if state[PHASE] == PAIRING:
        offer = as_int64(state[OFFER]), as_int64(state[OFFER + 1])
        return n + _pairs_with_second(style, row(outcomes, state[ACTIVE]), *offer)
    best = _BARRED
    for slot in range(n):
        rank = as_int64(state[HANDS + seat * n + slot])
        against = row(outcomes, rank)
        points = as_int64(against[state[ACTIVE]])
        if state[PHASE] == OPENING and style >= JUST_MAX:
            points = 0
            for other in range(n if setup.open_hands else setup.deck_size):
                points += against[state[HANDS + n + other] if setup.open_hands else other]
        best = max(best, _preference(style, slot, rank, points) if mask[slot] else _BARRED)
    return 255 - (best & 255)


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
def _choose_observed(at: Offsets, outcomes: np.ndarray, style: int, observation: np.ndarray, mask: np.ndarray) -> int:
    deck, active = at.deck_size, hot_index(observation, at.active, at.deck_size)
    if observation[at.phase + PAIRING]:
        offer = hot_index(observation, at.offer, deck), hot_index(observation, at.offer + deck, deck)
        return at.n_pieces + _pairs_with_second(style, row(outcomes, active), *offer)
    best = _BARRED + 255
    for slot in range(at.n_pieces):
        if observation[at.unrevealed + slot] and mask[slot]:
            rank, is_opening = hot_index(observation, at.hand + slot * deck, deck), observation[at.phase + OPENING]
            points = _points_at_opening(at, outcomes[rank], observation) if is_opening else outcomes[rank, active]
            best = max(best, _preference(style, slot, rank, points))
    return 255 - (best & 255)


@kernel
def _pick(packed: Any, observations: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    at, outcomes, style = packed[0]
    for index in range(len(observations)):
        observation = observations[index]
        out[index, _choose_observed(at, outcomes[observation[at.seat + 1]], style, observation, masks[index])] = 1


class BatchedPicker(OwnsArrays, BuiltinPolicy):
    transient = ("_packed",)
    is_deterministic = only_compares = True

    def __init__(self, game: Pairing, name: str) -> None:
        self._game, self.style = game, _STYLES.index(name)
        self.ignores_slots = self.ignores_order = self.style != FIRST

    @cached_property
    def _packed(self) -> Any:
        return pack((self._game.offsets, self._game.outcomes, self.style))

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        _pick(self._packed, observations, masks, probabilities)
        return probabilities
