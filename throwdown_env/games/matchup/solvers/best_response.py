"""The exact best response to an agent on a given table: ask it about every position, and go back from the last."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import comb, factorial, prod
from typing import NamedTuple

import numpy as np

from throwdown_env.agents.queried import QueriedPlayer
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.player import Player
from throwdown_env.core.policy import UniformPolicy
from throwdown_env.core.solving import TooLargeError
from throwdown_env.games.matchup.game import N_STATUSES, Matchup
from throwdown_env.games.matchup.solvers.oracle import OptimalMatchup, exact_observations
from throwdown_env.games.matchup.solvers.values import (
    cost_of_a_table,
    require_small_enough,
    sampled_values,
    table_values,
)
from throwdown_env.games.reveals import PAIRING, PHASE
from throwdown_env.games.reveals.mixture_graph import END, Layer, MixtureGraph
from throwdown_env.games.teams.choosing import first_of_the_best
from throwdown_env.games.teams.sampling import drawn_tables, only_table, usual_count_of_responses
from throwdown_env.support.progress import listening, report

# What tells positions apart: who is left and on the table; also the pairings so far; or also the order of the moves.
STATUSES, PAIRINGS, MOVES = range(3)
ROWS_AT_ONCE = 8192
MAX_POSITIONS = 2_500_000
_POSITIONS_IN_PASSING = 200_000  # what `evaluate` will search without being asked to


class Step(NamedTuple):
    rows: np.ndarray  # int8 state rows, without their table
    masks: np.ndarray
    keys: np.ndarray  # rising
    children: np.ndarray  # for each legal move, in the order of `masks.nonzero()`: its position in the next step


def count_on_a_table(n: int, detail: int) -> int:
    def at_start_of(paired: int) -> int:
        if detail == MOVES:
            return n * prod(2 * left * (left - 1) for left in range(n, n - paired, -1))
        return comb(n, paired) ** 2 * (n - paired) * (factorial(paired) if detail == PAIRINGS else 1)

    return 1 + sum(at_start_of(paired) * (1 + (n - paired) ** 2) for paired in range(n - 1))


def keys_of(game: Matchup, observations: np.ndarray, detail: int) -> np.ndarray:
    """A number with a digit for each member, which is small enough for float64 to hold exactly."""
    n, seen = game.n_pieces, game.layout.split(observations)
    own = seen["own"] @ np.arange(N_STATUSES) + (seen["pairings"] @ np.arange(n)) * (detail == PAIRINGS)
    other = seen["opponent"] @ np.arange(N_STATUSES)
    return own @ (N_STATUSES + n) ** np.arange(n) * N_STATUSES**n + other @ N_STATUSES ** np.arange(n)


def laid(game: Matchup, rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Whole state rows, on this table. Their points mean nothing."""
    states = np.empty((len(rows), game.state_width))
    states[:, : game.columns.table], states[:, game.columns.table :] = rows, table.ravel()
    return states


