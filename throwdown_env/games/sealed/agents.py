"""This module has the handcrafted agents, as policies over observations and as opponents inside a kernel.

`jax_rules.py` has a third copy, which must make the same moves.
The agent `maximin` needs a solver, and so is in `solvers/oracle.py`.
"""

import numpy as np

from throwdown_env.core.kernels.compiling import inlined
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import UNIFORM, BuiltinPolicy
from throwdown_env.games.sealed.game import DEFENDER, DEFENDING, FREE, MEETING, Sealed, Setup
from throwdown_env.games.sealed.state import choice, is_paired, mover_of, phase_of
from throwdown_env.games.teams.choosing import TIE, first_of_the_best
from throwdown_env.games.teams.rules import observed_chance

FIRST, GREEDY = range(2)  # the agents' styles: the numbers by which `choose` knows them


class First(BuiltinPolicy):
    """The agent `first` takes the first legal action."""

    style = FIRST

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return first_of_the_best(np.zeros(masks.shape), masks, tolerance=0)


class Greedy(BuiltinPolicy):
    """The agent `greedy` defends by the mean chance, attacks by the best chances, and meets the easier attacker."""

    style = GREEDY

    def __init__(self, game: Sealed) -> None:
        self._layout = game.layout

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        parts = self._layout.split(observations.astype(float))
        chances = parts["chances"]
        phases = parts["phase"].argmax(1)[:, None]
        # A defender may meet any free opponent, and an attacker is sent against their defender.
        may_be_met = np.where(phases == DEFENDING, parts["opponent"][..., FREE], parts["opponent"][..., DEFENDER])
        likings_of_own_members = np.einsum("nij,nj->ni", chances, may_be_met)
        likings_of_attackers_to_meet = np.einsum("ni,nij->nj", parts["own"][..., DEFENDER], chances)
        likings = np.where(phases == MEETING, likings_of_attackers_to_meet, likings_of_own_members)
        return first_of_the_best(likings, masks, TIE)


@inlined
def _liking(setup: Setup, state: np.ndarray, action: int) -> float:
    """Return how much `greedy` likes a legal action."""
    seat = mover_of(state)
    if phase_of(state) == MEETING:
        own_defender = choice(state, DEFENDING, seat)
        return observed_chance(setup, state, seat, own_defender, action)
    if phase_of(state) != DEFENDING:
        opponents_defender = choice(state, DEFENDING, 1 - seat)
        return observed_chance(setup, state, seat, action, opponents_defender)
    total = 0.0
    for opponent in range(setup.n_pieces):
        if not is_paired(setup.n_pieces, state, 1 - seat, opponent):
            total += observed_chance(setup, state, seat, action, opponent)
    return total


@inlined
def choose(
    setup: Setup, style: int, state: np.ndarray, mask: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int
) -> int:
    """Return the agent's move in a state row, or `NONE` for a uniform one. `Rules.choose` sets the signature."""
    if style == UNIFORM:
        return NONE
    best = 0.0
    for action in range(setup.n_pieces):
        if style == GREEDY and mask[action]:
            best = max(best, _liking(setup, state, action))
    for action in range(setup.n_pieces):
        if mask[action] and (style == FIRST or _liking(setup, state, action) >= best - TIE):
            return action
    return NONE
