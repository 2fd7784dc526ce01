"""The handcrafted agents that need no solver: as policies over observations, and as opponents inside a kernel."""

import numpy as np

from throwdown_env.core.kernels.compiling import inlined
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import UNIFORM, BuiltinPolicy
from throwdown_env.games.sealed.game import DEFENDER, DEFENDING, FREE, MEETING, Sealed, Setup
from throwdown_env.games.sealed.state import choice, is_paired, mover_of, phase_of
from throwdown_env.games.teams.choosing import TIE, first_of_the_best
from throwdown_env.games.teams.rules import observed_chance

FIRST, GREEDY = range(2)  # their styles


class First(BuiltinPolicy):
    style = FIRST

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return first_of_the_best(np.zeros(masks.shape), masks, 0)


class Greedy(BuiltinPolicy):
    """It defends with the best mean chance, attacks with the best chances, and meets the easier attacker."""

    style = GREEDY

    def __init__(self, game: Sealed) -> None:
        self._layout = game.layout

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        seen = self._layout.split(observations.astype(float))
        phases = seen["phase"].argmax(1)[:, None]
        opponents = np.where(phases == DEFENDING, seen["opponent"][..., FREE], seen["opponent"][..., DEFENDER])
        of_own_members = np.einsum("nij,nj->ni", seen["chances"], opponents)
        of_own_defender = np.einsum("ni,nij->nj", seen["own"][..., DEFENDER], seen["chances"])
        likings = np.where(phases == MEETING, of_own_defender, of_own_members)
        return first_of_the_best(likings, masks, TIE)


@inlined
def _liking(setup: Setup, state: np.ndarray, action: int) -> float:
    seat = mover_of(state)
    if phase_of(state) == MEETING:
        return observed_chance(setup, state, seat, choice(state, DEFENDING, seat), action)
    if phase_of(state) != DEFENDING:
        return observed_chance(setup, state, seat, action, choice(state, DEFENDING, 1 - seat))
    total = 0.0
    for other in range(setup.n_pieces):
        if not is_paired(setup.n_pieces, state, 1 - seat, other):
            total += observed_chance(setup, state, seat, action, other)
    return total


@inlined
def choose(
    setup: Setup, style: int, state: np.ndarray, mask: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int
) -> int:
    """Return the agent's move in a state row, or `NONE` for a uniform one."""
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
