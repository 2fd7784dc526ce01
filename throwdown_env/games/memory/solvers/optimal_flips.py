"""These kernels play the agent `optimal`: they find the kind of cell with the highest value, and turn any cell of it.

`write_probabilities` does so from observations, for the policy. `choose_from_state` does so from a state row, for the
lookup that lets it move inside the engine's kernels.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import after, as_int64, inlined, kernel, row, scratch
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.games.memory.game import FIRST_CELL, FLIPS, PAIRS_LEFT, STALL, Offsets, Setup
from throwdown_env.games.memory.kinds import IN_KNOWN_PAIR, MATCH, SINGLE, UNSEEN
from throwdown_env.games.memory.solvers.flip_values import TurnValues, row_number, values_by_kind
from throwdown_env.games.memory.solvers.positions import (
    NO_CARD,
    PAIR_UP,
    SINGLE_UP,
    Counts,
    Position,
    read_observation,
)
from throwdown_env.games.memory.state import face_of, is_card_up, mover_of, points_of, was_shown

# These are the kinds in order of preference. A later one is turned only for more than rounding could gain.
_FIRST_FLIPS = (IN_KNOWN_PAIR, UNSEEN, SINGLE)
_SECOND_FLIPS = (MATCH, UNSEEN, SINGLE, IN_KNOWN_PAIR)
_TIE = 1e-13
_TURNS_NEAR_LIMIT = 2  # Only in these last turns can the stall count change the best flip.


class LookupTables(NamedTuple):
    """These hold all that `optimal` knows of a game before it sees a position."""

    offsets: Offsets
    turn_values: TurnValues
    cached_kinds: np.ndarray  # for the usual positions, the best kind plus 1, or 0 until it is first needed


def make_tables(offsets: Offsets, turn_values: TurnValues) -> LookupTables:
    """Make the tables, with an empty cache that has a first and a second flip for each row and each score."""
    n_scores = turn_values.n_pairs + 1 if turn_values.max_lead else 1
    cached_kinds = np.zeros((len(turn_values.by_row), 2 * n_scores), np.uint8)
    return LookupTables(offsets, turn_values, cached_kinds)


@inlined
def _preferred_kind(values: tuple[float, ...], kinds: tuple[int, ...]) -> int:
    """Return the first of these kinds that is as good as the best."""
    good_enough = max(values) - _TIE
    for kind in kinds:
        if values[kind] >= good_enough:
            return kind
    return kinds[-1]


@inlined
def _search_best_kind(turn_values: TurnValues, position: Position) -> int:
    """Return the best kind to turn, without reading `position.is_new`, which no observation tells."""
    start_of_turn = Position(position.counts, position.points, position.stall, NO_CARD, 0)
    first_kind = _preferred_kind(values_by_kind(turn_values, start_of_turn), _FIRST_FLIPS)
    if position.card_up == NO_CARD:
        return first_kind

    # Near the stall limit it matters whether the card that is up was known. The agent's own first flip tells: if it
    # would not begin with such a known card here, then the card was unseen.
    kind_up = SINGLE if position.card_up == SINGLE_UP else IN_KNOWN_PAIR
    is_new = as_int64(first_kind != kind_up)
    inferred = Position(position.counts, position.points, position.stall, position.card_up, is_new)
    return _preferred_kind(values_by_kind(turn_values, inferred), _SECOND_FLIPS)


@inlined
def _best_kind(tables: LookupTables, position: Position) -> int:
    """Return the best kind to turn. Far from the stall limit it needs no search, or only one for each position."""
    turn_values = tables.turn_values
    is_far_from_limit = turn_values.stall_limit - position.stall > _TURNS_NEAR_LIMIT
    has_known_pair = position.counts.known_pairs != 0
    if is_far_from_limit and has_known_pair and position.card_up != SINGLE_UP:  # Perfect play takes those first.
        return IN_KNOWN_PAIR if position.card_up == NO_CARD else MATCH

    is_usual = is_far_from_limit and not has_known_pair
    cached_kinds = row(tables.cached_kinds, row_number(turn_values, position.counts))
    score = position.points if turn_values.max_lead else 0
    column = 2 * score + as_int64(position.card_up != NO_CARD)
    if is_usual and cached_kinds[column]:
        return cached_kinds[column] - 1
    kind = _search_best_kind(turn_values, position)
    if is_usual:
        cached_kinds[column] = kind + 1
    return kind


@kernel
def write_probabilities(packed: tuple[LookupTables], observations: np.ndarray, out: np.ndarray) -> None:
    """Share each row of `out` evenly between the cells of the best kind."""
    tables = packed[0]
    offsets = tables.offsets
    stall_limit = tables.turn_values.stall_limit
    cell_of_pair = scratch(offsets.n_cells // 2, np.int32)
    kinds = scratch(offsets.n_cells, np.int32)
    for index in range(len(observations)):
        position = read_observation(offsets, stall_limit, row(observations, index), cell_of_pair, kinds)
        best_kind = _best_kind(tables, position)
        n_best = 0
        for cell in range(offsets.n_cells):
            n_best += kinds[cell] == best_kind
        share = 1 / max(n_best, 1)
        for cell in range(offsets.n_cells):
            out[index, cell] = share * (kinds[cell] == best_kind)


# The lookup keeps these notes in its `room`, so that it need not count the cards again between its own flips. The room
# is int64, and as long as a state row. The engine sets its first entry to 0 whenever it turns to a game, and plays the
# very cell that is returned.
_NOTED_FOR = 0  # the time of the flip before which the notes hold; no flip has the time 0
_N_UNSEEN_CARDS = 1
_N_SHOWN_PAIRS = 2  # those of which both cards have been shown, taken or not
_N_SHOWN = 3  # From here on, each face has the number of its shown cards. The candidates for a flip follow those.


@inlined
def choose_from_state(
    setup: Setup,
    tables: LookupTables,
    state: np.ndarray,
    mask: np.ndarray,
    hidden_state: np.ndarray,
    room: np.ndarray,
    weights: np.ndarray,
    drawn: float,
) -> int:
    """Return the cell of the best kind that the fraction `drawn` picks. This is the kernel of a `Lookup`.

    It needs no `weights`. It is written for the processor: flags are used as numbers, to avoid mispredicted branches.
    """
    time = as_int64(state[FLIPS]) + 1  # that of the coming flip
    if room[_NOTED_FOR] != time:
        _take_notes(setup, state, room)
    best_kind = _best_kind(tables, _position_from_notes(setup, state, room))

    n_shown = after(room, _N_SHOWN)
    candidates = after(n_shown, setup.n_cells // 2)
    n_candidates = 0
    card_is_up = is_card_up(state)
    first_face = face_of(setup, state, as_int64(state[FIRST_CELL]))
    for cell in range(setup.n_cells):
        face = face_of(setup, state, cell)
        is_match = card_is_up & (face == first_face)
        # This relies on the numbers of UNSEEN, SINGLE, IN_KNOWN_PAIR and MATCH, which are 0 to 3.
        kind = was_shown(setup, state, cell) * (n_shown[face] + is_match)
        candidates[n_candidates] = cell
        n_candidates += (kind == best_kind) & mask[cell]
    if n_candidates == 0:
        return NONE
    chosen = as_int64(candidates[int(drawn * n_candidates)])

    # Bring the notes up to date for the flip after this one.
    chosen_face = face_of(setup, state, chosen)
    is_new = best_kind == UNSEEN
    room[_NOTED_FOR] = time + 1
    room[_N_UNSEEN_CARDS] -= is_new
    room[_N_SHOWN_PAIRS] += is_new & n_shown[chosen_face]  # A new card's count is 1 if its partner was shown.
    n_shown[chosen_face] += is_new
    return chosen


@inlined
def _take_notes(setup: Setup, state: np.ndarray, room: np.ndarray) -> None:
    """Count the shown cards of the whole board, without a branch."""
    n_shown = after(room, _N_SHOWN)
    for face in range(setup.n_cells // 2):
        n_shown[face] = 0
    n_unseen_cards = 0
    n_shown_pairs = 0
    for cell in range(setup.n_cells):
        face = face_of(setup, state, cell)
        is_seen = was_shown(setup, state, cell)
        n_unseen_cards += 1 - is_seen
        n_shown_pairs += is_seen & n_shown[face]  # So far, the face's count is 1 if the partner was shown, and else 0.
        n_shown[face] += is_seen
    room[_N_UNSEEN_CARDS] = n_unseen_cards
    room[_N_SHOWN_PAIRS] = n_shown_pairs


@inlined
def _position_from_notes(setup: Setup, state: np.ndarray, room: np.ndarray) -> Position:
    pairs_left = as_int64(state[PAIRS_LEFT])
    taken_pairs = setup.n_cells // 2 - pairs_left
    known_pairs = room[_N_SHOWN_PAIRS] - taken_pairs
    other_pairs = pairs_left - known_pairs
    singles = 2 * other_pairs - room[_N_UNSEEN_CARDS]
    counts = Counts(other_pairs - singles, singles, known_pairs)

    card_up = NO_CARD
    if is_card_up(state):
        first_face = face_of(setup, state, as_int64(state[FIRST_CELL]))
        card_up = PAIR_UP if room[_N_SHOWN + first_face] == 2 else SINGLE_UP
    return Position(counts, points_of(state, mover_of(state)), as_int64(state[STALL]), card_up, 0)
