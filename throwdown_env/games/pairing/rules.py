"""These kernels deal the pairing game, score its pairings, and write what a seat observes.

`games/reveals` has the order of moves. A piece is its rank: its index in the sorted deck.
"""

import numpy as np

from throwdown_env.core.game import ABSENT, OVER
from throwdown_env.core.kernels.compiling import as_int64, inlined, set_flag, small_kernel
from throwdown_env.core.kernels.loops import clear
from throwdown_env.core.kernels.rng import below
from throwdown_env.games.pairing.game import Offsets, Setup
from throwdown_env.games.reveals import (
    FIRST_OFFERED_SLOT,
    FIRST_REVEAL,
    N_REVEALED,
    OPENING,
    PAIRING,
    PHASE,
    SECOND_REVEAL,
)
from throwdown_env.games.reveals.rules import begin, move_kernel
from throwdown_env.games.reveals.state import (
    active_piece,
    add_points,
    choice_in,
    is_revealed,
    mover_of,
    offered_piece,
    piece_in,
    points_won,
    reveal_number,
    set_piece,
)


@inlined
def _draw_hand(setup: Setup, state: np.ndarray, seat: int, streams: np.ndarray, game_index: int) -> None:
    """Draw a sorted hand by selection sampling: each rank in turn is kept with the right chance."""
    n = setup.n_pieces
    n_held = 0
    rank = 0
    while n_held < n:
        n_wanted = n - n_held
        n_left = setup.deck_size - rank
        # To spare the processor a branch, every rank is written. One that is not kept is overwritten by the next.
        set_piece(n, state, seat, n_held, rank)
        is_kept = n_wanted == n_left or below(streams, game_index, n_left) < n_wanted
        n_held += is_kept
        rank += 1


@inlined
def _shuffle_hand(n: int, state: np.ndarray, seat: int, streams: np.ndarray, game_index: int) -> None:
    for slot in range(1, n):
        other_slot = below(streams, game_index, slot + 1)
        piece = piece_in(n, state, seat, slot)
        other_piece = piece_in(n, state, seat, other_slot)
        set_piece(n, state, seat, slot, other_piece)
        set_piece(n, state, seat, other_slot, piece)


@small_kernel
def deal(setup: Setup, state: np.ndarray, mask: np.ndarray, streams: np.ndarray, game_index: int) -> None:
    """Start a game, which `player_0` opens. The engine lays fixed hands into the row, so they are not drawn."""
    if not setup.fixed_hands:
        for seat in range(2):
            _draw_hand(setup, state, seat, streams, game_index)
            if setup.shuffle:
                _shuffle_hand(setup.n_pieces, state, seat, streams, game_index)
    begin(setup.n_pieces, state, mask, 0)


@inlined
def _meet(setup: Setup, state: np.ndarray, rewards: np.ndarray, owner: int, challenger: int) -> None:
    """Score the pairing of the active piece, which is `owner`'s, with the other seat's piece `challenger`."""
    outcome = setup.outcomes[owner, active_piece(state), challenger]
    won = as_int64(outcome > 0)
    lost = as_int64(outcome < 0)
    add_points(state, owner, won)
    add_points(state, 1 - owner, lost)
    if setup.pays_margin:
        rewards[owner] += won - lost
        rewards[1 - owner] += lost - won


@inlined
def _finish(setup: Setup, state: np.ndarray, rewards: np.ndarray) -> None:
    """Pay the reward `win`: 1 to the seat with more points, and −1 to the other."""
    if not setup.pays_margin:
        result = np.sign(points_won(state, 0) - points_won(state, 1))
        rewards[0] += result
        rewards[1] -= result


move = move_kernel(_meet, _finish)


