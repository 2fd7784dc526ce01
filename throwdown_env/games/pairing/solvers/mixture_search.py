"""The best response to a mixture when hands are known: list the positions, and search the histories on their graph."""

from math import ceil

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.engine_search import EngineSearch, Lines, can_merge
from throwdown_env.games.pairing.solvers.plan import OFF_PLAN, Follow, PlanBuilder, moves_by_action
from throwdown_env.games.pairing.solvers.target import Target
from throwdown_env.games.reveals import FIRST_REVEAL, PAIRING, PHASE
from throwdown_env.games.reveals.mixture_graph import END, Layer, MixtureGraph

_MEMBERS_AS_A_POSITION = 16  # With more, a part holds fewer positions, so that it takes no more RAM.


def search_on_engine(game: Pairing, target: Target, agent_seat: int, plan: PlanBuilder | None = None) -> EngineSearch:
    """Return the faster of the two searches on the engine that fit this agent."""
    if target.is_mixture and can_merge(game, target, agent_seat):
        return MixtureSearch(game, target, agent_seat, plan)
    return EngineSearch(game, target, agent_seat, plan)


class MixtureSearch(EngineSearch):
    """A line stands for all members here, so lines that meet again can be merged, as against one agent."""

    shares_lines = True

    def count_positions(self) -> tuple[int, int]:
        members = self._target.members
        positions = [self._count_in_a_deal(member.is_deterministic, merges=True) for member in members]
        histories = [self._count_in_a_deal(member.is_deterministic, merges=False) for member in members]
        searched = sum(histories) - max(histories)  # A history is searched only while two members reach it.
        together = self._count_in_a_deal(False, merges=True) * ceil(len(members) / _MEMBERS_AS_A_POSITION)
        return (sum(positions) + searched) * self._n_hands**2, together

    def _move(self, lines: Lines, start: float, share: float) -> tuple[np.ndarray, Follow]:
        """Search the whole rest of these games."""
        layers, names = self._list_layers(lines.states, lines.masks)
        graph = MixtureGraph(layers, self._target.weights)
        values = graph.root_values()
        self._report(start + share)
        if not self._plan or not names:
            return values, None
        roots = _add_best_play(self._plan, graph, layers, names)
        return values, roots.take

    def _list_layers(self, states: np.ndarray, masks: np.ndarray) -> tuple[list[Layer], list[np.ndarray]]:
        """Return the layers from these positions on, and for those that need a plan, its names for their moves."""
        layers: list[Layer] = []
        names: list[np.ndarray] = []
        is_reached = np.ones((len(states), len(self._target.members)), bool)
        while len(states):
            parents, actions, probabilities = self._list_moves(states, masks, is_reached)
            if self._plan and self._needs_plan(states[0]):
                names.append(moves_by_action(self._game, states)[parents, actions])
            states = states.take(parents, 0)
            masks = masks.take(parents, 0)
            self._play(states, masks, actions)
            children, rewards, kept = self._arrive(states)
            layers.append(Layer(parents, children, rewards, probabilities))
            states = states.take(kept, 0)
            masks = masks.take(kept, 0)
            is_played = is_reached.take(parents, 0) if probabilities is None else probabilities > 0
            is_reached = _reached_after(children, is_played, len(kept))
        return layers, names

    def _list_moves(
        self, states: np.ndarray, masks: np.ndarray, is_reached: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Return each move's position and action, and the members' probabilities if it is theirs to choose."""
        if self._is_forced(states[0]):
            return np.arange(len(states)), masks.argmax(1), None
        n_actions = self._game.n_actions
        parents, actions = np.divmod(np.flatnonzero(masks), n_actions)
        if states[0, MOVER] != self._agent:
            return parents, actions, None
        by_member = self._ask_members(states, masks, is_reached)
        probabilities = by_member.reshape(len(by_member), -1).take(parents * n_actions + actions, 1)
        played = np.flatnonzero(probabilities.any(0))
        return parents[played], actions[played], probabilities.T.take(played, 0)

    def _ask_members(self, states: np.ndarray, masks: np.ndarray, is_reached: np.ndarray) -> np.ndarray:
        """Return their probabilities (members, N, A), with zeros where a member never gets to a position."""
        probabilities = np.zeros((is_reached.shape[1], *masks.shape))
        for part, observations in self._observe_in_parts(states):
            for index, member in enumerate(self._target.members):
                rows = np.flatnonzero(is_reached[part, index])
                if len(rows):
                    answers, _ = member.ask(observations.take(rows, 0), masks[part].take(rows, 0), None)
                    probabilities[index, part][rows] = answers
        return probabilities

    def _arrive(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the position and the reward of the moves that led to these states, and a row for each position."""
        if states[0, OVER]:
            return np.full(len(states), END), self._returns(states).astype(float), np.empty(0, np.int64)
        first = same_as = np.arange(len(states))
        if states[0, PHASE] in (FIRST_REVEAL, PAIRING):
            _, first, same_as = np.unique(self._keys(states), return_index=True, return_inverse=True)
        is_unsure = np.ones(len(first), bool)
        if self._knows_sure_wins(states[0]):
            is_unsure = self._is_unsure(states.take(first, 0))
        children = np.where(is_unsure, is_unsure.cumsum() - 1, END)[same_as]
        return children, np.where(children == END, 1.0, 0.0), first[is_unsure]


def _reached_after(children: np.ndarray, is_played: np.ndarray, n_positions: int) -> np.ndarray:
    """Return which members get to each position, from which of them play each move (moves, members)."""
    is_reached = np.zeros((n_positions + 1, is_played.shape[1]), bool)  # The last row is that of `END`.
    moves, members = np.nonzero(is_played)
    is_reached[children[moves], members] = True
    return is_reached[:-1]


def _add_best_play(plan: PlanBuilder, graph: MixtureGraph, layers: list[Layer], names: list[np.ndarray]) -> np.ndarray:
    """Add a node for each history that the best response meets in the layers with `names`. Return the roots' nodes."""
    planned = list(zip(names, layers, graph.best_play(), strict=False))
    nodes = np.empty(0, np.int32)
    for own_names, layer, played in reversed(planned):
        children = np.full(len(played.moves), OFF_PLAN, np.int32)
        if len(nodes):
            children[layer.children[played.moves] != END] = nodes
        nodes = plan.add_nodes(np.bincount(played.histories), own_names[played.moves], children)
    return nodes
