"""The handcrafted agents: as policies over observations, and as opponents inside a kernel."""

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import as_int64, inlined
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import UNIFORM, BuiltinPolicy
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, SECOND_OFFERED, Matchup, Setup
from throwdown_env.games.reveals import ACTIVE, OFFER, OPENING, PAIRING, PHASE
from throwdown_env.games.teams.choosing import TIE, first_of_the_best
from throwdown_env.games.teams.rules import observed_chance

_STYLES = ("first", "greedy")
FIRST, GREEDY = range(2)


@inlined
def _liking(setup: Setup, state: np.ndarray, action: int) -> float:
    n, active = setup.n_pieces, as_int64(state[ACTIVE])
    seat = as_int64(state[MOVER])
    if state[PHASE] == PAIRING:
        return observed_chance(setup, state, seat, active, as_int64(state[OFFER + action - n]))
    total = 0.0
    for other in range(n):
        if state[PHASE] == OPENING or other == active:
            total += observed_chance(setup, state, seat, action, other)
    return total


@inlined
def choose(
    setup: Setup, style: int, state: np.ndarray, mask: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int
) -> int:
    """The agent's move in a state row, or `NONE` for a uniform one."""
    if style == UNIFORM:
        return NONE
    best, chosen = 0.0, NONE
    for action in range(setup.n_pieces + 2):
        if mask[action]:
            best = max(best, _liking(setup, state, action))
    for action in range(setup.n_pieces + 2):
        if chosen == NONE and mask[action] and (style == FIRST or _liking(setup, state, action) >= best - TIE):
            chosen = action
    return chosen


class Captain(BuiltinPolicy):
    ignores_pairings = True

    def __init__(self, game: Matchup, name: str) -> None:
        self._layout, self.style = game.layout, _STYLES.index(name)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if self.style == FIRST:
            return first_of_the_best(np.zeros(masks.shape), masks, 0)
        seen = self._layout.split(observations.astype(float))
        chances, own, other = seen["chances"], seen["own"], seen["opponent"]
        against = other[..., IS_ACTIVE] + seen["phase"][:, [OPENING]]
        offered = other[..., [FIRST_OFFERED, SECOND_OFFERED]]
        likings = (
            np.einsum("nij,nj->ni", chances, against),
            np.einsum("ni,nij,njk->nk", own[..., IS_ACTIVE], chances, offered),
        )
        return first_of_the_best(np.concatenate(likings, 1), masks, TIE)
