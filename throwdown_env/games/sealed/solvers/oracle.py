"""This module turns the options of a stage game into single actions, for the oracle, `optimal` and `maximin`.

A pair of attackers is one option but two actions. A first attacker is worth the best pair that it is in.
"""

import numpy as np

from throwdown_env.core.engine.states import States
from throwdown_env.core.game import MOVER
from throwdown_env.core.policy import BuiltinPolicy, OptimalPolicy
from throwdown_env.core.solving import RowOracle
from throwdown_env.games.sealed.game import ATTACKER, PHASE, SECOND_ATTACKING, Sealed
from throwdown_env.games.sealed.solvers.positions import Positions, read_positions
from throwdown_env.games.sealed.solvers.stages import optimal_mixes, stage_games, values_against_optimal
from throwdown_env.games.sealed.solvers.values import MAXIMIN, require_at_most
from throwdown_env.games.teams.choosing import first_of_the_best
from throwdown_env.games.teams.table import from_other_side

_MOST_MEMBERS_PLAYED = 8
_ROUNDING = 1e-9
# Rounded to these digits, a table whose chances have at most seven is the very one that `optimal` reads, from either
# seat. So the two share their entries in the cache of `stages.py`.
_EXACT_DIGITS = 12
_KIND_OF_PHASE = np.array([0, 1, 1, 2])  # A pair of attackers takes two moves.


def require_small_enough(game: Sealed, purpose: str) -> None:
    """Refuse teams that are too large to solve every position of many games."""
    advice = "`throwdown evaluate` plays at any size"
    require_at_most(_MOST_MEMBERS_PLAYED, game.n_pieces, game.short_name, purpose, advice)


def exact_positions(game: Sealed, rows: np.ndarray, masks: np.ndarray) -> list[Positions]:
    """Read the movers' positions from state rows: what they observe, on tables that float32 has not rounded."""
    observations = States(game, rows, masks).observe()["observation"]
    tables = game.tables(rows)
    is_second_seat = rows[:, MOVER] == 1
    chances = np.where(is_second_seat[:, None, None], from_other_side(tables), tables)
    return list(read_positions(game, observations, chances.round(_EXACT_DIGITS)))


def _open_options(positions: Positions) -> np.ndarray:
    """Tell which options (N, options) are still open. After a first attacker, those are the pairs that it is in."""
    options = positions.options()
    if positions.phase != SECOND_ATTACKING:
        return np.ones(options.shape[:2], bool)
    first_places = (positions.own.statuses == ATTACKER).argmax(1)
    first_attackers = positions.own.members_at(first_places)
    return (options == first_attackers[:, None, None]).any(2)


def _leads_to(positions: Positions) -> np.ndarray:
    """Tell which actions (N, options, n) are part of each option that is still open."""
    actions = np.arange(positions.chances.shape[1])
    is_part = (positions.options()[..., None] == actions).any(2)
    return is_part & _open_options(positions)[..., None]


def _by_action(positions: Positions, option_values: np.ndarray) -> np.ndarray:
    """Return for each action (N, n) the value of the best option that it leads to."""
    return np.where(_leads_to(positions), option_values[..., None], -np.inf).max(1)


class SealedOracle(RowOracle):
    """This oracle values an action against `optimal`'s mix for whatever is sealed, never against the actual choice."""

    unit = "{} of the return"
    tolerance = 2e-6  # `optimal` reads chances to seven places.
    mistake_kinds = ("defender", "attackers", "pairing")
    hint_caveat = "That is against optimal's mix. Whoever can be predicted can still be exploited."

    def __init__(self, game: Sealed) -> None:
        require_small_enough(game, "for the oracle")
        self._game = game

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        values = np.zeros(masks.shape)
        for positions in exact_positions(self._game, rows, masks):
            values[positions.rows] = _by_action(positions, values_against_optimal(positions))
        return np.where(masks, values, np.nan)

    def mistakes(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        kinds = _KIND_OF_PHASE[rows[:, PHASE].astype(int)]
        return np.broadcast_to(kinds[:, None], values.shape)


class OptimalSealed(OptimalPolicy):
    """The agent `optimal` plays a Nash equilibrium of every position.

    It reads chances to seven places, as float32 gives them. It draws a pair of attackers in either order alike. After a
    first attacker that it would never have chosen, it adds the best second one.
    """

    def __init__(self, game: Sealed) -> None:
        super().__init__(game)
        require_small_enough(game, "for optimal")
        self._game = game

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        weights = masks.astype(float)
        for positions in read_positions(self._game, observations):
            legal = masks[positions.rows]
            action_weights = np.einsum("no,noa->na", optimal_mixes(positions), _leads_to(positions)) * legal
            is_off_the_mix = ~action_weights.any(1)
            if is_off_the_mix.any():
                values = _by_action(positions, values_against_optimal(positions))
                action_weights[is_off_the_mix] = first_of_the_best(values, legal, _ROUNDING)[is_off_the_mix]
            weights[positions.rows] = action_weights
        return weights / weights.sum(1, keepdims=True)


class Maximin(BuiltinPolicy):
    """The agent `maximin` plays as if the opponent saw each choice. No deterministic policy is less exploitable."""

    def __init__(self, game: Sealed) -> None:
        require_small_enough(game, "for maximin")
        self._game = game

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        values = np.zeros(masks.shape)
        for positions in read_positions(self._game, observations):
            guaranteed = stage_games(positions, MAXIMIN).min(2)
            values[positions.rows] = _by_action(positions, guaranteed)
        return first_of_the_best(values, masks, _ROUNDING)
