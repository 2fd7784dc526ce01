"""This module finds the exact best response, by backward induction over the responder's information states.

An agent without a hidden state chooses from what both seats have been shown, and from its own first attacker. So an
information state of the responder needs no history: it is the start of a round and what has been shown in it. In each,
the responder takes the choice that leaves the agent the least, in expectation over what the agent seals meanwhile.

Against a mixture the history matters, since it tells which of its policies plays. The last round is then searched once
for each way that the first can go, with the policies weighted by their reach probabilities.

Tables and values are from the agent's side.
"""

from collections import defaultdict
from math import comb
from typing import NamedTuple

import numpy as np

from throwdown_env.agents.queried import QueriedPlayer
from throwdown_env.core.player import Player
from throwdown_env.errors import InputError
from throwdown_env.games.sealed.game import MOST_IN_A_LAST_ROUND, Sealed
from throwdown_env.games.sealed.solvers.behaviour import Behaviour, behaviour_of, merged
from throwdown_env.games.sealed.solvers.rounds import (
    Rounds,
    Starts,
    all_defenders,
    first_round,
    outcome_payoffs,
    rounds_in_level,
)
from throwdown_env.games.sealed.solvers.values import require_at_most, table_by_table, values_of_tables

_MOST_MEMBERS_AGAINST_A_POLICY = 8
_MOST_MEMBERS_AGAINST_A_MIXTURE = 6  # Larger teams play a third round.


class Choices(NamedTuple):
    """The responder makes these choices in some rounds. The k × k axes are the agent's defender and the responder's.

    Attributes:
        defender: (...): a place.
        attackers: (..., k, k): an index into `attacker_pairs`.
        meeting: (..., k, k, pairs, pairs): which of the agent's attackers to meet, given that pair and the responder's.
    """

    defender: np.ndarray
    attackers: np.ndarray
    meeting: np.ndarray


# A plan has the choices for each size of round: at each start, in the flat order of its level. For the last round
# against a mixture they are by history, in the flat order of `_all_payoffs` of the first round.
Plan = dict[int, Choices]


def require_response(game: Sealed, player: Player) -> None:
    """Refuse an agent, or a size, for which there is no exact best response."""
    advice = "`throwdown evaluate` measures any agent at any size"
    if player.members:  # `td.mixture` has refused any policy with a hidden state.
        purpose = "for an exact best response to a mixture"
        require_at_most(_MOST_MEMBERS_AGAINST_A_MIXTURE, game.n_pieces, game.short_name, purpose, advice)
    elif player.is_stateful:
        raise InputError(
            f"{player.name} has a hidden state, and in the sealed game an exact best response needs a policy without "
            f"one, or a td.mixture of such policies. {advice}"
        )
    purpose = "for an exact best response"
    require_at_most(_MOST_MEMBERS_AGAINST_A_POLICY, game.n_pieces, game.short_name, purpose, advice)


def needs_history(game: Sealed, player: Player) -> bool:
    """Tell whether the agent is a mixture and there is a second round, in which it matters how the first went."""
    is_mixture = bool(player.members)
    return is_mixture and game.n_pieces > MOST_IN_A_LAST_ROUND


def _all_payoffs(rounds: Rounds) -> np.ndarray:
    """Return `outcome_payoffs` after all defenders, as (R, k, k, 2, 2, pairs, pairs).

    After the round come three pairs of axes, each with the agent's choice first: the defenders, which attacker each of
    them meets, and the pairs of attackers.
    """
    payoffs = outcome_payoffs(rounds, all_defenders(rounds))
    return payoffs.reshape(*rounds.margins.shape, *payoffs.shape[1:])


def _respond(payoffs: np.ndarray, agent: Behaviour) -> tuple[np.ndarray, Choices]:
    """Return what the agent gets from each round on, and the choices that hold it to that.

    This goes back through a round's three choices. For each, it takes the expectation over the agent's choice, and then
    the minimum over the responder's. `payoffs` has the axes of `_all_payoffs`.
    """
    # Sum out whom the agent meets. The last three axes are then whom the responder meets, and both pairs.
    by_meeting = agent.meeting[..., 0, None, :, :] * payoffs[..., 0, :, :, :]
    by_meeting += agent.meeting[..., 1, None, :, :] * payoffs[..., 1, :, :, :]
    meeting_first = by_meeting[..., 0, :, :]
    meeting_second = by_meeting[..., 1, :, :]
    after_best_meeting = np.minimum(meeting_first, meeting_second)
    by_attackers = np.einsum("...p,...pq->...q", agent.attackers, after_best_meeting)
    after_best_attackers = by_attackers.min(-1)
    by_defender = np.einsum("...d,...de->...e", agent.defender, after_best_attackers)
    choices = Choices(
        defender=by_defender.argmin(-1).astype(np.int8),
        attackers=by_attackers.argmin(-1).astype(np.int8),
        meeting=(meeting_second < meeting_first).view(np.int8),
    )
    return by_defender.min(-1), choices


def _concatenated(parts: list[Choices]) -> Choices:
    return Choices(
        defender=np.concatenate([part.defender for part in parts]),
        attackers=np.concatenate([part.attackers for part in parts]),
        meeting=np.concatenate([part.meeting for part in parts]),
    )


