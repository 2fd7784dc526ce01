"""This kernel finds the best response to an agent's table, by backward induction over all positions of two seats.

Where the responder moves it takes the best option, and where the agent moves it takes the expectation under the table.
The positions are solved in the order of the grid, so that whatever a turn leads to is solved already. Only a pass
leaves the counts as they are. So within each position, the passes are worked back from the stall limit.

All values are the responder's, and `points` are the responder's too, whoever moves.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import as_int64, inlined, kernel
from throwdown_env.games.memory.solvers.positions import (
    NO_CARD,
    PAIR_UP,
    SINGLE_UP,
    Counts,
    count_pairs_left,
    count_unseen_cards,
    load_position,
    with_new_pair,
    with_new_single,
)
from throwdown_env.games.memory.solvers.tables import EXPLORE, N_OPTIONS, TAKE, WAIT, AgentTable

RESPONDER = 0
AGENT = 1
_TIE = 1e-13  # The responder waits only for more than rounding could gain.


class Work(NamedTuple):
    """The kernel reads `starts` and `pair_reward`, and fills in the other arrays."""

    starts: np.ndarray  # the `Grid`'s
    values: np.ndarray  # (mover, number): at the start of a turn, with a stall count of 0
    planned_flips: np.ndarray  # as in `Response`
    second_after_new: np.ndarray  # as in `Response`
    pair_reward: float  # 1 under the reward `margin`, and 0 under `win`


class _OptionValues(NamedTuple):
    """These are the values of a flip's options, which index them. Minus infinity means that no cell offers one."""

    explore: float
    wait: float
    take: float


class _Turn(NamedTuple):
    """This is all of one seat's turn in one position that does not depend on the stall count."""

    counts: Counts
    # These are numbers in the grid, by the mover's own points: before the turn, and after an unseen first card.
    number: int
    number_with_new_single: int
    number_with_new_pair: int
    # These are the values of the second flip, for each card that the first may put up.
    known_single_up: _OptionValues
    known_pair_up: _OptionValues
    new_single_up: _OptionValues
    new_pair_up: _OptionValues


@kernel
def solve_positions(work: Work, agent: AgentTable, positions: np.ndarray, is_stateless: bool) -> None:
    """Solve these positions of the grid, in order. All with lower numbers must be solved already."""
    n_pairs = len(work.starts) - 1
    stall_limit = work.planned_flips.shape[1]
    for index in range(len(positions)):
        position = load_position(positions, index)
        counts = position.counts
        points = position.points
        pairs_left = count_pairs_left(counts)
        agents_points = n_pairs - pairs_left - points
        responders_turn = _look_ahead(work, RESPONDER, counts, points, points)
        agents_turn = _look_ahead(work, AGENT, counts, points, agents_points)

        if _can_pass(counts):
            n_stall_counts = stall_limit
        else:
            n_stall_counts = 1 if pairs_left else 0

        # At the stall limit, or with no pair left, the game ends as it stands.
        value_if_ended = 0.0 if work.pair_reward else float(np.sign(points - agents_points))
        if_responder_moves = value_if_ended
        if_agent_moves = value_if_ended
        for stall in range(n_stall_counts - 1, -1, -1):
            # After a pass, the other seat moves with the next stall count, whose values are the latest.
            after_responders_pass = if_agent_moves
            after_agents_pass = if_responder_moves
            if_responder_moves = _best_turn(work, responders_turn, stall, after_responders_pass, is_stateless)
            if_agent_moves = _expected_turn(agent, agents_turn, stall, after_agents_pass)
        work.values[RESPONDER, responders_turn.number] = if_responder_moves
        work.values[AGENT, responders_turn.number] = if_agent_moves


@inlined
def _can_pass(counts: Counts) -> bool:
    """Tell whether there are two known cards that do not match."""
    return counts.singles + counts.known_pairs > 1


@inlined
def _number(work: Work, counts: Counts, points: int) -> int:
    return work.starts[counts.unseen_pairs, counts.singles, counts.known_pairs] + points


@inlined
def _look_ahead(work: Work, mover: int, counts: Counts, points: int, movers_points: int) -> _Turn:
    """Gather what this mover's turn can lead to. All of that is solved already, but for a pass."""
    on_new_single = with_new_single(counts)
    on_new_pair = with_new_pair(counts)
    return _Turn(
        counts=counts,
        number=_number(work, counts, movers_points),
        number_with_new_single=_number(work, on_new_single, movers_points) if counts.unseen_pairs else 0,
        number_with_new_pair=_number(work, on_new_pair, movers_points) if counts.singles else 0,
        known_single_up=_second_flips(work, mover, counts, points, SINGLE_UP),
        known_pair_up=_second_flips(work, mover, counts, points, PAIR_UP),
        new_single_up=_second_flips(work, mover, on_new_single, points, SINGLE_UP),
        new_pair_up=_second_flips(work, mover, on_new_pair, points, PAIR_UP),
    )


@inlined
def _second_flips(work: Work, mover: int, counts: Counts, points: int, card_up: int) -> _OptionValues:
    """Return the values of the second flip.

    `wait` is right only after an unseen first card. After a known one it reads the very position that is being solved,
    and is a placeholder that `_after_known_card` replaces.
    """
    other_singles = counts.singles - as_int64(card_up == SINGLE_UP)
    other_known_pairs = counts.known_pairs - as_int64(card_up == PAIR_UP)
    if counts.unseen_pairs < 0 or other_singles < 0 or other_known_pairs < 0:  # No such card can be up.
        return _OptionValues(-np.inf, -np.inf, -np.inf)

    total = 0.0  # over the unseen cards
    if card_up == SINGLE_UP:
        total = _after_taking(work, mover, with_new_pair(counts), points)
    if counts.singles:
        total += other_singles * _after_miss(work, mover, with_new_pair(counts), points)
    if counts.unseen_pairs:
        total += 2 * counts.unseen_pairs * _after_miss(work, mover, with_new_single(counts), points)
    n_unseen_cards = count_unseen_cards(counts)

    explore = total / n_unseen_cards if n_unseen_cards else -np.inf
    wait = _after_miss(work, mover, counts, points) if _can_pass(counts) else -np.inf
    take = _after_taking(work, mover, counts, points) if card_up == PAIR_UP else -np.inf
    return _OptionValues(explore, wait, take)


