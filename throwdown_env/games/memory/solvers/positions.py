"""A position as the solvers see it: how many pairs are in each state, whatever their cells and faces.

It holds only what has been shown. Its counts include the card that is up.
"""

from typing import Any

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack_numbers
from throwdown_env.errors import InputError
from throwdown_env.games.memory.agents import IN_KNOWN_PAIR, MATCH, SINGLE, UNAVAILABLE, UNSEEN, classify
from throwdown_env.games.memory.game import FIRST_CELL, FLIPS, FOR_EVER, POINTS, SAW_UNSEEN, Memory, Offsets, Setup
from throwdown_env.games.memory.game import STALL as STALL_COLUMN

# The columns of a position.
U = 0  # pairs that are wholly unseen
K = 1  # known singles
P = 2  # known pairs
OWN = 3  # the mover's points
STALL = 4
UP = 5
IS_NEW = 6  # whether the card that is up was unseen before. No observation tells.
N_COLUMNS = 7

NO_CARD, SINGLE_UP, MATCH_KNOWN = range(3)  # what `UP` holds

Position = tuple[int, ...]  # one row, inside a kernel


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
def _counted(n_cells: int, kind: np.ndarray, own: int, stall: int, is_up: bool) -> Position:
    """The columns before `IS_NEW`. The counts index tables, so they are made to fit even a nonsense observation."""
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
    """`UP` comes as 0 or 1."""
    for index in range(len(kinds)):
        position = row(positions, index)
        counted = _counted(kinds.shape[1], row(kinds, index), position[OWN], position[STALL], position[UP] != 0)
        for column in range(IS_NEW):
            position[column] = counted[column]


def read_rows(game: Memory, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From state rows: the movers' positions (N, N_COLUMNS), and each cell's kind (N, cells)."""
    kinds, positions = np.empty((len(rows), game.n_cells), np.uint8), np.empty((len(rows), N_COLUMNS), np.int64)
    _classify(game.setup, rows, np.empty(game.n_pairs, np.int64), kinds)
    positions[:, OWN] = rows[np.arange(len(rows)), POINTS + rows[:, MOVER]]
    positions[:, STALL], positions[:, UP] = rows[:, STALL_COLUMN], rows[:, FLIPS] & 1
    positions[:, IS_NEW] = rows[:, FLIPS] & rows[:, SAW_UNSEEN]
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
) -> Position:
    """The columns before `IS_NEW`. It writes each cell's kind; `cell_of_pair` is room to work in."""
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
        for column in range(IS_NEW):
            positions[index, column] = position[column]


def read_observations(game: Memory, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `read_rows`, from C-contiguous uint8 observations with recall, but for `IS_NEW`."""
    count = len(observations)
    positions, kinds = np.zeros((count, N_COLUMNS), np.int64), np.empty((count, game.n_cells), np.uint8)
    _read_many(pack_numbers(game.without_history.offsets), game.stall_limit, observations, positions, kinds)
    return positions, kinds


def evenly(chosen: np.ndarray) -> np.ndarray:
    """Probabilities that the chosen cells (N, cells) share."""
    return chosen / np.maximum(chosen.sum(1, keepdims=True), 1)
