"""A *position* is what the solvers keep of a state: how many pairs are in each condition, wherever they lie.

It holds only what has been shown, so it can be read from a state row or from an observation with recall. A kernel has
one position as a `Position`. NumPy has many as the rows of an int64 array (N, N_COLUMNS), which `columns_of` names.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack_numbers
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import FIRST_CELL, FOR_EVER, SAW_UNSEEN, STALL, Memory, Offsets, Setup
from throwdown_env.games.memory.kinds import IN_KNOWN_PAIR, MATCH, SINGLE, UNAVAILABLE, UNSEEN, classify
from throwdown_env.games.memory.state import face_of, is_card_up, is_taken, mover_of, points_of, was_shown

# These are the values of `card_up`.
NO_CARD = 0
SINGLE_UP = 1  # Its partner is unseen.
PAIR_UP = 2  # Its partner is known.
N_CARDS_UP = 3


class Counts(NamedTuple):
    """Each pair on the board is counted in one of these. That includes the pair of the card that is up."""

    unseen_pairs: int  # Neither card has been shown.
    singles: int  # One has.
    known_pairs: int  # Both have.


class Position(NamedTuple):
    """A position is the counts, the score, and how far the turn and the passing have come."""

    counts: Counts
    points: int  # the mover's
    stall: int  # the stall count
    card_up: int
    is_new: int  # 1 if the card that is up was unseen before. No observation tells.


class PositionColumns(NamedTuple):
    """These are views of the columns of many positions, so writing to one changes the positions."""

    unseen_pairs: np.ndarray
    singles: np.ndarray
    known_pairs: np.ndarray
    points: np.ndarray
    stall: np.ndarray
    card_up: np.ndarray
    is_new: np.ndarray


N_COLUMNS = len(PositionColumns._fields)


def columns_of(positions: np.ndarray) -> PositionColumns:
    return PositionColumns(*positions.T)


@inlined
def load_position(positions: np.ndarray, index: int) -> Position:
    entries = row(positions, index)
    counts = Counts(entries[0], entries[1], entries[2])
    return Position(counts, entries[3], entries[4], entries[5], entries[6])


@inlined
def _store_position(positions: np.ndarray, index: int, position: Position) -> None:
    entries = row(positions, index)
    entries[0] = position.counts.unseen_pairs
    entries[1] = position.counts.singles
    entries[2] = position.counts.known_pairs
    entries[3] = position.points
    entries[4] = position.stall
    entries[5] = position.card_up
    entries[6] = position.is_new


@inlined
def count_unseen_cards(counts: Counts) -> int:
    return 2 * counts.unseen_pairs + counts.singles


@inlined
def count_pairs_left(counts: Counts) -> int:
    return counts.unseen_pairs + counts.singles + counts.known_pairs


@inlined
def with_new_single(counts: Counts) -> Counts:
    """Return the counts once a card of an unseen pair has been shown."""
    return Counts(counts.unseen_pairs - 1, counts.singles + 1, counts.known_pairs)


@inlined
def with_new_pair(counts: Counts) -> Counts:
    """Return the counts once the partner of a single has been shown."""
    return Counts(counts.unseen_pairs, counts.singles - 1, counts.known_pairs + 1)


@inlined
def _position_from_kinds(
    n_cells: int, kinds: np.ndarray, points: int, stall: int, card_is_up: bool, is_new: int
) -> Position:
    """Count the cells of each kind, and return the position that they make."""
    n_unseen_cells = 0
    n_single_cells = 0
    n_paired_cells = 0
    n_matching_cells = 0
    for cell in range(n_cells):
        n_unseen_cells += kinds[cell] == UNSEEN
        n_single_cells += kinds[cell] == SINGLE
        n_paired_cells += kinds[cell] == IN_KNOWN_PAIR
        n_matching_cells += kinds[cell] == MATCH
    card_up = NO_CARD
    if card_is_up:
        card_up = PAIR_UP if n_matching_cells else SINGLE_UP
    n_singles_up = as_int64(card_up == SINGLE_UP)
    n_pairs_up = as_int64(card_up == PAIR_UP)

    # The counts index tables, so they are cut to fit the board, even for an observation that is nonsense.
    n_pairs = n_cells // 2
    known_pairs = min(n_paired_cells // 2 + n_pairs_up, n_pairs - n_singles_up)
    singles = min(n_single_cells + n_singles_up, n_pairs - known_pairs)
    unseen_pairs = min(max(n_unseen_cells - singles, 0) // 2, n_pairs - known_pairs - singles)
    counts = Counts(unseen_pairs, singles, known_pairs)
    taken_pairs = n_pairs - count_pairs_left(counts)
    return Position(counts, min(points, taken_pairs), stall, card_up, is_new)


def read_states(game: Memory, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the movers' positions (N, N_COLUMNS) in these state rows, and each cell's kind (N, cells)."""
    positions = np.empty((len(states), N_COLUMNS), np.int64)
    kinds = np.empty((len(states), game.n_cells), np.uint8)
    _read_many_states(game.setup, states, positions, kinds)
    return positions, kinds


