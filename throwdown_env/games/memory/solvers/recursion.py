"""The best response to an agent that is given as a table, by backward induction over all positions of two seats.

`u`, `k` and `p` count the unseen pairs, the known singles and the known pairs, and `own` is the responder's points.
All values are the responder's. Only a pass leaves the counts as they are, so the passes are worked back from the stall
limit within each position.
"""

from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel
from throwdown_env.core.policy import BuiltinPolicy, HiddenState
from throwdown_env.games.memory.agents import IN_KNOWN_PAIR, MATCH, SINGLE, UNAVAILABLE, UNSEEN
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.solvers.positions import (
    MATCH_KNOWN,
    NO_CARD,
    SINGLE_UP,
    checked,
    columns,
    evenly,
    read_observations,
)
from throwdown_env.support.process import refuse_unless_fits
from throwdown_env.support.progress import report

# A flip has three options: an unseen card, a known card that leads to no pair, or one that does. As first flips, the
# last two have the numbers of the `up` that they bring about.
EXPLORE, WAIT, TAKE = 0, SINGLE_UP, MATCH_KNOWN
N_OPTIONS = 3
_OPTION_OF = np.full((2, UNAVAILABLE + 1), N_OPTIONS, np.uint8)  # by whether a card is up, and the cell's kind
_OPTION_OF[:, [UNSEEN, SINGLE, MATCH]] = EXPLORE, WAIT, TAKE
_OPTION_OF[:, IN_KNOWN_PAIR] = TAKE, WAIT

_RESPONDER, _AGENT = range(2)
_TIE = 1e-13  # It waits only for more than rounding could gain.

Values = tuple[float, float, float]  # by option; minus infinity where no cell offers it