def _next_rounds(n: int) -> np.ndarray:
    """Return for each way that the first round can go the flat index of the second in its level."""
    n_sets = comb(n, n - 2)
    # Pass each second round's index as its value. With even chances nothing is paid, so a payoff is just that index.
    indexes = np.arange(n_sets**2, dtype=float).reshape(1, n_sets, n_sets)
    even_chances = np.full((1, n, n), 0.5)
    _, unpaid = first_round(even_chances, indexes)
    return _all_payoffs(unpaid).astype(int).ravel()


class Search:
    """This search finds best responses to one agent. It asks the agent through `QueriedPlayer`."""

    def __init__(self, game: Sealed, player: Player) -> None:
        require_response(game, player)
        self._game = game
        self._needs_history = needs_history(game, player)
        self._policies = [QueriedPlayer(policy) for policy in player.members_or_self]
        self._weights = np.array(player.weights)

    def values(self, chances: np.ndarray) -> np.ndarray:
        """Return what the agent gets against its best response on each table (T, n, n)."""
        return table_by_table(chances, self._values, "finding the best response")

    def plan(self, table: np.ndarray) -> Plan:
        """Return the best response on one table."""
        if self._needs_history:
            _, plan = self._search_histories(table[None])
            return plan
        found: dict[int, list[Choices]] = defaultdict(list)
        self._search_levels(table[None], found)
        return {size: _concatenated(parts) for size, parts in found.items()}

    def _values(self, chances: np.ndarray) -> np.ndarray:
        if not self._needs_history:
            return self._search_levels(chances, None)
        values = []
        for table in chances:
            value, _ = self._search_histories(table[None])
            values.append(value)
        return np.array(values)

    def _ask(self, chances: np.ndarray, starts: Starts) -> list[Behaviour]:
        """Return the behaviour of each of the agent's policies in these rounds."""
        return [behaviour_of(self._game, policy, chances, starts) for policy in self._policies]

    def _finish(self) -> None:
        for policy in self._policies:
            policy.finish()

    def _as_drawn(self, policies: list[Behaviour]) -> Behaviour:
        """Return the agent's behaviour in rounds before which nothing is known of the draw."""
        if len(policies) == 1:
            return policies[0]
        n_rounds = len(policies[0].defender)
        beliefs = np.tile(self._weights, (n_rounds, 1, 1))  # Each round has just one history.
        behaviour = merged(policies, beliefs)
        return Behaviour(behaviour.defender[:, 0], behaviour.attackers[:, 0], behaviour.meeting[:, 0])

    def _search_levels(self, chances: np.ndarray, found: dict[int, list[Choices]] | None) -> np.ndarray:
        """Return the tables' values, and add the choices to `found` unless it is `None`."""

        def value_of(starts: Starts, rounds: Rounds) -> np.ndarray:
            payoffs = _all_payoffs(rounds)
            behaviour = self._as_drawn(self._ask(chances, starts))
            values, choices = _respond(payoffs, behaviour)
            if found is not None:
                found[rounds.size].append(choices)
            return values

        values = values_of_tables(chances, value_of)
        self._finish()
        return values

    def _search_histories(self, chances: np.ndarray) -> tuple[float, Plan]:
        """Respond to a mixture on one table (1, n, n) that has two rounds."""
        n = self._game.n_pieces
        n_sets = comb(n, n - 2)
        nothing_later = np.zeros((1, n_sets, n_sets))
        first_start, first_round_alone = first_round(chances, nothing_later)
        last_starts, last_rounds = rounds_in_level(chances, n - 2, np.arange(n_sets**2), None)
        first_behaviours = self._ask(chances, first_start)
        last_behaviours = self._ask(chances, last_starts)
        self._finish()

        # A history is one way for the first round to go: a flat index into its payoffs.
        paid = _all_payoffs(first_round_alone)
        beliefs = self._beliefs(first_behaviours, paid.shape)

        # Respond in each last round, after each of the equally many histories that lead to it.
        # `histories` and `later` are (last rounds, histories that lead to each), and the payoffs gain that second axis.
        histories = np.argsort(_next_rounds(n), kind="stable").reshape(n_sets**2, -1)
        last_payoffs = _all_payoffs(last_rounds)[:, None]
        later, last_choices = _respond(last_payoffs, merged(last_behaviours, beliefs[histories]))

        # Put those results back in the order of the histories, and respond in the first round.
        inverse_permutation = np.argsort(histories.ravel())
        index_of_history = np.unravel_index(inverse_permutation, histories.shape)
        choices_by_history = Choices(*(part[index_of_history] for part in last_choices))
        payoffs = paid + later[index_of_history].reshape(paid.shape)
        value, first_choices = _respond(payoffs, self._as_drawn(first_behaviours))
        return value.item(), {n: first_choices, n - 2: choices_by_history}

    def _beliefs(self, first_behaviours: list[Behaviour], shape_of_histories: tuple[int, ...]) -> np.ndarray:
        """Return for each history and policy the policy's weight times its reach probability."""
        by_policy = []
        for behaviour in first_behaviours:
            # The reach probability does not depend on whom the responder meets, which is the axis added here.
            reach = behaviour.reach_probabilities().meeting[..., None, :, :]
            by_policy.append(np.broadcast_to(reach, shape_of_histories).ravel())
        return self._weights * np.stack(by_policy, 1)
