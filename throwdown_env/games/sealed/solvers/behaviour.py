"""An agent's behavioural strategy over whole rounds, found by asking it about every observation in them.

The agent's team is the own one. Its observation shows neither the order of a pair of attackers nor what the opponent
has sealed, so each is asked about once, and in the same way for either seat.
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
from throwdown_env.games.sealed.solvers.rounds import Starts, attacker_pairs, count_pairs, subsets

_ROWS_AT_ONCE = 4096  # Few enough for the processor's cache, and enough to repay a call of a network.
# The columns of a question: its phase, and the places of each team's defender and two attackers, or `NOBODY`.
_PHASE = 0
_OWN = 1
_OTHERS = 4


class Behaviour(NamedTuple):
    """An agent's probabilities in some rounds. After the leading axes come the own defender and the other one.

    Attributes:
        defender: (..., k).
        attackers: (..., k, k, pairs): of each own pair, in either order.
        meeting: (..., k, k, 2, pairs, pairs): of meeting each attacker, given the own pair and the other pair.
    """

    defender: np.ndarray
    attackers: np.ndarray
    meeting: np.ndarray

    def reach_probabilities(self) -> "Behaviour":
        """Return for each choice the probability that the agent makes it and all its choices before it."""
        attackers = self.defender[..., None, None] * self.attackers
        return Behaviour(self.defender, attackers, attackers[..., None, :, None] * self.meeting)


@cache
def _questions(k: int) -> np.ndarray:
    """List all observations of a round, phase by phase."""
    pairs = attacker_pairs(k).tolist()
    defenders = list(product(range(k), repeat=2))
    questions = [[DEFENDING, NOBODY, NOBODY, NOBODY, NOBODY, NOBODY, NOBODY]]
    for own, other in defenders:
        questions.append([FIRST_ATTACKING, own, NOBODY, NOBODY, other, NOBODY, NOBODY])
    for own, other in defenders:
        for first in range(k):
            if first != own:
                questions.append([SECOND_ATTACKING, own, first, NOBODY, other, NOBODY, NOBODY])
    for own, other in defenders:
        for own_pair, other_pair in product(pairs[own], pairs[other]):
            questions.append([MEETING, own, *own_pair, other, *other_pair])
    return np.array(questions)


def count_observations(n_members: int) -> int:
    """Count the observations that one seat can have on one table when it is to move."""
    return sum(comb(n_members, k) ** 2 * (1 + k**3 + (k * count_pairs(k)) ** 2) for k in round_sizes(n_members))


def _at_the_start(game: Sealed, chances: np.ndarray, starts: Starts) -> np.ndarray:
    """Return the observations (R, D) at the start of each round, but without their phase."""
    observations = np.zeros((len(starts.tables), game.layout.size), np.float32)
    parts = game.layout.split(observations)
    parts["chances"][:] = chances[starts.tables]
    for name, members in (("own", starts.own), ("opponent", starts.others)):
        np.put_along_axis(parts[name][..., FREE], members, 1, 1)
        parts[name][..., PAIRED] = 1 - parts[name][..., FREE]
    return observations


@kernel
def _write_observations(
    at: Offsets,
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
        round_, number = divmod(first + index, len(questions))
        question = row(questions, number)
        start = row(at_the_start, round_)
        out = row(observations, index)
        for entry in range(observations.shape[1]):
            out[entry] = start[entry]
        out[at.phase + question[_PHASE]] = 1
        for choice in range(MEETING):
            status = DEFENDER if choice == DEFENDING else ATTACKER
            if question[_OWN + choice] != NOBODY:
                set_status(out, at.own, row(starts.own, round_)[question[_OWN + choice]], status)
            if question[_OTHERS + choice] != NOBODY:
                set_status(out, at.opponent, row(starts.others, round_)[question[_OTHERS + choice]], status)
        legal = at.opponent + ATTACKER if question[_PHASE] == MEETING else at.own + FREE
        for member in range(at.n_pieces):
            row(masks, index)[member] = out[legal + member * N_STATUSES] != 0


def _legal_probabilities(game: Sealed, agent: QueriedPlayer, chances: np.ndarray, starts: Starts) -> np.ndarray:
    """Return for each round (R, ...) the probabilities of all legal actions, question by question."""
    questions = _questions(starts.own.shape[1])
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
        answers.append(probabilities.compress(masks.view(bool).ravel()))
    return np.concatenate(answers).reshape(len(at_the_start), -1)


def behaviour_of(game: Sealed, agent: QueriedPlayer, chances: np.ndarray, starts: Starts) -> Behaviour:
    """Ask an agent without a hidden state about R rounds, on tables (T, n, n) from its side."""
    k = starts.own.shape[1]
    n_pairs = count_pairs(k)
    answers = _legal_probabilities(game, agent, chances, starts)
    ends = np.cumsum([k, k * k * (k - 1), k * k * (k - 1) * (k - 2)])
    defender, first, second, meeting = np.split(answers, ends, axis=1)
    in_order = first.reshape(-1, k, k, k - 1, 1) * second.reshape(-1, k, k, k - 1, k - 2)
    # Among the second attackers, those after the first have moved up one place.
    lower, higher = subsets(k - 1, 2).T
    attackers = in_order[..., lower, higher - 1] + in_order[..., higher, lower]
    return Behaviour(defender, attackers, np.moveaxis(meeting.reshape(-1, k, k, n_pairs, n_pairs, 2), -1, -3))


def _normalised(weights: np.ndarray, axis: int) -> np.ndarray:
    """Where no member ever comes, every choice counts as equally likely."""
    totals = weights.sum(axis, keepdims=True)
    uniform = np.full(weights.shape, 1 / weights.shape[axis])
    return np.divide(weights, totals, out=uniform, where=totals > 0)


def merged(members: Sequence[Behaviour], beliefs: np.ndarray) -> Behaviour:
    """Return the behavioural strategy that plays a round as a draw of one member does, by Kuhn's theorem.

    Args:
        members: Each one's behaviour in R rounds.
        beliefs: (R, H, members): for H histories that lead to each round, weights in proportion to the probability
            that each member is the one who plays.

    Returns:
        The behaviour after each history, with the leading axes (R, H).
    """

    def weighted(of_members: Sequence[np.ndarray]) -> np.ndarray:
        stacked = np.stack(of_members, 1)
        total = beliefs @ stacked.reshape(*stacked.shape[:2], -1)
        return total.reshape(*beliefs.shape[:2], *stacked.shape[2:])

    reach = [member.reach_probabilities() for member in members]
    return Behaviour(
        defender=_normalised(weighted([each.defender for each in reach]), -1),
        attackers=_normalised(weighted([each.attackers for each in reach]), -1),
        meeting=_normalised(weighted([each.meeting for each in reach]), -3),
    )
