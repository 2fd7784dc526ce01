"""What every legal flip is worth under perfect play, the bad ones too.

All of it follows from the induction's values at the start of a turn. Below, values are the mover's, and `u`, `k` and
`p` count the unseen pairs, the known singles and the known pairs.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.greedy import N_KINDS, UNAVAILABLE
from throwdown_env.games.memory.solvers.induction import Scoring, require_solvable, turn_values
from throwdown_env.games.memory.solvers.positions import (
    IS_NEW,
    MATCH_KNOWN,
    NO_CARD,
    OWN,
    STALL,
    UP,
    K,
    P,
    Position,
    U,
    read_rows,
)
from throwdown_env.support.ram import refuse_unless_fits


class _Table(NamedTuple):
    turns: np.ndarray  # (row, lead): the values at the start of a turn, with no known pair
    starts: np.ndarray  # by the number of unseen cards: what to add to `u` for the row
    reach: int  # the largest lead that counts; 0 unless the reward is for winning
    is_solo: int
    n_pairs: int
    stall_limit: int


@inlined
def _turn(table: _Table, u: int, k: int, p: int, lead: int) -> float:
    """Perfect play takes the known pairs first. The stall count matters only in the last turn before the limit."""
    column = table.reach + max(-table.reach, min(table.reach, lead + p))
    return table.turns[table.starts[2 * u + k] + u, column] + p * (table.reach == 0)


@inlined
def _taking(table: _Table, u: int, k: int, p: int, lead: int) -> float:
    """Of a pair that the counts already leave out."""
    return _turn(table, u, k, p + 1, lead)


@inlined
def _handing_over(table: _Table, following: float) -> float:
    return following - 1 if table.is_solo else -following


@inlined
def _missing(table: _Table, u: int, k: int, p: int, lead: int) -> float:
    return _handing_over(table, _turn(table, u, k, p, -lead))


@inlined
def _second_known(table: _Table, u: int, k: int, p: int, lead: int, is_matched: bool, turns_left: int) -> float:
    """A known card that does not match. This turn and the next ones may stall `turns_left` times."""
    if k + 2 * p <= 1 + is_matched:
        return -np.inf
    standing = float(np.sign(lead) * (table.reach > 0))
    following = _turn(table, u, k, p, -lead)
    if turns_left == 2:
        following = max(following, _handing_over(table, standing))
    return _handing_over(table, -standing if turns_left <= 1 else following)


@inlined
def _second_unseen(table: _Table, u: int, k: int, p: int, lead: int, is_matched: bool) -> float:
    if not u + k:
        return -np.inf
    total = 0.0 if is_matched else _taking(table, u, k - 1, p, lead)
    if k:
        total += (k - 1 + is_matched) * _missing(table, u, k - 1, p + 1, lead)
    if u:
        total += 2 * u * _missing(table, u - 1, k + 1, p, lead)
    return total / (2 * u + k)


@inlined
def _best_second(table: _Table, u: int, k: int, p: int, lead: int, is_matched: bool, turns_left: int) -> float:
    best = max(
        _second_known(table, u, k, p, lead, is_matched, turns_left), _second_unseen(table, u, k, p, lead, is_matched)
    )
    return max(best, _taking(table, u, k, p - 1, lead)) if is_matched else best


@inlined
def value_kinds(table: _Table, position: Position) -> tuple[float, ...]:
    """By kind, the value of turning such a cell, or minus infinity if there is none."""
    u, k, p, own, stall, up, is_new = position
    lead = 2 * own - (table.n_pairs - u - k - p)
    afresh = table.stall_limit + 1  # A turn that shows an unseen card does not count.
    turns_left = afresh if is_new else table.stall_limit - stall
    unseen = single = in_known_pair = match = -np.inf
    if up != NO_CARD:
        is_matched = up == MATCH_KNOWN
        known = _second_known(table, u, k, p, lead, is_matched, turns_left)
        unseen = _second_unseen(table, u, k, p, lead, is_matched)
        single = known if k > 1 - is_matched else -np.inf
        in_known_pair = known if p > is_matched else -np.inf
        match = _taking(table, u, k, p - 1, lead) if is_matched else -np.inf
    else:
        if u + k:
            on_match = k * _best_second(table, u, k - 1, p + 1, lead, True, afresh) if k else 0.0
            on_new = 2 * u * _best_second(table, u - 1, k + 1, p, lead, False, afresh) if u else 0.0
            unseen = (on_match + on_new) / (2 * u + k)
        if k:
            single = _best_second(table, u, k, p, lead, False, turns_left)
        if p:
            in_known_pair = _best_second(table, u, k, p, lead, True, turns_left)
    return unseen, single, in_known_pair, match


@kernel
def _value_many(table: _Table, positions: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(positions)):
        at = row(positions, index)
        by_kind = value_kinds(table, (at[U], at[K], at[P], at[OWN], at[STALL], at[UP], at[IS_NEW]))
        for kind in range(N_KINDS):
            row(values, index)[kind] = by_kind[kind]


def make_table(game: Memory) -> _Table:
    require_solvable(game)
    n_pairs, scoring = game.n_pairs, Scoring(game)
    shape = ((n_pairs + 1) * (n_pairs + 2) // 2, scoring.standing.size)
    refuse_unless_fits(8 * shape[0] * shape[1], f"the values of {game.name}")
    turns, starts, end = np.empty(shape), np.empty(game.n_cells + 1, np.int64), 0
    for unseen, layer in enumerate(turn_values(game)):
        lowest = max(0, unseen - n_pairs)  # With a lower `u`, the board would need more pairs than it has.
        starts[unseen] = end - lowest
        turns[end : (end := end + len(layer) - lowest)] = layer[lowest:]
    return _Table(turns, starts, scoring.reach, int(game.n_players == 1), n_pairs, game.stall_limit)


class MemoryOracle:
    tolerance = 1e-9

    def __init__(self, game: Memory) -> None:
        self._game, self._table = game, make_table(game)
        in_company = "{} pair{} of margin" if game.reward == "margin" else "{} of expected return"
        self.unit = "{} turn{}" if game.n_players == 1 else in_company

    def by_kind(self, positions: np.ndarray) -> np.ndarray:
        """(N, kinds): the value of turning a cell of each kind, or minus infinity if there is none."""
        _value_many(self._table, positions, values := np.full((len(positions), UNAVAILABLE + 1), -np.inf))
        return values

    def values(self, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        positions, kinds = read_rows(self._game, rows)
        return np.where(masks, np.take_along_axis(self.by_kind(positions), kinds, 1), np.nan)

    hint_values = values
