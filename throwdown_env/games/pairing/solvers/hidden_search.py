"""The best response when hands are hidden and sorted: a walk of the public tree, for all hands at once.

`reach` (nodes, the agent's hands) is the chance that the agent holds a hand and has played to a node. A mix has
those columns for each of its members.
Values are (nodes, the responder's hands), weighted by that chance. Those are the points of the plan too.
"""

from collections.abc import Callable
from functools import partial
from math import comb
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.compiling import kernel, row, scratch
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.plan import Follow, PlanBuilder, joined, standing_for
from throwdown_env.games.pairing.solvers.public_tree import Nodes, count_endings, last_round_payoffs, revealer
from throwdown_env.games.pairing.solvers.subsets import all_subsets, ways_to_give
from throwdown_env.games.pairing.solvers.target import Target
from throwdown_env.games.reveals import ACTIVE, FIRST_OFFERED_SLOT, HANDS, N_REVEALED, OFFER, PAIRING, PHASE
from throwdown_env.support.progress import report

_TASK = "finding the best response"
_ENTRIES_AT_ONCE = 12_000_000
_QUESTIONS_AT_ONCE = 4096
_MOST_ANSWERS_KEPT = 20_000_000  # entries, for one level

_Found = tuple[np.ndarray, Follow]


def count_positions(game: Pairing, target: Target) -> int:
    """Offers in order, save where the order cannot matter."""
    offers = game.n_pieces - 1
    return len(target.members) * count_endings(game) * 2 ** (offers // 2 if target.ignores_order else offers)


@kernel
def _lay_hands(
    n: int,
    seat: int,
    reveals: np.ndarray,
    unspent: np.ndarray,
    hands: np.ndarray,
    asked: np.ndarray,
    states: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Complete the state rows: the seat's sorted hand, and the other's revealed pieces."""
    for index in range(len(states)):
        node, hand = divmod(asked[index], len(hands))
        state, shown, mask = row(states, index), row(reveals, node), row(masks, index)
        is_revealing = state[PHASE] != PAIRING
        own, other, n_own = HANDS + seat * n, HANDS + (1 - seat) * n, hands.shape[1]
        for slot in range(n_own):
            state[own + slot] = row(unspent, node)[row(hands, hand)[slot]]
        for order in range(reveals.shape[1]):
            place = other
            if (order + 1) // 2 % 2 == seat:
                place = own + n_own
                n_own += 1
                while place > own and state[place - 1] > shown[order]:
                    state[place], state[place + 2 * n] = state[place - 1], state[place - 1 + 2 * n]
                    place -= 1
                state[FIRST_OFFERED_SLOT] = place - own
            else:
                other += 1
            state[place], state[place + 2 * n] = shown[order], order + 1
        for slot in range(n):
            mask[slot] = is_revealing & (state[own + 2 * n + slot] == 0)
        mask[n] = mask[n + 1] = not is_revealing


@kernel
def _keep_legal(probabilities: np.ndarray, masks: np.ndarray, asked: np.ndarray, answers: np.ndarray) -> None:
    for index in range(len(asked)):
        answer, kept = row(answers, asked[index]), 0
        for action in range(masks.shape[1]):
            if row(masks, index)[action]:
                answer[kept] = row(probabilities, index)[action]
                kept += 1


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
        self._known: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

    def value(self) -> float:
        n_hands = comb(self._deck, self._n)
        width = n_hands * self._n_members
        values, follow = self._values(
            _Histories(Nodes.root(), np.zeros(1, np.int64)), np.full((1, width), 1 / width), 0.0, 1.0
        )
        report(_TASK, 1 - self._agent / 2)
        if self._plan:
            self._plan.add_roots(follow, n_hands)
        return float(values.mean())

    def _holding(self, nodes: Nodes, seat: int) -> tuple[int, int]:
        """How many ranks the seat has not spent, and how many of them it holds."""
        n_spent = sum(revealer(order) == seat for order in range(nodes.reveals.shape[1]))
        return self._deck - n_spent, self._n - n_spent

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
        n_own = comb(*self._holding(nodes, 1 - self._agent))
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
            if np.allclose(reach, reach[first][group], rtol=1e-13, atol=0):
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
        n_unspent, n_held = self._holding(nodes, seat)
        gifts, rests = ways_to_give(n_unspent, n_held, 1)
        ranks = nodes.unspent(seat, self._deck).take(group, 0)
        n_after = comb(n_unspent - 1, n_held - 1)
        if seat == self._agent:
            after = np.empty((len(group) * self._n_members, n_unspent, n_after))
            after[:, gifts, rests] = (reach[:, :, None] * self._probabilities(histories, reach)).reshape(
                -1, *gifts.shape
            )
            after = after.reshape(len(group), -1, n_unspent, n_after).swapaxes(1, 2).reshape(len(group), n_unspent, -1)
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
        by_way = np.array([values[:, gifts[:, way], rests[:, way]] for way in range(n_held)])
        if not self._plan:
            return by_way.max(0), None
        best, child_of = by_way.argmax(0).astype(np.uint8), allowed.cumsum().reshape(allowed.shape) - 1

        def choose(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            node, hand = np.divmod(points, len(gifts))
            place, rest = gifts[hand, best[node, hand]], rests[hand, best[node, hand]]
            return ranks[node, place], child_of[node, place] * n_after + rest

        return by_way.max(0), self._plan.responder_moves(choose, follow)

    def _over_agents_moves(self, parents: np.ndarray, moves: np.ndarray, found: _Found) -> _Found:
        values, follow = found
        follow = self._plan.agent_moves(parents, moves, follow, values.shape[1]) if self._plan else None
        return _sum_by(parents, values), follow

    def _pairing(self, histories: _Histories, reach: np.ndarray, start: float, share: float) -> _Found:
        nodes, group = histories
        offers, pairing = nodes.reveals[:, -2:].take(group, 0), partial(Nodes.pairing, outcomes=self._game.outcomes)
        if revealer(nodes.reveals.shape[1]) == self._agent:
            after = reach[:, None] * self._probabilities(histories, reach).transpose(0, 2, 1)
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
        expected = -payoffs[0].T - gain * self._ask(ends, needed)[..., 1]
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
            chances = self._ask(nodes, reached)
        pairing = partial(Nodes.pairing, outcomes=self._game.outcomes)
        children = self._after(nodes, np.arange(len(nodes)).repeat(2), np.tile([0, 1], len(nodes)), pairing)
        tables, table_of = self._last_payoffs(children, reached.repeat(2, 0).astype(float))
        options = table_of[:, None] * tables.shape[1] + np.arange(tables.shape[1])
        return _weigh_options(reach, tables, options.reshape(len(nodes), -1), group, chances)

    def _alike(self, nodes: Nodes) -> tuple[np.ndarray, np.ndarray]:
        """Group the nodes that the agent cannot tell apart."""
        return (np.arange(len(nodes)),) * 2 if self._target.observed.history else nodes.alike(self._deck)

    def _probabilities(self, histories: _Histories, reach: np.ndarray) -> np.ndarray:
        nodes, group = histories
        return self._ask(nodes, _reached_by(group, len(nodes), reach)).take(group, 0)

    def _ask(self, nodes: Nodes, needed: np.ndarray) -> np.ndarray:
        """(nodes, hands, legal actions): the agent's probabilities, at least where `needed`, and zeros elsewhere.

        A large tree is walked in parts, and these meet the same observations. So the answers of each level are kept.
        """
        if self._target.observed.history:
            return self._ask_anew(nodes, needed)
        level, (keys, _) = (nodes.reveals.shape[1], nodes.pairings.shape[1]), nodes.keys(self._deck)
        if level not in self._known or self._known[level][1].size > _MOST_ANSWERS_KEPT:
            self._known[level] = keys, self._ask_anew(nodes, needed)
            return self._known[level][1]
        old_keys, old = self._known[level]
        all_keys, places = np.unique(np.concatenate([old_keys, keys]), return_inverse=True)
        known, own = np.zeros((len(all_keys), *old.shape[1:])), places[len(old_keys) :]
        known[places[: len(old_keys)]] = old
        answers = known[own]
        answers += self._ask_anew(nodes, needed & (np.einsum("nha->nh", answers) == 0))
        known[own], self._known[level] = answers, (all_keys, known)
        return answers

    def _ask_anew(self, nodes: Nodes, needed: np.ndarray) -> np.ndarray:
        parts = zip(self._target.members, np.split(needed, self._n_members, 1), strict=True)
        answers = [self._ask_member(member, nodes, part) for member, part in parts]
        return np.concatenate(answers, 1) if len(answers) > 1 else answers[0]

    def _ask_member(self, member: Target, nodes: Nodes, needed: np.ndarray) -> np.ndarray:
        n, seat, observed = self._n, self._agent, member.observed
        n_reveals, n_pairings = nodes.reveals.shape[1], nodes.pairings.shape[1]
        phase = n_reveals - 2 * n_pairings
        public = np.zeros((len(nodes), observed.state_width), np.uint8)
        public[:, MOVER], public[:, PHASE], public[:, N_REVEALED] = seat, phase, n_reveals
        public[:, ACTIVE], public[:, observed.points_columns] = nodes.active, nodes.points
        public[:, OFFER : OFFER + max(0, phase - 1)] = nodes.reveals[:, 1 + 2 * n_pairings :]
        public[:, HANDS + 4 * n : HANDS + 4 * n + n_pairings] = nodes.pairings
        # The agent cannot see the other's hidden pieces, but the kernel that draws its view expects a possible hand.
        end, n_hidden = HANDS + (2 - seat) * n, self._holding(nodes, 1 - seat)[1]
        public[:, end - n_hidden : end] = nodes.unspent(1 - seat, self._deck)[:, :n_hidden]
        unspent, hands = nodes.unspent(seat, self._deck), all_subsets(*self._holding(nodes, seat))
        answers = np.zeros((needed.size, 2 if phase == PAIRING else hands.shape[1]))
        questions = np.flatnonzero(needed)
        for start in range(0, len(questions), _QUESTIONS_AT_ONCE):
            asked = questions[start : start + _QUESTIONS_AT_ONCE]
            states, masks = public.take(asked // len(hands), 0), np.empty((len(asked), n + 2), np.int8)
            _lay_hands(n, seat, nodes.reveals, unspent, hands, asked, states, masks)
            observations = np.zeros((len(asked), observed.layout.size), np.uint8)
            kernels_of(observed).observe_many(
                observed.offsets, states, np.arange(len(asked)), np.full(len(asked), seat), observations
            )
            probabilities, _ = member.ask(observations, masks, None)
            _keep_legal(probabilities, masks, asked, answers)
        return answers.reshape(*needed.shape, -1)


@kernel
def _find_option_values(
    reach: np.ndarray, tables: np.ndarray, options: np.ndarray, group: np.ndarray, chances: np.ndarray, values: Any
) -> None:
    n_own, is_agents, total = values.shape[1], len(chances) > 0, scratch(values.shape[1], np.float64)
    for node in range(len(reach)):
        out = row(values, node)
        for option in range(options.shape[1]):
            table = row(tables, row(options, group[node])[option])
            for own in range(n_own):
                total[own] = 0.0
            for hand in range(reach.shape[1]):
                weight = row(reach, node)[hand] * (row(chances, group[node])[2 * hand + option] if is_agents else 1.0)
                for own in range(n_own):
                    total[own] += weight * table[hand * n_own + own]
            for own in range(n_own):
                if option:
                    total[own] = out[own] + total[own] if is_agents else max(out[own], total[own])
                out[own] = total[own]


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