def options_of(positions: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """(N, cells): the option that each cell stands for, or `N_OPTIONS`."""
    return np.where(columns(positions).up[:, None] == NO_CARD, _OPTION_OF[0].take(kinds), _OPTION_OF[1].take(kinds))


def by_option(probabilities: np.ndarray, options: np.ndarray) -> np.ndarray:
    """(N, N_OPTIONS): the cells' probabilities, summed."""
    return np.stack([np.einsum("nc,nc->n", probabilities, options == option) for option in range(N_OPTIONS)], 1)


class Grid:
    """Numbers every (u, k, p, mover's points), so that a flip which changes them leads to a lower number."""

    def __init__(self, n_pairs: int) -> None:
        left = np.indices((n_pairs + 1,) * 3).sum(0)
        n_scores = np.maximum(n_pairs + 1 - left, 0).ravel()
        self.starts = (n_scores.cumsum() - n_scores).reshape(left.shape)
        self.size = int(n_scores.sum())

    def counts(self) -> np.ndarray:
        """(size, 4): `u`, `k`, `p` and `own` of each position."""
        n_scores = np.diff(self.starts.ravel(), append=self.size)
        shapes = np.repeat(np.arange(self.starts.size), n_scores)
        own = np.arange(self.size) - self.starts.ravel()[shapes]
        return np.stack([*np.unravel_index(shapes, self.starts.shape), own], 1)

    def index(self, positions: np.ndarray) -> np.ndarray:
        u, k, p, own = positions.T[:4]
        return self.starts[u, k, p] + own


class AgentTable(NamedTuple):
    """An agent's probabilities: (position, stall count, `up`, option). The last stall count stands for higher ones."""

    usual: np.ndarray
    after_new: np.ndarray  # for the second flips that follow an unseen card


class Response(NamedTuple):
    """The responder's options, and what they return from the start."""

    turns: np.ndarray  # (position, stall count): the first flip times `N_OPTIONS`, plus the second after a known card
    after_new: np.ndarray  # (position, `up`): the second flip after an unseen card
    returns: tuple[float, float]  # moving first, and moving second


class _Work(NamedTuple):
    starts: np.ndarray
    values: np.ndarray  # (who moves, position) at the start of a turn, with a stall count of 0
    turns: np.ndarray
    after_new: np.ndarray
    pair_worth: float


@inlined
def _taking(work: _Work, who: int, u: int, k: int, p: int, own: int) -> float:
    """Of a pair that the counts already leave out."""
    return work.values[who, work.starts[u, k, p] + own + 1 - who] + work.pair_worth * (1 - 2 * who)


@inlined
def _missing(work: _Work, who: int, u: int, k: int, p: int, own: int) -> float:
    return work.values[1 - who, work.starts[u, k, p] + own]


@inlined
def _second_flips(work: _Work, who: int, u: int, k: int, p: int, own: int, up: int) -> Values:
    """Waiting is valued as after an unseen card."""
    if u < 0 or k < (up == SINGLE_UP) or p < (up == MATCH_KNOWN):
        return -np.inf, -np.inf, -np.inf
    total = _taking(work, who, u, k - 1, p, own) if up == SINGLE_UP else 0.0
    if k:
        total += (k - (up == SINGLE_UP)) * _missing(work, who, u, k - 1, p + 1, own)
    if u:
        total += 2 * u * _missing(work, who, u - 1, k + 1, p, own)
    return (
        total / (2 * u + k) if u + k else -np.inf,
        _missing(work, who, u, k, p, own) if k + p > 1 else -np.inf,
        _taking(work, who, u, k, p - 1, own) if up == MATCH_KNOWN else -np.inf,
    )


@inlined
def _for_both(work: _Work, u: int, k: int, p: int, own: int, up: int) -> tuple[Values, Values]:
    return _second_flips(work, _RESPONDER, u, k, p, own, up), _second_flips(work, _AGENT, u, k, p, own, up)


@inlined
def _passing(values: Values, after_pass: float) -> Values:
    return values[EXPLORE], after_pass if values[WAIT] > -np.inf else -np.inf, values[TAKE]


@inlined
def _best(values: Values) -> int:
    enough = max(values[0], values[1], values[2]) - _TIE
    return TAKE if values[TAKE] >= enough else EXPLORE if values[EXPLORE] >= enough else WAIT


@inlined
def _expected(table: np.ndarray, position: int, stall: int, up: int, values: Values) -> float:
    total = 0.0
    for option in range(N_OPTIONS):
        chance = table[position, min(stall, table.shape[1] - 1), up, option]
        total += chance * values[option] if chance else 0.0
    return total


@inlined
def _after_new(work: _Work, position: int, stall: int, up: int, values: Values, is_stateless: bool) -> float:
    """Without a hidden state, the responder must go on as it does when it has put up that card knowingly."""
    work.after_new[position, up] = best = _best(values)
    turn = work.turns[position, stall]
    return values[turn % N_OPTIONS if is_stateless and turn // N_OPTIONS == up else best]


@kernel
def _work_back(work: _Work, agent: AgentTable, counts: np.ndarray, is_stateless: bool) -> None:
    starts, n_pairs = work.starts, len(work.starts) - 1
    for index in range(len(counts)):
        u, k, p, own = counts[index, 0], counts[index, 1], counts[index, 2], counts[index, 3]
        here, other = starts[u, k, p] + own, n_pairs - u - k - p - own
        mine = theirs = 0.0 if work.pair_worth else float(np.sign(own - other))  # if the game ends here
        # An unseen card is a new single, or the partner of a known one.
        on_single, on_match = (starts[u - 1, k + 1, p] if u else 0), (starts[u, k - 1, p + 1] if k else 0)
        my_single, their_single = _for_both(work, u, k, p, own, SINGLE_UP)
        my_pair, their_pair = _for_both(work, u, k, p, own, MATCH_KNOWN)
        my_new_single, their_new_single = _for_both(work, u - 1, k + 1, p, own, SINGLE_UP)
        my_new_pair, their_new_pair = _for_both(work, u, k - 1, p + 1, own, MATCH_KNOWN)
        can_pass = k + p > 1
        for stall in range(work.turns.shape[1] - 1 if can_pass else min(u + k + p - 1, 0), -1, -1):
            my_new = their_new = 0.0 if u + k else -np.inf
            if u:
                chance = 2 * u / (2 * u + k)
                my_new += chance * _after_new(work, on_single + own, stall, SINGLE_UP, my_new_single, is_stateless)
                their_new += chance * _expected(agent.after_new, on_single + other, stall, SINGLE_UP, their_new_single)
            if k:
                chance = k / (2 * u + k)
                my_new += chance * _after_new(work, on_match + own, stall, MATCH_KNOWN, my_new_pair, is_stateless)
                their_new += chance * _expected(agent.after_new, on_match + other, stall, MATCH_KNOWN, their_new_pair)
            if can_pass:  # After a pass, the other seat has its value of the next stall count.
                my_single, my_pair = _passing(my_single, theirs), _passing(my_pair, theirs)
                their_single, their_pair = _passing(their_single, mine), _passing(their_pair, mine)

            seconds = EXPLORE, _best(my_single), _best(my_pair)
            firsts = my_new, my_single[seconds[WAIT]], my_pair[seconds[TAKE]]
            first = _best(firsts)
            mine, work.turns[here, stall] = firsts[first], first * N_OPTIONS + seconds[first]

            seen = here - own + other
            by_single = _expected(agent.usual, seen, stall, SINGLE_UP, their_single)
            by_pair = _expected(agent.usual, seen, stall, MATCH_KNOWN, their_pair)
            theirs = _expected(agent.usual, seen, stall, NO_CARD, (their_new, by_single, by_pair))
        work.values[_RESPONDER, here], work.values[_AGENT, here] = mine, theirs


def respond(game: Memory, agent: AgentTable, is_stateless: bool = False) -> Response:
    """With `is_stateless`, a response that need not remember its own first flip. It may then not be the best."""
    grid = Grid(game.n_pairs)
    refuse_unless_fits(grid.size * game.stall_limit, f"the best response in {game.name}")
    turns, after_new = (np.zeros((grid.size, width), np.uint8) for width in (game.stall_limit, N_OPTIONS))
    work = _Work(grid.starts, np.zeros((2, grid.size)), turns, after_new, float(game.reward == "margin"))
    parts = np.array_split(grid.counts(), game.n_pairs)
    for done, counts in enumerate(parts, 1):
        _work_back(work, agent, counts, is_stateless)
        report("finding the best response", done / len(parts))
    first, second = work.values[:, -1].tolist()
    return Response(turns, after_new, (first, second))


class _Responder(BuiltinPolicy):
    def __init__(self, game: Memory, response: Response) -> None:
        self._game, self._grid, self._response = game.in_view(self.view), Grid(game.n_pairs), response

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True}

    def _play(self, observations: Any, masks: Any, may_be_known: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and whether they are for a first flip of a known card."""
        observations, masks = checked(self._game, self.view, observations, masks)
        positions, kinds = read_observations(self._game, observations)
        index, up = self._grid.index(positions), columns(positions).up
        first, after_known = np.divmod(self._response.turns[index, columns(positions).stall], N_OPTIONS)
        second = np.where((first == up) & may_be_known, after_known, self._response.after_new[index, up])
        chosen = masks & (options_of(positions, kinds) == np.where(up == NO_CARD, first, second)[:, None])
        return evenly(np.where(chosen.any(1, keepdims=True), chosen, masks)), (up == NO_CARD) & (first != EXPLORE)


class Responder(_Responder):
    """For a response that was made to need no hidden state."""

    def probabilities(self, observations: Any, masks: Any) -> np.ndarray:
        return self._play(observations, masks, True)[0]


class RecurrentResponder(_Responder):
    """Its hidden state is whether it has just put up a known card. Only then can its turn count as a stall."""

    def initial_state(self, n_games: int) -> HiddenState:
        return (np.zeros(n_games, bool),)

    def step(self, observations: Any, masks: Any, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        probabilities, is_known = self._play(observations, masks, state[0])
        return probabilities, (is_known,)


class NewestCardResponder(RecurrentResponder):
    """Of like known cards it turns the one shown last, so as not to remind an agent that forgets."""

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True, "history": True}

    def step(self, observations: Any, masks: Any, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        probabilities, state = super().step(observations, masks, state)
        bits = np.asarray(observations)[:, self._game.layout.span("age")] != 0
        ages = np.where(probabilities > 0, np.packbits(bits, 1, bitorder="little"), np.inf)
        return evenly(ages == ages.min(1, keepdims=True)), state