@inlined
def _show_own_hand(offsets: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    n = offsets.n_pieces
    for slot in range(n):
        rank = piece_in(n, state, seat, slot)
        out[offsets.hand + slot * offsets.deck_size + rank] = 1
        set_flag(out, offsets.unrevealed + slot, not is_revealed(n, state, seat, slot))


@inlined
def _show_opponents_hand(offsets: Offsets, state: np.ndarray, opponent: int, out: np.ndarray) -> None:
    """Count the opponent's pieces by value, since a slot would betray the rank of a hidden piece."""
    n = offsets.n_pieces
    are_hands_open = offsets.opponent_unrevealed != ABSENT
    for slot in range(n):
        rank = piece_in(n, state, opponent, slot)
        is_spent = is_revealed(n, state, opponent, slot)
        if offsets.copies == 1:  # For the processor's sake, this usual case does not branch on the piece.
            set_flag(out, offsets.opponent_revealed + rank, is_spent)
            if are_hands_open:
                set_flag(out, offsets.opponent_unrevealed + rank, not is_spent)
        elif is_spent or are_hands_open:
            part = offsets.opponent_revealed if is_spent else offsets.opponent_unrevealed
            entry = part + rank
            while out[entry]:  # Each further copy of a value goes into the next row.
                entry += offsets.deck_size
            out[entry] = 1


@inlined
def _show_points(offsets: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    opponents_row = offsets.points + offsets.n_pieces + 1
    out[offsets.points + points_won(state, seat)] = 1
    out[opponents_row + points_won(state, 1 - seat)] = 1


@inlined
def _show_table(offsets: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Show the phase, the active piece and the offer. They are all zeros in a finished game.

    It is written for the processor, which would mispredict branches: what is not on the table is written too, as 0.
    """
    phase = state[PHASE]
    is_live = state[OVER] == 0
    is_mover = mover_of(state) == seat
    has_active_piece = is_live & (phase != OPENING)
    has_first_offered = is_live & (phase >= SECOND_REVEAL)
    has_second_offered = is_live & (phase == PAIRING)
    # This counts only with `has_first_offered`: the offering seat moves at the second reveal, and waits at the pairing.
    is_own_offer = is_mover == (phase == SECOND_REVEAL)

    out[offsets.phase + phase] = is_live
    out[offsets.to_move] = is_live & is_mover
    out[offsets.active + active_piece(state)] = has_active_piece
    out[offsets.offer + offered_piece(state, 0)] = has_first_offered
    out[offsets.first_offered + state[FIRST_OFFERED_SLOT]] = has_first_offered & is_own_offer
    out[offsets.offer + offsets.deck_size + offered_piece(state, 1)] = has_second_offered


@inlined
def _show_history(offsets: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Show all reveals in order, the slots of the seat's own, and the choice of each pairing."""
    n = offsets.n_pieces
    for owner in range(2):
        for slot in range(n):
            n_earlier = reveal_number(n, state, owner, slot) - 1
            if n_earlier < 0:  # It has not been revealed.
                continue
            rank = piece_in(n, state, owner, slot)
            out[offsets.reveals + n_earlier * offsets.deck_size + rank] = 1
            if owner == seat:
                # The seats reveal in the order 0, 1 1, 0 0, ..., so the revealer has made half of the earlier reveals.
                n_own_earlier = n_earlier // 2
                out[offsets.revealed_slots + n_own_earlier * n + slot] = 1

    n_offers = (state[N_REVEALED] - 1) // 2
    n_choices = n_offers - 1 if state[PHASE] == PAIRING else n_offers
    for pairing in range(n_choices):
        out[offsets.pairings + 2 * pairing + choice_in(n, state, pairing)] = 1


@small_kernel
def observe(offsets: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Write one seat's observation into `out`, which holds zeros."""
    _show_own_hand(offsets, state, seat, out)
    _show_opponents_hand(offsets, state, 1 - seat, out)
    _show_points(offsets, state, seat, out)
    out[offsets.seat + seat] = 1
    _show_table(offsets, state, seat, out)
    if offsets.reveals != ABSENT:
        _show_history(offsets, state, seat, out)


@inlined
def update(offsets: Offsets, state: np.ndarray, out: np.ndarray) -> bool:
    """Bring the last mover's observation up to date in place, if that seat moves again. Return whether it did.

    This is quicker than writing it anew. It leaves a view with the history, and a new game, to `observe`. The game
    must not be over, since it would miss the last piece, which is revealed without a move.
    """
    seat = mover_of(state)
    phase = state[PHASE]
    has_history = offsets.reveals != ABSENT
    is_same_seat = out[offsets.seat + seat] != 0
    if has_history or phase == OPENING or not is_same_seat:
        return False
    if phase == SECOND_REVEAL:  # The seat has just offered a first piece.
        out[offsets.unrevealed + state[FIRST_OFFERED_SLOT]] = 0
        out[offsets.phase + FIRST_REVEAL] = 0
    else:  # It has just chosen a pairing.
        clear(out, offsets.active, offsets.seat)  # the parts `active`, `offer`, `points` and `phase`
        _show_points(offsets, state, seat, out)
    _show_table(offsets, state, seat, out)
    return True