def moved(game: Matchup, rows: np.ndarray, masks: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    """The states, masks and rewards after each legal move."""
    parents, actions = np.divmod(np.flatnonzero(masks), game.n_actions)
    states, after, rewards = laid(game, rows[parents], table), masks[parents], np.zeros((len(parents), 2))
    kernels_of(game).move_many(game.setup, states, after, rewards, np.arange(len(parents)), actions)
    return states, after, rewards


@lru_cache(maxsize=2)
def steps_of(n: int, first_player: int, detail: int) -> list[Step]:
    game = Matchup(name="matchup", n_pieces=n, first_player=first_player)
    (batch := BatchState(game, 1)).deal(batch.all_games)
    rows, masks, keys = batch.states[:, : game.columns.table].astype(np.int8), batch.masks, np.zeros(1)
    steps: list[Step] = []
    while not rows[0, OVER]:
        parts = []
        for at in range(0, len(rows), ROWS_AT_ONCE):
            states, after, _ = moved(game, rows[at : at + ROWS_AT_ONCE], masks[at : at + ROWS_AT_ONCE], np.zeros(n * n))
            parts.append(
                (
                    states[:, : rows.shape[1]].astype(np.int8),
                    after,
                    keys_of(game, exact_observations(game, states), detail),
                )
            )
            report("listing the positions", len(steps) / (3 * n))
        new_rows, new_masks, new_keys = map(np.concatenate, zip(*parts, strict=True))
        new_keys = np.arange(len(new_rows)) if detail == MOVES else new_keys
        new_keys, first, children = np.unique(new_keys, return_index=True, return_inverse=True)
        steps.append(Step(rows, masks, keys, children.astype(np.int32)))
        rows, masks, keys = new_rows[first], new_masks[first], new_keys
    return steps


def detail_for(game: Matchup, player: Player) -> int:
    """Return what tells apart the positions that the agent is asked about."""
    if player.members:
        return max(detail_for(game, member) for member in player.members)
    if player.is_stateful:
        return MOVES
    is_blind = isinstance(player.policy, UniformPolicy) or (
        player.is_trusted and hasattr(player.policy, "ignores_pairings")
    )
    return STATUSES if is_blind and game.reward == "margin" else PAIRINGS


def is_perfect(game: Matchup, player: Player) -> bool:
    return isinstance(player.policy, OptimalMatchup) and player.policy.reward == game.reward


def count_positions(game: Matchup, player: Player) -> int:
    """Count the positions that one policy is asked about on one table, and refuse a game that has too many."""
    asked = detail_for(game, player)
    searched = MOVES if player.members else asked  # The order of the moves tells which policy of a mixture plays.
    if count_on_a_table(game.n_pieces, searched) > MAX_POSITIONS:
        most = max(n for n in range(1, game.n_pieces) if count_on_a_table(n, searched) <= MAX_POSITIONS)
        raise TooLargeError(
            f"{game.n_pieces} members in a team are too many for an exact best response to {player.name}: "
            f"the limit is {most}",
            "`throwdown analyze` gives its loss to perfect play",
        )
    return count_on_a_table(game.n_pieces, asked)


def _parts(step: Step, at_once: int = ROWS_AT_ONCE) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return ((step.rows[at : at + at_once], step.masks[at : at + at_once]) for at in range(0, len(step.rows), at_once))


def _answers(
    game: Matchup, steps: list[Step], table: np.ndarray, agent: QueriedPlayer, seat: int
) -> dict[int, np.ndarray]:
    """The agent's probabilities in each step in which its seat moves."""
    answers = {}
    branches = agent.initial_state(1)
    for index, step in enumerate(steps):
        if step.rows[0, MOVER] == seat:
            parts = []
            for rows, masks in _parts(step, len(step.rows) if branches else ROWS_AT_ONCE):
                observations = exact_observations(game, laid(game, rows, table)).astype(np.float32)
                probabilities, branches = agent.ask(observations, masks, branches)
                parts.append(probabilities)
                report("finding the best response", index / len(steps))
            answers[index] = np.concatenate(parts)
        if branches and index + 1 < len(steps):
            branches = agent.copy_state(branches, step.masks.nonzero()[0])
    agent.finish()
    return answers


def _rewards(game: Matchup, steps: list[Step], index: int, table: np.ndarray, seat: int) -> np.ndarray:
    """Return what each legal move of a step pays the seat."""
    step = steps[index]
    is_last = index == len(steps) - 1
    if is_last or (step.rows[0, PHASE] == PAIRING and game.reward == "margin"):
        return np.concatenate([moved(game, *part, table)[2][:, seat] for part in _parts(step)])
    return np.zeros(len(step.children))


def queried_members(player: Player) -> list[QueriedPlayer]:
    return [QueriedPlayer(each) for each in player.members_or_self]


def respond(
    game: Matchup, table: np.ndarray, player: Player, seat: int, agent: QueriedPlayer
) -> tuple[float, dict[int, np.ndarray]]:
    """Return what the best response wins from `seat`, and for each of its steps its best action in each position."""
    steps = steps_of(game.n_pieces, game.first_player, detail_for(game, player))
    answers = _answers(game, steps, table, agent, 1 - seat)
    actions = {}
    values = None
    for index, step in reversed(list(enumerate(steps))):
        after = _rewards(game, steps, index, table, seat)
        if values is not None:
            after += values[step.children]
        by_action = np.zeros(step.masks.shape)
        by_action[step.masks != 0] = after
        if index not in answers:
            answers[index] = first_of_the_best(by_action, step.masks, 0)
            actions[index] = answers[index].argmax(1).astype(np.int8)
        values = np.einsum("na,na->n", answers.pop(index), by_action)
    assert values is not None
    return values.item(), actions


def mixture_graph(
    game: Matchup, table: np.ndarray, player: Player, seat: int, members: list[QueriedPlayer]
) -> MixtureGraph:
    """Ask each member about every position, for a response from `seat`."""
    steps = steps_of(game.n_pieces, game.first_player, detail_for(game, player))
    answers = [_answers(game, steps, table, member, 1 - seat) for member in members]
    layers = []
    for index, step in enumerate(steps):
        parents, actions = step.masks.nonzero()
        children = step.children if index < len(steps) - 1 else np.full(len(parents), END)
        probabilities = None
        if step.rows[0, MOVER] != seat:
            probabilities = np.stack([own[index][parents, actions] for own in answers], 1)
        layers.append(Layer(parents, children, _rewards(game, steps, index, table, seat), probabilities))
    return MixtureGraph(layers, np.array(player.weights))


def returns_on(game: Matchup, table: np.ndarray, player: Player, members: list[QueriedPlayer]) -> tuple[float, float]:
    """Return what the best response wins when it moves first, and when it moves second."""

    def return_from(seat: int) -> float:
        if player.members:
            return mixture_graph(game, table, player, seat, members).root_values().item()
        value, _ = respond(game, table, player, seat, members[0])
        return value

    if is_perfect(game, player):
        value = table_values(game, table[None]).item()
        return value, -value
    count_positions(game, player)
    return return_from(game.first_player), return_from(1 - game.first_player)


def best_response(game: Matchup, player: Player) -> tuple[float, float]:
    return returns_on(game, only_table(game), player, queried_members(player))


def quick_optimum(game: Matchup, *players: Player) -> float | None:
    with suppress(TooLargeError):
        is_quick = len(players) == 1 and detail_for(game, players[0]) == STATUSES
        if game.matrix and is_quick and count_positions(game, players[0]) <= _POSITIONS_IN_PASSING:
            return sum(best_response(game, players[0])) / 2
    return None


def best_responses(game: Matchup, player: Player, n_deals: int | None, seed: int) -> np.ndarray:
    """(2, tables): its return when it moves first, and when it moves second."""
    if is_perfect(game, player):
        return sampled_values(game, n_deals, seed) * [[1], [-1]]
    usual = usual_count_of_responses(count_positions(game, player))
    tables = drawn_tables(game, n_deals or usual, seed)
    members = queried_members(player)  # The same for all tables, so that their checks grow rarer as they pass.
    returns = []
    for index, table in enumerate(tables):
        report("finding the best response on each table", index / len(tables))
        with listening(None):
            returns.append(returns_on(game, table, player, members))
    return np.array(returns).T


def effort(game: Matchup, player: Player | None) -> float:
    require_small_enough(game)
    if player is None:
        return 200_000 * cost_of_a_table(game)
    return 2 * count_positions(game, player) * len(player.members_or_self)
