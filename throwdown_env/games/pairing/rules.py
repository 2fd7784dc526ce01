"""The rules of the pairing game: its deal, and who wins a meeting. `core/reveals.py` has the order of moves.

For one game: `state` is its row, `mask` the mover's legal actions, and `rewards` is added to, by seat.
"""

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, small_kernel
from throwdown_env.core.kernels.rng import below
from throwdown_env.core.reveal_columns import ACTIVE, HANDS, POINTS
from throwdown_env.core.reveals import begin, move_kernel
from throwdown_env.games.pairing.state import Setup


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
