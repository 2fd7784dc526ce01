"""Memory's handcrafted agents come first as policies, and then `greedy` and `forgetful` as opponents in a kernel.

An agent's *span* is the number of flips for which it remembers a card. The kernel reads a state row, but its choice
depends only on the cards that have been shown.
"""

import numpy as np

from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack_numbers
from throwdown_env.core.kernels.rng import below
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import UNIFORM, BuiltinPolicy, HiddenState
from throwdown_env.games.memory.game import FIRST_CELL, FLIPS, FOR_EVER, LAST_CELL, Memory, Offsets, Setup
from throwdown_env.games.memory.kinds import (
    IN_KNOWN_PAIR,
    MATCH,
    UNAVAILABLE,
    UNSEEN,
    classify,
    observed_age,
)
from throwdown_env.games.memory.state import face_of, is_card_up, is_taken, time_shown, was_shown


class Greedy(BuiltinPolicy):
    """The agent `greedy` takes a known pair if there is one, and else turns unseen cards.

    With a `span` it is `forgetful`, which plays from the view with history. It forgets a card after that many flips,
    and so begins with the known pair that is nearest to being forgotten.
    """

    def __init__(self, game: Memory, span: int = FOR_EVER) -> None:
        self.span = span
        self.style = span  # The engine passes this to `choose`.
        self._offsets = game.in_view({"recall": True, "history": span != FOR_EVER}).offsets

    @property
    def view(self) -> dict[str, bool]:
        if self.span == FOR_EVER:
            return {"recall": True}
        return {"recall": True, "history": True}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.empty(masks.shape)
        _play_greedily(pack_numbers(self._offsets), self.span, observations, masks, probabilities)
        return probabilities


