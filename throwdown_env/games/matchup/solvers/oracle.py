"""Action values from observations, since a seat sees all there is: the oracle, and `optimal`."""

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
from throwdown_env.games.reveals import FIRST_REVEAL, OPENING, PAIRING, RevealsOracle
from throwdown_env.games.teams.choosing import first_of_the_best

_ROUNDING = 1e-9


class Round(NamedTuple):
    """N positions with an active member."""

    values: np.ndarray  # (N, m, m): as `pairing_values` gives them
    columns: np.ndarray  # (N, m): the members that those are indexed by
    first: np.ndarray  # (N,): the index of the first offered, if there is one
    second: np.ndarray


def exact_observations(game: Matchup, states: np.ndarray) -> np.ndarray:
    """The movers', as float64."""
    observations, games = np.zeros((len(states), game.layout.size)), np.arange(len(states))
    kernels_of(game).observe_many(game.offsets, states, games, states[:, MOVER].astype(int), observations)
    return observations


def read_round(game: Matchup, seen: dict[str, np.ndarray], phase: int) -> Round:
    """The positions must share their phase and their round."""
    n, games = game.n_pieces, np.arange(len(seen["own"]))[:, None]
    m = max(2, n - int(seen["pairings"][0].sum()))
    chances, pairings, owner, other = seen["chances"], seen["pairings"], seen["own"], seen["opponent"]
    if phase != PAIRING:
        chances, pairings, owner, other = 1 - chances.swapaxes(1, 2), pairings.swapaxes(1, 2), other, owner
    # Only the members that are left, with the active one first.
    rows = (owner[..., PAIRED] - owner[..., IS_ACTIVE]).argsort(1, "stable")
    columns = other[..., PAIRED].argsort(1, "stable")[:, :m]
    payoffs = payoffs_after((chances * pairings).sum(2)[games, rows[:, m:]], n, game.reward)
    left = chances[games[..., None], rows[:, :m, None], columns[:, None]].round(12)
    first, second = (other[games, columns, each].argmax(1) for each in (FIRST_OFFERED, SECOND_OFFERED))
    return Round(pairing_values(left, 1, payoffs, game.reward)[:, 0], columns, first, second)


def _in_a_round(game: Matchup, seen: dict[str, np.ndarray], phase: int) -> np.ndarray:
    met, columns, first, second = read_round(game, seen, phase)
    games, values = np.arange(len(met)), np.zeros((len(met), game.n_actions))
    if phase == PAIRING:
        values[:, -2], values[:, -1] = met[games, first, second], met[games, second, first]
    else:
        offers = -offer_values(met)
        values[games[:, None], columns] = offers.max(2) if phase == FIRST_REVEAL else offers[games, first]
    return values


def action_values(game: Matchup, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """float64 (N, A), and NaN where masked."""
    layout, n = game.layout, game.n_pieces
    phases, n_paired = layout.part(observations, "phase").argmax(1), layout.part(observations, "pairings").sum((1, 2))
    kinds = np.where(masks.any(1), 4 * n_paired.clip(0, max(0, n - 2)).astype(int) + phases * (n > 1), -1)
    values = np.zeros(masks.shape)
    for kind in np.unique(kinds[kinds >= 0]).tolist():
        seen, phase = layout.split(observations[rows := kinds == kind].astype(float)), kind % 4
        if phase == OPENING:
            values[rows, :n] = opening_values(seen["chances"], game.reward)
        else:
            values[rows] = _in_a_round(game, seen, phase)
    return np.where(masks, values, np.nan)


class MatchupOracle(RevealsOracle):
    tolerance = _ROUNDING

    def __init__(self, game: Matchup) -> None:
        require_small_enough(game)
        self._game, self.unit = game, "{} of the return"

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return action_values(self._game, exact_observations(self._game, rows), masks)


class OptimalMatchup(OptimalPolicy):
    """Of equal moves it makes the first. It reads chances to seven places, as float32 gives them."""

    def __init__(self, game: Matchup) -> None:
        super().__init__(game)
        require_small_enough(game)
        self._game = game

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        values = action_values(self._game, observations.astype(float).round(7), masks)
        return first_of_the_best(np.nan_to_num(values), masks, _ROUNDING)
