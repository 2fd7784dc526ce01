"""These kernels play the order of reveals and pairings, which the pairing game and the match-up game share.

One seat reveals the *active* piece. The other offers two, and the active piece's owner chooses which it meets. The
other one becomes the active piece, so the roles swap. What a meeting is worth is up to the game.

With n pieces in a hand, an action below n reveals the piece in that slot. The actions n and n + 1 pair the active piece
with the first and with the second offered piece.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import as_int64, inlined, small_kernel
from throwdown_env.games.reveals import (
    ACTIVE,
    FIRST_OFFERED_SLOT,
    FIRST_REVEAL,
    N_REVEALED,
    OPENING,
    PAIRING,
    PHASE,
    SECOND_REVEAL,
)
from throwdown_env.games.reveals.state import (
    clear_all_but_hands,
    is_revealed,
    mover_of,
    offered_piece,
    piece_in,
    set_choice,
    set_offered_piece,
    set_reveal_number,
)


class RevealsSetup(Protocol):
    """The order of moves needs only this much of a game's settings."""

    @property
    def n_pieces(self) -> int: ...


Setup = TypeVar("Setup", bound=RevealsSetup)


@inlined
def _write_mask(n: int, state: np.ndarray, mask: np.ndarray, may_reveal: bool, may_pair: bool) -> None:
    """Write the mover's legal actions. It has no branches, which the processor would mispredict."""
    mover = mover_of(state)
    for slot in range(n):
        is_in_hand = not is_revealed(n, state, mover, slot)
        mask[slot] = may_reveal & is_in_hand
    mask[n] = may_pair
    mask[n + 1] = may_pair


@inlined
def begin(n: int, state: np.ndarray, mask: np.ndarray, opener: int) -> None:
    """Start a game of n pieces each, with the hands that the row holds."""
    clear_all_but_hands(n, state)  # This also sets the phase, since OPENING is 0.
    state[MOVER] = opener
    _write_mask(n, state, mask, True, False)  # Only reveals are legal.


@inlined
def _reveal(n: int, state: np.ndarray, seat: int, slot: int) -> int:
    """Mark the piece in a slot as revealed, and return it."""
    number = as_int64(state[N_REVEALED]) + 1
    state[N_REVEALED] = number
    set_reveal_number(n, state, seat, slot, number)
    return piece_in(n, state, seat, slot)


@inlined
def _only_slot_left(n: int, state: np.ndarray, seat: int) -> int:
    """Return the slot of a seat's last unrevealed piece. It sums, since the processor would mispredict a search."""
    last_slot = 0
    for slot in range(n):
        is_in_hand = not is_revealed(n, state, seat, slot)
        last_slot += slot * is_in_hand
    return last_slot


@inlined
def _offer_first(n: int, state: np.ndarray, mask: np.ndarray, seat: int, slot: int) -> None:
    set_offered_piece(state, 0, _reveal(n, state, seat, slot))
    state[FIRST_OFFERED_SLOT] = slot
    state[PHASE] = SECOND_REVEAL
    mask[slot] = 0


@inlined
def _offer_second(n: int, state: np.ndarray, mask: np.ndarray, seat: int, slot: int) -> None:
    set_offered_piece(state, 1, _reveal(n, state, seat, slot))
    state[MOVER] = 1 - seat
    state[PHASE] = PAIRING
    _write_mask(n, state, mask, False, True)  # Only pairings are legal.


def move_kernel(
    meet: Callable[[Setup, np.ndarray, np.ndarray, int, int], None],
    finish: Callable[[Setup, np.ndarray, np.ndarray], None],
) -> Callable[[Setup, np.ndarray, np.ndarray, np.ndarray, int], bool]:
    """Build a game's `move` from the two inlined kernels that say how it scores.

    Args:
        meet: `(setup, state, rewards, owner, challenger)` scores a pairing. The active piece belongs to the seat
            `owner`, and meets the other seat's piece `challenger`.
        finish: `(setup, state, rewards)` is called after the last pairing.

    Returns:
        The kernel. It returns whether the move made a pairing, since only then can points or rewards have changed.
    """

    def move(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, action: int) -> bool:
        # Callers check the action. But if two threads step one game, it may have turned illegal since, and could then
        # index outside the row. This does not make such use correct.
        if not mask[action]:
            return False
        n = setup.n_pieces
        seat = mover_of(state)
        phase = state[PHASE]

        if phase == FIRST_REVEAL:
            _offer_first(n, state, mask, seat, action)
            return False
        if phase == SECOND_REVEAL:
            _offer_second(n, state, mask, seat, action)
            return False

        # An opening and a pairing both leave a new active piece, against which the other seat is to offer.
        if phase == OPENING:
            state[ACTIVE] = _reveal(n, state, seat, action)
            offering_seat = 1 - seat
            state[MOVER] = offering_seat
        else:
            chosen = action - n
            pairing = as_int64(state[N_REVEALED]) // 2 - 1  # The pairings 0, 1, 2, ... follow 3, 5, 7, ... reveals.
            set_choice(n, state, pairing, chosen)
            meet(setup, state, rewards, seat, offered_piece(state, chosen))
            state[ACTIVE] = offered_piece(state, 1 - chosen)
            offering_seat = seat  # The chooser moves again.
        state[PHASE] = FIRST_REVEAL

        is_last = state[N_REVEALED] == 2 * n - 1
        if is_last:  # The last piece of all meets the active one without a decision.
            last_piece = _reveal(n, state, offering_seat, _only_slot_left(n, state, offering_seat))
            meet(setup, state, rewards, 1 - offering_seat, last_piece)
            state[OVER] = 1
            finish(setup, state, rewards)
        _write_mask(n, state, mask, not is_last, False)  # Only reveals are legal, unless the game is over.
        return is_last or phase == PAIRING

    return small_kernel(move)