@kernel
def _read_many_states(setup: Setup, states: np.ndarray, positions: np.ndarray, all_kinds: np.ndarray) -> None:
    n_shown = scratch(setup.n_cells // 2, np.int64)
    for index in range(len(states)):
        state = row(states, index)
        kinds = row(all_kinds, index)
        _classify_state(setup, state, n_shown, kinds)
        points = points_of(state, mover_of(state))
        card_is_up = is_card_up(state)
        is_new = as_int64(card_is_up and state[SAW_UNSEEN] != 0)
        position = _position_from_kinds(setup.n_cells, kinds, points, as_int64(state[STALL]), card_is_up, is_new)
        _store_position(positions, index, position)


@inlined
def _classify_state(setup: Setup, state: np.ndarray, n_shown: np.ndarray, kinds: np.ndarray) -> None:
    """Write each cell's kind into `kinds`. `n_shown` is room in which to count the shown cards of each face."""
    for face in range(setup.n_cells // 2):
        n_shown[face] = 0
    for cell in range(setup.n_cells):
        n_shown[face_of(setup, state, cell)] += was_shown(setup, state, cell)

    cell_up = -1
    face_up = -1
    if is_card_up(state):
        cell_up = as_int64(state[FIRST_CELL])
        face_up = face_of(setup, state, cell_up)
    for cell in range(setup.n_cells):
        face = face_of(setup, state, cell)
        if is_taken(setup, state, cell) or cell == cell_up:
            kinds[cell] = UNAVAILABLE
        elif not was_shown(setup, state, cell):
            kinds[cell] = UNSEEN
        elif n_shown[face] == 1:
            kinds[cell] = SINGLE
        else:
            kinds[cell] = MATCH if face == face_up else IN_KNOWN_PAIR


def read_observations(game: Memory, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and kinds in C-contiguous uint8 observations with recall. `is_new` is always 0."""
    positions = np.empty((len(observations), N_COLUMNS), np.int64)
    kinds = np.empty((len(observations), game.n_cells), np.uint8)
    packed = pack_numbers(game.without_history.offsets)
    _read_many_observations(packed, game.stall_limit, observations, positions, kinds)
    return positions, kinds


@kernel
def _read_many_observations(
    packed: tuple[Offsets], stall_limit: int, observations: np.ndarray, positions: np.ndarray, kinds: np.ndarray
) -> None:
    offsets = packed[0]
    cell_of_pair = scratch(offsets.n_cells // 2, np.int32)
    for index in range(len(observations)):
        position = read_observation(offsets, stall_limit, row(observations, index), cell_of_pair, row(kinds, index))
        _store_position(positions, index, position)


@inlined
def read_observation(
    offsets: Offsets, stall_limit: int, observation: np.ndarray, cell_of_pair: np.ndarray, kinds: np.ndarray
) -> Position:
    """Return the position in one observation, and write each cell's kind. `cell_of_pair` is room to work in."""
    classify(offsets, FOR_EVER, observation, cell_of_pair, kinds)
    points = 0
    for candidate in range(offsets.n_cells // 2, -1, -1):
        points = candidate if observation[offsets.points + candidate] else points
    stall = 0
    for bit in range(offsets.stall_bits):
        is_needed = (stall_limit >> bit) != 0  # `Memory.stall_bits` may add a bit that no game sets.
        if observation[offsets.stall + bit] and is_needed:
            stall += 1 << bit
    card_is_up = False
    for cell in range(offsets.n_cells):
        card_is_up |= observation[offsets.face_up + cell] != 0
    return _position_from_kinds(offsets.n_cells, kinds, points, min(stall, stall_limit - 1), card_is_up, 0)


def checked_inputs(
    game: Memory, view: dict[str, bool], observations: ArrayLike, masks: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Return the observations as uint8 and the masks as bool, or refuse shapes that fit no view with these flags.

    This serves the policies that users get to hold, and may call themselves.
    """
    observations = np.asarray(observations)
    masks = np.asarray(masks)
    fitting_views = [other for other in game.views.values() if view.items() <= other.view_flags.items()]
    fitting_shapes = [(*masks.shape[:1], other.layout.size) for other in fitting_views]
    if observations.shape not in fitting_shapes or masks.shape[1:] != (game.n_cells,):
        raise InputError(
            f"this policy plays {game.name} in the view {view}, so it takes observations (N, {game.layout.size}) "
            f"and masks (N, {game.n_cells}), not {observations.shape} and {masks.shape}"
        )
    return np.ascontiguousarray(observations != 0).view(np.uint8), masks != 0
