"""The rules of the pairing game.

For one game: `state` is its row, `mask` the mover's legal actions, and `rewards` is added to, by seat.
"""

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import inlined, small_kernel
from throwdown_env.core.kernels.rng import below
from throwdown_env.games.pairing.state import (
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
    Setup,
)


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
    n = setup.n_pieces
    for column in range(HANDS):
        state[column] = 0
    for column in range(HANDS + 2 * n, HANDS + 5 * n):
        state[column] = 0
    if not setup.fixed_hands:
        for seat in range(2):
            _draw_hand(setup, state, HANDS + seat * n, streams, game)
    _allow(setup, state, mask, True, False)


@inlined
def _allow(setup: Setup, state: np.ndarray, mask: np.ndarray, reveals: bool, pairings: bool) -> None:
    n = setup.n_pieces
    revealed_at = HANDS + (2 + state[MOVER]) * n
    for slot in range(n):
        mask[slot] = reveals & (state[revealed_at + slot] == 0)
    mask[n] = mask[n + 1] = pairings


@inlined
def _reveal(setup: Setup, state: np.ndarray, seat: int, slot: int) -> int:
    """Spend a piece and return its rank."""
    place = HANDS + seat * setup.n_pieces + slot
    state[N_REVEALED] += 1
    state[place + 2 * setup.n_pieces] = state[N_REVEALED]
    return state[place]


@inlined
def _score(setup: Setup, state: np.ndarray, rewards: np.ndarray, owner: int, challenger: int) -> None:
    """The active piece, which is `owner`'s, meets the other seat's `challenger`."""
    outcome = setup.outcomes[owner, state[ACTIVE], challenger]
    won, lost = np.int64(outcome > 0), np.int64(outcome < 0)
    state[POINTS + owner] += won
    state[POINTS + 1 - owner] += lost
    if setup.pays_margin:
        rewards[owner] += won - lost
        rewards[1 - owner] += lost - won


@inlined
def _finish(setup: Setup, state: np.ndarray, rewards: np.ndarray, seat: int) -> None:
    """The last piece of all, which `seat` holds, meets the active one without a decision."""
    revealed_at = HANDS + (2 + seat) * setup.n_pieces
    last_slot = 0
    for slot in range(setup.n_pieces):
        last_slot += slot * (state[revealed_at + slot] == 0)
    _score(setup, state, rewards, 1 - seat, _reveal(setup, state, seat, last_slot))
    state[OVER] = 1
    if not setup.pays_margin:
        outcome = np.sign(np.int64(state[POINTS]) - np.int64(state[POINTS + 1]))
        rewards[0] += outcome
        rewards[1] -= outcome


@small_kernel
def move(setup: Setup, state: np.ndarray, mask: np.ndarray, rewards: np.ndarray, action: int) -> bool:
    """Make one legal move. Returns false only if no points fell and the game goes on."""
    if not mask[action]:  # Another thread has moved since the action was checked.
        return False
    n, seat, phase = setup.n_pieces, state[MOVER], state[PHASE]
    if phase == FIRST_REVEAL:
        state[OFFER] = _reveal(setup, state, seat, action)
        state[FIRST_OFFERED_SLOT], state[PHASE] = action, SECOND_REVEAL
        mask[action] = 0
        return False
    if phase == SECOND_REVEAL:
        state[OFFER + 1] = _reveal(setup, state, seat, action)
        state[MOVER], state[PHASE] = 1 - seat, PAIRING
        _allow(setup, state, mask, False, True)
        return False
    if phase == OPENING:
        state[ACTIVE] = _reveal(setup, state, seat, action)
        state[MOVER] = 1
    else:
        chosen = action - n
        state[HANDS + 4 * n + (state[N_REVEALED] >> 1) - 1] = chosen
        _score(setup, state, rewards, seat, state[OFFER + chosen])
        state[ACTIVE] = state[OFFER + 1 - chosen]
    state[PHASE] = FIRST_REVEAL
    is_last = state[N_REVEALED] == 2 * n - 1
    if is_last:
        _finish(setup, state, rewards, state[MOVER])
    _allow(setup, state, mask, not is_last, False)
    return is_last or phase == PAIRING
