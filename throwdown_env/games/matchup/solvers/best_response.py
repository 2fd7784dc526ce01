"""The exact best response to an agent on a given table: ask it about every position, and go back from the last."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from throwdown_env.agents.consistency import QueriedPlayer
from throwdown_env.agents.player import Player
from throwdown_env.core.game import MOVER
from throwdown_env.core.policy import BuiltinPolicy, UniformPolicy
from throwdown_env.core.reveal_columns import PAIRING, PHASE
from throwdown_env.core.solving import TooLargeError
from throwdown_env.errors import InputError
from throwdown_env.games.matchup.captains import first_of_the_best
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers import positions
from throwdown_env.games.matchup.solvers.oracle import OptimalMatchup
from throwdown_env.games.matchup.solvers.positions import MOVES, PAIRINGS, ROWS_AT_ONCE, STATUSES, Step
from throwdown_env.games.matchup.solvers.values import table_values
from throwdown_env.support.progress import report

MAX_POSITIONS = 2_500_000
_POSITIONS_IN_PASSING = 200_000  # what `evaluate` will search without being asked to
_BYTES_OF_RESPONSES_KEPT = 2**27


def _detail(game: Matchup, player: Player) -> int:
    if player.is_stateful:
        return MOVES
    is_blind = isinstance(player.policy, UniformPolicy) or (
        player.is_builtin and hasattr(player.policy, "ignores_pairings")
    )
    return STATUSES if is_blind and game.reward == "margin" else PAIRINGS


def is_perfect(game: Matchup, player: Player) -> bool:
    return isinstance(player.policy, OptimalMatchup) and player.policy.reward == game.reward


def count_positions(game: Matchup, player: Player) -> int:
    """On one table. It refuses a game that has too many."""
    detail = _detail(game, player)
    if (count := positions.count_positions(game.n_pieces, detail)) > MAX_POSITIONS:
        most = max(n for n in range(1, game.n_pieces) if positions.count_positions(n, detail) <= MAX_POSITIONS)
        raise TooLargeError(
            f"{game.n_pieces} members are too many for an exact best response to {player.name}: the limit is {most}",
            "`throwdown analyze` gives its loss to perfect play",
        )
    return count


def _parts(step: Step, at_once: int = ROWS_AT_ONCE) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return ((step.rows[at : at + at_once], step.masks[at : at + at_once]) for at in range(0, len(step.rows), at_once))


def _answers(game: Matchup, steps: list[Step], table: np.ndarray, player: Player, seat: int) -> dict[int, np.ndarray]:
    """The agent's probabilities in each step in which its seat moves."""
    agent, answers = QueriedPlayer(player), {}
    branches = agent.initial_state(1)
    for index, step in enumerate(steps):
        if step.rows[0, MOVER] == seat:
            parts = []
            for rows, masks in _parts(step, len(step.rows) if branches else ROWS_AT_ONCE):
                observations = game.exact_observations(positions.laid(game, rows, table)).astype(np.float32)
                probabilities, branches = agent.ask(observations, masks, branches)
                parts.append(probabilities)
                report("finding the best response", index / len(steps))
            answers[index] = np.concatenate(parts)
        if branches and index + 1 < len(steps):
            branches = agent.copy_state(branches, step.masks.nonzero()[0])
    agent.finish()
    return answers


def _respond(game: Matchup, table: np.ndarray, player: Player, seat: int) -> tuple[float, dict[int, np.ndarray]]:
    """The return of the best response from `seat`, and for each of its steps its best action in each position."""
    steps = positions.steps_of(game.n_pieces, game.first_player, _detail(game, player))
    answers, actions, values = _answers(game, steps, table, player, 1 - seat), {}, None
    for index, step in reversed(list(enumerate(steps))):
        after = np.zeros(len(step.children)) if values is None else values[step.children]
        if values is None or (step.rows[0, PHASE] == PAIRING and game.reward == "margin"):
            after += np.concatenate([positions.moved(game, *part, table)[2][:, seat] for part in _parts(step)])
        by_action = np.zeros(step.masks.shape)
        by_action[step.masks != 0] = after
        if index not in answers:
            answers[index] = first_of_the_best(by_action, step.masks, 0)
            actions[index] = answers[index].argmax(1).astype(np.int8)
        values = np.einsum("na,na->n", answers.pop(index), by_action)
    assert values is not None
    return values.item(), actions


def returns_on(game: Matchup, table: np.ndarray, player: Player) -> tuple[float, float]:
    """When it moves first, and when it moves second."""
    if is_perfect(game, player):
        value = table_values(game, table[None]).item()
        return value, -value
    count_positions(game, player)
    first, second = (_respond(game, table, player, seat)[0] for seat in (game.first_player, 1 - game.first_player))
    return first, second


def best_response(game: Matchup, player: Player) -> tuple[float, float]:
    if game.matrix is None:
        raise InputError(f"{game.name} draws its tables, so a figure for all of them is not exact")
    return returns_on(game, np.array(game.matrix), player)


def quick_optimum(game: Matchup, *players: Player) -> float | None:
    with suppress(TooLargeError):
        is_quick = len(players) == 1 and _detail(game, players[0]) == STATUSES
        if game.matrix and is_quick and count_positions(game, players[0]) <= _POSITIONS_IN_PASSING:
            return sum(best_response(game, players[0])) / 2
    return None


class Responder(BuiltinPolicy):
    """It holds the agent, since it must solve each table as it meets it."""

    runs_user_code = True

    def __init__(self, game: Matchup, player: Player) -> None:
        if player.is_stateful:
            raise InputError(f"{player.name} has a hidden state, so `exploit` measures it, but no response is kept")
        self._game, self._player, self._most_kept = (
            game,
            player,
            _BYTES_OF_RESPONSES_KEPT // count_positions(game, player),
        )
        self._actions: dict[tuple[bytes, int], dict[int, np.ndarray]] = {}

    def _actions_on(self, chances: np.ndarray, seat: int) -> dict[int, np.ndarray]:
        if (key := (chances.tobytes(), seat)) not in self._actions:
            if len(self._actions) >= self._most_kept:
                self._actions.clear()
            table = chances.astype(float).round(7)
            self._actions[key] = _respond(self._game, 1 - table.T if seat else table, self._player, seat)[1]
        return self._actions[key]

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        game, seen, detail = self._game, self._game.layout.split(observations), _detail(self._game, self._player)
        steps, keys = (
            positions.steps_of(game.n_pieces, game.first_player, detail),
            positions.keys_of(game, observations, detail),
        )
        probabilities = np.zeros(masks.shape)
        for row, index in enumerate((3 * seen["pairings"].sum((1, 2)) + seen["phase"].argmax(1)).astype(int).tolist()):
            actions = self._actions_on(seen["chances"][row], int(steps[index].rows[0, MOVER]))
            probabilities[row, actions[index][np.searchsorted(steps[index].keys, keys[row])]] = 1
        return probabilities
