"""A position as the solvers see it: how many pairs are in each state, whatever their cells and faces.

It holds only what has been shown. Its counts include the card that is up.
"""

from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack_numbers
from throwdown_env.errors import InputError
from throwdown_env.games.memory.agents import IN_KNOWN_PAIR, MATCH, SINGLE, UNAVAILABLE, UNSEEN, classify
from throwdown_env.games.memory.game import (
    FIRST_CELL,
    FLIPS,
    FOR_EVER,
    POINTS,
    SAW_UNSEEN,
    STALL,
    Memory,
    Offsets,
    Setup,
)

NO_CARD, SINGLE_UP, MATCH_KNOWN = range(3)  # what `up` holds


class Position(NamedTuple):
    """Numbers in a kernel. Outside, positions are the rows of one array, and `columns` names those."""

    u: Any  # pairs that are wholly unseen
    k: Any  # known singles
    p: Any  # known pairs
    own: Any  # the mover's points
    stall: Any
    up: Any
    is_new: Any = 0  # whether the card that is up was unseen before. No observation tells.


N_COLUMNS = len(Position._fields)


def columns(positions: np.ndarray) -> Position:
    """Views, which can be written to."""
    return Position(*positions.T)


@inlined
def position_in(positions: np.ndarray, index: int) -> Position:
    at = row(positions, index)
    return Position(at[0], at[1], at[2], at[3], at[4], at[5], at[6])


@kernel
def _classify(setup: Setup, rows: np.ndarray, n_known: np.ndarray, kinds: np.ndarray) -> None:
    for index in range(len(rows)):
        game, kind = row(rows, index), row(kinds, index)
        for face in range(len(n_known)):
            n_known[face] = 0
        for cell in range(setup.n_cells):
            n_known[game[setup.layout + cell]] += game[setup.shown_at + cell] != 0
        up = np.int64(game[FIRST_CELL]) if game[FLIPS] & 1 else -1
        for cell in range(setup.n_cells):
            face = game[setup.layout + cell]
            if game[setup.taken_by + cell] or cell == up:
                kind[cell] = UNAVAILABLE
            elif not game[setup.shown_at + cell]:
                kind[cell] = UNSEEN
            elif n_known[face] == 1:
                kind[cell] = SINGLE
            else:
                kind[cell] = MATCH if up >= 0 and face == game[setup.layout + up] else IN_KNOWN_PAIR


@inlined
def _counted(n_cells: int, kind: np.ndarray, own: int, stall: int, is_up: bool) -> tuple[int, ...]:
    """All fields but `is_new`. The counts index tables, so they are made to fit even a nonsense observation."""
    n_pairs = n_cells // 2
    unseen = singles = paired = matches = 0
    for cell in range(n_cells):
        unseen += kind[cell] == UNSEEN
        singles += kind[cell] == SINGLE
        paired += kind[cell] == IN_KNOWN_PAIR
        matches += kind[cell] == MATCH
    up = (MATCH_KNOWN if matches else SINGLE_UP) if is_up else NO_CARD
    p = min(paired // 2 + (up == MATCH_KNOWN), n_pairs - (up == SINGLE_UP))
    k = min(singles + (up == SINGLE_UP), n_pairs - p)
    u = min(max(unseen - k, 0) // 2, n_pairs - p - k)
    return u, k, p, min(own, n_pairs - p - k - u), stall, up


@kernel
def _count(kinds: np.ndarray, positions: np.ndarray) -> None:
    """`up` comes as 0 or 1."""
    for index in range(len(kinds)):
        position = position_in(positions, index)
        counted = _counted(kinds.shape[1], row(kinds, index), position.own, position.stall, position.up != 0)
        for column in range(len(counted)):
            row(positions, index)[column] = counted[column]


def read_rows(game: Memory, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From state rows: the movers' positions (N, N_COLUMNS), and each cell's kind (N, cells)."""
    kinds, positions = np.empty((len(rows), game.n_cells), np.uint8), np.empty((len(rows), N_COLUMNS), np.int64)
    _classify(game.setup, rows, np.empty(game.n_pairs, np.int64), kinds)
    at = columns(positions)
    at.own[:] = rows[np.arange(len(rows)), POINTS + rows[:, MOVER]]
    at.stall[:], at.up[:], at.is_new[:] = rows[:, STALL], rows[:, FLIPS] & 1, rows[:, FLIPS] & rows[:, SAW_UNSEEN]
    _count(kinds, positions)
    return positions, kinds


def checked(game: Memory, view: dict[str, bool], observations: Any, masks: Any) -> tuple[np.ndarray, np.ndarray]:
    """As uint8 and bool, for the policies that users get to hold, and may call themselves."""
    observations, masks = np.asarray(observations), np.asarray(masks)
    views = [each for each in game.views.values() if view.items() <= each.view_flags.items()]
    shapes = [(*masks.shape[:1], each.layout.size) for each in views]
    if observations.shape not in shapes or masks.shape[1:] != (game.n_cells,):
        raise InputError(
            f"this policy plays {game.name} in the view {view}, so it takes observations (N, {game.layout.size}) "
            f"and masks (N, {game.n_cells}), not {observations.shape} and {masks.shape}"
        )
    return np.ascontiguousarray(observations != 0).view(np.uint8), masks != 0


@inlined
def read_observation(
    at: Offsets, stall_limit: int, observation: np.ndarray, cell_of_pair: np.ndarray, kind: np.ndarray
) -> tuple[int, ...]:
    """All fields but `is_new`. It writes each cell's kind; `cell_of_pair` is room to work in."""
    classify(at, FOR_EVER, observation, cell_of_pair, kind)
    own, stall, is_up = 0, 0, False
    for points in range(at.n_cells // 2, -1, -1):
        own = points if observation[at.points + points] else own
    for bit in range(at.stall_bits):
        if observation[at.stall + bit] and stall_limit >> bit:  # The part may have a spare bit.
            stall += 1 << bit
    for cell in range(at.n_cells):
        is_up |= observation[at.face_up + cell] != 0
    return _counted(at.n_cells, kind, own, min(stall, stall_limit - 1), is_up)


@kernel
def _read_many(
    packed: Any, stall_limit: int, observations: np.ndarray, positions: np.ndarray, kinds: np.ndarray
) -> None:
    cell_of_pair = scratch(packed[0].n_cells // 2, np.int32)
    for index in range(len(observations)):
        position = read_observation(packed[0], stall_limit, row(observations, index), cell_of_pair, row(kinds, index))
        for column in range(len(position)):
            positions[index, column] = position[column]


def read_observations(game: Memory, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `read_rows`, from C-contiguous uint8 observations with recall, but for `is_new`."""
    count = len(observations)
    positions, kinds = np.zeros((count, N_COLUMNS), np.int64), np.empty((count, game.n_cells), np.uint8)
    _read_many(pack_numbers(game.without_history.offsets), game.stall_limit, observations, positions, kinds)
    return positions, kinds


def evenly(chosen: np.ndarray) -> np.ndarray:
    """Probabilities that the chosen cells (N, cells) share."""
    return chosen / np.maximum(chosen.sum(1, keepdims=True), 1)
