"""A position as the solvers see it: how many pairs are in each state, whatever their cells and faces.

It holds only what has been shown. Its counts include the card that is up.
"""

from typing import Any

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.errors import InputError
from throwdown_env.games.memory import state
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.greedy import IN_KNOWN_PAIR, MATCH, SINGLE, UNAVAILABLE, UNSEEN, cell_kinds
from throwdown_env.games.memory.state import FIRST_CELL, FLIPS, POINTS, SAW_UNSEEN, Setup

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


@kernel
def _count(kinds: np.ndarray, positions: np.ndarray) -> None:
    """`UP` comes as 0 or 1. The counts index tables, so they are made to fit even if an observation is nonsense."""
    n_pairs = kinds.shape[1] // 2
    for index in range(len(kinds)):
        kind, position = row(kinds, index), row(positions, index)
        unseen = singles = paired = matches = 0
        for cell in range(kinds.shape[1]):
            unseen += kind[cell] == UNSEEN
            singles += kind[cell] == SINGLE
            paired += kind[cell] == IN_KNOWN_PAIR
            matches += kind[cell] == MATCH
        up = position[UP] = position[UP] and (MATCH_KNOWN if matches else SINGLE_UP)
        p = position[P] = min(paired // 2 + (up == MATCH_KNOWN), n_pairs - (up == SINGLE_UP))
        k = position[K] = min(singles + (up == SINGLE_UP), n_pairs - p)
        u = position[U] = min(max(unseen - k, 0) // 2, n_pairs - p - k)
        position[OWN] = min(position[OWN], n_pairs - p - k - u)


def read_rows(game: Memory, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From state rows: the movers' positions (N, N_COLUMNS), and each cell's kind (N, cells)."""
    kinds, positions = np.empty((len(rows), game.n_cells), np.uint8), np.empty((len(rows), N_COLUMNS), np.int64)
    _classify(game.setup, rows, np.empty(game.n_pairs, np.int64), kinds)
    positions[:, OWN] = rows[np.arange(len(rows)), POINTS + rows[:, MOVER]]
    positions[:, STALL], positions[:, UP] = rows[:, state.STALL], rows[:, FLIPS] & 1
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


def read_observations(game: Memory, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same from uint8 observations with recall, but for `IS_NEW`."""
    layout = game.layout
    kinds, positions = cell_kinds(game.offsets, observations), np.zeros((len(observations), N_COLUMNS), np.int64)
    positions[:, OWN] = layout.part(observations, "points")[:, 0].argmax(1)
    n_bits = game.stall_limit.bit_length()
    stall = layout.part(observations, "stall")[:, :n_bits] @ (1 << np.arange(n_bits))
    positions[:, STALL] = np.minimum(stall, game.stall_limit - 1)
    positions[:, UP] = layout.part(observations, "face_up").any(1)
    _count(kinds, positions)
    return positions, kinds


def follows_from(first_kinds: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Whether turning a known card of this kind would have put up the card that is up."""
    return first_kinds == np.array([UNAVAILABLE, SINGLE, IN_KNOWN_PAIR])[positions[:, UP]]


def evenly(chosen: np.ndarray) -> np.ndarray:
    """Probabilities that the chosen cells (N, cells) share."""
    return chosen / np.maximum(chosen.sum(1, keepdims=True), 1)