@inlined
def _after_taking(work: Work, mover: int, counts: Counts, points: int) -> float:
    """Return the value if the mover takes one of the known pairs, and moves again."""
    remaining = Counts(counts.unseen_pairs, counts.singles, counts.known_pairs - 1)
    if mover == RESPONDER:
        return work.values[RESPONDER, _number(work, remaining, points + 1)] + work.pair_reward
    return work.values[AGENT, _number(work, remaining, points)] - work.pair_reward


@inlined
def _after_miss(work: Work, mover: int, counts: Counts, points: int) -> float:
    """Return the value if the other seat moves next, with these counts."""
    return work.values[1 - mover, _number(work, counts, points)]


@inlined
def _after_known_card(values: _OptionValues, after_pass: float) -> _OptionValues:
    """Return the values of the second flip if the first card was known. Waiting is then a pass."""
    wait = after_pass if values.wait > -np.inf else -np.inf
    return _OptionValues(values.explore, wait, values.take)


@inlined
def _best_option(values: _OptionValues) -> int:
    good_enough = max(values.explore, values.wait, values.take) - _TIE
    if values.take >= good_enough:
        return TAKE
    if values.explore >= good_enough:
        return EXPLORE
    return WAIT


@inlined
def _best_turn(work: Work, turn: _Turn, stall: int, after_pass: float, is_stateless: bool) -> float:
    """Write down the responder's best options for this turn, and return their value."""
    counts = turn.counts
    n_unseen_cards = count_unseen_cards(counts)
    explore = 0.0 if n_unseen_cards else -np.inf
    if counts.unseen_pairs:
        value = _best_after_new(work, turn.number_with_new_single, stall, SINGLE_UP, turn.new_single_up, is_stateless)
        explore += 2 * counts.unseen_pairs / n_unseen_cards * value
    if counts.singles:
        value = _best_after_new(work, turn.number_with_new_pair, stall, PAIR_UP, turn.new_pair_up, is_stateless)
        explore += counts.singles / n_unseen_cards * value

    single_up = _after_known_card(turn.known_single_up, after_pass)
    pair_up = _after_known_card(turn.known_pair_up, after_pass)
    best_with_single_up = _best_option(single_up)
    best_with_pair_up = _best_option(pair_up)

    first_flips = _OptionValues(explore, single_up[best_with_single_up], pair_up[best_with_pair_up])
    first = _best_option(first_flips)
    second_by_first = (EXPLORE, best_with_single_up, best_with_pair_up)
    work.planned_flips[turn.number, stall] = first * N_OPTIONS + second_by_first[first]
    return first_flips[first]


@inlined
def _best_after_new(
    work: Work, number: int, stall: int, card_up: int, values: _OptionValues, is_stateless: bool
) -> float:
    """Write down the best second flip after an unseen card, and return the value of the one that will be played.

    `number` is the position after the first flip. That looks the same as if the turn had started there, with a known
    card. If the responder would start so, then without a hidden state it must make the same second flip in both cases.
    """
    second = _best_option(values)
    work.second_after_new[number, card_up] = second
    both_flips = work.planned_flips[number, stall]
    would_put_up_such_card = both_flips // N_OPTIONS == card_up  # `tables.py` numbers the options so.
    if is_stateless and would_put_up_such_card:
        second = both_flips % N_OPTIONS
    return values[second]


@inlined
def _expected_turn(agent: AgentTable, turn: _Turn, stall: int, after_pass: float) -> float:
    """Return the expected value of this turn, as the agent plays it."""
    counts = turn.counts
    n_unseen_cards = count_unseen_cards(counts)
    explore = 0.0 if n_unseen_cards else -np.inf
    if counts.unseen_pairs:
        value = _expected_flip(agent.after_new, turn.number_with_new_single, stall, SINGLE_UP, turn.new_single_up)
        explore += 2 * counts.unseen_pairs / n_unseen_cards * value
    if counts.singles:
        value = _expected_flip(agent.after_new, turn.number_with_new_pair, stall, PAIR_UP, turn.new_pair_up)
        explore += counts.singles / n_unseen_cards * value

    single_up = _after_known_card(turn.known_single_up, after_pass)
    pair_up = _after_known_card(turn.known_pair_up, after_pass)
    wait = _expected_flip(agent.usual, turn.number, stall, SINGLE_UP, single_up)
    take = _expected_flip(agent.usual, turn.number, stall, PAIR_UP, pair_up)
    return _expected_flip(agent.usual, turn.number, stall, NO_CARD, _OptionValues(explore, wait, take))


@inlined
def _expected_flip(table: np.ndarray, number: int, stall: int, card_up: int, values: _OptionValues) -> float:
    """Weigh the options' values by their probabilities in one array of an `AgentTable`."""
    stall_index = min(stall, table.shape[1] - 1)
    total = 0.0
    for option in range(N_OPTIONS):
        probability = table[number, stall_index, card_up, option]
        total += probability * values[option] if probability else 0.0  # 0 times minus infinity would be NaN.
    return total
