"""The exact best response, by backward induction over the responder's information states.

An agent without a hidden state chooses from what both seats have been shown, and from its own first attacker. So an
information state of the responder needs no history: it is the start of a round and what has been shown in it. In each,
the responder takes the choice that leaves the agent the least, in expectation over what the agent seals meanwhile.

Against a mixture the history matters, since it tells which member is playing. The last round is then searched once
for each way that the first can go, with the members weighted by their reach probabilities.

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
from throwdown_env.games.sealed.solvers.rounds import Rounds, Starts, all_defenders, outcome_payoffs, rounds_in_level
from throwdown_env.games.sealed.solvers.values import require_at_most, table_by_table, values_of_tables

MOST_MEMBERS = 8
MOST_MEMBERS_FOR_A_MIXTURE = 6  # Larger teams play a third round.


class Choices(NamedTuple):
    """The responder's best choices in some rounds. After the leading axes come the agent's defender and its own.

    Attributes:
        defender: (...): a place.
        attackers: (..., k, k): an index into `attacker_pairs`.
        meeting: (..., k, k, pairs, pairs): which of the agent's attackers to meet, given that pair and its own.
    """

    defender: np.ndarray
    attackers: np.ndarray
    meeting: np.ndarray


# By the size of a round: the choices at each start, in the flat order of its level. For the last round against a
# mixture they are by history, in the flat order of `_all_payoffs` of the first.
Plan = dict[int, Choices]


def require_response(game: Sealed, player: Player) -> None:
    """Refuse an agent, or a size, for which there is no exact best response."""
    advice = "`throwdown evaluate` measures any agent at any size"
    if player.members:
        task = "for an exact best response to a mixture"
        require_at_most(MOST_MEMBERS_FOR_A_MIXTURE, game.n_pieces, game.short_name, task, advice)
    elif player.is_stateful:
        raise InputError(
            f"{player.name} has a hidden state, and in the sealed game an exact best response needs a policy without "
            f"one, or a td.mixture of such policies. {advice}"
        )
    require_at_most(MOST_MEMBERS, game.n_pieces, game.short_name, "for an exact best response", advice)


def needs_history(game: Sealed, player: Player) -> bool:
    return bool(player.members) and game.n_pieces > MOST_IN_A_LAST_ROUND


def _all_payoffs(rounds: Rounds) -> np.ndarray:
    """Return `outcome_payoffs` after all defenders, as (R, k, k, 2, 2, pairs, pairs)."""
    payoffs = outcome_payoffs(rounds, all_defenders(rounds))
    return payoffs.reshape(*rounds.margins.shape, *payoffs.shape[1:])


def _respond(payoffs: np.ndarray, agent: Behaviour) -> tuple[np.ndarray, Choices]:
    """Return what the agent gets from each round on, and the choices that hold it to that."""
    by_meeting = agent.meeting[..., 0, None, :, :] * payoffs[..., 0, :, :, :]
    by_meeting += agent.meeting[..., 1, None, :, :] * payoffs[..., 1, :, :, :]
    meeting_first = by_meeting[..., 0, :, :]
    meeting_second = by_meeting[..., 1, :, :]
    by_attackers = np.einsum("...p,...pq->...q", agent.attackers, np.minimum(meeting_first, meeting_second))
    by_defender = np.einsum("...d,...de->...e", agent.defender, by_attackers.min(-1))
    choices = Choices(
        defender=by_defender.argmin(-1).astype(np.int8),
        attackers=by_attackers.argmin(-1).astype(np.int8),
        meeting=(meeting_second < meeting_first).view(np.int8),
    )
    return by_defender.min(-1), choices


def _next_rounds(chances: np.ndarray) -> np.ndarray:
    """Return for each way that the first round can go the flat index of the second in its level."""
    n = chances.shape[1]
    n_sets = comb(n, 2)
    indexes = np.arange(n_sets**2, dtype=float).reshape(1, n_sets, n_sets)
    # With even chances nothing is paid, so a payoff is just the entry of the level below.
    _, unpaid = rounds_in_level(np.full_like(chances, 0.5), n, np.zeros(1, int), indexes)
    return _all_payoffs(unpaid).astype(int).ravel()


class Search:
    """Finds best responses to one agent. Its checks of the agent's answers grow rarer as they pass."""

    def __init__(self, game: Sealed, player: Player) -> None:
        require_response(game, player)
        self._game = game
        self._needs_history = needs_history(game, player)
        self._members = [QueriedPlayer(member) for member in player.members_or_self]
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
        return {size: Choices(*map(np.concatenate, zip(*parts, strict=True))) for size, parts in found.items()}

    def _values(self, chances: np.ndarray) -> np.ndarray:
        if self._needs_history:
            return np.array([self._search_histories(table[None])[0] for table in chances])
        return self._search_levels(chances, None)

    def _ask(self, chances: np.ndarray, starts: Starts) -> list[Behaviour]:
        return [behaviour_of(self._game, member, chances, starts) for member in self._members]

    def _finish(self) -> None:
        for member in self._members:
            member.finish()

    def _as_drawn(self, members: list[Behaviour]) -> Behaviour:
        """Return the agent's behaviour in rounds before which nothing is known of the draw."""
        if len(members) == 1:
            return members[0]
        n_rounds = len(members[0].defender)
        behaviour = merged(members, np.tile(self._weights, (n_rounds, 1, 1)))
        return Behaviour(*(part[:, 0] for part in behaviour))

    def _search_levels(self, chances: np.ndarray, found: dict[int, list[Choices]] | None) -> np.ndarray:
        """Return the tables' values, and add the choices to `found` unless it is `None`."""

        def value_of(starts: Starts, rounds: Rounds) -> np.ndarray:
            values, choices = _respond(_all_payoffs(rounds), self._as_drawn(self._ask(chances, starts)))
            if found is not None:
                found[rounds.size].append(choices)
            return values

        values = values_of_tables(chances, value_of)
        self._finish()
        return values

    def _search_histories(self, chances: np.ndarray) -> tuple[float, Plan]:
        """Respond to a mixture on one table (1, n, n) that has two rounds."""
        n = self._game.n_pieces
        n_sets = comb(n, 2)
        first_start, first_round = rounds_in_level(chances, n, np.zeros(1, int), np.zeros((1, n_sets, n_sets)))
        last_starts, last_rounds = rounds_in_level(chances, n - 2, np.arange(n_sets**2), None)
        in_first_round = self._ask(chances, first_start)
        in_last_rounds = self._ask(chances, last_starts)
        self._finish()

        # A member's reach probability does not depend on whom the responder meets, which is the axis added here.
        paid = _all_payoffs(first_round)
        reach = [member.reach_probabilities().meeting[..., None, :, :] for member in in_first_round]
        beliefs = self._weights * np.stack([np.broadcast_to(each, paid.shape).ravel() for each in reach], 1)

        # Equally many histories lead to each last round.
        histories = np.argsort(_next_rounds(chances), kind="stable").reshape(n_sets**2, -1)
        later, last_choices = _respond(_all_payoffs(last_rounds)[:, None], merged(in_last_rounds, beliefs[histories]))
        by_history = np.unravel_index(np.argsort(histories.ravel()), histories.shape)

        payoffs = paid + later[by_history].reshape(paid.shape)
        value, first_choices = _respond(payoffs, self._as_drawn(in_first_round))
        return value.item(), {n: first_choices, n - 2: Choices(*(part[by_history] for part in last_choices))}
