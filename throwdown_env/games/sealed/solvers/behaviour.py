"""This module finds an agent's behavioural strategy in whole rounds, by asking it about every observation in them.

That gives `best_response.py` dense arrays to work on. A mixture's policies are merged into one such strategy.

The agent's team is the own one. Its observation shows neither the order of a pair of attackers nor what the opponent
has sealed, so each observation is asked about once, and in the same way for either seat.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from math import comb
from typing import NamedTuple

import numpy as np

from throwdown_env.agents.queried import QueriedPlayer
from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.games.sealed.game import (
    ATTACKER,
    DEFENDER,
    DEFENDING,
    FIRST_ATTACKING,
    FREE,
    MEETING,
    N_STATUSES,
    NOBODY,
    PAIRED,
    SECOND_ATTACKING,
    Offsets,
    Sealed,
    round_sizes,
)
from throwdown_env.games.sealed.rules import set_status
from throwdown_env.games.sealed.solvers.rounds import Starts, attacker_pairs, count_pairs
from throwdown_env.games.teams.subsets import subsets

_ROWS_AT_ONCE = 4096  # Few enough for the processor's cache, and enough to repay a call of a network.
# A *question* is one observation of a round. Its columns are the phase, and then for each team the places of the
# members that have been put up: the defender and two attackers, or `NOBODY`.
_PHASE = 0
_OWN = 1
_OPPONENT = 4
_N_PUT_UP = 3


class Behaviour(NamedTuple):
    """An agent has these probabilities in some rounds. The k × k axes are its defender and the opponent's.

    Attributes:
        defender: (..., k).
        attackers: (..., k, k, pairs): of each own pair, in either order.
        meeting: (..., k, k, 2, pairs, pairs): of meeting each attacker, given the own pair and the opponent's pair.
    """

    defender: np.ndarray
    attackers: np.ndarray
    meeting: np.ndarray

    def reach_probabilities(self) -> "Behaviour":
        """Return for each choice the probability that the agent makes it and all its choices before it."""
        attackers = self.defender[..., None, None] * self.attackers
        meeting = attackers[..., None, :, None] * self.meeting
        return Behaviour(self.defender, attackers, meeting)


@cache
def _questions(k: int) -> np.ndarray:
    """List all observations of a round, phase by phase."""
    pairs = attacker_pairs(k).tolist()
    defenders = list(product(range(k), repeat=2))
    questions = [[DEFENDING, NOBODY, NOBODY, NOBODY, NOBODY, NOBODY, NOBODY]]
    for defender, their_defender in defenders:
        questions.append([FIRST_ATTACKING, defender, NOBODY, NOBODY, their_defender, NOBODY, NOBODY])
    for defender, their_defender in defenders:
        for attacker in range(k):
            if attacker != defender:
                questions.append([SECOND_ATTACKING, defender, attacker, NOBODY, their_defender, NOBODY, NOBODY])
    for defender, their_defender in defenders:
        for pair, their_pair in product(pairs[defender], pairs[their_defender]):
            questions.append([MEETING, defender, *pair, their_defender, *their_pair])
    return np.array(questions)


def count_observations(n_members: int) -> int:
    """Count the observations that one seat can have on one table when it is to move."""
    count = 0
    for k in round_sizes(n_members):
        n_attacking = k * k + k * k * (k - 1)  # after both defenders, and after a first attacker too
        n_meeting = (k * count_pairs(k)) ** 2
        n_starts = comb(n_members, k) ** 2
        count += n_starts * (1 + n_attacking + n_meeting)
    return count


def _at_the_start(game: Sealed, chances: np.ndarray, starts: Starts) -> np.ndarray:
    """Return the observations (R, D) at the start of each round, but without their phase."""
    observations = np.zeros((len(starts.tables), game.layout.size), np.float32)
    parts = game.layout.split(observations)
    parts["chances"][:] = chances[starts.tables]
    for name, members in (("own", starts.own_members), ("opponent", starts.opponents_members)):
        statuses = parts[name]
        np.put_along_axis(statuses[..., FREE], members, values=1, axis=1)
        statuses[..., PAIRED] = 1 - statuses[..., FREE]
    return observations


@kernel
def _write_observations(
    offsets: Offsets,
    at_the_start: np.ndarray,
    starts: Starts,
    questions: np.ndarray,
    first: int,
    observations: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Write the questions of one round after another, from number `first` on.

    This is written for the processor: changing a copy costs a fraction of observing a state, and far less than a
    network's pass.
    """
    for index in range(len(observations)):
        round_index, question_index = divmod(first + index, len(questions))
        question = row(questions, question_index)
        start = row(at_the_start, round_index)
        out = row(observations, index)
        for entry in range(observations.shape[1]):
            out[entry] = start[entry]
        out[offsets.phase + question[_PHASE]] = 1

        own_members = row(starts.own_members, round_index)
        opponents_members = row(starts.opponents_members, round_index)
        for number in range(_N_PUT_UP):
            status = DEFENDER if number == 0 else ATTACKER
            own_place = question[_OWN + number]
            if own_place != NOBODY:
                set_status(out, offsets.own, own_members[own_place], status)
            opponents_place = question[_OPPONENT + number]
            if opponents_place != NOBODY:
                set_status(out, offsets.opponent, opponents_members[opponents_place], status)

        # The legal actions are the members with one status: the opponent's attackers, or else the free own members.
        first_flag = offsets.own + FREE
        if question[_PHASE] == MEETING:
            first_flag = offsets.opponent + ATTACKER
        mask = row(masks, index)
        for member in range(offsets.n_pieces):
            mask[member] = out[first_flag + member * N_STATUSES] != 0


