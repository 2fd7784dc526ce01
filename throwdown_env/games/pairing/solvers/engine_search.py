"""Expectimax over the responder's information states finds a best response, by playing every history on the engine.

This search suits any game and any agent, even one with a hidden state. The other two are faster where they fit. It
goes one move at a time, for many histories at once. An information state is worth its best child where the responder
moves, and the mean of its children where the agent does.

It has two shortcuts. It merges transpositions, where that is sound. And it searches no further once perfect play is
sure to win.
"""

from collections.abc import Iterator
from math import factorial
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.engine_histories import (
    Histories,
    count_hands,
    count_in_a_deal,
    count_roots,
    deal_histories,
    distinct_comparisons,
)
from throwdown_env.games.pairing.solvers.exploited import ExploitedAgent
from throwdown_env.games.pairing.solvers.margin_table import MarginTable
from throwdown_env.games.pairing.solvers.minimax import hands_are_known
from throwdown_env.games.pairing.solvers.plan import moves_by_action
from throwdown_env.games.pairing.solvers.plan_builder import NOT_SEARCHED, PlanBuilder, Tracer, tracer_of_merged
from throwdown_env.games.pairing.solvers.rows import leads, observe
from throwdown_env.games.pairing.solvers.searching import Searched, SearchProgress, join_halves
from throwdown_env.games.pairing.solvers.transpositions import (
    MERGING_PHASES,
    can_merge,
    find_transpositions,
    responder_sees_position,
)
from throwdown_env.games.reveals import FIRST_REVEAL, N_REVEALED, OPENING, PAIRING, PHASE
from throwdown_env.games.reveals.mixture_graph import first_occurrences
from throwdown_env.games.reveals.rows import hands_of, points_of
from throwdown_env.support.ram import refuse_unless_fits

_ROWS_AT_ONCE = 100_000
_QUESTIONS_AT_ONCE = 16_384
_BYTES_TO_TRACE = 4  # on average for a position counted. Most lie in the last round, where little is traced.


class SearchSize(NamedTuple):
    """These count the positions that a search may visit in all, and in the largest part that it cannot split."""

    in_all: int
    at_once: int


class _Moves(NamedTuple):
    """These are the moves from some histories, ordered by the information state that each leads to.

    Attributes:
        rows: The history that each move is made in.
        actions: Its action.
        reach: That history's belief, times the probability of the action if it is the agent's.
        children: The information state that it leads to.
        parents: For each of those, and not for each move: the information state before it.
    """

    rows: np.ndarray
    actions: np.ndarray
    reach: np.ndarray
    children: np.ndarray
    parents: np.ndarray


