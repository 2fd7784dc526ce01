"""This search finds the best response where hands are hidden, in one walk of the public tree for all hands at once.

The agent's reach probabilities go down the tree, and the responder's counterfactual values come up. `EngineSearch`
would play each pair of hands apart, so this is far faster. But it needs an agent without a hidden state, whose hand is
sorted or might as well be.

`reach` is (histories, the agent's hands): the probability that the agent holds a hand and has played to a history. A
mixture has those columns for each of its members. Values are (histories, the responder's hands), which are the
responder's information states.
"""

from collections.abc import Callable
from math import comb
from typing import NamedTuple

import numpy as np

from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.exploited import ExploitedAgent
from throwdown_env.games.pairing.solvers.hidden_answers import Answers
from throwdown_env.games.pairing.solvers.hidden_sums import (
    find_best_reveals,
    spread_over_reveals,
    sum_rows,
    weigh_options,
)
from throwdown_env.games.pairing.solvers.plan_builder import PlanBuilder, Tracer, tracer_of_merged
from throwdown_env.games.pairing.solvers.public_tree import (
    Nodes,
    best_choice_payoffs,
    count_endings,
    last_chooser,
    last_offers,
    last_round_payoffs,
)
from throwdown_env.games.pairing.solvers.searching import Searched, SearchProgress, join_halves
from throwdown_env.games.pairing.solvers.subsets import ways_to_reveal
from throwdown_env.games.reveals import FIRST_REVEAL, OPENING, PAIRING, SECOND_REVEAL

_ENTRIES_AT_ONCE = 12_000_000


def count_positions(game: Pairing, agent: ExploitedAgent) -> int:
    """Return how many positions the search visits. An offer counts in both orders, unless the order cannot matter."""
    n_offers = game.n_pieces - 1
    n_ordered_offers = n_offers // 2 if agent.ignores_order else n_offers
    return len(agent.members) * count_endings(game) * 2**n_ordered_offers


class _Histories(NamedTuple):
    """These are public histories of equal length. Those that the agent cannot tell apart share a node, and its work.

    So a node here is one history that stands for all of those.
    """

    nodes: Nodes
    node_of: np.ndarray  # by history

    def reached_hands(self, reach: np.ndarray) -> np.ndarray:
        """Return which of the agent's hands reach each node, by any of its histories."""
        return sum_rows(self.node_of, reach, len(self.nodes)) > 0

    def part(self, rows: slice) -> "_Histories":
        """Return some of the histories, with only the nodes that those have."""
        node_of = self.node_of[rows]
        is_kept = np.zeros(len(self.nodes), bool)
        is_kept[node_of] = True
        new_numbers = is_kept.cumsum() - 1
        return _Histories(self.nodes.take(np.flatnonzero(is_kept)), new_numbers[node_of])


def _one_history_for_each_node(histories: _Histories, reach: np.ndarray) -> np.ndarray | None:
    """Return a history that stands for each node, if all of a node's have the same reach. Else return `None`."""
    nodes, node_of = histories
    stand_ins = np.empty(len(nodes), np.int64)
    stand_ins[node_of] = np.arange(len(node_of))
    for rows in (slice(None, None, 64), slice(None)):  # The sample is a quick way to a no.
        if not np.allclose(reach[rows], reach[stand_ins[node_of[rows]]], rtol=1e-13, atol=0):
            return None
    return stand_ins


