"""These kernels are the sealed game's rules: they deal, seal a choice, and write what a seat observes.

In each round, both seats choose a defender, two attackers, and which of the other's attackers their defender meets.
Those two meetings are the round's pairings. The last round also pairs the members that are left.
"""

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, small_kernel
from throwdown_env.core.kernels.loops import clear
from throwdown_env.games.sealed.game import (
    ATTACKER,
    CHOICES,
    DEFENDER,
    DEFENDING,
    FIRST_ATTACKING,
    FREE,
    MEETING,
    MOST_IN_A_LAST_ROUND,
    N_LEFT,
    N_PHASES,
    N_STATUSES,
    NOBODY,
    PAIRED,
    PHASE,
    POINTS,
    SECOND_ATTACKING,
    Offsets,
    Setup,
)
from throwdown_env.games.sealed.state import choice, is_paired, mover_of, phase_of, set_choice, set_partner
from throwdown_env.games.teams.rules import deal_table, observe_chances, pay, score_pairing


@inlined
def write_mask(n: int, state: np.ndarray, mask: np.ndarray) -> None:
    """Write the mover's legal actions."""
    seat = mover_of(state)
    clear(mask, 0, n)
    if state[OVER]:
        return
    if phase_of(state) == MEETING:
        mask[choice(state, FIRST_ATTACKING, 1 - seat)] = 1
        mask[choice(state, SECOND_ATTACKING, 1 - seat)] = 1
        return
    for member in range(n):
        mask[member] = not is_paired(n, state, seat, member)
    for phase in range(phase_of(state)):
        mask[choice(state, phase, seat)] = 0


@inlined
def _clear_choices(state: np.ndarray) -> None:
    for phase in range(N_PHASES):
        set_choice(state, phase, 0, NOBODY)
        set_choice(state, phase, 1, NOBODY)


@small_kernel
def deal(setup: Setup, state: np.ndarray, mask: np.ndarray, streams: np.ndarray, game: int) -> None:
    """Lay the table, and start the first round with every member free."""
    n = setup.n_pieces
    clear(state, 0, CHOICES)
    state[N_LEFT] = n
    _clear_choices(state)
    for member in range(n):
        set_partner(n, state, 0, member, NOBODY)
        set_partner(n, state, 1, member, NOBODY)
    deal_table(setup, state, streams, game)
    write_mask(n, state, mask)


@inlined
def _forget_the_attackers_order(state: np.ndarray, seat: int) -> None:
    """Sort a seat's attackers. Their order is never shown, so a state that kept it would go on hiding something."""
    first = choice(state, FIRST_ATTACKING, seat)
    second = choice(state, SECOND_ATTACKING, seat)
    set_choice(state, FIRST_ATTACKING, seat, min(first, second))
    set_choice(state, SECOND_ATTACKING, seat, max(first, second))


@inlined
def _pair(setup: Setup, state: np.ndarray, member: int, other: int) -> float:
    """Pair a member of `player_0` with one of `player_1`, and return the margin for `player_0`."""
    set_partner(setup.n_pieces, state, 0, member, other)
    set_partner(setup.n_pieces, state, 1, other, member)
    return score_pairing(setup, state, POINTS, member, other)


@inlined
def _refused_attacker(state: np.ndarray, seat: int) -> int:
    """Return the attacker of this seat that the other has not chosen to meet."""
    first = choice(state, FIRST_ATTACKING, seat)
    if first == choice(state, MEETING, 1 - seat):
        return choice(state, SECOND_ATTACKING, seat)
    return first


@inlined
def _last_member(n: int, state: np.ndarray, seat: int) -> int:
    """Return the one member of this seat that is still unpaired."""
    member = 0
    while is_paired(n, state, seat, member):
        member += 1
    return member


@inlined
def _end_round(setup: Setup, state: np.ndarray, rewards: np.ndarray) -> None:
    """Pair each defender with the attacker that it meets, pay for them, and clear the choices.

    The last round pairs all other members too, and ends the game.
    """
    n = setup.n_pieces
    margin = _pair(setup, state, choice(state, DEFENDING, 0), choice(state, MEETING, 0))
    margin += _pair(setup, state, choice(state, MEETING, 1), choice(state, DEFENDING, 1))
    if state[N_LEFT] > MOST_IN_A_LAST_ROUND:
        state[N_LEFT] -= 2
    else:
        margin += _pair(setup, state, _refused_attacker(state, 0), _refused_attacker(state, 1))
        if state[N_LEFT] == MOST_IN_A_LAST_ROUND:
            margin += _pair(setup, state, _last_member(n, state, 0), _last_member(n, state, 1))
        state[N_LEFT] = 0
        state[OVER] = 1
    _clear_choices(state)
    pay(setup, state, rewards, margin)


@small_kernel
def move(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, action: int) -> bool:
    """Seal the mover's choice, and tell whether that ends a round. The move of `player_1` ends a phase."""
    seat = mover_of(state)
    phase = phase_of(state)
    set_choice(state, phase, seat, action)
    state[MOVER] = 1 - seat
    if seat == 1:
        state[PHASE] = (phase + 1) % N_PHASES
        if phase == SECOND_ATTACKING:
            _forget_the_attackers_order(state, 0)
            _forget_the_attackers_order(state, 1)
        elif phase == MEETING:
            _end_round(setup, state, rewards)
    write_mask(setup.n_pieces, state, mask)
    return seat == 1 and phase == MEETING


@inlined
def set_status(out: np.ndarray, start: int, member: int, status: int) -> None:
    """Give a free member another status, in the part of an observation that holds its team from `start` on."""
    if member != NOBODY:
        out[start + member * N_STATUSES + FREE] = 0
        out[start + member * N_STATUSES + status] = 1


@inlined
def _observe_team(n: int, state: np.ndarray, seat: int, before_phase: int, out: np.ndarray, start: int) -> None:
    """Write a seat's statuses from `start` on, with its choices in this round's phases before `before_phase`."""
    for member in range(n):
        status = PAIRED if is_paired(n, state, seat, member) else FREE
        out[start + member * N_STATUSES + status] = 1
    for phase in range(before_phase):
        status = DEFENDER if phase == DEFENDING else ATTACKER
        set_status(out, start, choice(state, phase, seat), status)


@small_kernel
def observe(offsets: Offsets, state: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Write one seat's observation into `out`, which holds zeros."""
    phase = phase_of(state)
    shown_before = FIRST_ATTACKING if phase == SECOND_ATTACKING else phase  # Attackers are shown only as a pair.
    observe_chances(offsets, state, seat, out)
    # A seat's choice in `MEETING` names a member of the other team, and gives nobody a status.
    _observe_team(offsets.n_pieces, state, seat, MEETING, out, offsets.own)
    _observe_team(offsets.n_pieces, state, 1 - seat, shown_before, out, offsets.opponent)
    if not state[OVER]:
        out[offsets.phase + phase] = 1