@kernel
def _play_greedily(
    packed: tuple[Offsets], span: int, observations: np.ndarray, masks: np.ndarray, out: np.ndarray
) -> None:
    """Write the probabilities of `Greedy` into `out`."""
    offsets = packed[0]
    cell_of_pair = scratch(offsets.n_cells // 2, np.int32)
    kinds = scratch(offsets.n_cells, np.int32)
    for index in range(len(masks)):
        observation = row(observations, index)
        classify(offsets, span, observation, cell_of_pair, kinds)
        card_is_up = False
        for cell in range(offsets.n_cells):
            card_is_up |= observation[offsets.face_up + cell] != 0
            kinds[cell] = kinds[cell] if masks[index, cell] else UNAVAILABLE

        scoring_kind = MATCH if card_is_up else IN_KNOWN_PAIR
        greatest_age = -1  # It stays so if no cell is of that kind.
        for cell in range(offsets.n_cells):
            if kinds[cell] == scoring_kind:
                greatest_age = max(greatest_age, observed_age(offsets, observation, cell))

        probabilities = row(out, index)
        n_chosen = 0
        for cell in range(offsets.n_cells):
            if greatest_age < 0:
                is_chosen = kinds[cell] == UNSEEN
            else:
                is_chosen = kinds[cell] == scoring_kind and observed_age(offsets, observation, cell) == greatest_age
            probabilities[cell] = is_chosen
            n_chosen += is_chosen
        share = 1 / max(n_chosen, 1)
        for cell in range(offsets.n_cells):
            probabilities[cell] *= share


class Sweep(BuiltinPolicy):
    """The agent `sweep` tries the first free card against the others in turn, and so needs to remember no card.

    Its hidden state is the second cell of its previous turn. It goes on from there, even after a match, and begins
    again after the last cell. Of an observation, in any view, it reads only `face_up`.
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
        latest_second = np.where(card_is_up, chosen, previous_second)
        return probabilities, (latest_second,)


# `choose` keeps `notes`, so that a flip costs the same on any board. They are int32, and as long as a state row. The
# engine (`core/kernels/seated_loops.py`) sets their first entry to 0 before a run of opponents' flips, and calls
# `choose` for every flip of that run. The notes are a flag, two counts, and three lists of at most one entry a cell:
#
# - for each face, the *sighting* of its cards: the cells where they were shown, plus 1, in 16 bits each
# - the sightings of the known pairs
# - the unseen cells
#
# An entry of the last two lists that no longer holds is dropped when it is met.
_HAS_NOTES = 0
_N_KNOWN_PAIRS = 1
_N_UNSEEN = 2
_SIGHTINGS = 3
_CELL_BITS = 16
_CELL_MASK = 2**_CELL_BITS - 1


@inlined
def _start_of_known_pairs(setup: Setup) -> int:
    return _SIGHTINGS + setup.n_cells


@inlined
def _start_of_unseen_cells(setup: Setup) -> int:
    return _SIGHTINGS + 2 * setup.n_cells


@inlined
def _with_cell(sighting: int, cell: int) -> int:
    return (sighting << _CELL_BITS) | (cell + 1)


@inlined
def _cells_of(sighting: int) -> tuple[int, int]:
    """Return the cell that was noted last, and the one noted before it. Each is -1 if there is none."""
    return (sighting & _CELL_MASK) - 1, (sighting >> _CELL_BITS) - 1


@inlined
def _age(setup: Setup, state: np.ndarray, cell: int) -> int:
    return as_int64(state[FLIPS]) - time_shown(setup, state, cell)


@inlined
def choose(
    setup: Setup, span: int, state: np.ndarray, mask: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int
) -> int:
    """Return the next flip of `Greedy` with this span. `game` is the index of this game's random stream.

    For the agent `random` the engine passes `UNIFORM` in place of a span. It then gets `NONE`, and draws the flip.
    """
    if notes[_HAS_NOTES]:  # Even a uniform move is noted, as another seat may be greedy.
        _note_last_flip(setup, state, notes)
    elif span != UNIFORM:
        _start_notes(setup, state, notes)
    if span == UNIFORM:
        return NONE

    if is_card_up(state):
        first_cell = as_int64(state[FIRST_CELL])
        later, earlier = _cells_of(notes[_SIGHTINGS + face_of(setup, state, first_cell)])
        partner = later + earlier - first_cell  # whichever of the two is not up
        if earlier >= 0 and _age(setup, state, partner) < span:
            return partner
    else:
        cell = _card_of_known_pair(setup, span, state, notes, streams, game)
        if cell != NONE:
            return cell
    return _unknown_card(setup, span, state, mask, notes, streams, game)


@inlined
def _start_notes(setup: Setup, state: np.ndarray, notes: np.ndarray) -> None:
    """Take the notes from the whole board.

    This is written for the processor: every cell is written to the end of both lists, which then grow by 0 or 1.
    """
    for place in range(_SIGHTINGS + setup.n_cells // 2):
        notes[place] = 0
    known_pairs = _start_of_known_pairs(setup)
    unseen_cells = _start_of_unseen_cells(setup)
    n_known_pairs = 0
    n_unseen = 0
    for cell in range(setup.n_cells):
        is_seen = was_shown(setup, state, cell)
        is_known = is_seen & (not is_taken(setup, state, cell))
        place = _SIGHTINGS + face_of(setup, state, cell)
        old_sighting = as_int64(notes[place])
        sighting = _with_cell(old_sighting, cell) if is_known else old_sighting
        notes[place] = sighting
        notes[known_pairs + n_known_pairs] = sighting
        notes[unseen_cells + n_unseen] = cell
        n_known_pairs += is_known & (old_sighting != 0)
        n_unseen += 1 - is_seen
    notes[_HAS_NOTES] = 1
    notes[_N_KNOWN_PAIRS] = n_known_pairs
    notes[_N_UNSEEN] = n_unseen


@inlined
def _note_last_flip(setup: Setup, state: np.ndarray, notes: np.ndarray) -> None:
    """Add the card that was turned last to the notes. As in `_start_notes`, no branch asks whether it is news."""
    cell = as_int64(state[LAST_CELL])
    place = _SIGHTINGS + face_of(setup, state, cell)
    old_sighting = as_int64(notes[place])
    later, earlier = _cells_of(old_sighting)
    is_news = (cell != later) & (cell != earlier)
    sighting = _with_cell(old_sighting, cell) if is_news else old_sighting
    notes[place] = sighting
    notes[_start_of_known_pairs(setup) + notes[_N_KNOWN_PAIRS]] = sighting
    notes[_N_KNOWN_PAIRS] += is_news & (old_sighting != 0)


@inlined
def _card_of_known_pair(
    setup: Setup, span: int, state: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int
) -> int:
    """Return a card of a known pair, or `NONE` if none is remembered. Drop the taken pairs from the list meanwhile.

    `greedy` draws any such card. `forgetful` takes the one that is nearest to being forgotten.
    """
    known_pairs = _start_of_known_pairs(setup)
    n_kept = 0
    oldest_cell = NONE
    greatest_age = -1
    for index in range(notes[_N_KNOWN_PAIRS]):
        sighting = notes[known_pairs + index]
        one, other = _cells_of(sighting)
        if is_taken(setup, state, one):
            continue
        notes[known_pairs + n_kept] = sighting
        n_kept += 1
        older = one if _age(setup, state, one) > _age(setup, state, other) else other
        age = _age(setup, state, older)
        if greatest_age < age < span:
            oldest_cell = older
            greatest_age = age
    notes[_N_KNOWN_PAIRS] = n_kept

    if span == FOR_EVER and n_kept:
        drawn = below(streams, game, 2 * n_kept)
        which_pair = drawn >> 1
        which_of_its_cells = drawn & 1
        sighting = notes[known_pairs + which_pair]
        cell, _ = _cells_of(sighting >> (_CELL_BITS * which_of_its_cells))  # The shift spares a branch.
        return cell
    return oldest_cell


@inlined
def _unknown_card(
    setup: Setup, span: int, state: np.ndarray, mask: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int
) -> int:
    """Draw a card that is unseen or forgotten, uniformly.

    There always is one, as this is called only while some card on the board has a partner that is not remembered.
    """
    if span == FOR_EVER:
        unseen_cells = _start_of_unseen_cells(setup)
        while True:  # Take a cell out of the list, and fill its place with the list's last.
            place = unseen_cells + below(streams, game, notes[_N_UNSEEN])
            cell = as_int64(notes[place])
            notes[_N_UNSEEN] -= 1
            notes[place] = notes[unseen_cells + notes[_N_UNSEEN]]
            if not was_shown(setup, state, cell):
                return cell

    while True:  # No list holds the forgotten cards, so any cell is drawn until one serves.
        cell = below(streams, game, setup.n_cells)
        if not was_shown(setup, state, cell):
            return cell
        if mask[cell] and _age(setup, state, cell) >= span:
            return cell