class HiddenSearch:
    """This search finds the best response to the agent in one seat. With a `plan`, it also records its moves."""

    def __init__(self, game: Pairing, agent: ExploitedAgent, agent_seat: int, plan: PlanBuilder | None = None) -> None:
        self._game = game
        self._agent = agent
        self._agent_seat = agent_seat
        self._plan = plan
        self._n_members = len(agent.members)
        self._answers = Answers(game, agent, agent_seat)

    def value(self) -> float:
        """Return what the best response wins."""
        n_hands = comb(self._game.deck_size, self._game.n_pieces)
        weights = self._agent.weights
        reach = (weights / (n_hands * weights.sum())).repeat(n_hands)
        root = _Histories(Nodes.root(), np.zeros(1, np.int64))
        progress = SearchProgress(self._agent_seat)
        values, tracer = self._search(root, reach[None], progress)
        progress.report_end()
        if self._plan:
            self._plan.add_roots(tracer, n_hands)
        return float(values.mean())

    def _after_moves(
        self, nodes: Nodes, node_of: np.ndarray, moves: np.ndarray, play: Callable[[Nodes, np.ndarray], Nodes]
    ) -> _Histories:
        """Return each history after its move. `play` gets each pair of a node and a move only once."""
        deck_size = self._game.deck_size
        pair_of = node_of * deck_size + moves
        occurs = np.zeros(len(nodes) * deck_size, bool)
        occurs[pair_of] = True
        pairs = np.flatnonzero(occurs)
        children = play(nodes.take(pairs // deck_size), (pairs % deck_size).astype(np.uint8))

        child_of_pair = np.zeros(len(occurs), np.int64)
        if self._agent.observed.history:  # The agent tells all histories apart.
            child_of_pair[pairs] = np.arange(len(pairs))
            return _Histories(children, child_of_pair[pair_of])
        rows, same_as = children.distinct(deck_size)
        child_of_pair[pairs] = same_as
        return _Histories(children.take(rows), child_of_pair[pair_of])

    def _after_reveals(self, nodes: Nodes, node_of: np.ndarray, ranks: np.ndarray) -> _Histories:
        return self._after_moves(nodes, node_of, ranks, lambda parents, moves: parents.after_reveals(moves[:, None]))

    def _after_pairings(self, nodes: Nodes, node_of: np.ndarray, chosen: np.ndarray) -> _Histories:
        outcomes = self._game.outcomes
        return self._after_moves(nodes, node_of, chosen, lambda parents, moves: parents.after_pairing(moves, outcomes))

    def _after_both_pairings(self, nodes: Nodes, node_of: np.ndarray) -> _Histories:
        return self._after_pairings(nodes, node_of.repeat(2), np.tile([0, 1], len(node_of)))

    def _search(self, histories: _Histories, reach: np.ndarray, progress: SearchProgress) -> Searched:
        """Return the responder's counterfactual value in each of these histories, with each of its hands."""
        nodes, node_of = histories
        n = self._game.n_pieces
        n_hands = comb(*nodes.holding(self._game, 1 - self._agent_seat))
        # If the agent sees the history, no histories share a node. Each then needs its own answers and last tables.
        most_entries = _ENTRIES_AT_ONCE // 100 if self._agent.observed.history else _ENTRIES_AT_ONCE
        if len(node_of) > 1 and len(node_of) * max(n_hands, reach.shape[1]) > most_entries:
            return self._search_in_halves(histories, reach, progress)
        progress.report_start()

        if nodes.phase != OPENING and nodes.n_pairings == n - 2:
            return self._last_round(histories, reach)
        if nodes.phase == PAIRING:
            if nodes.n_pairings == n - 3 and not self._plan:
                return Searched(self._last_two_pairings(histories, reach))
            return self._pairing(histories, reach, progress)
        if nodes.phase == FIRST_REVEAL:
            stand_ins = _one_history_for_each_node(histories, reach)
            if stand_ins is not None:  # The past tells nothing of the agent's hand, as with `random`.
                merged = _Histories(nodes, np.arange(len(nodes)))
                values, tracer = self._reveal(merged, reach[stand_ins], progress)
                return Searched(values[node_of], tracer_of_merged(tracer, node_of, n_hands))
        return self._reveal(histories, reach, progress)

    def _search_in_halves(self, histories: _Histories, reach: np.ndarray, progress: SearchProgress) -> Searched:
        """Search half of the histories at a time, to bound the RAM."""
        middle = len(reach) // 2
        halves = []
        for rows, half_progress in zip((slice(middle), slice(middle, None)), progress.halves(), strict=True):
            halves.append(self._search(histories.part(rows), reach[rows], half_progress))
        return join_halves(*halves)

    def _reveal(self, histories: _Histories, reach: np.ndarray, progress: SearchProgress) -> Searched:
        if histories.nodes.mover == self._agent_seat:
            return self._agent_reveals(histories, reach, progress)
        return self._responder_reveals(histories, reach, progress)

    def _agent_reveals(self, histories: _Histories, reach: np.ndarray, progress: SearchProgress) -> Searched:
        """Split the reach by the rank that is revealed, and search on after each that any hand would reveal."""
        nodes, node_of = histories
        n_unspent, n_held = nodes.holding(self._game, nodes.mover)
        n_hands_after = comb(n_unspent - 1, n_held - 1)
        revealed, rests = ways_to_reveal(n_unspent, n_held, 1)
        members = np.arange(self._n_members)[:, None, None]
        # A row is (member, hand), with an entry for each reveal. That is a flat index into (place, member, hand after).
        leads_to = ((revealed * self._n_members + members) * n_hands_after + rests).reshape(-1, n_held)

        probabilities = self._answers.ask(nodes, histories.reached_hands(reach))
        reach_after = np.empty((len(node_of), n_unspent, self._n_members * n_hands_after))
        spread_over_reveals(reach, probabilities, node_of, leads_to, reach_after.reshape(len(node_of), -1))

        parents, places = np.nonzero(np.einsum("nch->nc", reach_after))
        ranks = nodes.unspent(nodes.mover, self._game.deck_size)[node_of[parents], places]
        children = self._after_reveals(nodes, node_of[parents], ranks)
        after = self._search(children, reach_after[parents, places], progress)
        return self._sum_over_agents_moves(parents, ranks, after)

    def _ranks_to_try(self, histories: _Histories, unspent: np.ndarray) -> np.ndarray:
        """Return which of its `unspent` ranks the responder tries to reveal in each history."""
        nodes, node_of = histories
        is_tried = np.ones(unspent.shape, bool)
        if self._agent.ignores_order:  # Then the lower piece of an offer may as well come first.
            if nodes.phase == FIRST_REVEAL:
                is_tried[:, -1] = False
            elif nodes.phase == SECOND_REVEAL:
                is_tried = unspent > nodes.on_offer[node_of]
        return is_tried

    def _responder_reveals(self, histories: _Histories, reach: np.ndarray, progress: SearchProgress) -> Searched:
        """Search on after each rank, and give each hand the best of those that it holds."""
        nodes, node_of = histories
        n_unspent, n_held = nodes.holding(self._game, nodes.mover)
        n_hands_after = comb(n_unspent - 1, n_held - 1)
        revealed, rests = ways_to_reveal(n_unspent, n_held, 1)
        n_hands = len(revealed)

        unspent = nodes.unspent(nodes.mover, self._game.deck_size).take(node_of, 0)
        is_tried = self._ranks_to_try(histories, unspent)
        parents, places = np.nonzero(is_tried)
        children = self._after_reveals(nodes, node_of[parents], unspent[parents, places])
        after = self._search(children, reach.take(parents, 0), progress)

        values_after = np.full((len(node_of), n_unspent, n_hands_after), -np.inf)
        values_after[parents, places] = after.values
        values = np.empty((len(node_of), n_hands))
        best_reveals = np.empty(values.shape, np.uint8)
        leads_to = revealed * n_hands_after + rests
        find_best_reveals(values_after.reshape(len(node_of), -1), leads_to, values, best_reveals)
        if not self._plan:
            return Searched(values)

        child_of = is_tried.cumsum().reshape(is_tried.shape) - 1

        def best_moves(information_states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            history, hand = np.divmod(information_states, n_hands)
            reveal = best_reveals[history, hand]
            place = revealed[hand, reveal]
            return unspent[history, place], child_of[history, place] * n_hands_after + rests[hand, reveal]

        return Searched(values, self._plan.responder_tracer(best_moves, after.tracer))

    def _pairing(self, histories: _Histories, reach: np.ndarray, progress: SearchProgress) -> Searched:
        """Search on after both choices of the responder, or after each that the agent would make."""
        nodes, node_of = histories
        offers = nodes.on_offer.take(node_of, 0)
        if nodes.mover != self._agent_seat:
            children = self._after_both_pairings(nodes, node_of)
            values, tracer = self._search(children, reach.repeat(2, 0), progress)
            return self._better_of_two(values[0::2], values[1::2], offers[:, None], tracer)

        probabilities = self._answers.ask(nodes, histories.reached_hands(reach))
        reach_after = reach[:, None] * probabilities.take(node_of, 0).transpose(0, 2, 1)
        parents, chosen = np.nonzero(np.einsum("nch->nc", reach_after))
        children = self._after_pairings(nodes, node_of[parents], chosen)
        after = self._search(children, reach_after[parents, chosen], progress)
        return self._sum_over_agents_moves(parents, offers[parents, chosen], after)

    def _sum_over_agents_moves(self, parents: np.ndarray, moves: np.ndarray, after: Searched) -> Searched:
        """Back values up through the agent's `moves`. Their `parents` rise, and leave out no history."""
        values = sum_rows(parents, after.values, parents[-1] + 1)
        if not self._plan:
            return Searched(values)
        return Searched(values, self._plan.agent_tracer(parents, moves, after.tracer, n_hands=values.shape[1]))

    def _better_of_two(
        self, first: np.ndarray, second: np.ndarray, moves: np.ndarray, next_tracer: Tracer | None
    ) -> Searched:
        """Let the responder choose between the values of two `moves`, which are (histories, 1 or its hands, 2)."""
        values = np.maximum(first, second)
        if not self._plan:
            return Searched(values)
        n_hands = values.shape[1]
        is_second_better = second > first
        moves = np.broadcast_to(moves, (*values.shape, 2))

        def best_moves(information_states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            history, hand = np.divmod(information_states, n_hands)
            chosen = is_second_better[history, hand].astype(np.int64)
            child = 2 * history + chosen
            return moves[history, hand, chosen], child * n_hands + hand

        return Searched(values, self._plan.responder_tracer(best_moves, next_tracer))

    def _last_round_tables(self, histories: _Histories, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the responder's payoffs in the last round, and for each history its options among them.

        Returns:
            The tables, as (..., the agent's hands, the responder's hands), and (histories, options) the numbers of
            tables. The responder has two options if it makes the offer and the agent minds the order, and else one.
        """
        if self._agent_seat == last_chooser(self._game):
            return self._tables_if_agent_chooses(histories, reach)
        # The agent's offer is forced, and the responder chooses with nothing left hidden. So all members are alike.
        payoffs, table_of_node = best_choice_payoffs(self._game, histories.nodes)
        tables = np.tile(payoffs, (1, self._n_members, 1))
        return np.ascontiguousarray(tables, float), table_of_node[histories.node_of, None]

    def _tables_if_agent_chooses(self, histories: _Histories, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `_last_round_tables` where the responder offers its last two pieces, so its hands are the offers."""
        nodes, node_of = histories
        offers = last_offers(self._game)
        orders = [offers] if self._agent.ignores_order else [offers, offers[:, ::-1]]
        after_offers = nodes.after_each_offer(np.concatenate(orders), self._game.deck_size)

        # These arrays have a row for each (node, order, offer), and a column for each of the agent's hands.
        agents_payoffs = np.tile(last_round_payoffs(self._game, after_offers), (1, self._n_members, 1))
        agents_payoff_with_first = agents_payoffs[0].T
        agents_gain_with_second = agents_payoffs[1].T - agents_payoff_with_first
        is_reached = histories.reached_hands(reach).repeat(len(orders) * len(offers), 0)
        choice_matters = agents_gain_with_second != 0  # Mostly it does not, and then the agent need not be asked.
        chance_of_second = self._answers.ask(after_offers, is_reached & choice_matters)[..., 1]
        responders_payoffs = -agents_payoff_with_first - agents_gain_with_second * chance_of_second

        # The tables are (node, order, the agent's hand, offer).
        tables = responders_payoffs.reshape(len(nodes), len(orders), len(offers), -1).swapaxes(2, 3)
        options = node_of[:, None] * len(orders) + np.arange(len(orders))
        return np.ascontiguousarray(tables), options

    def _last_round(self, histories: _Histories, reach: np.ndarray) -> Searched:
        """Value the last round from its tables. All that the responder may have to plan is the order of its offer."""
        tables, options = self._last_round_tables(histories, reach)
        by_order = []
        for order in range(options.shape[1]):
            only_option = np.ascontiguousarray(options[:, order, None])
            by_order.append(weigh_options(reach, tables, only_option, np.arange(len(reach))))
        if len(by_order) == 1:
            return Searched(by_order[0])
        nodes, node_of = histories
        pieces = nodes.unspent(1 - self._agent_seat, self._game.deck_size)[:, last_offers(self._game)]
        return self._better_of_two(by_order[0], by_order[1], pieces[node_of], None)

    def _last_two_pairings(self, histories: _Histories, reach: np.ndarray) -> np.ndarray:
        """Do `_pairing` and then `_last_round`, without listing the histories in between, which are the most."""
        nodes, node_of = histories
        is_reached = histories.reached_hands(reach)
        probabilities = None
        if nodes.mover == self._agent_seat:
            probabilities = self._answers.ask(nodes, is_reached)
        children = self._after_both_pairings(nodes, np.arange(len(nodes)))
        stand_in_reach = is_reached.repeat(2, 0).astype(float)  # The tables ask only whether a reach is positive.
        tables, options = self._last_round_tables(children, stand_in_reach)
        # A node's options are its two choices, times the orders of the last offer. Who chooses here also makes that
        # offer. So if it is the agent, there is one order, and just the two options that `weigh_options` expects.
        return weigh_options(reach, tables, options.reshape(len(nodes), -1), node_of, probabilities)
