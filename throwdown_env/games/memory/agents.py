"""Memory's handcrafted agents as policies over observations, and `greedy` and `forgetful` as opponents in a kernel.

In a kernel their style is their span. They read from a state row only the cards that have been shown. Between the
replies of one call they keep notes, so that a flip costs the same on any board: two counts, then three lists of at most
one entry a cell.
"""

from typing import Any

import numpy as np

from throwdown_env.core.game import ABSENT
from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack_numbers
from throwdown_env.core.kernels.rng import below
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import UNIFORM, BuiltinPolicy, HiddenState
from throwdown_env.games.memory.game import AGE_BITS, FIRST_CELL, FLIPS, FOR_EVER, LAST_CELL, Memory, Offsets, Setup

# What is known of a cell. Cells of one kind are interchangeable for a player with perfect recall.
UNSEEN, SINGLE, IN_KNOWN_PAIR, MATCH, UNAVAILABLE = range(5)
N_KINDS = 4  # that can be turned
_HAS_NOTES, _N_PAIRS, _N_UNSEEN = range(3)
_SHOWN = 3  # For each face: the cells where it was shown, plus 1, in 16 bits each.


@inlined
def _observed_age(at: Offsets, observation: np.ndarray, cell: int) -> int:
    age = 0
    if at.age != ABSENT:
        for bit in range(AGE_BITS):
            age += np.int64(observation[at.age + cell * AGE_BITS + bit]) << bit  # type: ignore[assignment]
    return age


@inlined
def classify(at: Offsets, span: int, observation: np.ndarray, cell_of_pair: np.ndarray, kind: np.ndarray) -> None:
    """Write each cell's kind. `cell_of_pair` is room to work in."""
    n_pairs = at.n_cells // 2
    for pair in range(n_pairs):
        cell_of_pair[pair] = ABSENT
    for cell in range(at.n_cells):
        kind[cell] = UNAVAILABLE
        if observation[at.taken + cell]:
            continue
        face = 0  # the pair number plus 1
        for pair in range(n_pairs):
            face += (pair + 1) * observation[at.faces + cell * n_pairs + pair]
        face, is_up = min(face, n_pairs), observation[at.face_up + cell]
        if not face or _observed_age(at, observation, cell) >= span:
            kind[cell] = UNAVAILABLE if is_up else UNSEEN
            continue
        partner = cell_of_pair[face - 1]
        if partner == ABSENT:
            cell_of_pair[face - 1] = cell
            kind[cell] = UNAVAILABLE if is_up else SINGLE
        elif is_up:
            kind[partner] = MATCH
        elif observation[at.face_up + partner]:
            kind[cell] = MATCH
        else:
            kind[cell] = kind[partner] = IN_KNOWN_PAIR


