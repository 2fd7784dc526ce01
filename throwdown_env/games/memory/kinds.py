"""A cell's *kind* is what the mover knows of its card. With perfect recall, the cells of one kind are interchangeable.

The agent `greedy`, the network `cells` and the solvers all choose a kind, and then any cell of it.
"""

import numpy as np

from throwdown_env.core.game import ABSENT
from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack_numbers
from throwdown_env.games.memory.game import AGE_BITS, FOR_EVER, Offsets

UNSEEN = 0
SINGLE = 1  # a known card whose partner is unseen
IN_KNOWN_PAIR = 2  # a known card whose partner is known too, and lies face down
MATCH = 3  # the known partner of the card that is up
UNAVAILABLE = 4  # taken, or face up
N_KINDS = 4  # those that can be turned


@inlined
def observed_age(offsets: Offsets, observation: np.ndarray, cell: int) -> int:
    """Return how many flips ago a card was shown, or 0 in a view without history."""
    age = 0
    if offsets.age != ABSENT:
        for bit in range(AGE_BITS):
            age += as_int64(observation[offsets.age + cell * AGE_BITS + bit]) << bit
    return age


@inlined
def _observed_face(offsets: Offsets, observation: np.ndarray, cell: int) -> int:
    """Return a card's pair number, or -1 if it is not in view. Even nonsense gives no number past the last pair."""
    n_pairs = offsets.n_cells // 2
    face_plus_one = 0
    for face in range(n_pairs):  # This is written for the processor: a sum needs no branch, as a search would.
        face_plus_one += (face + 1) * observation[offsets.faces + cell * n_pairs + face]
    return min(face_plus_one, n_pairs) - 1


@inlined
def classify(offsets: Offsets, span: int, observation: np.ndarray, cell_of_pair: np.ndarray, kinds: np.ndarray) -> None:
    """Write each cell's kind into `kinds`. A card last shown `span` flips ago or more counts as unseen.

    `cell_of_pair` is room to work in, with an entry for each pair.
    """
    for face in range(offsets.n_cells // 2):
        cell_of_pair[face] = ABSENT
    for cell in range(offsets.n_cells):
        kinds[cell] = UNAVAILABLE
        if observation[offsets.taken + cell]:
            continue
        face = _observed_face(offsets, observation, cell)
        is_up = observation[offsets.face_up + cell]
        if face == -1 or observed_age(offsets, observation, cell) >= span:
            kinds[cell] = UNAVAILABLE if is_up else UNSEEN
            continue
        partner = cell_of_pair[face]
        if partner == ABSENT:  # The card is a single, unless a later cell turns out to hold its partner.
            cell_of_pair[face] = cell
            kinds[cell] = UNAVAILABLE if is_up else SINGLE
        elif is_up:
            kinds[partner] = MATCH
        elif observation[offsets.face_up + partner]:
            kinds[cell] = MATCH
        else:
            kinds[cell] = IN_KNOWN_PAIR
            kinds[partner] = IN_KNOWN_PAIR


@kernel
def _classify_many(packed: tuple[Offsets], span: int, observations: np.ndarray, kinds: np.ndarray) -> None:
    offsets = packed[0]
    cell_of_pair = scratch(offsets.n_cells // 2, np.int32)
    for index in range(len(observations)):
        classify(offsets, span, row(observations, index), cell_of_pair, row(kinds, index))


def cell_kinds(offsets: Offsets, observations: np.ndarray) -> np.ndarray:
    """Return each cell's kind (N, cells), for a seat that forgets nothing."""
    kinds = np.empty((len(observations), offsets.n_cells), np.uint8)
    _classify_many(pack_numbers(offsets), FOR_EVER, np.ascontiguousarray(observations), kinds)
    return kinds
