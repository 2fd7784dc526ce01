"""Perfect play: what every legal flip is worth, the kinds of mistake, and the `optimal` agent.

All of it follows from the induction's values at the start of a turn. Below, values are the mover's, and `u`, `k` and
`p` count the unseen pairs, the known singles and the known pairs.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, Game
from throwdown_env.core.kernels.compiling import after, as_int64, inlined, kernel, row, scratch
from throwdown_env.core.kernels.packing import pack
from throwdown_env.core.kernels.sampling import NONE
from throwdown_env.core.policy import Lookup, OptimalPolicy
from throwdown_env.core.solving import RowOracle, regrets
from throwdown_env.games.memory.agents import IN_KNOWN_PAIR, MATCH, N_KINDS, SINGLE, UNAVAILABLE, UNSEEN
from throwdown_env.games.memory.game import FIRST_CELL, FLIPS, PAIRS_LEFT, POINTS, STALL, Memory, Setup
from throwdown_env.games.memory.solvers.induction import Scoring, require_solvable, turn_values
from throwdown_env.games.memory.solvers.positions import (
    MATCH_KNOWN,
    NO_CARD,
    SINGLE_UP,
    Position,
    checked,
    columns,
    position_in,
    read_observation,
    read_rows,
)
from throwdown_env.support.process import OwnsArrays, refuse_unless_fits

KINDS = (
    "missed a known match",
    "left a known pair on the board",
    "should have passed",
    "should not have passed",
    "turned a new card where a known one was safer",
    "turned a known card where a new one was better",
)
_MISSED_MATCH, _LEFT_PAIR, _SHOULD_PASS, _SHOULD_NOT_PASS, _NEW_FOR_KNOWN, _KNOWN_FOR_NEW = range(len(KINDS))
_TIE = 1e-13  # A later kind below is turned only for more than rounding could gain.
_FIRST_FLIPS = IN_KNOWN_PAIR, UNSEEN, SINGLE
_SECOND_FLIPS = MATCH, UNSEEN, SINGLE, IN_KNOWN_PAIR


class _TurnValues(NamedTuple):
    turns: np.ndarray  # (row, lead): the values at the start of a turn, with no known pair
    starts: np.ndarray  # by the number of unseen cards: what to add to `u` for the row
    reach: int  # the largest lead that counts; 0 unless the reward is for winning
    is_solo: int
    n_pairs: int
    stall_limit: int


@inlined
def _turn(table: _TurnValues, u: int, k: int, p: int, lead: int) -> float:
    """Perfect play takes the known pairs first. The stall count matters only in the last turn before the limit."""
    column = table.reach + max(-table.reach, min(table.reach, lead + p))
    return table.turns[table.starts[2 * u + k] + u, column] + p * (table.reach == 0)


@inlined
def _taking(table: _TurnValues, u: int, k: int, p: int, lead: int) -> float:
    """Of a pair that the counts already leave out."""
    return _turn(table, u, k, p + 1, lead)


@inlined
def _handing_over(table: _TurnValues, following: float) -> float:
    return following - 1 if table.is_solo else -following


@inlined
def _missing(table: _TurnValues, u: int, k: int, p: int, lead: int) -> float:
    return _handing_over(table, _turn(table, u, k, p, -lead))


@inlined
def _second_known(table: _TurnValues, u: int, k: int, p: int, lead: int, is_matched: bool, turns_left: int) -> float:
    """A known card that does not match. This turn and the next ones may stall `turns_left` times."""
    if k + 2 * p <= 1 + is_matched:
        return -np.inf
    standing = float(np.sign(lead) * (table.reach > 0))
    following = _turn(table, u, k, p, -lead)
    if turns_left == 2:
        following = max(following, _handing_over(table, standing))
    return _handing_over(table, -standing if turns_left <= 1 else following)


@inlined
def _second_unseen(table: _TurnValues, u: int, k: int, p: int, lead: int, is_matched: bool) -> float:
    if not u + k:
        return -np.inf
    total = 0.0 if is_matched else _taking(table, u, k - 1, p, lead)
    if k:
        total += (k - 1 + is_matched) * _missing(table, u, k - 1, p + 1, lead)
    if u:
        total += 2 * u * _missing(table, u - 1, k + 1, p, lead)
    return total / (2 * u + k)


@inlined
def _best_second(table: _TurnValues, u: int, k: int, p: int, lead: int, is_matched: bool, turns_left: int) -> float:
    best = max(
        _second_known(table, u, k, p, lead, is_matched, turns_left), _second_unseen(table, u, k, p, lead, is_matched)
    )
    return max(best, _taking(table, u, k, p - 1, lead)) if is_matched else best


@inlined
def value_kinds(table: _TurnValues, position: Position) -> tuple[float, ...]:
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
def _value_many(table: _TurnValues, positions: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(positions)):
        by_kind = value_kinds(table, position_in(positions, index))
        for kind in range(N_KINDS):
            row(values, index)[kind] = by_kind[kind]


def make_table(game: Memory) -> _TurnValues:
    require_solvable(game)
    n_pairs, scoring = game.n_pairs, Scoring(game)
    shape = ((n_pairs + 1) * (n_pairs + 2) // 2, scoring.standing.size)
    refuse_unless_fits(8 * shape[0] * shape[1], f"the values of {game.name}")
    turns, starts, end = np.empty(shape), np.empty(game.n_cells + 1, np.int64), 0
    for unseen, layer in enumerate(turn_values(game)):
        lowest = max(0, unseen - n_pairs)  # With a lower `u`, the board would need more pairs than it has.
        starts[unseen] = end - lowest
        turns[end : (end := end + len(layer) - lowest)] = layer[lowest:]
    return _TurnValues(turns, starts, scoring.reach, int(game.n_players == 1), n_pairs, game.stall_limit)


class MemoryOracle(RowOracle):
    tolerance, mistake_kinds = 1e-9, KINDS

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

    def mistakes(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A flip's mistake depends only on what it should have been, so all flips of a row get the same."""
        positions, cells = read_rows(self._game, rows)
        is_best = regrets(values, self.tolerance) == 0
        match_is_best, new_is_best, single_is_best = (
            (is_best & (cells == kind)).any(1) for kind in (MATCH, UNSEEN, SINGLE)
        )
        is_first, is_new = columns(positions).up == NO_CARD, columns(positions).is_new != 0
        cases = {
            _MISSED_MATCH: match_is_best,
            _LEFT_PAIR: is_first & (columns(positions).p > 0) & ~single_is_best,
            _KNOWN_FOR_NEW: new_is_best & (is_first | is_new),
            _SHOULD_NOT_PASS: new_is_best,
            _NEW_FOR_KNOWN: is_new,
        }
        return np.repeat(np.select(list(cases.values()), list(cases), _SHOULD_PASS)[:, None], values.shape[1], 1)


