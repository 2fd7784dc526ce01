"""The match-up game's kernels: its deal, its moves, and what a seat observes.

`games/reveals` has the order of moves.
"""

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import as_int64, inlined, small_kernel
from throwdown_env.core.kernels.loops import clear
from throwdown_env.games.matchup.game import (
    FIRST_OFFERED,
    IS_ACTIVE,
    N_STATUSES,
    PAIRED,
    SECOND_OFFERED,
    UNREVEALED,
    Offsets,
    Setup,
)
from throwdown_env.games.reveals import ACTIVE, HANDS, OFFER, OPENING, PAIRING, PHASE, POINTS, SECOND_REVEAL
from throwdown_env.games.reveals.rules import begin, move_kernel
from throwdown_env.games.teams.rules import deal_table, observe_chances, pay, score_pairing


@small_kernel
def deal(setup: Setup, state: np.ndarray, mask: np.ndarray, streams: np.ndarray, game: int) -> None:
    n, at = setup.n_pieces, setup.columns
    for member in range(n):
        state[HANDS + member] = state[HANDS + n + member] = member
    clear(state, at.result, at.table)
    deal_table(setup, state, streams, game)
    begin(n, state, mask, setup.first_player)


@inlined
def _meet(setup: Setup, state: np.ndarray, rewards: np.ndarray, owner: int, challenger: int) -> None:
    active, at = as_int64(state[ACTIVE]), setup.columns
    member, other = (challenger, active) if owner else (active, challenger)
    state[at.partners + member] = other + 1
    margin = score_pairing(setup, state, POINTS, member, other)
    if setup.pays_margin:
        pay(setup, state, rewards, margin)


@inlined
def _finish(setup: Setup, state: np.ndarray, rewards: np.ndarray) -> None:
    if setup.pays_margin:
        return
    # From the sign of the result for each number of wins, take the expectation over one match at a time.
    n, at = setup.n_pieces, setup.columns
    for wins in range(n + 1):
        state[at.wins + wins] = np.sign(2 * wins - n)
    for member in range(n):
        chance = state[at.table + member * n + as_int64(state[at.partners + member]) - 1]
        for column in range(at.wins, at.wins + n - member):
            state[column] += chance * (state[column + 1] - state[column])
    pay(setup, state, rewards, state[at.wins])


move = move_kernel(_meet, _finish)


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
    observe_chances(at, state, seat, out)
    for member in range(n):
        partner = as_int64(state[at.partners + member])
        if partner:
            out[at.pairings + member * down + (partner - 1) * across] = 1
        out[at.own + member * N_STATUSES + _status(n, state, seat, member)] = 1
        out[at.opponent + member * N_STATUSES + _status(n, state, 1 - seat, member)] = 1
    if not state[OVER]:
        out[at.phase + as_int64(state[PHASE])], out[at.to_move] = 1, state[MOVER] == seat