def _legal_probabilities(game: Sealed, agent: QueriedPlayer, chances: np.ndarray, starts: Starts) -> np.ndarray:
    """Return a row for each round, with the probabilities of each question's legal actions laid end to end.

    The questions come in the order of `_questions`, and their numbers of legal actions differ by phase.
    """
    questions = _questions(starts.own_members.shape[1])
    at_the_start = _at_the_start(game, chances, starts)
    starts = Starts(*map(np.ascontiguousarray, starts))
    n_rows = len(at_the_start) * len(questions)
    answers = []
    for first in range(0, n_rows, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, n_rows - first)
        observations = np.empty((count, game.layout.size), np.float32)
        masks = np.empty((count, game.n_actions), np.int8)
        _write_observations(game.offsets, at_the_start, starts, questions, first, observations, masks)
        probabilities, _ = agent.ask(observations, masks, None)
        is_legal = masks.view(bool).ravel()
        answers.append(probabilities.compress(is_legal))
    return np.concatenate(answers).reshape(len(at_the_start), -1)


def behaviour_of(game: Sealed, agent: QueriedPlayer, chances: np.ndarray, starts: Starts) -> Behaviour:
    """Ask an agent without a hidden state about R rounds, on tables (T, n, n) from its side."""
    k = starts.own_members.shape[1]
    n_pairs = count_pairs(k)
    answers = _legal_probabilities(game, agent, chances, starts)
    n_first_attackers = k * k * (k - 1)
    n_second_attackers = n_first_attackers * (k - 2)
    ends_of_phases = np.cumsum([k, n_first_attackers, n_second_attackers])
    defender, first, second, meeting = np.split(answers, ends_of_phases, axis=1)

    in_order = first.reshape(-1, k, k, k - 1, 1) * second.reshape(-1, k, k, k - 1, k - 2)
    # The second attacker's axis leaves out the first attacker, so there the higher places are one less.
    lower, higher = subsets(k - 1, 2).T
    attackers = in_order[..., lower, higher - 1] + in_order[..., higher, lower]
    meeting_by_question = meeting.reshape(-1, k, k, n_pairs, n_pairs, 2)
    return Behaviour(defender, attackers, np.moveaxis(meeting_by_question, -1, -3))


def _normalised(weights: np.ndarray, axis: int) -> np.ndarray:
    """Scale weights to a sum of 1 along an axis. Where no policy ever comes, every choice is equally likely."""
    totals = weights.sum(axis, keepdims=True)
    uniform = np.full(weights.shape, 1 / weights.shape[axis])
    return np.divide(weights, totals, out=uniform, where=totals > 0)


def merged(policies: Sequence[Behaviour], beliefs: np.ndarray) -> Behaviour:
    """Return the behavioural strategy that plays a round as a draw of one policy does, by Kuhn's theorem.

    Args:
        policies: Each one's behaviour in R rounds.
        beliefs: (R, H, policies): for H histories that lead to each round, weights in proportion to the probability
            that each policy is the one that plays.

    Returns:
        The behaviour after each history, with the leading axes (R, H).
    """
    n_rounds, n_histories, n_policies = beliefs.shape

    def weighted_sum(by_policy: Sequence[np.ndarray]) -> np.ndarray:
        stacked = np.stack(by_policy, 1)
        total = beliefs @ stacked.reshape(n_rounds, n_policies, -1)
        return total.reshape(n_rounds, n_histories, *stacked.shape[2:])

    reaches = [policy.reach_probabilities() for policy in policies]
    defender = weighted_sum([reach.defender for reach in reaches])
    attackers = weighted_sum([reach.attackers for reach in reaches])
    meeting = weighted_sum([reach.meeting for reach in reaches])
    return Behaviour(_normalised(defender, -1), _normalised(attackers, -1), _normalised(meeting, -3))
