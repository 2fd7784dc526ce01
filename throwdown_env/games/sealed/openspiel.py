"""This module makes the sealed game on a fixed table an OpenSpiel state. It has no chance nodes."""

from collections.abc import Callable

import numpy as np
import pyspiel

from throwdown_env.adapters.openspiel_state import Bounds, GameState
from throwdown_env.core.engine.states import States, rows_of, sample_states
from throwdown_env.errors import InputError
from throwdown_env.games.sealed.game import (
    DEFENDING,
    FIRST_ATTACKING,
    MEETING,
    N_PHASES,
    PHASE,
    SECOND_ATTACKING,
    Sealed,
    round_sizes,
)
from throwdown_env.games.teams.members import label

_STEPS_IN_A_ROUND = 2 * N_PHASES


def _as_shown(choices: list[int], n_phases_done: int) -> list[int]:
    """Return what the other seat is shown of one seat's choices in a round, which are listed by phase."""
    defender = choices[:FIRST_ATTACKING] if n_phases_done > DEFENDING else []
    if n_phases_done <= SECOND_ATTACKING:
        return defender
    attackers = sorted(choices[FIRST_ATTACKING:MEETING])
    return [*defender, *attackers, *choices[MEETING:n_phases_done]]


class SealedState(GameState):
    """The seats move in turn, and a seat's information state leaves out what is sealed."""

    text_settings = ("matrix", "reward")
    seat_range = (2, 2)
    has_information_tensor = False

    @staticmethod
    def bounds(game: Sealed) -> Bounds:
        if game.matrix is None:
            raise InputError(
                f"{game.name} draws its tables, and OpenSpiel gets the sealed game only on a fixed one. "
                "Set matrix, or take sealed-six"
            )
        n_rounds = len(round_sizes(game.n_pieces))
        return Bounds(most_outcomes=0, most_points=game.n_pieces, most_steps=_STEPS_IN_A_ROUND * n_rounds)

    @staticmethod
    def has_perfect_information(game: Sealed) -> bool:
        return False

    def __init__(self, spiel_game: pyspiel.Game, name: str) -> None:
        super().__init__(spiel_game, name)
        self._is_entered = False  # `enter` sets a position for a policy that is given only an observation.

    def _awaits_chance(self) -> bool:
        return False

    def _rounds(self) -> list[list[int]]:
        """Return the moves so far, round by round."""
        if self._is_entered:
            raise InputError("a sealed observation holds no past, so this policy must play from the observation")
        moves = self.history()
        return [moves[start : start + _STEPS_IN_A_ROUND] for start in range(0, len(moves), _STEPS_IN_A_ROUND)]

    def information(self, seat: int) -> str:
        other = 1 - seat
        rounds = []
        for moves in self._rounds():
            shown = _as_shown(moves[other::2], n_phases_done=len(moves) // 2)
            rounds.append(f"chose {moves[seat::2]}, saw {shown}")
        return f"player_{seat} after {len(self.history())} moves: {'; '.join(rounds)}"

    def resample_from_infostate(self, player_id: int, probability_sampler: Callable[[], float]) -> GameState:
        """Replay the game with the other seat's secrets drawn anew, among them the order of its attackers."""
        generator = np.random.default_rng(int(probability_sampler() * 2**53))
        other = 1 - player_id
        states = States(self._game, self._row[None], self._mask[None])
        resampled = states.resample(player_id, int(generator.integers(2**53)))
        rows, _ = rows_of(resampled, self._game)
        drawn = self._game.choices(rows[0])[:, other].astype(int).tolist()
        twin = self.get_game().new_initial_state()
        for moves in self._rounds():
            choices = moves[other::2]
            if len(moves) < _STEPS_IN_A_ROUND:
                choices = drawn[: len(choices)]
            if len(choices) > SECOND_ATTACKING:
                choices[FIRST_ATTACKING:MEETING] = generator.permutation(choices[FIRST_ATTACKING:MEETING]).tolist()
            moves[other::2] = choices
            for move in moves:
                twin.apply_action(move)
        return twin

    def _action_to_string(self, player: int, action: int) -> str:
        if self._row[PHASE] == MEETING:
            return f"meet {label(1 - player, action)}"
        return f"put up {label(player, action)}"

    def enter(self, observation: np.ndarray) -> None:
        """Lay a position that fits an observation. The state has no history."""
        rows, masks = rows_of(sample_states(self._game, observation), self._game)
        self._row[:] = rows[0]
        self._mask[:] = masks[0]
        self._is_entered = True