@kernel
def _classify_many(packed: Any, span: int, observations: np.ndarray, kinds: np.ndarray) -> None:
    cell_of_pair = scratch(packed[0].n_cells // 2, np.int32)
    for index in range(len(observations)):
        classify(packed[0], span, row(observations, index), cell_of_pair, row(kinds, index))


def cell_kinds(at: Offsets, observations: np.ndarray, span: int = FOR_EVER) -> np.ndarray:
    """(N, cells): each cell's kind. A card last shown `span` flips ago or more counts as unseen."""
    kinds = np.empty((len(observations), at.n_cells), np.uint8)
    _classify_many(pack_numbers(at), span, np.ascontiguousarray(observations), kinds)
    return kinds


@kernel
def _play_greedily(packed: Any, span: int, observations: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    at = packed[0]
    cell_of_pair, kind = scratch(at.n_cells // 2, np.int32), scratch(at.n_cells, np.int32)
    for index in range(len(masks)):
        observation, probabilities = row(observations, index), row(out, index)
        classify(at, span, observation, cell_of_pair, kind)
        card_is_up = False
        for cell in range(at.n_cells):
            card_is_up |= observation[at.face_up + cell] != 0
            kind[cell] = kind[cell] if masks[index, cell] else UNAVAILABLE
        wanted = MATCH if card_is_up else IN_KNOWN_PAIR
        oldest = -1
        for cell in range(at.n_cells):
            if kind[cell] == wanted:
                oldest = max(oldest, _observed_age(at, observation, cell))
        count = 0
        for cell in range(at.n_cells):
            chosen = kind[cell] == wanted and _observed_age(at, observation, cell) == oldest
            probabilities[cell] = chosen = kind[cell] == UNSEEN if oldest < 0 else chosen
            count += chosen
        share = 1 / max(count, 1)
        for cell in range(at.n_cells):
            probabilities[cell] *= share


class Greedy(BuiltinPolicy):
    """Takes a known pair, else explores. With a `span` it forgets, and plays from the history view."""

    def __init__(self, game: Memory, span: int = FOR_EVER) -> None:
        self.span = self.style = span
        self._offsets = game.in_view({"recall": True, "history": span != FOR_EVER}).offsets

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True} if self.span == FOR_EVER else {"recall": True, "history": True}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.empty(masks.shape)
        _play_greedily(pack_numbers(self._offsets), self.span, observations, masks, probabilities)
        return probabilities


class Sweep(BuiltinPolicy):
    """Tries the first free card against the others in turn. It shows what can be had without remembering any card.

    Its hidden state is the second cell of its previous turn. Of an observation, in any view, it reads only `face_up`.
    """

    def __init__(self, game: Memory) -> None:
        self._game = game

    def initial_state(self, n_games: int) -> HiddenState:
        return (np.zeros(n_games, np.int64),)

    def step(self, observations: np.ndarray, masks: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        (previous_second,) = state
        layout = self._game.view_of_size(observations.shape[1]).layout
        card_is_up = layout.part(observations, "face_up").any(1)
        cells = np.arange(masks.shape[1])
        is_legal = masks != 0
        is_further_on = is_legal & (cells > previous_second[:, None])
        goes_on = card_is_up & is_further_on.any(1)
        chosen = np.where(goes_on, is_further_on.argmax(1), is_legal.argmax(1))
        probabilities = (cells == chosen[:, None]).astype(float)
        return probabilities, (np.where(card_is_up, chosen, previous_second),)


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
    before = as_int64(notes[place])
    notes[place] = notes[_lists(setup)[0] + notes[_N_PAIRS]] = before << 16 | cell + 1 if is_news else before
    notes[_N_PAIRS] += is_news & (before != 0)


@inlined
def _start_notes(setup: Setup, state: np.ndarray, notes: np.ndarray) -> None:
    for place in range(_SHOWN + setup.n_cells // 2):
        notes[place] = 0
    (pairs, unseen), n_pairs, n_unseen = _lists(setup), 0, 0
    for cell in range(setup.n_cells):
        was_shown, place = state[setup.shown_at + cell] != 0, _SHOWN + state[setup.layout + cell]
        is_known, before = was_shown & (state[setup.taken_by + cell] == 0), as_int64(notes[place])
        notes[place] = notes[pairs + n_pairs] = (before << 16 | cell + 1) if is_known else before
        notes[unseen + n_unseen] = cell
        n_pairs, n_unseen = n_pairs + (is_known & (before != 0)), n_unseen + 1 - was_shown
    notes[_HAS_NOTES], notes[_N_PAIRS], notes[_N_UNSEEN] = 1, n_pairs, n_unseen


@inlined
def _age(setup: Setup, state: np.ndarray, cell: int) -> int:
    return as_int64(state[FLIPS]) - as_int64(state[setup.shown_at + cell])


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
            cell, notes[place] = as_int64(notes[place]), notes[unseen + notes[_N_UNSEEN]]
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
        last = as_int64(state[LAST_CELL])
        one, other = _cells(notes[_SHOWN + state[setup.layout + last]])
        _note(setup, state, notes, last, (last != one) & (last != other))
    elif span != UNIFORM:
        _start_notes(setup, state, notes)
    if span == UNIFORM:
        return NONE
    if state[FLIPS] & 1:
        first = as_int64(state[FIRST_CELL])
        one, other = _cells(notes[_SHOWN + state[setup.layout + first]])
        if other >= 0 and _age(setup, state, one + other - first) < span:
            return one + other - first
    else:
        known = _known_pair(setup, span, state, notes, streams, game)
        if known != NONE:
            return known
    return _new_card(setup, span, state, mask, notes, streams, game)