class EngineSearch:
    """This search finds the best response to the agent in one seat. With a `plan`, it also records its moves."""

    members_share_histories = False  # If not, each member of a mixture has its own, as each hidden hand has.

    def __init__(self, game: Pairing, agent: ExploitedAgent, agent_seat: int, plan: PlanBuilder | None = None) -> None:
        self._game = game
        self._agent = agent
        self._agent_seat = agent_seat
        self._plan = plan
        self._table: MarginTable | None = None
        self._n_hands = count_hands(game)
        # These are the weights of the histories that each deal starts.
        self._weights = np.ones(1) if self.members_share_histories else agent.weights
        # With perfect information, each information state is a single history.
        self._has_perfect_information = len(self._weights) == 1 and responder_sees_position(game, agent, agent_seat)
        self._merges = self._has_perfect_information and can_merge(game, agent, agent_seat)
        self._merges_deals = self._merges and agent.ignores_spent and self._n_hands > 1

    def size(self) -> SearchSize:
        """Estimate the work, without searching."""
        game = self._game
        members = self._agent.members
        n_orders = factorial(game.n_pieces) if game.shuffle and not self._agent.ignores_slots else 1
        in_a_deal = sum(self._count_in_a_deal(member.is_deterministic, self._merges) for member in members)
        in_all = in_a_deal * n_orders * self._n_hands**2
        if self._merges:  # A deal's positions must stay together to be merged.
            return SearchSize(in_all, at_once=in_a_deal)
        # Otherwise a layer can be halved down to one information state, and a root has the most histories.
        n_hidden_hands = 1 if hands_are_known(game) else self._n_hands
        return SearchSize(in_all, at_once=n_orders * n_hidden_hands * len(members))

    def _count_in_a_deal(self, is_deterministic: bool, merges: bool) -> int:
        return count_in_a_deal(self._game.n_pieces, self._agent_seat, is_deterministic, merges)

    def require_ram(self) -> None:
        """Refuse a plan that would not fit. It is drawn from all the histories of one root."""
        if self._plan:
            n_positions = self.size().in_all // count_roots(self._game)
            refuse_unless_fits(_BYTES_TO_TRACE * n_positions, f"a best response that plays {self._game.name}")

    def value(self, table: MarginTable | None = None) -> float:
        """Return what the best response wins. With the game's `table`, it leaves sure wins to perfect play."""
        self._table = table if self._game.reward == "win" else None
        roots, counts = self._roots()
        at_once = self._roots_at_once()
        values = []
        for start in range(0, len(roots), at_once):
            part = roots[start : start + at_once]
            progress = SearchProgress(self._agent_seat, start / len(roots), len(part) / len(roots))
            histories = deal_histories(self._game, self._agent, self._agent_seat, part, self._weights)
            searched = self._search(histories, progress)
            values.append(searched.values)
            if self._plan:
                self._plan.add_roots(searched.tracer, len(part))
        return float(np.average(np.concatenate(values), weights=counts))

    def _roots(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the roots to search, and how many each stands for. A plan needs them all."""
        n_roots = count_roots(self._game)
        if self._game.open_hands and self._agent.only_compares and n_roots > 1 and not self._plan:
            return distinct_comparisons(self._game)
        return np.arange(n_roots), np.ones(n_roots)

    def _roots_at_once(self) -> int:
        """Return how many roots to search together. The more that merges, the more fit: the 4s are rules of thumb."""
        n_rows = 4 * _ROWS_AT_ONCE if self._merges else _ROWS_AT_ONCE
        n_roots = max(1, n_rows // self.size().at_once)
        if self._merges_deals:
            n_roots *= 4
            if n_roots >= self._n_hands:  # Deals merge within one hand of the agent's, so those are taken whole.
                n_roots -= n_roots % self._n_hands
        return n_roots

    def _take(
        self, histories: Histories, rows: np.ndarray, information_states: np.ndarray, beliefs: np.ndarray
    ) -> Histories:
        """Return copies of some histories, with new information states and beliefs."""
        hidden_states = self._agent.copy_states(histories.hidden_states, rows)
        states = histories.states.take(rows, 0)
        masks = histories.masks.take(rows, 0)
        return Histories(states, masks, information_states, beliefs, hidden_states)

    def _search(self, histories: Histories, progress: SearchProgress) -> Searched:
        """Return the responder's value in each information state of these histories."""
        state = histories.states[0]
        if state[OVER]:
            progress.report_end()
            weighted_returns = histories.beliefs * self._returns(histories.states)
            return Searched(np.bincount(histories.information_states, weighted_returns))
        if self._merges and state[PHASE] in MERGING_PHASES:
            return self._search_merged(histories, progress)
        is_too_large = not self._merges and len(histories.states) > _ROWS_AT_ONCE
        if is_too_large and histories.information_states[-1] > 0:
            return self._search_in_halves(histories, progress)
        return self._search_unless_won(histories, progress)

    def _transpositions(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return find_transpositions(self._game, self._agent, self._agent_seat, states, self._merges_deals)

    def _search_merged(self, histories: Histories, progress: SearchProgress) -> Searched:
        """Search one history for each position."""
        rows, same_as = self._transpositions(histories.states)
        merged = self._take(histories, rows, np.arange(len(rows)), np.ones(len(rows)))
        values, tracer = self._search_unless_won(merged, progress)
        return Searched(values[same_as], tracer_of_merged(tracer, same_as))

    def _search_in_halves(self, histories: Histories, progress: SearchProgress) -> Searched:
        """Search half of the information states at a time, to bound the RAM."""
        information_states = histories.information_states
        n_information_states = information_states[-1] + 1
        middle = np.searchsorted(information_states, n_information_states // 2)
        halves = []
        for rows in np.split(np.arange(len(information_states)), [middle]):
            renumbered = information_states[rows] - information_states[rows[0]]
            halves.append(self._take(histories, rows, renumbered, histories.beliefs[rows]))
        first_progress, second_progress = progress.halves()
        return join_halves(self._search(halves[0], first_progress), self._search(halves[1], second_progress))

    def _looks_for_sure_wins(self, state: np.ndarray) -> bool:
        """Tell whether to look for sure wins here: at the responder's opening and pairings, if there is a table."""
        return self._table is not None and state[MOVER] != self._agent_seat and state[PHASE] in (OPENING, PAIRING)

    def _is_unsure(self, states: np.ndarray) -> np.ndarray:
        """Return where perfect play would not win for the responder, who is to move."""
        assert self._table is not None
        best_margins = self._table.margins(states).max(1)
        return best_margins <= -leads(states)[:, 0]

    def _search_unless_won(self, histories: Histories, progress: SearchProgress) -> Searched:
        """Search on from the information states in which the responder has no sure win."""
        if not self._looks_for_sure_wins(histories.states[0]):
            return self._search_moves(histories, progress)
        information_states = histories.information_states
        # There is a table only if hands are known. Then an information state's first history stands for all of them.
        is_unsure = self._is_unsure(histories.states[first_occurrences(information_states)])
        values = np.ones(len(is_unsure))
        if not is_unsure.any():
            progress.report_end()
            return Searched(values)

        searched_as = np.where(is_unsure, is_unsure.cumsum() - 1, NOT_SEARCHED)
        rows = np.flatnonzero(is_unsure[information_states])
        unsure = self._take(histories, rows, searched_as[information_states[rows]], histories.beliefs[rows])
        searched = self._search_moves(unsure, progress)
        values[is_unsure] = searched.values
        return Searched(values, tracer_of_merged(searched.tracer, searched_as))

    def _search_moves(self, histories: Histories, progress: SearchProgress) -> Searched:
        """Make every move, search on from there, and back the values up."""
        state = histories.states[0]
        moves = self._branch(histories)
        child_probabilities = np.bincount(moves.children, moves.reach)
        beliefs = moves.reach / np.maximum(child_probabilities, 1e-300)[moves.children]
        children = self._take(histories, moves.rows, moves.children, beliefs)
        self._play(children.states, children.masks, moves.actions)
        after = self._search(children, progress)

        if state[MOVER] == self._agent_seat:
            values = np.bincount(moves.parents, child_probabilities * after.values)
        else:
            values = np.maximum.reduceat(after.values, first_occurrences(moves.parents))
        return Searched(values, self._tracer(histories, moves, values, after))

    def _branch(self, histories: Histories) -> _Moves:
        """List the responder's legal moves, or the moves that the agent may make."""
        game = self._game
        state = histories.states[0]
        is_agents_move = state[MOVER] == self._agent_seat
        if self._is_forced(state):
            weights = np.eye(game.n_actions, dtype=np.int8)[histories.masks.argmax(1)]
        elif is_agents_move:
            weights = self._ask(histories)
        else:
            weights = histories.masks
        rows, actions = np.divmod(np.flatnonzero(weights), game.n_actions)
        reach = histories.beliefs[rows] * weights[rows, actions]
        if self._has_perfect_information:
            return _Moves(rows, actions, reach, children=np.arange(len(rows)), parents=rows)

        # Moves from one information state lead to the same one if they look the same to the responder.
        seen = actions
        if is_agents_move and state[PHASE] != PAIRING:  # It sees the piece, and not its slot.
            seen = hands_of(game.n_pieces, histories.states)[rows, self._agent_seat, actions]
        base = max(game.deck_size, game.n_actions)
        keys = histories.information_states[rows] * base + seen
        order = np.argsort(keys, kind="stable")
        distinct_keys, children = np.unique(keys[order], return_inverse=True)
        return _Moves(rows[order], actions[order], reach[order], children, parents=distinct_keys // base)

    def _tracer(self, histories: Histories, moves: _Moves, values: np.ndarray, after: Searched) -> Tracer | None:
        """Return the tracer of a layer with these `values`, if the plan needs one."""
        state = histories.states[0]
        if not self._plan or not self._needs_plan(state):
            return None
        firsts = first_occurrences(moves.children)  # one move to each child
        names = moves_by_action(self._game, histories.states)[moves.rows[firsts], moves.actions[firsts]]
        if state[MOVER] == self._agent_seat:
            return self._plan.agent_tracer(moves.parents, names, after.tracer)

        best_children = np.flatnonzero(after.values == values[moves.parents])
        chosen = best_children[first_occurrences(moves.parents[best_children])]  # the first best of each parent
        chosen_names = names[chosen]
        return self._plan.responder_tracer(lambda parents: (chosen_names[parents], chosen[parents]), after.tracer)

    def _is_last_round(self, state: np.ndarray) -> bool:
        if state[PHASE] == OPENING:
            return False
        n_pairings = (int(state[N_REVEALED]) - int(state[PHASE])) // 2  # A phase counts the pieces on the table.
        return n_pairings >= self._game.n_pieces - 2

    def _is_forced(self, state: np.ndarray) -> bool:
        """Tell whether the mover must offer both its pieces, and their order changes nothing."""
        if not self._is_last_round(state) or state[PHASE] == PAIRING:
            return False
        return state[MOVER] == self._agent_seat or self._agent.ignores_order

    def _needs_plan(self, state: np.ndarray) -> bool:
        """Tell whether a plan must hold this move. Of the last round, that is only the responder's order of offer."""
        if not self._is_last_round(state):
            return True
        return state[PHASE] == FIRST_REVEAL and not self._is_forced(state)

    def _play(self, states: np.ndarray, masks: np.ndarray, actions: np.ndarray) -> None:
        """Make one move in each row, in place."""
        rewards = np.zeros((len(states), 2))
        kernels_of(self._game).move_many(self._game.setup, states, masks, rewards, np.arange(len(states)), actions)

    def _returns(self, states: np.ndarray) -> np.ndarray:
        """Return what the responder has won in these finished games."""
        points = points_of(states).astype(np.int64)
        margins = points[:, 1 - self._agent_seat] - points[:, self._agent_seat]
        return margins if self._game.reward == "margin" else np.sign(margins)

    def _observe_in_parts(self, states: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of these states with the agent's observations. Hidden states cannot be split."""
        has_hidden_states = self._agent.is_stateful or len(self._weights) > 1
        at_once = len(states) if has_hidden_states else _QUESTIONS_AT_ONCE
        for start in range(0, len(states), at_once):
            rows = np.arange(start, min(start + at_once, len(states)))
            yield slice(start, start + at_once), observe(self._agent.observed, states, rows, self._agent_seat)

    def _ask(self, histories: Histories) -> np.ndarray:
        """Return the agent's probabilities, and move the histories' hidden states on."""
        answers = []
        for part, observations in self._observe_in_parts(histories.states):
            probabilities, hidden_states = self._agent.ask(observations, histories.masks[part], histories.hidden_states)
            histories.hidden_states = hidden_states
            answers.append(probabilities)
        return np.concatenate(answers)
