"""These policies play the best response that `best_response.py` finds.

Each game may have a table of its own, so they hold the agent, and search each table when they first meet it. The
result is a `Plan`. An *entry* is a position's index into the plan's choices for its size of round.
"""

from math import comb

import numpy as np

from throwdown_env.core.player import Player
from throwdown_env.core.policy import HiddenState, TrustedPolicy
from throwdown_env.games.sealed.game import DEFENDING, MEETING, Sealed
from throwdown_env.games.sealed.solvers.best_response import Choices, Plan, Search, require_response
from throwdown_env.games.sealed.solvers.positions import Positions, distinct, read_positions
from throwdown_env.games.sealed.solvers.rounds import attacker_pairs, count_pairs
from throwdown_env.games.teams.choosing import first_of_the_best
from throwdown_env.games.teams.subsets import subset_index

_BYTES_OF_PLANS_KEPT = 2**27


def _planned_options(
    choices: Choices, entries: np.ndarray, from_agents_side: Positions, rows: np.ndarray
) -> np.ndarray:
    """Return the option that these entries of a plan take, in some rows of the positions."""
    if from_agents_side.phase == DEFENDING:
        return choices.defender[entries]
    agent = from_agents_side.own
    responder = from_agents_side.opponent
    agents_defender = agent.defender[rows]
    own_defender = responder.defender[rows]
    if from_agents_side.phase == MEETING:
        return choices.meeting[entries, agents_defender, own_defender, agent.pair[rows], responder.pair[rows]]
    return choices.attackers[entries, agents_defender, own_defender]


def _bytes_of(plan: Plan) -> int:
    n_bytes = 0
    for choices in plan.values():
        n_bytes += sum(array.nbytes for array in choices)
    return n_bytes


class _Planner(TrustedPolicy):
    """A planner keeps a plan for each table that it has met, until they take too much memory."""

    def __init__(self, game: Sealed, player: Player) -> None:
        require_response(game, player)
        self._game = game
        self._player = player
        self._plans: dict[bytes, Plan] = {}

    def _plan_on(self, table: np.ndarray, search: Search) -> Plan:
        key = table.tobytes()
        if key not in self._plans:
            plan = search.plan(table)
            if len(self._plans) * _bytes_of(plan) >= _BYTES_OF_PLANS_KEPT:
                self._plans.clear()
            self._plans[key] = plan
        return self._plans[key]

    def _follow_plans(self, positions: Positions, entries: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the probabilities (N, n) that make the choices at these entries (N,) of each table's plan."""
        from_agents_side = positions.from_other_side()
        tables, table_indexes = distinct(from_agents_side.chances)
        search = Search(self._game, self._player)
        options = np.empty(len(entries), int)
        for index, table in enumerate(tables):
            rows = np.flatnonzero(table_indexes == index)
            choices = self._plan_on(table, search)[positions.size]
            options[rows] = _planned_options(choices, entries[rows], from_agents_side, rows)
        actions = positions.options()[np.arange(len(options)), options]
        # Of a pair of attackers, it takes the first that is still legal.
        is_planned = (actions[..., None] == np.arange(self._game.n_actions)).any(1)
        return first_of_the_best(is_planned, masks, tolerance=0)


class Responder(_Planner):
    """This response has a best action for each observation."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        for positions in read_positions(self._game, observations):
            n_sets = comb(self._game.n_pieces, positions.size)
            agents_sets = subset_index(positions.opponent.members)
            own_sets = subset_index(positions.own.members)
            entries = agents_sets * n_sets + own_sets
            probabilities[positions.rows] = self._follow_plans(positions, entries, masks[positions.rows])
        return probabilities


class MixtureResponder(_Planner):
    """This response to a mixture plays the last round by how the first went, which no observation shows.

    So its hidden state is what the first round has shown: the agent's defender and its own, and then their pairs.
    """

    def initial_state(self, n_games: int) -> HiddenState:
        return (np.zeros((n_games, 4), np.int64),)

    def step(self, observations: np.ndarray, masks: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        shown = state[0].copy()
        probabilities = np.zeros(masks.shape)
        for positions in read_positions(self._game, observations):
            rows = positions.rows
            agent = positions.opponent
            responder = positions.own
            entries = np.zeros(len(rows), int)
            if positions.size < self._game.n_pieces:
                entries = self._histories(positions, shown[rows])
            elif positions.phase == MEETING:
                shown[rows] = np.stack([agent.defender, responder.defender, agent.pair, responder.pair], 1)
            probabilities[rows] = self._follow_plans(positions, entries, masks[rows])
        return probabilities, (shown,)

    def _histories(self, positions: Positions, shown: np.ndarray) -> np.ndarray:
        """Return how the first round went, as a flat index, for positions of the last round."""
        n = self._game.n_pieces
        agents_defender, own_defender, agents_pair, own_pair = shown.T
        agents_first = attacker_pairs(n)[agents_defender, agents_pair, :1]
        own_first = attacker_pairs(n)[own_defender, own_pair, :1]
        # The second of a pair was met if the first is still left. As 0 or 1, that is the index of the one met.
        agent_met_second = (positions.own.members == own_first).any(1)
        responder_met_second = (positions.opponent.members == agents_first).any(1)
        history = (agents_defender, own_defender, agent_met_second, responder_met_second, agents_pair, own_pair)
        return np.ravel_multi_index(history, (n, n, 2, 2, count_pairs(n), count_pairs(n)))
