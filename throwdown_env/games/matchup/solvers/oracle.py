"""This module turns minimax values into action values, for the oracle and for the agent `optimal`.

A seat sees all there is, so both work from observations. They solve only the part of the table that is still in play.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.compiled_policy import Answer, lookup_by
from throwdown_env.core.game import MOVER, Game
from throwdown_env.core.kernels.compiling import flat, inlined, kernel, row
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.policy import Lookup, OptimalPolicy
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.rounds import (
    DIGITS_OF_FLOAT32,
    EXACT_DIGITS,
    Rounds,
    blank_rounds,
    count_active,
    read_round,
    read_rounds,
    write_action_values,
    write_values_of_one,
)
from throwdown_env.games.matchup.solvers.values import SEARCHES, remembered_search, require_small_enough
from throwdown_env.games.reveals import OPENING, RevealsOracle
from throwdown_env.games.teams.choosing import first_of_the_best
from throwdown_env.support.progress import report

_ROUNDING = 1e-9


class _Tables(NamedTuple):
    """This is the room in which rounds are solved that are too small to be remembered."""

    rounds: Rounds
    search_room: tuple[Any, ...]
    pairing_values: np.ndarray


class _Kernels(NamedTuple):
    """These are one search's kernels, which `_kernels_for` defines."""

    solve_many: Callable[[_Tables, np.ndarray, np.ndarray], None]
    answer: Answer


def as_read(chances: np.ndarray) -> np.ndarray:
    """Return observed chances as a policy reads them: in float64, to the seven places that float32 can hold."""
    return chances.astype(float).round(DIGITS_OF_FLOAT32)


def exact_observations(game: Matchup, states: np.ndarray) -> np.ndarray:
    """Return the movers' observations as float64, so that no chance is rounded."""
    observations = np.zeros((len(states), game.layout.size))
    games = np.arange(len(states))
    movers = states[:, MOVER].astype(int)
    kernels_of(game).observe_many(game.offsets, states, games, movers, observations)
    return observations


def _new_tables(game: Matchup, rounds: Rounds) -> _Tables:
    search = SEARCHES[game.reward]
    most_members = min(game.n_pieces, search.fewest_remembered - 1)
    return _Tables(rounds, search.new_room(most_members), np.empty(most_members**3))


@inlined
def _keep_first_of_the_best(values: np.ndarray, mask: np.ndarray, n_actions: int) -> None:
    """Turn action values into the probabilities of `first_of_the_best`, in place."""
    best = -np.inf
    for action in range(n_actions):
        if mask[action]:
            best = max(best, values[action])
    has_chosen = False
    for action in range(n_actions):
        is_chosen = mask[action] != 0 and values[action] >= best - _ROUNDING and not has_chosen
        values[action] = is_chosen
        has_chosen |= is_chosen


@cache
def _kernels_for(search: Callable[..., None]) -> _Kernels:
    @inlined
    def solve(tables: _Tables, game: int, values: np.ndarray) -> None:
        rounds = tables.rounds
        m = rounds.sizes[game]
        found = flat(tables.pairing_values)
        if m > 1:
            chances = row(rounds.chances, game)
            search(tables.search_room, chances, m, count_active(rounds, game), row(rounds.payoffs, game), found)
        write_action_values(rounds, game, found, values)

    @kernel
    def solve_many(tables: _Tables, games: np.ndarray, values: np.ndarray) -> None:
        for game in games:
            solve(tables, game, row(values, game))

    @inlined
    def answer(
        tables: _Tables, observation: np.ndarray, mask: np.ndarray, hidden_state: np.ndarray, probabilities: np.ndarray
    ) -> None:
        read_round(tables.rounds, 0, observation)
        solve(tables, 0, probabilities)
        _keep_first_of_the_best(probabilities, mask, tables.rounds.offsets.n_pieces + 2)

    return _Kernels(solve_many, answer)


def action_values(game: Matchup, observations: np.ndarray, masks: np.ndarray, digits: int) -> np.ndarray:
    """Return the mover's return still to come after each action, as float64 (N, A) with NaN where masked."""
    search = SEARCHES[game.reward]
    rounds = read_rounds(game, observations, digits)
    is_live = masks.any(1)
    is_small = rounds.sizes < search.fewest_remembered
    values = np.zeros(masks.shape)
    _kernels_for(search.kernel).solve_many(_new_tables(game, rounds), np.flatnonzero(is_live & is_small), values)

    large_rounds = np.flatnonzero(is_live & ~is_small).tolist()
    for n_done, index in enumerate(large_rounds):
        m = rounds.sizes.item(index)
        n_active = m if rounds.phases.item(index) == OPENING else 1
        chances = rounds.chances[index, : m * m].tobytes()
        payoffs = rounds.payoffs[index, : m + 1].tobytes()
        write_values_of_one(rounds, index, remembered_search(chances, n_active, payoffs, game.reward), values)
        report("solving tables", n_done / len(large_rounds))
    return np.where(masks, values, np.nan)


class MatchupOracle(RevealsOracle):
    """This oracle gives minimax action values, on the table as the state row holds it."""

    unit = "{} of the return"
    tolerance = _ROUNDING

    def __init__(self, game: Matchup) -> None:
        require_small_enough(game)
        self._game = game

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return action_values(self._game, exact_observations(self._game, rows), masks, EXACT_DIGITS)


class OptimalMatchup(OptimalPolicy):
    """The agent `optimal` makes the first of the best moves. It reads chances to seven places, as float32 has them."""

    def __init__(self, game: Matchup) -> None:
        super().__init__(game)
        require_small_enough(game)
        self._game = game

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        values = action_values(self._game, observations, masks, DIGITS_OF_FLOAT32)
        return first_of_the_best(values, masks, _ROUNDING)

    def lookup(self, game: Game, n_games: int) -> Lookup | None:
        search = SEARCHES[self._game.reward]
        if self._game.n_pieces >= search.fewest_remembered:  # A kernel would search each large round three times.
            return None
        tables = _new_tables(self._game, blank_rounds(self._game, 1, DIGITS_OF_FLOAT32))
        return lookup_by(_kernels_for(search.kernel).answer, tables, game)