@inlined
def _best(values: tuple[float, ...], kinds: tuple[int, ...]) -> int:
    enough = max(values) - _TIE
    for kind in kinds:
        if values[kind] >= enough:
            break
    return kind


@inlined
def _best_kind(table: _TurnValues, u: int, k: int, p: int, own: int, stall: int, up: int) -> int:
    wanted = _best(value_kinds(table, Position(u, k, p, own, stall, NO_CARD, 0)), _FIRST_FLIPS)
    if up == NO_CARD:
        return wanted
    # Near the stall limit it matters whether the card that is up was known. Its own first flip tells.
    is_new = int(wanted != (SINGLE if up == SINGLE_UP else IN_KNOWN_PAIR))
    return _best(value_kinds(table, Position(u, k, p, own, stall, up, is_new)), _SECOND_FLIPS)


@inlined
def _wanted_kind(table: _TurnValues, found: np.ndarray, u: int, k: int, p: int, own: int, stall: int, up: int) -> int:
    """`_best_kind`, with the usual answers kept in `found`, plus 1."""
    is_usual = table.stall_limit - stall > 2
    if is_usual and p and up != SINGLE_UP:  # Known pairs come first, as in `_turn`.
        return IN_KNOWN_PAIR if up == NO_CARD else MATCH
    answers, column = row(found, table.starts[2 * u + k] + u), 2 * own * (table.reach > 0) + (up != NO_CARD)
    if is_usual and not p and answers[column]:
        return answers[column] - 1
    wanted = _best_kind(table, u, k, p, own, stall, up)
    if is_usual and not p:
        answers[column] = wanted + 1
    return wanted


