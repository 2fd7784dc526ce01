"""This module finds the exact best response to an agent on one table, by backward induction (expectimax).

The agent is asked for its probabilities in every position in which it moves. Then the values go back from the last ply
to the first: the expectation where the agent moves, and the maximum where the responder does. The minimax searches do
not serve here, since an agent can err anywhere, and may do so by what it sees of the earlier pairings.

Against a mixture, the moves so far tell which of its policies plays. Each policy is asked in the same way, and
`reveals/mixture_graph.py` then searches the histories.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.agents.queried import QueriedPlayer
from throwdown_env.core.player import Player
from throwdown_env.core.policy import UniformPolicy
from throwdown_env.core.solving import TooLargeError
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.matchup.solvers.oracle import exact_observations
from throwdown_env.games.matchup.solvers.positions import (
    ROWS_AT_ONCE,
    Detail,
    Ply,
    count_positions,
    in_parts,
    on_table,
    play_all_moves,
    plies_of,
)
from throwdown_env.games.reveals import PAIRING
from throwdown_env.games.reveals.mixture_graph import END, Layer, MixtureGraph
from throwdown_env.games.teams.choosing import first_of_the_best
from throwdown_env.support.progress import report

_MOST_POSITIONS = 2_500_000


def detail_for(game: Matchup, player: Player) -> Detail:
    """Return the least detail that tells apart all positions in which the agent, or the reward, may differ."""
    if player.members:
        return max(detail_for(game, policy) for policy in player.members)
    if player.is_stateful:
        return Detail.MOVES
    is_uniform = isinstance(player.policy, UniformPolicy)
    ignores_pairings = player.is_trusted and getattr(player.policy, "ignores_pairings", False)
    if game.reward == "margin" and (is_uniform or ignores_pairings):
        return Detail.STATUSES
    return Detail.PAIRINGS


def require_response(game: Matchup, player: Player) -> None:
    """Refuse teams that are too large for an exact best response to this agent."""
    # Against a mixture, the policies are asked about merged positions. But the search is over all orders of the
    # moves, since those tell which policy plays.
    searched = Detail.MOVES if player.members else detail_for(game, player)
    if count_positions(game.n_pieces, searched) <= _MOST_POSITIONS:
        return
    limit = max(n for n in range(1, game.n_pieces) if count_positions(n, searched) <= _MOST_POSITIONS)
    raise TooLargeError(
        f"{game.n_pieces} members in a team are too many for an exact best response to {player.name}: "
        f"the limit is {limit}",
        "`throwdown analyze` gives its loss to perfect play",
    )


def count_positions_against(game: Matchup, player: Player) -> int:
    """Count the positions of one table on which each of the agent's policies is searched, or refuse the agent."""
    require_response(game, player)
    return count_positions(game.n_pieces, detail_for(game, player))


class Response(NamedTuple):
    """This is the best response to a single policy, from one seat on one table."""

    value: float
    actions: dict[int, np.ndarray]  # by the depth of each ply in which it moves: its action in each position


class Search:
    """This search finds best responses to one agent. It asks the agent through `QueriedPlayer`.

    Tables are from the side of `player_0`, and `seat` is the responder's.
    """

    def __init__(self, game: Matchup, player: Player) -> None:
        require_response(game, player)
        self._game = game
        self._player = player
        self._detail = detail_for(game, player)
        self._policies = [QueriedPlayer(policy) for policy in player.members_or_self]

    @property
    def _plies(self) -> list[Ply]:
        return plies_of(self._game.n_pieces, self._game.first_player, self._detail)

    def value(self, table: np.ndarray, seat: int) -> float:
        """Return what the best response wins."""
        if self._player.members:
            return self.mixture_graph(table, seat).root_values().item()
        return self.respond(table, seat).value

    def respond(self, table: np.ndarray, seat: int) -> Response:
        """Find the best response to an agent that is no mixture."""
        plies = self._plies
        (policy,) = self._policies
        answers = self._ask(policy, table, 1 - seat)
        best_actions = {}
        values = np.empty(0)  # of the positions in the ply that was searched last
        for depth in reversed(range(len(plies))):
            ply = plies[depth]
            move_values = self._rewards(depth, table, seat)
            if depth < len(plies) - 1:
                move_values += values[ply.children]
            action_values = np.zeros(ply.masks.shape)
            action_values[ply.masks != 0] = move_values

            if ply.mover == seat:
                probabilities = first_of_the_best(action_values, ply.masks, tolerance=0)
                best_actions[depth] = probabilities.argmax(1).astype(np.int8)
            else:
                probabilities = answers.pop(depth)
            values = np.einsum("na,na->n", probabilities, action_values)
        return Response(values.item(), best_actions)

    def mixture_graph(self, table: np.ndarray, seat: int) -> MixtureGraph:
        """Ask each policy of a mixture about every position, and return the graph on which to respond."""
        plies = self._plies
        answers_by_policy = [self._ask(policy, table, 1 - seat) for policy in self._policies]
        layers = []
        for depth, ply in enumerate(plies):
            parents, actions = ply.masks.nonzero()
            is_last = depth == len(plies) - 1
            children = np.full(len(parents), END) if is_last else ply.children
            probabilities = None
            if ply.mover != seat:
                by_policy = [answers[depth][parents, actions] for answers in answers_by_policy]
                probabilities = np.stack(by_policy, 1)
            layers.append(Layer(parents, children, self._rewards(depth, table, seat), probabilities))
        return MixtureGraph(layers, np.array(self._player.weights))

    def _ask(self, policy: QueriedPlayer, table: np.ndarray, its_seat: int) -> dict[int, np.ndarray]:
        """Return a policy's probabilities (positions, A), by the depth of each ply in which it moves."""
        plies = self._plies
        answers = {}
        hidden_states = policy.initial_state(1)  # one for each position, or None
        for depth, ply in enumerate(plies):
            if ply.mover == its_seat:
                # `ask` takes and returns the hidden states of a whole ply, so such a policy gets it in one part.
                at_once = ROWS_AT_ONCE if hidden_states is None else len(ply.rows)
                parts = []
                for part in in_parts(len(ply.rows), at_once):
                    states = on_table(self._game, ply.rows[part], table)
                    observations = exact_observations(self._game, states).astype(np.float32)
                    probabilities, hidden_states = policy.ask(observations, ply.masks[part], hidden_states)
                    parts.append(probabilities)
                    report("finding the best response", depth / len(plies))
                answers[depth] = np.concatenate(parts)
            if hidden_states is not None and depth < len(plies) - 1:
                parents, _ = ply.masks.nonzero()  # Nothing is merged, so each move leads to a position of its own.
                hidden_states = policy.copy_state(hidden_states, parents)
        policy.finish()
        return answers

    def _rewards(self, depth: int, table: np.ndarray, seat: int) -> np.ndarray:
        """Return what each legal move of a ply pays the seat."""
        plies = self._plies
        ply = plies[depth]
        is_last = depth == len(plies) - 1
        pays_a_margin = ply.phase == PAIRING and self._game.reward == "margin"
        if not is_last and not pays_a_margin:
            return np.zeros(len(ply.children))
        parts = []
        for part in in_parts(len(ply.rows)):
            outcomes = play_all_moves(self._game, ply.rows[part], ply.masks[part], table)
            parts.append(outcomes.rewards[:, seat])
        return np.concatenate(parts)
