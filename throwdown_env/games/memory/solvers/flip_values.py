"""A search of one turn (expectimax) gives each kind of flip its value under perfect play, in any position.

The induction values only the start of a turn with no known pair, which is enough for perfect play against itself. An
oracle must also answer with a card up, with known pairs left lying, and near the stall limit. So this search looks
ahead to the end of the turn, and reads the induction's values there.

All values are the mover's, and `lead` is the mover's points minus the other seat's.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel, row
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.kinds import N_KINDS
from throwdown_env.games.memory.solvers.induction import Scoring, layers_of_perfect_play, require_solvable
from throwdown_env.games.memory.solvers.positions import (
    NO_CARD,
    PAIR_UP,
    Counts,
    Position,
    count_pairs_left,
    count_unseen_cards,
    load_position,
    with_new_pair,
    with_new_single,
)
from throwdown_env.support.ram import refuse_unless_fits


class TurnValues(NamedTuple):
    """These are the induction's layers one after another, and the settings that the search needs."""

    by_row: np.ndarray  # (row, lead): the values at the start of a turn, with no known pair
    starts: np.ndarray  # by the number of unseen cards: what to add to the number of unseen pairs for the row
    max_lead: int  # the largest lead that counts; 0 unless the reward is for winning
    is_solo: int
    n_pairs: int
    stall_limit: int


def make_turn_values(game: Memory) -> TurnValues:
    """Run the induction, and keep all of its layers."""
    require_solvable(game)
    n_pairs = game.n_pairs
    scoring = Scoring(game)
    n_rows = (n_pairs + 1) * (n_pairs + 2) // 2
    n_leads = scoring.standing.size
    refuse_unless_fits(8 * n_rows * n_leads, f"the values of {game.name}")
    by_row = np.empty((n_rows, n_leads))
    starts = np.empty(game.n_cells + 1, np.int64)
    next_row = 0
    for n_unseen_cards, layer in enumerate(layers_of_perfect_play(game)):
        # With fewer unseen pairs than this, the board would need more pairs than it has.
        fewest_unseen_pairs = max(0, n_unseen_cards - n_pairs)
        possible_rows = layer[fewest_unseen_pairs:]
        starts[n_unseen_cards] = next_row - fewest_unseen_pairs
        by_row[next_row : next_row + len(possible_rows)] = possible_rows
        next_row += len(possible_rows)
    return TurnValues(by_row, starts, scoring.max_lead, int(game.n_players == 1), n_pairs, game.stall_limit)


@inlined
def row_number(turn_values: TurnValues, counts: Counts) -> int:
    """Return which row of `turn_values.by_row` has these counts, leaving aside the known pairs."""
    return turn_values.starts[count_unseen_cards(counts)] + counts.unseen_pairs


@inlined
def _turn_value(turn_values: TurnValues, counts: Counts, lead: int) -> float:
    """Return the value at the start of a turn, if at least two passes are needed to reach the stall limit.

    Perfect play takes the known pairs first. So this is also the value of taking one of them now.
    """
    lead_with_known_pairs = lead + counts.known_pairs
    column = turn_values.max_lead + max(-turn_values.max_lead, min(turn_values.max_lead, lead_with_known_pairs))
    reward_for_known_pairs = counts.known_pairs if turn_values.max_lead == 0 else 0
    return turn_values.by_row[row_number(turn_values, counts), column] + reward_for_known_pairs


@inlined
def _after_miss(turn_values: TurnValues, next_movers_value: float) -> float:
    """Return the value of a miss, given that of whoever moves next. A lone seat pays 1, and goes on."""
    return next_movers_value - 1 if turn_values.is_solo else -next_movers_value


@inlined
def _second_known(turn_values: TurnValues, counts: Counts, lead: int, is_pair_up: bool, turns_left: int) -> float:
    """Return the value of turning a known card that does not match the one that is up.

    The stall rule ends the game after `turns_left` turns, if the later ones are passes. That counts this turn too. So
    if this one has shown an unseen card, it is one more than the stall limit.
    """
    n_known_cards = counts.singles + 2 * counts.known_pairs
    n_known_of_face_up = 2 if is_pair_up else 1
    if n_known_cards <= n_known_of_face_up:
        return -np.inf

    value_if_ended = float(np.sign(lead)) if turn_values.max_lead else 0.0
    next_movers_value_if_ended = -value_if_ended
    if turns_left <= 1:
        return _after_miss(turn_values, next_movers_value_if_ended)
    next_movers_value = _turn_value(turn_values, counts, -lead)
    if turns_left == 2:  # The next mover can end the game by passing too.
        next_movers_pass = _after_miss(turn_values, value_if_ended)
        next_movers_value = max(next_movers_value, next_movers_pass)
    return _after_miss(turn_values, next_movers_value)


