"""This module has the handcrafted agents, as a policy over observations and as an opponent inside a kernel.

`jax_rules.py` has a third copy, which must make the same moves.

`first` takes the first legal action. `greedy` takes the one that it likes best. It likes an opening by the member's
chances against the whole other team, an offer by its chance against the active member, and a pairing by its chance.
"""

import numpy as np

from throwdown_env.core.kernels.compiling import inlined
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import UNIFORM, BuiltinPolicy
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, SECOND_OFFERED, Matchup, Setup
from throwdown_env.games.reveals import OPENING, PAIRING, PHASE
from throwdown_env.games.reveals.state import active_piece, mover_of, offered_piece
from throwdown_env.games.teams.choosing import TIE, first_of_the_best
from throwdown_env.games.teams.rules import observed_chance

FIRST, GREEDY = range(2)  # the agents' styles: the numbers by which `choose` knows them
_STYLE_BY_NAME = {"first": FIRST, "greedy": GREEDY}


class Captain(BuiltinPolicy):
    """This policy plays as the handcrafted agent of the given name."""

    ignores_pairings = True  # So a best response need not tell positions apart by who has met whom.

    def __init__(self, game: Matchup, name: str) -> None:
        self._layout = game.layout
        self.style = _STYLE_BY_NAME[name]

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if self.style == FIRST:
            return first_of_the_best(np.zeros(masks.shape), masks, tolerance=0)
        parts = self._layout.split(observations.astype(float))
        chances = parts["chances"]
        is_opening = parts["phase"][:, [OPENING]]
        counts_as_opponent = parts["opponent"][..., IS_ACTIVE] + is_opening  # At the opening, everyone does.
        likings_of_members = np.einsum("nij,nj->ni", chances, counts_as_opponent)

        is_active = parts["own"][..., IS_ACTIVE]
        is_offered = parts["opponent"][..., [FIRST_OFFERED, SECOND_OFFERED]]
        likings_of_pairings = np.einsum("ni,nij,njk->nk", is_active, chances, is_offered)
        likings = np.concatenate([likings_of_members, likings_of_pairings], 1)
        return first_of_the_best(likings, masks, TIE)


@inlined
def _liking(setup: Setup, state: np.ndarray, action: int) -> float:
    """Return how much `greedy` likes a legal action."""
    n = setup.n_pieces
    seat = mover_of(state)
    if state[PHASE] == PAIRING:
        return observed_chance(setup, state, seat, active_piece(state), offered_piece(state, action - n))
    if state[PHASE] != OPENING:
        return observed_chance(setup, state, seat, action, active_piece(state))
    total = 0.0
    for opponent in range(n):
        total += observed_chance(setup, state, seat, action, opponent)
    return total


@inlined
def choose(
    setup: Setup, style: int, state: np.ndarray, mask: np.ndarray, notes: np.ndarray, streams: np.ndarray, game: int
) -> int:
    """Return the agent's move in a state row, or `NONE` for a uniform one. `Rules.choose` sets the signature."""
    if style == UNIFORM:
        return NONE
    n_actions = setup.n_pieces + 2
    best = 0.0
    for action in range(n_actions):
        if style == GREEDY and mask[action]:
            best = max(best, _liking(setup, state, action))
    for action in range(n_actions):
        if mask[action] and (style == FIRST or _liking(setup, state, action) >= best - TIE):
            return action
    return NONE
