"""These policies play the best response that `best_response.py` finds.

Each game may have a table of its own, so they hold the agent, and search each table when they first meet it. The
result is a *plan*: the responder's moves on that table, by the depth of each ply in which it moves.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from throwdown_env.core.player import Player
from throwdown_env.core.policy import HiddenState, TrustedPolicy
from throwdown_env.errors import InputError
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.best_response import (
    Search,
    count_positions_against,
    detail_for,
    require_response,
)
from throwdown_env.games.matchup.solvers.oracle import OptimalMatchup, as_read
from throwdown_env.games.matchup.solvers.positions import MOVES_IN_A_ROUND, Ply, plies_of, position_keys
from throwdown_env.games.teams.table import from_other_side

_BYTES_OF_PLANS_KEPT = 2**27
_BYTES_OF_A_MIXTURE_PLAN = 2**14  # at most, with five members in a team
_OFF_PLAN = -1  # in place of a decision

Moves = TypeVar("Moves")  # what a plan holds for one ply


class _Planner(TrustedPolicy, ABC, Generic[Moves]):
    """A planner keeps a plan for each table and seat that it has met, until they take too much memory."""

    def __init__(self, game: Matchup, player: Player, bytes_of_a_plan: int) -> None:
        self._game = game
        self._player = player
        self._detail = detail_for(game, player)
        self._most_kept = _BYTES_OF_PLANS_KEPT // bytes_of_a_plan
        self._plans: dict[tuple[bytes, int], dict[int, Moves]] = {}

    @property
    def _plies(self) -> list[Ply]:
        return plies_of(self._game.n_pieces, self._game.first_player, self._detail)

    @abstractmethod
    def _make_plan(self, table: np.ndarray, seat: int) -> dict[int, Moves]:
        """Search a table, which is from the side of `player_0`, for a response from `seat`."""

    def _plan_on(self, observed_chances: np.ndarray, seat: int) -> dict[int, Moves]:
        key = (observed_chances.tobytes(), seat)
        if key not in self._plans:
            if len(self._plans) >= self._most_kept:
                self._plans.clear()
            chances = as_read(observed_chances)
            table = from_other_side(chances) if seat == 1 else chances
            self._plans[key] = self._make_plan(table, seat)
        return self._plans[key]

    def _look_up(self, observations: np.ndarray) -> Iterator[tuple[Moves, int]]:
        """Yield for each observation the plan's moves in its ply, and its position in that ply."""
        plies = self._plies
        parts = self._game.layout.split(observations)
        n_paired = parts["pairings"].sum((1, 2)).astype(int)
        # The opening is phase 0, and each round has the phases 1 to 3. So a phase adds its number to the depth.
        phases = parts["phase"].argmax(1)
        depths = MOVES_IN_A_ROUND * n_paired + phases
        keys = position_keys(self._game, observations, self._detail)
        for chances, depth, key in zip(parts["chances"], depths.tolist(), keys, strict=True):
            ply = plies[depth]
            plan = self._plan_on(chances, ply.mover)
            position = int(np.searchsorted(ply.keys, key))
            yield plan[depth], position


class Responder(_Planner[np.ndarray]):
    """This response to a single policy has a best action for each position."""

    def __init__(self, game: Matchup, player: Player) -> None:
        if player.is_stateful:
            raise InputError(f"{player.name} has a hidden state, so `exploit` measures it, but no response is kept")
        n_positions = count_positions_against(game, player)
        super().__init__(game, player, bytes_of_a_plan=n_positions)  # at most one int8 for each

    def _make_plan(self, table: np.ndarray, seat: int) -> dict[int, np.ndarray]:
        return Search(self._game, self._player).respond(table, seat).actions

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        for row, (actions, position) in enumerate(self._look_up(observations)):
            probabilities[row, actions[position]] = 1
        return probabilities


class _Decisions(NamedTuple):
    """A plan has one decision for each history of a ply that it can meet.

    The responder's previous decision and the position fix a history.
    """

    previous: np.ndarray  # an index into the decisions of the last ply in which the responder moved, or else 0
    positions: np.ndarray
    actions: np.ndarray


class MixtureResponder(_Planner[_Decisions]):
    """This response to a mixture has a best action for each history, which no observation shows.

    So its hidden state is its previous decision. After a move that no policy of the mixture makes, it plays as
    `optimal` does.
    """

    def __init__(self, game: Matchup, player: Player) -> None:
        require_response(game, player)
        super().__init__(game, player, _BYTES_OF_A_MIXTURE_PLAN)
        self._optimal = OptimalMatchup(game)

    def _make_plan(self, table: np.ndarray, seat: int) -> dict[int, _Decisions]:
        graph = Search(self._game, self._player).mixture_graph(table, seat)
        plan = {}
        previous = np.zeros(1, np.int32)  # for each history: the responder's last decision in it
        for depth, (ply, played) in enumerate(zip(self._plies, graph.best_play(), strict=True)):
            # Each played move extends one history, and is itself a history of the next ply.
            previous = previous[played.histories]
            if ply.mover == seat:
                # `played.moves` index the ply's legal moves, in the order of `masks.nonzero()`.
                entries_of_masks = np.flatnonzero(ply.masks)[played.moves]
                positions, actions = np.divmod(entries_of_masks, self._game.n_actions)
                plan[depth] = _Decisions(previous, positions.astype(np.int32), actions.astype(np.int8))
                previous = np.arange(len(previous), dtype=np.int32)  # Each move is a decision of its own.
        return plan

    def initial_state(self, n_games: int) -> HiddenState:
        return (np.zeros(n_games, np.int32),)

    def step(self, observations: np.ndarray, masks: np.ndarray, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        (previous,) = state
        probabilities = np.zeros(masks.shape)
        decided = np.full(len(masks), _OFF_PLAN, np.int32)
        for row, (decisions, position) in enumerate(self._look_up(observations)):
            is_this_history = (decisions.previous == previous[row]) & (decisions.positions == position)
            matches = np.flatnonzero(is_this_history)
            if len(matches):
                decision = matches[0]
                decided[row] = decision
                probabilities[row, decisions.actions[decision]] = 1

        is_off_plan = decided == _OFF_PLAN
        if is_off_plan.any():
            probabilities[is_off_plan] = self._optimal.probabilities(observations[is_off_plan], masks[is_off_plan])
        return probabilities, (decided,)
