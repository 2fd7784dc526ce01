"""This module turns minimax values into action values, for the oracle and for the agent `optimal`.

A seat sees all there is, so both work from observations. They solve only the part of the table that is still in play.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.policy import OptimalPolicy
from throwdown_env.games.matchup.game import FIRST_OFFERED, IS_ACTIVE, PAIRED, SECOND_OFFERED, Matchup
from throwdown_env.games.matchup.solvers.values import (
    offer_values,
    opening_values,
    pairing_values,
    payoffs_after,
    require_small_enough,
)
from throwdown_env.games.reveals import FIRST_REVEAL, N_PHASES, OPENING, PAIRING, RevealsOracle
from throwdown_env.games.teams.choosing import first_of_the_best
from throwdown_env.games.teams.table import from_other_side

_ROUNDING = 1e-9
_EXACT_DIGITS = 12  # Rounded to these, a table is the same from either seat's observation, and is solved only once.
_DIGITS_OF_FLOAT32 = 7


class SolvedRound(NamedTuple):
    """These are the owner's values in N positions with an active member, where each team has m members left.

    Attributes:
        pairing_values: (N, m, m): by the place of the member that the active one meets, and that of the next active.
        challengers: (N, m): the member at each place, of the team that offers.
        first_offered: (N,): a place, which means nothing until that member is offered.
        second_offered: (N,): the same.
    """

    pairing_values: np.ndarray
    challengers: np.ndarray
    first_offered: np.ndarray
    second_offered: np.ndarray


def as_read(chances: np.ndarray) -> np.ndarray:
    """Return observed chances as a policy reads them: in float64, to the seven places that float32 can hold."""
    return chances.astype(float).round(_DIGITS_OF_FLOAT32)


def exact_observations(game: Matchup, states: np.ndarray) -> np.ndarray:
    """Return the movers' observations as float64, so that no chance is rounded."""
    observations = np.zeros((len(states), game.layout.size))
    games = np.arange(len(states))
    movers = states[:, MOVER].astype(int)
    kernels_of(game).observe_many(game.offsets, states, games, movers, observations)
    return observations


def solve_round(game: Matchup, parts: dict[str, np.ndarray], phase: int) -> SolvedRound:
    """Solve positions of one phase and one round, given the `parts` of their movers' observations."""
    n = game.n_pieces
    m = max(2, n - int(parts["pairings"][0].sum()))  # Only an impossible observation has fewer left.
    games = np.arange(len(parts["own"]))[:, None]

    # Take the side of the owner, who is the mover only at a pairing.
    if phase == PAIRING:
        chances = parts["chances"]
        pairings = parts["pairings"]
        owners_statuses = parts["own"]
        challengers_statuses = parts["opponent"]
    else:
        chances = from_other_side(parts["chances"])
        pairings = parts["pairings"].swapaxes(1, 2)
        owners_statuses = parts["opponent"]
        challengers_statuses = parts["own"]

    # Sort the active member to the front, and the paired ones to the back.
    sort_keys = owners_statuses[..., PAIRED] - owners_statuses[..., IS_ACTIVE]
    owners_members = sort_keys.argsort(1, "stable")
    unpaired = owners_members[:, :m]
    paired = owners_members[:, m:]
    challengers = challengers_statuses[..., PAIRED].argsort(1, "stable")[:, :m]

    chance_against_partner = (chances * pairings).sum(2)
    payoffs = payoffs_after(chance_against_partner[games, paired], n, game.reward)
    chances_left = chances[games[..., None], unpaired[:, :, None], challengers[:, None, :]].round(_EXACT_DIGITS)
    return SolvedRound(
        pairing_values=pairing_values(chances_left, 1, payoffs, game.reward)[:, 0],
        challengers=challengers,
        first_offered=challengers_statuses[games, challengers, FIRST_OFFERED].argmax(1),
        second_offered=challengers_statuses[games, challengers, SECOND_OFFERED].argmax(1),
    )


def _action_values_in_a_round(game: Matchup, solved: SolvedRound, phase: int) -> np.ndarray:
    n = game.n_pieces
    games = np.arange(len(solved.challengers))
    values = np.zeros((len(games), game.n_actions))
    if phase == PAIRING:
        values[:, n] = solved.pairing_values[games, solved.first_offered, solved.second_offered]
        values[:, n + 1] = solved.pairing_values[games, solved.second_offered, solved.first_offered]
        return values

    by_offer = -offer_values(solved.pairing_values)  # The mover is the owner's opponent.
    if phase == FIRST_REVEAL:
        values[games[:, None], solved.challengers] = by_offer.max(2)
    else:
        values[games[:, None], solved.challengers] = by_offer[games, solved.first_offered]
    return values


def action_values(game: Matchup, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return the mover's return still to come after each action, as float64 (N, A) with NaN where masked."""
    n = game.n_pieces
    layout = game.layout
    phases = layout.part(observations, "phase").argmax(1)
    # An impossible observation, such as a random one, is taken to be in a phase and a round that the game has.
    if n == 1:
        phases[:] = OPENING
    n_paired = layout.part(observations, "pairings").sum((1, 2))
    last_round = max(0, n - 2)
    rounds = n_paired.clip(0, last_round).astype(int)

    # The positions of one round and one phase are solved together.
    groups = rounds * N_PHASES + phases
    is_live = masks.any(1)
    values = np.zeros(masks.shape)
    for group in np.unique(groups[is_live]).tolist():
        phase = group % N_PHASES
        is_in_group = is_live & (groups == group)
        parts = layout.split(observations[is_in_group].astype(float))
        if phase == OPENING:
            values[is_in_group, :n] = opening_values(parts["chances"], game.reward)
        else:
            values[is_in_group] = _action_values_in_a_round(game, solve_round(game, parts, phase), phase)
    return np.where(masks, values, np.nan)


class MatchupOracle(RevealsOracle):
    """This oracle gives minimax action values, on the table as the state row holds it."""

    unit = "{} of the return"
    tolerance = _ROUNDING

    def __init__(self, game: Matchup) -> None:
        require_small_enough(game)
        self._game = game

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return action_values(self._game, exact_observations(self._game, rows), masks)


class OptimalMatchup(OptimalPolicy):
    """The agent `optimal` makes the first of the best moves. It reads chances to seven places, as float32 has them."""

    def __init__(self, game: Matchup) -> None:
        super().__init__(game)
        require_small_enough(game)
        self._game = game

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        values = action_values(self._game, as_read(observations), masks)
        return first_of_the_best(np.nan_to_num(values), masks, _ROUNDING)
