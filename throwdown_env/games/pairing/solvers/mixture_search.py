"""This search finds the best response to a mixture when hands are known, on a graph of positions.

Each of the mixture's moves tells the responder something about which member it faces. So its information states differ
by their past, and `EngineSearch` could merge none of them. But what a member plays depends only on the position. So
this search lists each position once, asks the members there, and leaves the beliefs to `MixtureGraph`.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.games.pairing.solvers.engine_histories import Histories
from throwdown_env.games.pairing.solvers.engine_search import EngineSearch, SearchSize
from throwdown_env.games.pairing.solvers.plan import OFF_PLAN, moves_by_action
from throwdown_env.games.pairing.solvers.plan_builder import PlanBuilder
from throwdown_env.games.pairing.solvers.searching import Searched, SearchProgress
from throwdown_env.games.pairing.solvers.transpositions import MERGING_PHASES
from throwdown_env.games.reveals import PHASE
from throwdown_env.games.reveals.mixture_graph import END, Layer, MixtureGraph

_MEMBERS_AS_A_POSITION = 16  # This many members' probabilities count as one position's worth of RAM.


class _Departures(NamedTuple):
    """These are the moves from the positions of one layer."""

    parents: np.ndarray  # the position that each starts from
    actions: np.ndarray
    probabilities: np.ndarray | None  # (moves, members), if the mixture chooses


class _Arrivals(NamedTuple):
    """This is where the moves of one layer lead."""

    children: np.ndarray  # by move: its position in the next layer, or `END`
    rewards: np.ndarray  # by move
    rows: np.ndarray  # by position in the next layer: one move that leads to it


class MixtureSearch(EngineSearch):
    """A history stands for all members in this search, so transpositions can be merged, as against one agent.

    `EngineSearch` deals the roots and looks there for sure wins. It sees one history for each, and so counts that as
    perfect information. From the first move on, `_search_moves` here takes over.
    """

    members_share_histories = True

    def size(self) -> SearchSize:
        members = self._agent.members
        n_positions = [self._count_in_a_deal(member.is_deterministic, merges=True) for member in members]
        n_histories = [self._count_in_a_deal(member.is_deterministic, merges=False) for member in members]
        n_searched = sum(n_histories) - max(n_histories)  # A history is searched only while two members reach it.
        in_all = (sum(n_positions) + n_searched) * self._n_hands**2
        graph_size = self._count_in_a_deal(is_deterministic=False, merges=True)
        return SearchSize(in_all, at_once=graph_size * ceil(len(members) / _MEMBERS_AS_A_POSITION))

    def _search_moves(self, histories: Histories, progress: SearchProgress) -> Searched:
        """Search the whole rest of these games."""
        layers, move_names = self._list_layers(histories.states, histories.masks)
        graph = MixtureGraph(layers, self._agent.weights)
        values = graph.root_values()
        progress.report_end()
        if not self._plan or not move_names:
            return Searched(values)
        root_nodes = _add_best_play(self._plan, graph, layers, move_names)
        return Searched(values, tracer=root_nodes.take)

    def _list_layers(self, states: np.ndarray, masks: np.ndarray) -> tuple[list[Layer], list[np.ndarray]]:
        """Return the layers from these positions on, and for those that need a plan, its names for their moves."""
        layers: list[Layer] = []
        move_names: list[np.ndarray] = []
        is_reached = np.ones((len(states), len(self._agent.members)), bool)  # by position and member
        while len(states):
            parents, actions, probabilities = self._depart(states, masks, is_reached)
            if self._plan and self._needs_plan(states[0]):
                move_names.append(moves_by_action(self._game, states)[parents, actions])

            states = states.take(parents, 0)
            masks = masks.take(parents, 0)
            self._play(states, masks, actions)
            arrivals = self._arrive(states)
            layers.append(Layer(parents, arrivals.children, arrivals.rewards, probabilities))

            states = states.take(arrivals.rows, 0)
            masks = masks.take(arrivals.rows, 0)
            is_played = is_reached.take(parents, 0) if probabilities is None else probabilities > 0
            is_reached = _reached_after(arrivals, is_played)
        return layers, move_names

    def _depart(self, states: np.ndarray, masks: np.ndarray, is_reached: np.ndarray) -> _Departures:
        """List the responder's legal moves, or the moves that any member may make."""
        if self._is_forced(states[0]):
            return _Departures(np.arange(len(states)), masks.argmax(1), None)
        legal = np.flatnonzero(masks)
        parents, actions = np.divmod(legal, self._game.n_actions)
        if states[0, MOVER] != self._agent_seat:
            return _Departures(parents, actions, None)
        by_member = self._ask_members(states, masks, is_reached)
        probabilities = by_member.reshape(len(by_member), -1).take(legal, 1)
        played = np.flatnonzero(probabilities.any(0))
        return _Departures(parents[played], actions[played], probabilities.T.take(played, 0))

    def _ask_members(self, states: np.ndarray, masks: np.ndarray, is_reached: np.ndarray) -> np.ndarray:
        """Return their probabilities (members, N, A), with zeros where a member never gets to a position."""
        probabilities = np.zeros((is_reached.shape[1], *masks.shape))
        for part, observations in self._observe_in_parts(states):
            for index, member in enumerate(self._agent.members):
                rows = np.flatnonzero(is_reached[part, index])
                if len(rows):
                    answers, _ = member.ask(observations.take(rows, 0), masks[part].take(rows, 0), None)
                    probabilities[index, part][rows] = answers
        return probabilities

    def _arrive(self, states: np.ndarray) -> _Arrivals:
        """Merge the states that a layer's moves led to into positions. A finished game or a sure win is an `END`."""
        if states[0, OVER]:
            returns = self._returns(states).astype(float)
            return _Arrivals(np.full(len(states), END), returns, rows=np.empty(0, np.int64))
        if states[0, PHASE] in MERGING_PHASES:
            rows, same_as = self._transpositions(states)
        else:
            rows = np.arange(len(states))
            same_as = rows
        is_unsure = np.ones(len(rows), bool)
        if self._looks_for_sure_wins(states[0]):
            is_unsure = self._is_unsure(states.take(rows, 0))
        positions = np.where(is_unsure, is_unsure.cumsum() - 1, END)
        children = positions[same_as]
        rewards = np.where(children == END, 1.0, 0.0)
        return _Arrivals(children, rewards, rows[is_unsure])


def _reached_after(arrivals: _Arrivals, is_played: np.ndarray) -> np.ndarray:
    """Return which members get to each position, from which of them play each move (moves, members)."""
    is_reached = np.zeros((len(arrivals.rows) + 1, is_played.shape[1]), bool)  # The last row is that of `END`.
    moves, members = np.nonzero(is_played)
    is_reached[arrivals.children[moves], members] = True
    return is_reached[:-1]


def _add_best_play(
    plan: PlanBuilder, graph: MixtureGraph, layers: list[Layer], move_names: list[np.ndarray]
) -> np.ndarray:
    """Add a node for each history that the best response meets in the layers with names. Return the roots' nodes."""
    planned_layers = list(zip(move_names, layers, graph.best_play(), strict=False))
    nodes = np.empty(0, np.int32)  # of the layer after the current one
    for names, layer, played in reversed(planned_layers):
        children = np.full(len(played.moves), OFF_PLAN, np.int32)
        if len(nodes):  # The next layer has one history, and so one node, for each move that goes on, in order.
            goes_on = layer.children[played.moves] != END
            children[goes_on] = nodes
        nodes = plan.add_nodes(np.bincount(played.histories), names[played.moves], children)
    return nodes
