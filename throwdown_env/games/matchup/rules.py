"""The rules of the match-up game: its deal, and what a pairing pays. `core/reveals.py` has the order of moves."""

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, signed, small_kernel
from throwdown_env.core.kernels.loops import clear
from throwdown_env.core.kernels.rng import below
from throwdown_env.core.reveal_columns import ACTIVE, HANDS, POINTS
from throwdown_env.core.reveals import begin, move_kernel
from throwdown_env.games.matchup.state import Setup


@small_kernel
def deal(setup: Setup, state: np.ndarray, mask: np.ndarray, streams: np.ndarray, game: int) -> None:
    n, at = setup.n_pieces, setup.columns
    for member in range(n):
        state[HANDS + member] = state[HANDS + n + member] = member
    clear(state, at.result, at.table)
    for entry in range(n * n):
        is_drawn = len(setup.fixed_table) == 0
        state[at.table + entry] = (1 + below(streams, game, 9)) / 10 if is_drawn else setup.fixed_table[entry]
    begin(n, state, mask, setup.first_player)


@inlined
def _pay(setup: Setup, state: np.ndarray, rewards: np.ndarray, amount: float) -> None:
    state[setup.columns.result] += amount
    rewards[0] += amount
    rewards[1] -= amount


@inlined
def _meet(setup: Setup, state: np.ndarray, rewards: np.ndarray, owner: int, challenger: int) -> None:
    active, at = signed(state[ACTIVE]), setup.columns
    member, other = (challenger, active) if owner else (active, challenger)
    chance = state[at.table + member * setup.n_pieces + other]
    state[at.partners + member] = other + 1
    state[POINTS] += chance
    state[POINTS + 1] += 1 - chance
    if setup.pays_margin:
        _pay(setup, state, rewards, 2 * chance - 1)


@inlined
def _finish(setup: Setup, state: np.ndarray, rewards: np.ndarray) -> None:
    if setup.pays_margin:
        return
    # From the sign of the result for each number of wins, take the expectation over one match at a time.
    n, at = setup.n_pieces, setup.columns
    for wins in range(n + 1):
        state[at.wins + wins] = np.sign(2 * wins - n)
    for member in range(n):
        chance = state[at.table + member * n + signed(state[at.partners + member]) - 1]
        for column in range(at.wins, at.wins + n - member):
            state[column] += chance * (state[column + 1] - state[column])
    _pay(setup, state, rewards, state[at.wins])


move = move_kernel(_meet, _finish)
