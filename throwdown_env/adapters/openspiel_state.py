"""`GameState` is the base of our OpenSpiel states. Chance lays the pieces and cards, and our rules make each move."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyspiel

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError

Outcomes = list[tuple[int, float]]  # of a chance node, each with its probability


class _Kernels:
    """All states of one game share these: its compiled rules, and a dealt row and mask to start from."""

    def __init__(self, name: str) -> None:
        game = resolve_game(name)
        batch = BatchState(game, 1)
        batch.deal(batch.all_games)
        self.game = game
        self.first_row = batch.states[0]
        self.first_mask = batch.masks[0]
        # An entry point is compiled for the types of these example arguments.
        kernels = kernels_of(game)
        self.move = entry_point(kernels.move, game.setup, self.first_row, self.first_mask, np.zeros(1), 0)
        self.observe = entry_point(kernels.observe, game.offsets, self.first_row, 0, np.zeros(1, np.float32))


# States hold only the game's name, as OpenSpiel copies and pickles all that they hold.
_kernels = lru_cache(maxsize=64)(_Kernels)


class Bounds(NamedTuple):
    """OpenSpiel must know these limits of a game beforehand."""

    most_outcomes: int  # of a chance node
    most_points: int
    most_steps: int


class GameState(pyspiel.State):
    """A game's subclass adds its chance nodes, and says what OpenSpiel must know of it."""

    text_settings: ClassVar[tuple[str, ...]] = ("reward",)  # OpenSpiel takes the others as numbers.
    seat_range: ClassVar[tuple[int, int]]  # the fewest and the most seats, over all settings
    has_information_tensor: ClassVar[bool]  # whether the `history` view is an information state

    @staticmethod
    def bounds(game: Any) -> Bounds:
        raise NotImplementedError

    @staticmethod
    def has_perfect_information(game: Any) -> bool:
        return True

    def __init__(self, spiel_game: pyspiel.Game, name: str) -> None:
        super().__init__(spiel_game)
        self._name = name
        kernels = _kernels(name)
        self._row = kernels.first_row.copy()
        self._mask = kernels.first_mask.copy()
        self._paid = np.zeros(kernels.game.n_seats)  # each seat's rewards so far

    @property
    def _game(self) -> Any:
        """This is our `Game`, of the class that a subclass knows."""
        return _kernels(self._name).game

    def _awaits_chance(self) -> bool:
        raise NotImplementedError

    def _apply_outcome(self, outcome: int) -> None:
        raise NotImplementedError

    def information(self, seat: int) -> str:
        """Return the seat's information state: all that it has seen and done."""
        raise NotImplementedError

    def enter(self, observation: np.ndarray) -> None:
        """Make this new state one in which the seat to move has this observation."""
        raise NotImplementedError

    def current_player(self) -> int:
        if self._awaits_chance():
            return pyspiel.PlayerId.CHANCE
        if self._row[OVER]:
            return pyspiel.PlayerId.TERMINAL
        return int(self._row[MOVER])

    def is_terminal(self) -> bool:
        return bool(self._row[OVER])

    def _legal_actions(self, player: int) -> list[int]:
        return self._mask.nonzero()[0].tolist()

    def _apply_action(self, action: int) -> None:
        is_chance = self._awaits_chance()
        if is_chance:
            allowed = [outcome for outcome, _ in self.chance_outcomes()]
        else:
            allowed = self._legal_actions(player=0)  # It is the mover's mask, whoever asks.
        if action not in allowed:  # OpenSpiel does not check, and neither do the kernels.
            raise InputError(f"action {action} is illegal here; the legal actions are {allowed}")
        if is_chance:
            self._apply_outcome(action)
        else:
            self._apply_move(action)

    def _apply_move(self, action: int) -> None:
        kernels = _kernels(self._name)
        kernels.move(kernels.game.setup, self._row, self._mask, self._paid, action)

    def resample_from_infostate(self, player_id: int, probability_sampler: Callable[[], float]) -> "GameState":
        """Draw uniformly a state that this player cannot tell from this one.

        By default nothing is hidden, so that is a copy. A game that hides something overrides this.
        """
        return self.clone()

    def returns(self) -> list[float]:
        """Pay all at the end, since OpenSpiel's agents read rewards only then and on their own turns."""
        if self._row[OVER]:
            return self._paid.tolist()
        return [0.0] * len(self._paid)

    def rewards(self) -> list[float]:
        return self.returns()

    def observation_of(self, seat: int, view: Game) -> np.ndarray:
        observation = np.zeros(view.layout.size, np.float32)
        _kernels(self._name).observe(view.offsets, self._row, seat, observation)
        return observation

    def __str__(self) -> str:
        return " ".join(map(str, self._row.tolist()))


def observation_as_text(seat: int, observation: np.ndarray) -> str:
    """Write an observation as text, which says where its ones lie."""
    return f"player_{seat}: {observation.nonzero()[0].tolist()}"
