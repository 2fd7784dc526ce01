"""`greedy` and `forgetful` inside a kernel. Their style is their span.

They read from a state row only the cards that have been shown. Between the replies of one call they keep notes, so
that a flip costs the same on any board: two counts, then three lists of at most one entry a cell.
"""

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, signed
from throwdown_env.core.kernels.rng import below
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import UNIFORM
from throwdown_env.games.memory.state import FIRST_CELL, FLIPS, FOR_EVER, LAST_CELL, Setup

_HAS_NOTES, _N_PAIRS, _N_UNSEEN = range(3)
_SHOWN = 3  # For each face: the cells where it was shown, plus 1, in 16 bits each.


@inlined
def _lists(setup: Setup) -> tuple[int, int]:
    """Where the known pairs and the unseen cells start. Entries that no longer hold are dropped when they are met."""
    return _SHOWN + setup.n_cells, _SHOWN + 2 * setup.n_cells


@inlined
def _cells(entry: int) -> tuple[int, int]:
    return (entry & 0xFFFF) - 1, (entry >> 16) - 1


@inlined
def _note(setup: Setup, state: np.ndarray, notes: np.ndarray, cell: int, is_news: bool) -> None:
    place = _SHOWN + state[setup.layout + cell]
    before = signed(notes[place])
    notes[place] = notes[_lists(setup)[0] + notes[_N_PAIRS]] = before << 16 | cell + 1 if is_news else before
    notes[_N_PAIRS] += is_news & (before != 0)


@inlined
def _start_notes(setup: Setup, state: np.ndarray, notes: np.ndarray) -> None:
    for place in range(_SHOWN + setup.n_cells // 2):
        notes[place] = 0
    unseen, n_unseen = _lists(setup)[1], 0
    for cell in range(setup.n_cells):
        was_shown = state[setup.shown_at + cell] != 0
        _note(setup, state, notes, cell, was_shown & (state[setup.taken_by + cell] == 0))
        notes[unseen + n_unseen] = cell
        n_unseen += not was_shown
    notes[_HAS_NOTES], notes[_N_UNSEEN] = 1, n_unseen


@inlined
def _age(setup: Setup, state: np.ndarray, cell: int) -> int:
    return signed(state[FLIPS]) - signed(state[setup.shown_at + cell])


@inlined
def _known_pair(setup: Setup, span: int, state: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int) -> int:
    """A card of a known pair, or `NONE`: any one, or with a span the one that is nearest to being forgotten."""
    pairs, n_kept, chosen, oldest = _lists(setup)[0], 0, NONE, -1
    for index in range(notes[_N_PAIRS]):
        one, other = _cells(notes[pairs + index])
        if not state[setup.taken_by + one]:
            notes[pairs + n_kept] = notes[pairs + index]
            n_kept += 1
            older = one if _age(setup, state, one) > _age(setup, state, other) else other
            if oldest < _age(setup, state, older) < span:
                chosen, oldest = older, _age(setup, state, older)
    notes[_N_PAIRS] = n_kept
    if span == FOR_EVER and n_kept:
        drawn = below(streams, game, 2 * n_kept)
        return _cells(notes[pairs + (drawn >> 1)] >> 16 * (drawn & 1))[0]
    return chosen


@inlined
def _new_card(
    setup: Setup, span: int, state: np.ndarray, mask: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int
) -> int:
    """A card that is unseen or forgotten, drawn uniformly. There is one whenever no pair is known."""
    unseen = _lists(setup)[1]
    while True:
        if span == FOR_EVER:
            place = unseen + below(streams, game, notes[_N_UNSEEN])
            notes[_N_UNSEEN] -= 1
            cell, notes[place] = signed(notes[place]), notes[unseen + notes[_N_UNSEEN]]
        else:
            cell = below(streams, game, setup.n_cells)
        if not state[setup.shown_at + cell] or (mask[cell] and _age(setup, state, cell) >= span):
            return cell


@inlined
def choose(
    setup: Setup, span: int, state: np.ndarray, mask: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int
) -> int:
    """The next flip, or `NONE` for a uniform one."""
    if notes[_HAS_NOTES]:
        last = signed(state[LAST_CELL])
        one, other = _cells(notes[_SHOWN + state[setup.layout + last]])
        _note(setup, state, notes, last, (last != one) & (last != other))
    elif span != UNIFORM:
        _start_notes(setup, state, notes)
    if span == UNIFORM:
        return NONE
    if state[FLIPS] & 1:
        first = signed(state[FIRST_CELL])
        one, other = _cells(notes[_SHOWN + state[setup.layout + first]])
        if other >= 0 and _age(setup, state, one + other - first) < span:
            return one + other - first
    else:
        known = _known_pair(setup, span, state, notes, streams, game)
        if known != NONE:
            return known
    return _new_card(setup, span, state, mask, notes, streams, game)
