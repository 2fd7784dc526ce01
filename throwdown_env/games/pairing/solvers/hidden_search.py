"""The best response when hands are hidden and sorted: a walk of the public tree, for all hands at once.

`reach` (nodes, the agent's hands) is the chance that the agent holds a hand and has played to a node. A mixture has
those columns for each of its members.
Values are (nodes, the responder's hands), weighted by that chance. Those are the points of the plan too.
"""

from collections.abc import Callable
from functools import partial
from math import comb
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import kernel, row, scratch
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.hidden_answers import Answers
from throwdown_env.games.pairing.solvers.plan import Follow, PlanBuilder, joined, standing_for
from throwdown_env.games.pairing.solvers.public_tree import (
    Nodes,
    count_endings,
    expected_payoff,
    last_round_payoffs,
    revealer,
)
from throwdown_env.games.pairing.solvers.subsets import all_subsets, ways_to_give
from throwdown_env.games.pairing.solvers.target import Target
from throwdown_env.support.progress import report

_TASK = "finding the best response"
_ENTRIES_AT_ONCE = 12_000_000

_Found = tuple[np.ndarray, Follow]


def count_positions(game: Pairing, target: Target) -> int:
    """Offers in order, save where the order cannot matter."""
    offers = game.n_pieces - 1
    return len(target.members) * count_endings(game) * 2 ** (offers // 2 if target.ignores_order else offers)


def _revealing(nodes: Nodes, ranks: np.ndarray) -> Nodes:
    return nodes.revealing(ranks[:, None])


class _Histories(NamedTuple):
    """Nodes of the tree. Those that the agent cannot tell apart form a class, and share the work on it."""

    classes: Nodes  # one node of each
    of_class: np.ndarray


class HiddenSearch:
    def __init__(self, game: Pairing, target: Target, agent_seat: int, plan: PlanBuilder | None = None) -> None:
        self._game, self._target, self._agent, self._plan = game, target, agent_seat, plan
        self._n, self._deck, self._n_members = game.n_pieces, game.deck_size, len(target.members)
        self._answers = Answers(game, target, agent_seat)

    def value(self) -> float:
        n_hands = comb(self._deck, self._n)
        weights = self._target.weights
        reach = (weights / (n_hands * weights.sum())).repeat(n_hands)
        root = _Histories(Nodes.root(), np.zeros(1, np.int64))
        values, follow = self._values(root, reach[None], 0.0, 1.0)
        report(_TASK, 1 - self._agent / 2)
        if self._plan:
            self._plan.add_roots(follow, n_hands)
        return float(values.mean())

    def _after(
        self, nodes: Nodes, of_class: np.ndarray, moves: np.ndarray, play: Callable[[Nodes, np.ndarray], Nodes]
    ) -> _Histories:
        """Each history after its move. `play` is called once for each pair of a class and a move."""
        codes, child_of = of_class * self._deck + moves, np.zeros(len(nodes) * self._deck, np.int64)
        child_of[codes] = 1
        pairs = np.flatnonzero(child_of)
        children = play(nodes.take(pairs // self._deck), (pairs % self._deck).astype(np.uint8))
        first, child_of[pairs] = self._alike(children)
        return _Histories(children.take(first), child_of[codes])

    def _values(self, histories: _Histories, reach: np.ndarray, start: float, share: float) -> _Found:
        """`start` and `share` place these nodes within the whole walk, for the progress bar."""
        nodes, group = histories
        n_own = comb(*nodes.holding(self._game, 1 - self._agent))
        limit = _ENTRIES_AT_ONCE // (100 if self._target.observed.history else 1)
        if len(group) > 1 and len(group) * max(n_own, reach.shape[1]) > limit:
            parts = []
            for index, rows in enumerate([slice(len(group) // 2), slice(len(group) // 2, None)]):
                half = self._after(nodes, group[rows], np.zeros(1, np.int64), lambda same, _: same)
                parts.append(self._values(half, reach[rows], start + index * share / 2, share / 2))
            return np.concatenate([each[0] for each in parts]), joined([each[1] for each in parts], parts[0][0].size)
        n_reveals, n_pairings = nodes.reveals.shape[1], nodes.pairings.shape[1]
        report(_TASK, (1 - self._agent + start) / 2)
        if n_reveals and n_pairings == self._n - 2:
            return self._last_round(histories, reach)
        if n_reveals == 2 * n_pairings + 1:
            # If the past tells nothing of the agent's hand, as with `random`, one node stands for all its like.
            (first := np.empty(len(nodes), np.int64))[group] = np.arange(len(group))
            samples = slice(None, None, 64), slice(None)  # The first is a quick way to a no.
            if all(np.allclose(reach[rows], reach[first[group[rows]]], rtol=1e-13, atol=0) for rows in samples):
                values, follow = self._reveal(_Histories(nodes, np.arange(len(nodes))), reach[first], start, share)
                return values[group], standing_for(follow, group, n_own)
        if n_reveals != 2 * n_pairings + 3:
            return self._reveal(histories, reach, start, share)
        if n_pairings == self._n - 3 and not self._plan:
            return self._last_two_pairings(histories, reach), None
        return self._pairing(histories, reach, start, share)

    def _reveal(self, histories: _Histories, reach: np.ndarray, start: float, share: float) -> _Found:
        nodes, group = histories
        n_reveals = nodes.reveals.shape[1]
        seat = revealer(n_reveals)
        n_unspent, n_held = nodes.holding(self._game, seat)
        gifts, rests = ways_to_give(n_unspent, n_held, 1)
        ranks = nodes.unspent(seat, self._deck).take(group, 0)
        n_after = comb(n_unspent - 1, n_held - 1)
        if seat == self._agent:
            chances = self._answers.ask(nodes, _reached_by(group, len(nodes), reach))
            leads_to = (gifts * self._n_members + np.arange(self._n_members)[:, None, None]) * n_after + rests
            after = np.empty((len(group), n_unspent, self._n_members * n_after))
            _spread_reach(reach, chances, group, leads_to.reshape(-1, n_held), after.reshape(len(group), -1))
            parents, places = np.nonzero(np.einsum("nch->nc", after))
            children = self._after(nodes, group[parents], ranks[parents, places], _revealing)
            found = self._values(children, after[parents, places], start, share)
            return self._over_agents_moves(parents, ranks[parents, places], found)
        allowed = np.ones(ranks.shape, bool)
        if self._target.ignores_order and n_reveals:  # Then the lower piece may as well come first.
            if n_reveals % 2:
                allowed[:, -1] = False
            else:
                allowed = ranks > nodes.reveals[group, -1:]
        parents, places = np.nonzero(allowed)
        children = self._after(nodes, group[parents], ranks[parents, places], _revealing)
        values = np.full((len(group), n_unspent, n_after), -np.inf)
        values[parents, places], follow = self._values(children, reach.take(parents, 0), start, share)
        highest, best = np.empty((len(group), len(gifts))), np.empty((len(group), len(gifts)), np.uint8)
        _find_best_ways(values.reshape(len(group), -1), gifts * n_after + rests, highest, best)
        if not self._plan:
            return highest, None
        child_of = allowed.cumsum().reshape(allowed.shape) - 1

        def choose(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            node, hand = np.divmod(points, len(gifts))
            place, rest = gifts[hand, best[node, hand]], rests[hand, best[node, hand]]
            return ranks[node, place], child_of[node, place] * n_after + rest

        return highest, self._plan.responder_moves(choose, follow)

    def _over_agents_moves(self, parents: np.ndarray, moves: np.ndarray, found: _Found) -> _Found:
        values, follow = found
        follow = self._plan.agent_moves(parents, moves, follow, values.shape[1]) if self._plan else None
        return _sum_by(parents, values), follow

    def _pairing(self, histories: _Histories, reach: np.ndarray, start: float, share: float) -> _Found:
        nodes, group = histories
        offers, pairing = nodes.reveals[:, -2:].take(group, 0), partial(Nodes.pairing, outcomes=self._game.outcomes)
        if revealer(nodes.reveals.shape[1]) == self._agent:
            chances = self._answers.ask(nodes, _reached_by(group, len(nodes), reach))
            after = reach[:, None] * chances.take(group, 0).transpose(0, 2, 1)
            parents, chosen = np.nonzero(np.einsum("nch->nc", after))
            children = self._after(nodes, group[parents], chosen, pairing)
            found = self._values(children, after[parents, chosen], start, share)
            return self._over_agents_moves(parents, offers[parents, chosen], found)
        children = self._after(nodes, group.repeat(2), np.tile([0, 1], len(group)), pairing)
        values, follow = self._values(children, reach.repeat(2, 0), start, share)
        return self._better_of_two(values[0::2], values[1::2], offers[:, None], follow)

    def _better_of_two(self, one: np.ndarray, other: np.ndarray, moves: np.ndarray, follow: Follow) -> _Found:
        """The responder's choice between two `moves`: (nodes, 1 or its hands, 2)."""
        if not self._plan:
            return np.maximum(one, other), None
        best, moves = other > one, np.broadcast_to(moves, (*one.shape, 2))

        def choose(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            node, hand = np.divmod(points, best.shape[1])
            chosen = best[node, hand].astype(np.int64)
            return moves[node, hand, chosen], (2 * node + chosen) * best.shape[1] + hand

        return np.maximum(one, other), self._plan.responder_moves(choose, follow)

    def _last_payoffs(self, histories: _Histories, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last round as tables (tables, orders of the offer, the agent's hands, the responder's hands).

        Also which table each history has.
        """
        nodes, of_class = histories
        offers = all_subsets(self._deck - self._n + 2, 2)
        if self._agent != self._n % 2:  # The responder chooses.
            first, merged = nodes.alike(self._deck)
            best = last_round_payoffs(self._game, nodes.take(first).offering(offers, self._deck)).max(0).T
            tables = np.tile(best.reshape(len(first), 1, len(offers), -1), (1, 1, self._n_members, 1))
            return np.ascontiguousarray(tables, float), merged[of_class]
        orders = [offers] if self._target.ignores_order else [offers, offers[:, ::-1]]
        ends = nodes.offering(np.concatenate(orders), self._deck)
        payoffs = np.tile(last_round_payoffs(self._game, ends), (1, self._n_members, 1))
        gain = (payoffs[1] - payoffs[0]).T  # Mostly zero, and then the agent need not be asked.
        needed = _reached_by(of_class, len(nodes), reach).repeat(len(ends) // len(nodes), 0) & (gain != 0)
        expected = -payoffs[0].T - gain * self._answers.ask(ends, needed)[..., 1]
        return np.ascontiguousarray(expected.reshape(len(nodes), len(orders), len(offers), -1).swapaxes(2, 3)), of_class

    def _last_round(self, histories: _Histories, reach: np.ndarray) -> _Found:
        tables, table_of = self._last_payoffs(histories, reach)
        by_order = [
            _weigh_options(reach, tables, table_of[:, None] * tables.shape[1] + order, np.arange(len(reach)))
            for order in range(tables.shape[1])
        ]
        if len(by_order) == 1:
            return by_order[0], None
        pieces = histories.classes.unspent(1 - self._agent, self._deck)[:, all_subsets(self._deck - self._n + 2, 2)]
        return self._better_of_two(by_order[0], by_order[1], pieces[histories.of_class], None)

    def _last_two_pairings(self, histories: _Histories, reach: np.ndarray) -> np.ndarray:
        """`_pairing` and then `_last_round`, without listing the histories in between, which are the most."""
        nodes, group = histories
        reached, chances = _reached_by(group, len(nodes), reach), None
        if revealer(nodes.reveals.shape[1]) == self._agent:
            chances = self._answers.ask(nodes, reached)
        pairing = partial(Nodes.pairing, outcomes=self._game.outcomes)
        children = self._after(nodes, np.arange(len(nodes)).repeat(2), np.tile([0, 1], len(nodes)), pairing)
        tables, table_of = self._last_payoffs(children, reached.repeat(2, 0).astype(float))
        options = table_of[:, None] * tables.shape[1] + np.arange(tables.shape[1])
        return _weigh_options(reach, tables, options.reshape(len(nodes), -1), group, chances)

    def _alike(self, nodes: Nodes) -> tuple[np.ndarray, np.ndarray]:
        """Group the nodes that the agent cannot tell apart."""
        return (np.arange(len(nodes)),) * 2 if self._target.observed.history else nodes.alike(self._deck)


@kernel
def _spread_reach(reach: np.ndarray, chances: np.ndarray, group: np.ndarray, leads_to: np.ndarray, after: Any) -> None:
    """Each hand's reach, times the chance of each way to reveal, goes to the column that this way leads to."""
    for node in range(len(reach)):
        for hand in range(len(leads_to)):
            for way in range(leads_to.shape[1]):
                row(after, node)[leads_to[hand, way]] = reach[node, hand] * chances[group[node], hand, way]


@kernel
def _find_best_ways(values: np.ndarray, leads_to: np.ndarray, highest: np.ndarray, best: np.ndarray) -> None:
    """For each node and hand, the first best of the columns of `values` that its ways to reveal lead to."""
    for node in range(len(values)):
        for hand in range(len(leads_to)):
            top, chosen = -np.inf, 0
            for way in range(leads_to.shape[1]):
                value = row(values, node)[leads_to[hand, way]]
                top, chosen = max(top, value), way if value > top else chosen
            row(highest, node)[hand], row(best, node)[hand] = top, chosen


@kernel
def _find_option_values(
    reach: np.ndarray, tables: np.ndarray, options: np.ndarray, group: np.ndarray, chances: np.ndarray, values: Any
) -> None:
    n_hands, n_own, is_agents = reach.shape[1], values.shape[1], len(chances) > 0
    weights = scratch(n_hands, np.float64)
    for node in range(len(reach)):
        out = row(values, node)
        for option in range(options.shape[1]):
            table = row(tables, row(options, group[node])[option])
            for hand in range(n_hands):
                chance = row(chances, group[node])[2 * hand + option] if is_agents else 1.0
                weights[hand] = row(reach, node)[hand] * chance
            for own in range(n_own):
                value = expected_payoff(weights, n_hands, table, own, n_own)
                out[own] = value if not option else out[own] + value if is_agents else max(out[own], value)


def _weigh_options(
    reach: np.ndarray, tables: np.ndarray, options: np.ndarray, group: np.ndarray, chances: np.ndarray | None = None
) -> np.ndarray:
    """Each history's `reach @ table`, for the best of the tables that `options` lists for its group.

    With `chances` (groups, hands, 2), the agent chooses between two.
    """
    values = np.empty((len(reach), tables.shape[-1]))
    chances = np.empty((0, 0)) if chances is None else chances.reshape(len(chances), -1)
    tables = tables.reshape(-1, reach.shape[1] * values.shape[1])
    _find_option_values(np.ascontiguousarray(reach), tables, options, group, chances, values)
    return values


@kernel
def _add_rows(targets: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for index in range(len(targets)):
        for column in range(values.shape[1]):
            row(sums, targets[index])[column] += values[index, column]


def _sum_by(parents: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`parents` rises, and leaves out no node."""
    sums = np.zeros((parents[-1] + 1, values.shape[1]))
    _add_rows(parents, values, sums)
    return sums


def _reached_by(group: np.ndarray, n_groups: int, reach: np.ndarray) -> np.ndarray:
    """Which hands reach any node of each group."""
    counts = np.zeros((n_groups, reach.shape[1]))
    _add_rows(group, reach, counts)
    return counts > 0
