"""The pairing game's kernels: its deal, its moves, and what a seat observes.

`games/reveals` has the order of moves.
"""

import numpy as np

from throwdown_env.core.game import ABSENT, MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, set_flag, small_kernel
from throwdown_env.core.kernels.loops import clear
from throwdown_env.core.kernels.rng import below
from throwdown_env.games.pairing.game import Offsets, Setup
from throwdown_env.games.reveals import (
    ACTIVE,
    FIRST_OFFERED_SLOT,
    FIRST_REVEAL,
    HANDS,
    N_REVEALED,
    OFFER,
    OPENING,
    PAIRING,
    PHASE,
    POINTS,
    SECOND_REVEAL,
)
from throwdown_env.games.reveals.rules import begin, move_kernel


@inlined
def _draw_hand(setup: Setup, state: np.ndarray, hand: int, streams: np.ndarray, game: int) -> None:
    # Selection sampling: each rank in turn is kept with the right chance, so the hand is sorted.
    held = rank = 0
    while held < setup.n_pieces:
        wanted, left = setup.n_pieces - held, setup.deck_size - rank
        state[hand + held] = rank
        held += wanted == left or below(streams, game, left) < wanted
        rank += 1
    if setup.shuffle:
        for slot in range(1, setup.n_pieces):
            own, other = hand + slot, hand + below(streams, game, slot + 1)
            state[own], state[other] = state[other], state[own]


@small_kernel
def deal(setup: Setup, state: np.ndarray, mask: np.ndarray, streams: np.ndarray, game: int) -> None:
    if not setup.fixed_hands:
        for seat in range(2):
            _draw_hand(setup, state, HANDS + seat * setup.n_pieces, streams, game)
    begin(setup.n_pieces, state, mask, 0)


@inlined
def _meet(setup: Setup, state: np.ndarray, rewards: np.ndarray, owner: int, challenger: int) -> None:
    outcome = setup.outcomes[owner, state[ACTIVE], challenger]
    won, lost = np.int64(outcome > 0), np.int64(outcome < 0)
    state[POINTS + owner] += won
    state[POINTS + 1 - owner] += lost
    if setup.pays_margin:
        rewards[owner] += won - lost
        rewards[1 - owner] += lost - won


@inlined
def _finish(setup: Setup, state: np.ndarray, rewards: np.ndarray) -> None:
    if not setup.pays_margin:
        outcome = np.sign(np.int64(state[POINTS]) - np.int64(state[POINTS + 1]))
        rewards[0] += outcome
        rewards[1] -= outcome


move = move_kernel(_meet, _finish)


@inlined
def _show_hands(at: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    n, deck = at.n_pieces, at.deck_size
    own, other = HANDS + seat * n, HANDS + (1 - seat) * n
    for slot in range(n):
        out[at.hand + slot * deck + state[own + slot]] = 1
        set_flag(out, at.unrevealed + slot, state[own + 2 * n + slot] == 0)
    # The opponent's pieces are counted by value: a slot would betray the rank of a hidden piece.
    for slot in range(n):
        place, revealed = at.opponent_revealed + state[other + slot], state[other + 2 * n + slot] != 0
        if at.copies == 1:
            set_flag(out, place, revealed)
            if at.opponent_unrevealed != ABSENT:
                set_flag(out, place + deck, not revealed)
        elif revealed or at.opponent_unrevealed != ABSENT:
            place += 0 if revealed else at.copies * deck
            while out[place]:
                place += deck
            out[place] = 1


@inlined
def _show_points(at: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    out[at.points + state[POINTS + seat]] = 1
    out[at.points + at.n_pieces + 1 + state[POINTS + 1 - seat]] = 1


@inlined
def _show_table(at: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """All zeros in a finished game. It has no branches, which would be mispredicted."""
    phase, is_live, moving = state[PHASE], state[OVER] == 0, state[MOVER] == seat
    out[at.phase + phase], out[at.to_move] = is_live, is_live & moving
    out[at.active + state[ACTIVE]] = is_live & (phase != OPENING)
    out[at.offer + state[OFFER]] = has_offer = is_live & (phase >= SECOND_REVEAL)
    out[at.first_offered + state[FIRST_OFFERED_SLOT]] = has_offer & (moving == (phase == SECOND_REVEAL))  # its own
    out[at.offer + at.deck_size + state[OFFER + 1]] = is_live & (phase == PAIRING)


@inlined
def _show_history(at: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    n = at.n_pieces
    for piece in range(2 * n):
        order = np.int64(state[HANDS + 2 * n + piece]) - 1
        if order >= 0:
            out[at.reveals + order * at.deck_size + state[HANDS + piece]] = 1
            if seat * n <= piece < (seat + 1) * n:
                # Reveals go a, b b, a a, b b, so either seat has made half of the earlier ones.
                out[at.revealed_slots + order // 2 * n + piece - seat * n] = 1
    n_chosen = (state[N_REVEALED] - 1) // 2 - (state[PHASE] == PAIRING)
    for pairing in range(n_chosen):
        out[at.pairings + 2 * pairing + state[HANDS + 4 * n + pairing]] = 1


@small_kernel
def observe(at: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Write one seat's observation into `out`, which holds zeros."""
    _show_hands(at, state, seat, out)
    _show_points(at, state, seat, out)
    out[at.seat + seat] = 1
    _show_table(at, state, seat, out)
    if at.reveals != ABSENT:
        _show_history(at, state, seat, out)


@inlined
def update(at: Offsets, state: np.ndarray, out: np.ndarray) -> bool:
    """Bring the last mover's observation up to date in place, if that seat moves again. Returns whether it did."""
    seat, phase = state[MOVER], state[PHASE]
    if at.reveals != ABSENT or phase == OPENING or not out[at.seat + seat]:
        return False
    if phase == SECOND_REVEAL:
        out[at.unrevealed + state[FIRST_OFFERED_SLOT]] = out[at.phase + FIRST_REVEAL] = 0
    else:
        clear(out, at.active, at.seat)
        _show_points(at, state, seat, out)
    _show_table(at, state, seat, out)
    return True
