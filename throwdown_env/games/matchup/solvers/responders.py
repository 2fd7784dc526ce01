"""The best response as a policy. It holds the agent, since it must solve each table as it meets it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.player import Player
from throwdown_env.core.policy import HiddenState, TrustedPolicy
from throwdown_env.errors import InputError
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.best_response import (
    count_positions,
    detail_for,
    keys_of,
    mixture_graph,
    queried_members,
    respond,
    steps_of,
)
from throwdown_env.games.matchup.solvers.oracle import OptimalMatchup

_BYTES_OF_RESPONSES_KEPT = 2**27
_BYTES_OF_A_MIXTURE_PLAN = 2**14  # at most, with five members in a team
_OFF_PLAN = -1

Moves = TypeVar("Moves")


class _TableSolver(TrustedPolicy, ABC, Generic[Moves]):
    """A *plan* holds the responder's moves on one table, for each step in which it moves."""

    def __init__(self, game: Matchup, player: Player, bytes_of_a_plan: int) -> None:
        self._game = game
        self._player = player
        self._detail = detail_for(game, player)
        self._most_kept = _BYTES_OF_RESPONSES_KEPT // bytes_of_a_plan
        self._plans: dict[tuple[bytes, int], dict[int, Moves]] = {}

    @abstractmethod
    def _solve(self, table: np.ndarray, seat: int) -> dict[int, Moves]: ...

    def _plan_on(self, chances: np.ndarray, seat: int) -> dict[int, Moves]:
        key = chances.tobytes(), seat
        if key not in self._plans:
            if len(self._plans) >= self._most_kept:
                self._plans.clear()
            table = chances.astype(float).round(7)
            self._plans[key] = self._solve(1 - table.T if seat else table, seat)
        return self._plans[key]

    def _look_up(self, observations: np.ndarray) -> Iterator[tuple[Moves, int]]:
        """Yield for each observation the plan's moves in its step, and its position in that step."""
        game = self._game
        seen = game.layout.split(observations)
        steps = steps_of(game.n_pieces, game.first_player, self._detail)
        depths = 3 * seen["pairings"].sum((1, 2)) + seen["phase"].argmax(1)
        keys = keys_of(game, observations, self._detail)
        for chances, depth, key in zip(seen["chances"], depths.astype(int).tolist(), keys, strict=True):
            step = steps[depth]
            plan = self._plan_on(chances, int(step.rows[0, MOVER]))
            yield plan[depth], int(np.searchsorted(step.keys, key))


class Responder(_TableSolver[np.ndarray]):
    """It has a best action for each position."""

    def __init__(self, game: Matchup, player: Player) -> None:
        if player.is_stateful:
            raise InputError(f"{player.name} has a hidden state, so `exploit` measures it, but no response is kept")
        super().__init__(game, player, count_positions(game, player))

    def _solve(self, table: np.ndarray, seat: int) -> dict[int, np.ndarray]:
        (agent,) = queried_members(self._player)
        _, actions = respond(self._game, table, self._player, seat, agent)
        return actions

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        for row, (actions, position) in enumerate(self._look_up(observations)):
            probabilities[row, actions[position]] = 1
        return probabilities


class _Decisions(NamedTuple):
    """The histories of one step that a plan meets. The responder's last decision and the position fix a history."""

    previous: np.ndarray
    positions: np.ndarray
    actions: np.ndarray


class MixtureResponder(_TableSolver[_Decisions]):
    """Its best move depends on the history, which no observation shows. So its hidden state is its last decision.

    After a move that no member makes, it plays as `optimal` does.
    """

    def __init__(self, game: Matchup, player: Player) -> None:
        count_positions(game, player)  # It refuses teams that are too large.
        super().__init__(game, player, _BYTES_OF_A_MIXTURE_PLAN)
        self._optimal = OptimalMatchup(game)

    def _solve(self, table: np.ndarray, seat: int) -> dict[int, _Decisions]:
        game = self._game
        steps = steps_of(game.n_pieces, game.first_player, self._detail)
        graph = mixture_graph(game, table, self._player, seat, queried_members(self._player))
        plan = {}
        previous = np.zeros(1, np.int32)
        for depth, (step, played) in enumerate(zip(steps, graph.best_play(), strict=True)):
            previous = previous[played.histories]
            if step.rows[0, MOVER] == seat:
                positions, actions = np.divmod(np.flatnonzero(step.masks)[played.moves], game.n_actions)
                plan[depth] = _Decisions(previous, positions.astype(np.int32), actions.astype(np.int8))
                previous = np.arange(len(previous), dtype=np.int32)
        return plan

    def initial_state(self, n_games: int) -> HiddenState:
        return (np.zeros(n_games, np.int32),)

    def step(self, observations: np.ndarray, masks: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        (previous,) = state
        probabilities = np.zeros(masks.shape)
        made = np.full(len(masks), _OFF_PLAN, np.int32)
        for row, (decisions, position) in enumerate(self._look_up(observations)):
            found = np.flatnonzero((decisions.previous == previous[row]) & (decisions.positions == position))
            if len(found):
                made[row] = found[0]
                probabilities[row, decisions.actions[found[0]]] = 1
        is_off_plan = made == _OFF_PLAN
        if is_off_plan.any():
            probabilities[is_off_plan] = self._optimal.probabilities(observations[is_off_plan], masks[is_off_plan])
        return probabilities, (made,)
