"""The best response in any pairing game, by playing every line on the engine.

A *group* holds the positions that the responding seat cannot tell apart. Where one is a single
position and the agent keeps no past, lines that meet again are searched once. Nor is a game searched further once
perfect play is sure to win it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from math import comb, factorial
from typing import Any

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.compiling import kernel, row
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.minimax import hands_are_known, stocks
from throwdown_env.games.pairing.solvers.plan import Follow, PlanBuilder, joined, moves_by_action, standing_for
from throwdown_env.games.pairing.solvers.rows import MarginTable, leads
from throwdown_env.games.pairing.solvers.subsets import all_subsets, binomials
from throwdown_env.games.pairing.solvers.target import Target
from throwdown_env.games.reveals import (
    ACTIVE,
    FIRST_REVEAL,
    HANDS,
    N_REVEALED,
    OFFER,
    OPENING,
    PAIRING,
    PHASE,
    POINTS,
)
from throwdown_env.support.process import refuse_unless_fits
from throwdown_env.support.progress import report

_ROWS_AT_ONCE = 100_000
_QUESTIONS_AT_ONCE = 16_384
_BYTES_TO_FOLLOW = 4  # for each position counted, most of which are in the last round and need none


@dataclass
class Lines:
    states: np.ndarray
    masks: np.ndarray
    groups: np.ndarray  # rising, from 0, with none left out
    chances: np.ndarray  # within the group
    hidden_state: Any


@kernel
def _write_keys(
    n: int, deck: int, agent: int, keeps_order: bool, binomials: np.ndarray, states: np.ndarray, keys: np.ndarray
) -> None:
    """Equal for positions that differ only in their past. The rows of one deal lie together.

    With `binomials`, the responder's spent pieces are the past too, and so are the points beyond the lead. Hands are
    sorted then, and the rows of one hand of the agent's lie together.
    """
    deal, ignores_spent = 0, len(binomials) > 0
    n_sets = binomials[min(n, deck // 2), deck] if ignores_spent else 2**n
    theirs, own = HANDS + agent * n, HANDS + (1 - agent) * n
    for index in range(len(states)):
        state, before = row(states, index), row(states, max(index - 1, 0))
        is_new_deal, their_set, own_set, n_held = False, 0, 0, 0
        for slot in range(n):
            is_new_deal |= state[theirs + slot] != before[theirs + slot]
            their_set = 2 * their_set + (state[theirs + 2 * n + slot] != 0)
            is_held = state[own + 2 * n + slot] == 0
            if ignores_spent:
                n_held += is_held
                own_set += is_held * row(binomials, n_held)[state[own + slot]]
            else:
                is_new_deal |= state[own + slot] != before[own + slot]
                own_set = 2 * own_set + is_held
        deal += is_new_deal
        key = (((deal << n) + their_set) * n_sets + own_set) * deck + state[ACTIVE]
        key = key * (2 * n + 1) + n + state[POINTS] - state[POINTS + 1]
        key = key * (n + 1) + (0 if ignores_spent else np.int64(state[POINTS]))
        if state[PHASE] == PAIRING:
            first, second = state[OFFER], state[OFFER + 1]
            if first > second and not keeps_order:
                first, second = second, first
            key = (key * deck + first) * deck + second
        keys[index] = key


def _sees_position(game: Pairing, target: Target, agent_seat: int) -> bool:
    """Whether the responder knows all of a position that matters to the rest of the game."""
    if not hands_are_known(game) or (game.shuffle and not target.ignores_slots):
        return False
    has_repeats = game.hands is not None and len(set(game.hands[agent_seat])) < game.n_pieces
    if not has_repeats:
        return True
    # Which of two equal pieces the agent reveals is hidden. It may matter to it later, or tell two members apart.
    return not target.is_mixture and (target.ignores_slots or target.is_deterministic)


def can_merge(game: Pairing, target: Target, agent_seat: int) -> bool:
    """Whether each member plays on alike from lines that meet again."""
    keeps_past = target.observed.history or target.is_stateful
    return _sees_position(game, target, agent_seat) and not keeps_past


class EngineSearch:
    shares_lines = False  # If not, each member of a mixture has lines of its own, as each hidden hand has.

    def __init__(self, game: Pairing, target: Target, agent_seat: int, plan: PlanBuilder | None = None) -> None:
        self._game = game
        self._target = target
        self._agent = agent_seat
        self._plan = plan
        self._table: MarginTable | None = None
        self._is_shuffled = game.shuffle and not target.ignores_slots
        self._weights = np.ones(1) if self.shares_lines else target.weights  # of the lines that each deal starts
        self._is_certain = len(self._weights) == 1 and _sees_position(game, target, agent_seat)
        self._merges = self._is_certain and can_merge(game, target, agent_seat)
        self._n_hands = comb(stocks(game).shape[1], game.n_pieces)
        self._merges_deals = self._merges and target.ignores_spent and self._n_hands > 1

    def count_positions(self) -> tuple[int, int]:
        """Return the most positions in all, and in the largest part that must be held at once."""
        members = self._target.members
        orders = factorial(self._game.n_pieces) if self._is_shuffled else 1
        size = sum(self._count_in_a_deal(member.is_deterministic, self._merges) for member in members)
        n_hidden_hands = 1 if hands_are_known(self._game) else self._n_hands
        together = size if self._merges else orders * n_hidden_hands * len(members)
        return size * orders * self._n_hands**2, together

    def _count_in_a_deal(self, is_deterministic: bool, merges: bool) -> int:
        """Return the most positions against one member."""
        n = self._game.n_pieces
        lines = n if self._agent == 1 or not is_deterministic else 1
        size = lines
        for round_number in range(n - 1):
            held = n - round_number
            if merges:
                leads = round_number // 2 + 1 + round_number // 3
                lines = min(lines, comb(n, held) * comb(n, held - 1) * (round_number + 1) * leads)
            agent_reveals = self._agent != round_number % 2
            if not (agent_reveals and is_deterministic):
                lines *= held * (held - 1)
            if agent_reveals or not is_deterministic:
                lines *= 2
            size += lines
        return size

    def require_ram(self) -> None:
        """A plan is drawn from all the lines of one first group."""
        if self._plan:
            n_positions = self.count_positions()[0] // self._n_hands ** (2 if hands_are_known(self._game) else 1)
            refuse_unless_fits(_BYTES_TO_FOLLOW * n_positions, f"a best response that plays {self._game.name}")

    def value(self, table: MarginTable | None = None) -> float:
        """With the game's `table`, the plan leaves sure wins to perfect play."""
        self._table = table if self._game.reward == "win" else None
        groups, counts = self._first_groups()
        at_once = max(1, _ROWS_AT_ONCE * (4 if self._merges else 1) // self.count_positions()[1])
        if self._merges_deals:  # Whole hands of the agent's, where they fit.
            at_once = 4 * at_once // self._n_hands * self._n_hands or 4 * at_once
        values = []
        for start in range(0, len(groups), at_once):
            part = groups[start : start + at_once]
            found, follow = self._values(self._deal(part), start / len(groups), len(part) / len(groups))
            values.append(found)
            if self._plan:
                self._plan.add_roots(follow, len(part))
        return float(np.average(np.concatenate(values), weights=counts))

    def _first_groups(self) -> tuple[np.ndarray, np.ndarray]:
        """What the responding seat can know at the deal, by number, and how many deals each stands for."""
        game = self._game
        groups = np.arange(self._n_hands ** (2 if hands_are_known(game) else 1))
        if not (game.open_hands and self._target.only_compares) or len(groups) == 1 or self._plan:
            return groups, np.ones(len(groups))
        hands = all_subsets(game.deck_size, game.n_pieces)
        results = np.ascontiguousarray(game.outcomes[0][hands[:, None, :, None], hands[None, :, None, :]])
        patterns = results.reshape(len(groups), -1).view(f"V{game.n_pieces**2}")[:, 0]
        return np.unique(patterns, return_index=True, return_counts=True)[1:]

    def _deal(self, groups: np.ndarray) -> Lines:
        game, n = self._game, self._game.n_pieces
        hands = all_subsets(stocks(game).shape[1], n)
        own = hands[groups % len(hands)][:, None]
        theirs = hands[groups // len(hands)][:, None] if hands_are_known(game) else hands[None]
        if self._is_shuffled:
            theirs = theirs[..., list(permutations(range(n)))].reshape(len(theirs), -1, n)
        deals = np.concatenate(np.broadcast_arrays(*((theirs, own) if self._agent == 0 else (own, theirs))), 2)
        n_deals = deals.shape[1]  # in a group
        chances = np.tile(self._weights / (n_deals * self._weights.sum()), len(groups) * n_deals)
        deals = deals.repeat(len(self._weights), 1)
        n_alike = deals.shape[1]
        batch = BatchState(game, len(groups) * n_alike)
        batch.deal(batch.all_games, None if game.hands else {HANDS: deals.reshape(-1, 2 * n)})
        hidden_state = self._target.initial_state(batch.n_games)
        return Lines(batch.states, batch.masks, batch.all_games // n_alike, chances, hidden_state)

    def _take(self, lines: Lines, rows: np.ndarray, groups: np.ndarray, chances: np.ndarray) -> Lines:
        hidden_state = self._target.copy_state(lines.hidden_state, rows)
        return Lines(lines.states.take(rows, 0), lines.masks.take(rows, 0), groups, chances, hidden_state)

    def _values(self, lines: Lines, start: float, share: float) -> tuple[np.ndarray, Follow]:
        """Each group's value for the responding seat. Groups are the points of the plan."""
        n_groups, state = lines.groups[-1] + 1, lines.states[0]
        if state[OVER]:
            self._report(start + share)
            return np.bincount(lines.groups, lines.chances * self._returns(lines.states)), None
        if self._merges and state[PHASE] in (FIRST_REVEAL, PAIRING):
            merged, same_as = self._merged(lines)
            values, follow = self._unless_won(merged, start, share)
            return values[same_as], standing_for(follow, same_as)
        if not self._merges and len(lines.groups) > _ROWS_AT_ONCE and n_groups > 1:
            halves = np.split(np.arange(len(lines.groups)), [np.searchsorted(lines.groups, n_groups // 2)])
            parts = [
                self._take(lines, rows, lines.groups[rows] - lines.groups[rows[0]], lines.chances[rows])
                for rows in halves
            ]
            found = [self._values(part, start + index * share / 2, share / 2) for index, part in enumerate(parts)]
            return np.concatenate([each[0] for each in found]), joined([each[1] for each in found], n_groups // 2)
        return self._unless_won(lines, start, share)

    def _merged(self, lines: Lines) -> tuple[Lines, np.ndarray]:
        """One of each set of equal groups, and for each group the one that stands for it."""
        _, first, same_as = np.unique(self._keys(lines.states), return_index=True, return_inverse=True)
        return self._take(lines, first, np.arange(len(first)), np.ones(len(first))), same_as

    def _report(self, share: float) -> None:
        report("finding the best response", (1 - self._agent + share) / 2)

    def _keys(self, states: np.ndarray) -> np.ndarray:
        n, keys = self._game.n_pieces, np.empty(len(states), np.int64)
        keeps_order = bool(states[0, MOVER] == self._agent and not self._target.ignores_order)
        numbering = binomials(n)[: None if self._merges_deals else 0]
        _write_keys(n, self._game.deck_size, self._agent, keeps_order, numbering, states, keys)
        return keys

    def _knows_sure_wins(self, state: np.ndarray) -> bool:
        return self._table is not None and state[MOVER] != self._agent and state[PHASE] in (OPENING, PAIRING)

    def _is_unsure(self, states: np.ndarray) -> np.ndarray:
        """Return where perfect play would not win for the responder, who is to move."""
        assert self._table is not None
        return self._table.margins(states).max(1) <= -leads(states)[:, 0]

    def _unless_won(self, lines: Lines, start: float, share: float) -> tuple[np.ndarray, Follow]:
        """Search on from the groups in which the responder has no sure win."""
        if not self._knows_sure_wins(lines.states[0]):
            return self._move(lines, start, share)
        states = lines.states[np.flatnonzero(np.diff(lines.groups, prepend=-1))]
        is_unsure = self._is_unsure(states)
        values = np.ones(len(states))
        places = np.where(is_unsure, is_unsure.cumsum() - 1, -1)
        rows = np.flatnonzero(is_unsure[lines.groups])
        if not len(rows):
            self._report(start + share)
            return values, None
        rest = self._take(lines, rows, places[lines.groups[rows]], lines.chances[rows])
        values[is_unsure], follow = self._move(rest, start, share)
        return values, standing_for(follow, places)

    def _move(self, lines: Lines, start: float, share: float) -> tuple[np.ndarray, Follow]:
        game = self._game
        n = game.n_pieces
        state = lines.states[0]
        agent_moves = state[MOVER] == self._agent
        if self._is_forced(state):
            weights = np.eye(n + 2, dtype=np.int8)[lines.masks.argmax(1)]
        else:
            weights = self._ask(lines) if agent_moves else lines.masks
        rows, actions = np.divmod(np.flatnonzero(weights), n + 2)
        chances = lines.chances[rows] * weights[rows, actions]
        if self._is_certain:
            parents, groups = rows, np.arange(len(rows))
        else:
            shown = actions
            if agent_moves and lines.states[0, PHASE] != PAIRING:
                shown = lines.states[rows, HANDS + self._agent * n + actions]
            width = max(game.deck_size, n + 2)
            keys = lines.groups[rows] * width + shown
            order = np.argsort(keys, kind="stable")
            rows, actions, chances = rows[order], actions[order], chances[order]
            keys, groups = np.unique(keys[order], return_inverse=True)
            parents = keys // width
        totals = np.bincount(groups, chances)
        children = self._take(lines, rows, groups, chances / np.maximum(totals, 1e-300)[groups])
        self._play(children.states, children.masks, actions)
        values, follow = self._values(children, start, share)
        if agent_moves:
            best = np.bincount(parents, totals * values)
        else:
            best = np.maximum.reduceat(values, np.flatnonzero(np.diff(parents, prepend=-1)))
        if not self._plan or not self._needs_plan(state):
            return best, None
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        moves = moves_by_action(game, lines.states)[rows[firsts], actions[firsts]]
        if agent_moves:
            return best, self._plan.agent_moves(parents, moves, follow)
        ties = np.flatnonzero(values == best[parents])
        chosen = ties[np.diff(parents[ties], prepend=-1) > 0]
        moves = moves[chosen]
        return best, self._plan.responder_moves(lambda points: (moves[points], chosen[points]), follow)

    def _is_last_round(self, state: np.ndarray) -> bool:
        n_revealed = state[N_REVEALED] - (state[PHASE] == PAIRING)
        return state[PHASE] != OPENING and n_revealed >= 2 * self._game.n_pieces - 3

    def _is_forced(self, state: np.ndarray) -> bool:
        """Whether the mover must offer both its pieces, and their order changes nothing."""
        if not self._is_last_round(state) or state[PHASE] == PAIRING:
            return False
        return state[MOVER] == self._agent or self._target.ignores_order

    def _needs_plan(self, state: np.ndarray) -> bool:
        """Whether a plan must hold this move. Of the last round, it needs only the order of the responder's offer."""
        if not self._is_last_round(state):
            return True
        return state[PHASE] == FIRST_REVEAL and not self._is_forced(state)

    def _play(self, states: np.ndarray, masks: np.ndarray, actions: np.ndarray) -> None:
        rewards = np.zeros((len(states), 2))
        kernels_of(self._game).move_many(self._game.setup, states, masks, rewards, np.arange(len(states)), actions)

    def _returns(self, states: np.ndarray) -> np.ndarray:
        """Return what the responder has won in these finished games."""
        points = states[:, self._game.points_columns].astype(np.int64)
        margins = points[:, 1 - self._agent] - points[:, self._agent]
        return margins if self._game.reward == "margin" else np.sign(margins)

    def _observe_in_parts(self, states: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield runs of these states with the agent's observations. A hidden state is not split."""
        observed = self._target.observed
        at_once = _QUESTIONS_AT_ONCE
        if self._target.is_stateful or len(self._weights) > 1:
            at_once = len(states)
        for start in range(0, len(states), at_once):
            rows = np.arange(start, min(start + at_once, len(states)))
            observations = np.zeros((len(rows), observed.layout.size), np.uint8)
            seats = np.full(len(rows), self._agent)
            kernels_of(observed).observe_many(observed.offsets, states, rows, seats, observations)
            yield slice(start, start + at_once), observations

    def _ask(self, lines: Lines) -> np.ndarray:
        answers = []
        for part, observations in self._observe_in_parts(lines.states):
            probabilities, lines.hidden_state = self._target.ask(observations, lines.masks[part], lines.hidden_state)
            answers.append(probabilities)
        return np.concatenate(answers)
