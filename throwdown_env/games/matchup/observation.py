"""What a seat observes of the match-up game: all of it, with its own members as the rows."""

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, signed, small_kernel
from throwdown_env.core.reveal_columns import ACTIVE, HANDS, OFFER, OPENING, PAIRING, PHASE, SECOND_REVEAL
from throwdown_env.games.matchup.state import (
    FIRST_OFFERED,
    IS_ACTIVE,
    N_STATUSES,
    PAIRED,
    SECOND_OFFERED,
    UNREVEALED,
    Offsets,
)


@inlined
def _status(n: int, state: np.ndarray, seat: int, member: int) -> int:
    phase = state[PHASE]
    if state[HANDS + (2 + seat) * n + member] == 0:
        return UNREVEALED
    if state[OVER] or phase == OPENING:
        return PAIRED
    if (state[MOVER] == seat) == (phase == PAIRING):  # It owns the active member.
        return IS_ACTIVE if member == state[ACTIVE] else PAIRED
    if phase >= SECOND_REVEAL and member == state[OFFER]:
        return FIRST_OFFERED
    return SECOND_OFFERED if phase == PAIRING and member == state[OFFER + 1] else PAIRED


@small_kernel
def observe(at: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Write one seat's observation into `out`, which holds zeros."""
    n = at.n_pieces
    down, across = (1, n) if seat else (n, 1)  # The strides of `player_0`'s rows and columns, as this seat sees them.
    for member in range(n):
        for other in range(n):
            chance = state[at.table + member * n + other]
            out[at.chances + member * down + other * across] = 1 - chance if seat else chance
        partner = signed(state[at.partners + member])
        if partner:
            out[at.pairings + member * down + (partner - 1) * across] = 1
        out[at.own + member * N_STATUSES + _status(n, state, seat, member)] = 1
        out[at.opponent + member * N_STATUSES + _status(n, state, 1 - seat, member)] = 1
    if not state[OVER]:
        out[at.phase + signed(state[PHASE])], out[at.to_move] = 1, state[MOVER] == seat