@inlined
def _move(setup: Setup, tables: Any, state: Any, mask: Any, room: Any, weights: Any, drawn: float) -> int:
    """It keeps notes between flips: when they hold, two counts, and for each face how many cards were shown."""
    shown, faces = after(room, 3), after(state, setup.layout)
    if room[0] != state[FLIPS] + 1:
        n_unseen = n_complete = 0
        for face in range(setup.n_cells // 2):
            shown[face] = 0
        for cell in range(setup.n_cells):
            was_shown = state[setup.shown_at + cell] != 0
            n_unseen, n_complete = n_unseen + 1 - was_shown, n_complete + (was_shown & shown[faces[cell]])
            shown[faces[cell]] += was_shown
        room[1], room[2] = n_unseen, n_complete
    n_left, up = as_int64(state[PAIRS_LEFT]), NO_CARD
    p = room[2] - (setup.n_cells // 2 - n_left)
    k, first = 2 * (n_left - p) - room[1], faces[state[FIRST_CELL]]
    if state[FLIPS] & 1:
        up = MATCH_KNOWN if shown[first] == 2 else SINGLE_UP
    own, stall = as_int64(state[POINTS + state[MOVER]]), as_int64(state[STALL])
    wanted = _wanted_kind(tables[1], tables[2], n_left - p - k, k, p, own, stall, up)
    cells, count = after(shown, setup.n_cells // 2), 0
    for cell in range(setup.n_cells):
        # UNSEEN, SINGLE, IN_KNOWN_PAIR and MATCH are 0 to 3.
        kind = (state[setup.shown_at + cell] != 0) * (shown[faces[cell]] + ((up != NO_CARD) & (faces[cell] == first)))
        cells[count] = cell
        count += (kind == wanted) & mask[cell]
    if not count:
        return NONE
    chosen, is_new = as_int64(cells[int(drawn * count)]), wanted == UNSEEN
    room[0], room[1], room[2] = state[FLIPS] + 2, room[1] - is_new, room[2] + (is_new & shown[faces[chosen]])
    shown[faces[chosen]] += is_new
    return chosen


@kernel
def _play(packed: Any, observations: np.ndarray, out: np.ndarray) -> None:
    at, table, found = packed[0]
    cell_of_pair, kind = scratch(at.n_cells // 2, np.int32), scratch(at.n_cells, np.int32)
    for index in range(len(observations)):
        u, k, p, own, stall, up = read_observation(at, table.stall_limit, row(observations, index), cell_of_pair, kind)
        wanted = _wanted_kind(table, found, u, k, p, own, stall, up)
        count = 0
        for cell in range(at.n_cells):
            count += kind[cell] == wanted
        share = 1 / max(count, 1)
        for cell in range(at.n_cells):
            out[index, cell] = share * (kind[cell] == wanted)


class OptimalMemory(OwnsArrays, OptimalPolicy):
    transient = ("_packed",)

    def __init__(self, game: Memory) -> None:
        super().__init__(game)
        self.game = game.in_view({"recall": True})
        self._table = make_table(game)
        self._usual_shapes = {((view.layout.size,), (game.n_cells,)) for view in game.views.values() if view.recall}

    @cached_property
    def _packed(self) -> Any:
        table = self._table
        found = np.zeros((len(table.turns), 2 * (table.n_pairs + 1 if table.reach else 1)), np.uint8)
        return pack((self.game.without_history.offsets, table, found))

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True}

    def lookup(self, game: Game, n_games: int, observe: Any) -> Lookup | None:
        fits = isinstance(game, Memory) and game.is_essentially(self.game) and game.stall_limit == self.game.stall_limit
        return Lookup(_move, self._packed) if fits else None

    def adapted_to(self, game: Game) -> "OptimalMemory":
        """Perfect play depends on the stall limit, which no observation shows."""
        if isinstance(game, Memory) and game.stall_limit != self.game.stall_limit:
            return OptimalMemory(replace(self.game, stall_limit=game.stall_limit))
        return self

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if not (
            type(observations) is type(masks) is np.ndarray
            and observations.dtype.char == "B"
            and (observations.shape[1:], masks.shape[1:]) in self._usual_shapes
            and len(observations) == len(masks)
        ):
            observations, masks = checked(self.game, self.view, observations, masks)
        _play(self._packed, np.ascontiguousarray(observations), probabilities := np.empty(masks.shape))
        return probabilities
