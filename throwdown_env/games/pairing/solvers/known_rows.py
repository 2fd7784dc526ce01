"""This module turns observations back into state rows, so that a policy can look its position up in a solver's table.

A caller's observation may be any zeros and ones, so a row made from it need not be a position. Kernels that read such
rows may give any answer, but stay within their arrays.
"""

import numpy as np

from throwdown_env.core.game import ABSENT, MOVER
from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row
from throwdown_env.core.kernels.packing import pack_numbers
from throwdown_env.core.network import hot_index
from throwdown_env.games.pairing.game import Offsets, Pairing
from throwdown_env.games.pairing.solvers.rows import seat_of_reveal
from throwdown_env.games.reveals import ACTIVE, FIRST_OFFERED_SLOT, N_PHASES, N_REVEALED, PHASE
from throwdown_env.games.reveals.state import set_choice, set_offered_piece, set_piece, set_reveal_number


@inlined
def _add_counted_pieces(
    offsets: Offsets, observation: np.ndarray, part: int, state: np.ndarray, seat: int, n_filled: int
) -> int:
    """Add the pieces that a part counts by value to a hand with `n_filled` slots. Return how many it has then."""
    for copy in range(offsets.copies):
        for rank in range(offsets.deck_size):
            if observation[part + copy * offsets.deck_size + rank] and n_filled < offsets.n_pieces:
                set_piece(offsets.n_pieces, state, seat, n_filled, rank)
                n_filled += 1
    return n_filled


@inlined
def _read_hands(offsets: Offsets, observation: np.ndarray, state: np.ndarray, seat: int) -> int:
    """Fill both hands, with the opponent's revealed pieces first. Return how many pieces are revealed in all."""
    n = offsets.n_pieces
    opponent = 1 - seat
    n_revealed = _add_counted_pieces(offsets, observation, offsets.opponent_revealed, state, opponent, 0)
    if offsets.opponent_unrevealed != ABSENT:
        _add_counted_pieces(offsets, observation, offsets.opponent_unrevealed, state, opponent, n_revealed)
    for slot in range(n_revealed):
        set_reveal_number(n, state, opponent, slot, 1)

    for slot in range(n):
        rank = hot_index(observation, offsets.hand + slot * offsets.deck_size, offsets.deck_size)
        number = 1 - as_int64(observation[offsets.unrevealed + slot])  # 1 if it is revealed, and else 0
        set_piece(n, state, seat, slot, rank)
        set_reveal_number(n, state, seat, slot, number)
        n_revealed += number
    return n_revealed


@inlined
def _read_history(offsets: Offsets, observation: np.ndarray, state: np.ndarray, seat: int, n_revealed: int) -> None:
    """Number the reveals, and fill in the choices. The opponent's revealed pieces are laid out anew, in their order."""
    n = offsets.n_pieces
    for n_earlier in range(n_revealed):
        owner = seat_of_reveal(n_earlier + 1)
        n_own_earlier = n_earlier // 2
        if owner == seat:
            slot = hot_index(observation, offsets.revealed_slots + n_own_earlier * n, n)
        else:
            slot = n_own_earlier
            rank = hot_index(observation, offsets.reveals + n_earlier * offsets.deck_size, offsets.deck_size)
            set_piece(n, state, owner, slot, rank)
        set_reveal_number(n, state, owner, slot, n_earlier + 1)
    for pairing in range(n - 1):
        chose_second = observation[offsets.pairings + 2 * pairing + 1]
        set_choice(n, state, pairing, as_int64(chose_second))


@kernel
def _read_observations(packed: tuple[Offsets], observations: np.ndarray, states: np.ndarray) -> None:
    offsets = packed[0]
    deck_size = offsets.deck_size
    for index in range(len(states)):
        observation = row(observations, index)
        state = row(states, index)
        seat = 1 if observation[offsets.seat + 1] else 0
        state[MOVER] = seat
        state[PHASE] = hot_index(observation, offsets.phase, N_PHASES)
        state[ACTIVE] = hot_index(observation, offsets.active, deck_size)
        state[FIRST_OFFERED_SLOT] = hot_index(observation, offsets.first_offered, offsets.n_pieces)
        for place in range(2):
            set_offered_piece(state, place, hot_index(observation, offsets.offer + place * deck_size, deck_size))
        n_revealed = _read_hands(offsets, observation, state, seat)
        state[N_REVEALED] = n_revealed
        if offsets.reveals != ABSENT:
            _read_history(offsets, observation, state, seat, n_revealed)


def known_rows(game: Pairing, observations: np.ndarray) -> np.ndarray:
    """Return state rows of what the movers observe, in any view.

    They lack the points and the opponent's slots, and a hidden piece reads as rank 0. Without `history`, all reveals
    are numbered 1.
    """
    rows = np.zeros((len(observations), game.state_width), np.uint8)
    offsets = game.view_of_size(observations.shape[1]).offsets
    _read_observations(pack_numbers(offsets), np.ascontiguousarray(observations), rows)
    return rows
