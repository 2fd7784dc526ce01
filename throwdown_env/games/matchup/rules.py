"""These kernels deal the match-up game, score its pairings, and write what a seat observes.

`games/reveals` has the order of moves, and `games/teams` has the table.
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
from throwdown_env.games.reveals import OPENING, PAIRING, PHASE, POINTS, SECOND_REVEAL
from throwdown_env.games.reveals.rules import begin, move_kernel
from throwdown_env.games.reveals.state import active_piece, is_revealed, offered_piece, set_piece
from throwdown_env.games.teams.rules import deal_table, observe_chances, pay, score_pairing, table_entry

_NOBODY = -1


@inlined
def _partner_of(partners: int, state: np.ndarray, member: int) -> int:
    """Return whom a member of `player_0` is paired with, or `_NOBODY`. The field starts at the column `partners`."""
    return as_int64(state[partners + member]) - 1


@inlined
def _set_partner(partners: int, state: np.ndarray, member: int, partner: int) -> None:
    state[partners + member] = partner + 1


@small_kernel
def deal(setup: Setup, state: np.ndarray, mask: np.ndarray, streams: np.ndarray, game: int) -> None:
    """Start a game, on the fixed table or on a newly drawn one."""
    n = setup.n_pieces
    for member in range(n):  # A team is a hand that holds each member in the slot of that number.
        set_piece(n, state, 0, member, member)
        set_piece(n, state, 1, member, member)
    clear(state, setup.columns.result, setup.columns.table)  # all of the game's own fields but the table
    deal_table(setup, state, streams, game)
    begin(n, state, mask, setup.first_player)


@inlined
def _meet(setup: Setup, state: np.ndarray, rewards: np.ndarray, owner: int, challenger: int) -> None:
    """Score the pairing of the active member, who is `owner`'s, with the other seat's member `challenger`."""
    active = active_piece(state)
    row = active if owner == 0 else challenger
    column = challenger if owner == 0 else active
    _set_partner(setup.columns.partners, state, row, column)
    margin = score_pairing(setup, state, POINTS, row, column)
    if setup.pays_margin:
        pay(setup, state, rewards, margin)


@inlined
def _finish(setup: Setup, state: np.ndarray, rewards: np.ndarray) -> None:
    """Pay the reward `win`: the chance of winning more matches than the other team, minus that of winning fewer."""
    if setup.pays_margin:
        return
    n = setup.n_pieces
    columns = setup.columns
    # Start from the result of `player_0` for each number of wins. Then take the expectation over one match at a time,
    # which leaves the expected result for each number of wins in the other matches.
    for n_wins in range(n + 1):
        state[columns.wins + n_wins] = np.sign(2 * n_wins - n)
    for member in range(n):
        partner = _partner_of(columns.partners, state, member)
        chance = table_entry(n, columns.table, state, member, partner)
        for n_wins in range(n - member):
            if_lost = state[columns.wins + n_wins]
            if_won = state[columns.wins + n_wins + 1]
            state[columns.wins + n_wins] = if_lost + chance * (if_won - if_lost)
    pay(setup, state, rewards, state[columns.wins])


move = move_kernel(_meet, _finish)


@inlined
def _status(n: int, state: np.ndarray, seat: int, member: int) -> int:
    """Return the status of a seat's member. One who has been revealed is paired, unless it is active or on offer."""
    phase = state[PHASE]
    if not is_revealed(n, state, seat, member):
        return UNREVEALED
    if state[OVER] or phase == OPENING:
        return PAIRED

    # The active member's captain moves at a pairing, and waits during an offer.
    is_mover = state[MOVER] == seat
    owns_active_member = is_mover if phase == PAIRING else not is_mover
    if owns_active_member:
        return IS_ACTIVE if member == active_piece(state) else PAIRED
    if phase >= SECOND_REVEAL and member == offered_piece(state, 0):
        return FIRST_OFFERED
    if phase == PAIRING and member == offered_piece(state, 1):
        return SECOND_OFFERED
    return PAIRED


@small_kernel
def observe(offsets: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Write one seat's observation into `out`, which holds zeros."""
    n = offsets.n_pieces
    # The state row keeps the pairings from the side of `player_0`, so `player_1` sees them transposed.
    member_stride = 1 if seat else n
    partner_stride = n if seat else 1
    observe_chances(offsets, state, seat, out)
    for member in range(n):
        partner = _partner_of(offsets.partners, state, member)
        if partner != _NOBODY:
            out[offsets.pairings + member * member_stride + partner * partner_stride] = 1
        own_status = _status(n, state, seat, member)
        out[offsets.own + member * N_STATUSES + own_status] = 1
        opponents_status = _status(n, state, 1 - seat, member)
        out[offsets.opponent + member * N_STATUSES + opponents_status] = 1
    if not state[OVER]:
        out[offsets.phase + as_int64(state[PHASE])] = 1
        out[offsets.to_move] = state[MOVER] == seat