@inlined
def _second_unseen(turn_values: TurnValues, counts: Counts, lead: int, is_pair_up: bool) -> float:
    """Return the value of turning an unseen card: the match, the partner of another single, or a new single."""
    n_unseen_cards = count_unseen_cards(counts)
    if n_unseen_cards == 0:
        return -np.inf
    total = 0.0
    n_other_singles = counts.singles
    if not is_pair_up:  # One of the unseen cards is the match.
        total = _turn_value(turn_values, with_new_pair(counts), lead)
        n_other_singles -= 1
    if counts.singles:
        on_other_partner = _after_miss(turn_values, _turn_value(turn_values, with_new_pair(counts), -lead))
        total += n_other_singles * on_other_partner
    if counts.unseen_pairs:
        on_new_single = _after_miss(turn_values, _turn_value(turn_values, with_new_single(counts), -lead))
        total += 2 * counts.unseen_pairs * on_new_single
    return total / n_unseen_cards


@inlined
def _best_second(turn_values: TurnValues, counts: Counts, lead: int, is_pair_up: bool, turns_left: int) -> float:
    """Return the value of the best second flip."""
    known = _second_known(turn_values, counts, lead, is_pair_up, turns_left)
    unseen = _second_unseen(turn_values, counts, lead, is_pair_up)
    best = max(known, unseen)
    if is_pair_up:
        return max(best, _turn_value(turn_values, counts, lead))
    return best


@inlined
def _first_unseen(turn_values: TurnValues, counts: Counts, lead: int) -> float:
    """Return the value of beginning a turn with an unseen card: a single's partner, or a new single."""
    n_unseen_cards = count_unseen_cards(counts)
    if n_unseen_cards == 0:
        return -np.inf
    turns_left = turn_values.stall_limit + 1  # this turn, which is no pass, and then a whole run of passes
    on_partners = 0.0
    if counts.singles:
        on_partners = counts.singles * _best_second(turn_values, with_new_pair(counts), lead, True, turns_left)
    on_new_singles = 0.0
    if counts.unseen_pairs:
        on_new_singles = (
            2 * counts.unseen_pairs * _best_second(turn_values, with_new_single(counts), lead, False, turns_left)
        )
    return (on_partners + on_new_singles) / n_unseen_cards


@inlined
def values_by_kind(turn_values: TurnValues, position: Position) -> tuple[float, ...]:
    """Return the value of turning a cell of each kind, or minus infinity if there is none. A kind indexes them."""
    counts = position.counts
    taken_pairs = turn_values.n_pairs - count_pairs_left(counts)
    lead = 2 * position.points - taken_pairs
    turns_left = turn_values.stall_limit + 1 if position.is_new else turn_values.stall_limit - position.stall

    single = -np.inf
    in_known_pair = -np.inf
    match = -np.inf
    if position.card_up == NO_CARD:
        unseen = _first_unseen(turn_values, counts, lead)
        if counts.singles:
            single = _best_second(turn_values, counts, lead, False, turns_left)
        if counts.known_pairs:
            in_known_pair = _best_second(turn_values, counts, lead, True, turns_left)
    else:
        is_pair_up = position.card_up == PAIR_UP
        n_pairs_up = as_int64(is_pair_up)
        n_singles_up = 1 - n_pairs_up
        unseen = _second_unseen(turn_values, counts, lead, is_pair_up)
        known = _second_known(turn_values, counts, lead, is_pair_up, turns_left)
        if counts.singles > n_singles_up:
            single = known
        if counts.known_pairs > n_pairs_up:
            in_known_pair = known
        if is_pair_up:
            match = _turn_value(turn_values, counts, lead)
    return unseen, single, in_known_pair, match


@kernel
def write_values_by_kind(turn_values: TurnValues, positions: np.ndarray, out: np.ndarray) -> None:
    """Write `values_by_kind` of each position into a row of `out`."""
    for index in range(len(positions)):
        values = values_by_kind(turn_values, load_position(positions, index))
        for kind in range(N_KINDS):
            row(out, index)[kind] = values[kind]
