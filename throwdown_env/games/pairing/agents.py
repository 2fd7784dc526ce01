"""This module has all pickers of `pickers.py` but `random` in compiled form. A *style* is the number of one.

Each plays as a policy over a batch of observations, and as an opponent that reads the state row inside a kernel. Both
forms decide through `_preference` and `_pairs_with_second`. A *margin* is pairings won minus pairings lost.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import ABSENT
from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.network import hot_index
from throwdown_env.core.policy import UNIFORM, BuiltinPolicy
from throwdown_env.games.pairing.game import MAX_DECK, Offsets, Pairing, Setup
from throwdown_env.games.reveals import OPENING, PAIRING, PHASE
from throwdown_env.games.reveals.state import active_piece, mover_of, offered_piece, piece_in
from throwdown_env.support.copying import OwnsArrays

_STYLES = ("first", "max", "just_max", "thrifty")  # The solver's cache names a picker by its place here.
FIRST, MAX, JUST_MAX, THRIFTY = range(4)
_BELOW_ANY_PREFERENCE = -(2**62)


@inlined
def _preference(style: int, slot: int, rank: int, margin: int) -> int:
    """Score a piece with this margin against what it faces. A picker reveals the piece with the highest score.

    For the processor's sake the low byte holds the slot, so that `max` finds the best slot without a branch. It is 255
    less the slot, so the first slot wins a tie.
    """
    if style == FIRST:
        liking = 0
    elif style == MAX:
        liking = rank
    else:  # It wants the best margin, and then the lowest piece.
        liking = margin * MAX_DECK - rank
    return liking * 256 + 255 - slot


@inlined
def _slot_of(preference: int) -> int:
    return 255 - (preference & 255)


@inlined
def _pairs_with_second(style: int, outcomes: np.ndarray, first: int, second: int) -> bool:
    """Tell whether the picker pairs with the second offered piece. `outcomes` are the active piece's, by rank."""
    outcome_gain = as_int64(outcomes[second]) - outcomes[first]
    gain = MAX_DECK * outcome_gain + second - first  # With equal outcomes, it is a gain to use up the higher piece.
    if style == JUST_MAX:  # It takes the piece that is worse for itself.
        return gain < 0
    if style == THRIFTY:
        return gain > 0
    return (style == MAX) & (second < first)  # `FIRST` never takes the second.


@inlined
def _opening_margin(setup: Setup, state: np.ndarray, outcomes: np.ndarray) -> int:
    """Sum one piece's `outcomes` against the second seat's whole hand, or against the whole deck if that is hidden."""
    total = 0
    if setup.open_hands:
        for slot in range(setup.n_pieces):
            total += outcomes[piece_in(setup.n_pieces, state, 1, slot)]
    else:
        for rank in range(setup.deck_size):
            total += outcomes[rank]
    return total


@inlined
def choose(
    setup: Setup,
    style: int,
    state: np.ndarray,
    mask: np.ndarray,
    notes: np.ndarray,
    streams: np.ndarray,
    game_index: int,
) -> int:
    """Return the picker's move in a state row. For `random` return `NONE`, and the engine draws a legal move.

    The signature is that of `Rules.choose` in `core/spec.py`. No picker needs the last three arguments.
    """
    if style == UNIFORM:
        return NONE
    n = setup.n_pieces
    seat = mover_of(state)
    outcomes = setup.outcomes[seat]
    active = active_piece(state)
    if state[PHASE] == PAIRING:
        return n + _pairs_with_second(style, row(outcomes, active), offered_piece(state, 0), offered_piece(state, 1))

    best = _BELOW_ANY_PREFERENCE
    for slot in range(n):  # For the processor's sake, spent pieces are scored too, and then passed over.
        rank = piece_in(n, state, seat, slot)
        piece_outcomes = row(outcomes, rank)
        margin = as_int64(piece_outcomes[active])
        if state[PHASE] == OPENING and style >= JUST_MAX:  # Only `JUST_MAX` and `THRIFTY` mind the margin.
            margin = _opening_margin(setup, state, piece_outcomes)
        preference = _preference(style, slot, rank, margin)
        best = max(best, preference if mask[slot] else _BELOW_ANY_PREFERENCE)
    return _slot_of(best)


@inlined
def _observed_opening_margin(offsets: Offsets, observation: np.ndarray, outcomes: np.ndarray) -> int:
    """Sum what `_opening_margin` does, from an observation."""
    total = 0
    if offsets.opponent_unrevealed == ABSENT:
        for outcome in outcomes:
            total += outcome
        return total
    for copy in range(offsets.copies):
        start = offsets.opponent_unrevealed + copy * offsets.deck_size
        for rank in range(offsets.deck_size):
            total += observation[start + rank] * outcomes[rank]
    return total


@inlined
def _choose_observed(
    offsets: Offsets, outcomes: np.ndarray, style: int, observation: np.ndarray, mask: np.ndarray
) -> int:
    """Return the picker's move for an observation. `outcomes` are those of its seat."""
    deck_size = offsets.deck_size
    active = hot_index(observation, offsets.active, deck_size)
    if observation[offsets.phase + PAIRING]:
        first = hot_index(observation, offsets.offer, deck_size)
        second = hot_index(observation, offsets.offer + deck_size, deck_size)
        return offsets.n_pieces + _pairs_with_second(style, row(outcomes, active), first, second)

    best = _BELOW_ANY_PREFERENCE + 255  # This names slot 0, for an observation in which no piece can be revealed.
    for slot in range(offsets.n_pieces):
        if observation[offsets.unrevealed + slot] and mask[slot]:
            rank = hot_index(observation, offsets.hand + slot * deck_size, deck_size)
            if observation[offsets.phase + OPENING]:
                margin = _observed_opening_margin(offsets, observation, outcomes[rank])
            else:
                margin = as_int64(outcomes[rank, active])
            best = max(best, _preference(style, slot, rank, margin))
    return _slot_of(best)


class _PickerArguments(NamedTuple):
    offsets: Offsets
    outcomes: np.ndarray
    style: int


@kernel
def _pick(packed: tuple[_PickerArguments], observations: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    """Write a 1 for the picker's move into each row of `out`, which holds zeros."""
    offsets, outcomes, style = packed[0]
    for index in range(len(observations)):
        observation = observations[index]
        seat = observation[offsets.seat + 1]  # The second entry of a one-hot pair is its number.
        action = _choose_observed(offsets, outcomes[seat], style, observation, masks[index])
        out[index, action] = 1


class BatchedPicker(OwnsArrays, BuiltinPolicy):
    """This policy plays one of the four pickers, which it is given by name."""

    transient = ("_packed",)
    # These two, and the two in `__init__`, shorten the search for a best response. See `solvers/exploited.py`.
    is_deterministic = True
    only_compares = True  # It minds which pieces beat which, and not their values.

    def __init__(self, game: Pairing, name: str) -> None:
        self._game = game
        self.style = _STYLES.index(name)
        self.ignores_slots = self.style != FIRST  # where its pieces lie
        self.ignores_order = self.style != FIRST  # which piece of an offer came first

    @cached_property
    def _packed(self) -> tuple[_PickerArguments]:
        return pack(_PickerArguments(self._game.offsets, self._game.outcomes, self.style))

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        _pick(self._packed, observations, masks, probabilities)
        return probabilities
