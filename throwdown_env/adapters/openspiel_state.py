"""Our games as OpenSpiel states. Chance lays the pieces and cards; every move is made by our own rules."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import pyspiel

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import MOVER, OVER, Game
from throwdown_env.core.kernels.compiling import entry_point
from throwdown_env.core.kernels.loops import kernels_of
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError

Outcomes = list[tuple[int, float]]


class _Kernels:
    def __init__(self, name: str) -> None:
        self.game: Any = resolve_game(name)
        game, batch = self.game, BatchState(self.game, 1)
        batch.deal(batch.all_games)
        self.first_row, self.first_mask = batch.states[0], batch.masks[0]
        self.move = entry_point(kernels_of(game).move, game.setup, self.first_row, self.first_mask, np.zeros(1), 0)
        self.observe = entry_point(kernels_of(game).observe, game.offsets, self.first_row, 0, np.zeros(1, np.float32))


# States hold only the game's name, as OpenSpiel copies and pickles all that they hold.
_kernels = lru_cache(maxsize=64)(_Kernels)


class GameState(pyspiel.State):
    """A game's subclass adds its chance nodes, and says what OpenSpiel must know of it."""

    text_settings: ClassVar[tuple[str, ...]] = ("reward",)  # OpenSpiel takes the others as numbers.
    seat_range: ClassVar[tuple[int, int]]  # over all settings
    has_information_tensor: ClassVar[bool]  # whether the `history` view is an information state

    @staticmethod
    def bounds(game: Any) -> tuple[int, int, int]:
        """The most outcomes of a chance node, the most points, and the most steps."""
        raise NotImplementedError

    @staticmethod
    def has_perfect_information(game: Any) -> bool:
        return True

    def __init__(self, spiel_game: Any, name: str) -> None:
        super().__init__(spiel_game)
        self._name = name
        kernels = _kernels(name)
        self._row, self._mask = kernels.first_row.copy(), kernels.first_mask.copy()
        self._paid = np.zeros(kernels.game.n_seats)

    @property
    def _game(self) -> Any:
        return _kernels(self._name).game

    def _awaits_chance(self) -> bool:
        raise NotImplementedError

    def _apply_outcome(self, outcome: int) -> None:
        raise NotImplementedError

    def information(self, seat: int) -> str:
        """All that the seat has seen and done."""
        raise NotImplementedError

    def current_player(self) -> int:
        if self._awaits_chance():
            return pyspiel.PlayerId.CHANCE
        return pyspiel.PlayerId.TERMINAL if self._row[OVER] else int(self._row[MOVER])

    def is_terminal(self) -> bool:
        return bool(self._row[OVER])

    def _legal_actions(self, player: int) -> list[int]:
        return self._mask.nonzero()[0].tolist()

    def _apply_action(self, action: int) -> None:
        is_chance = self._awaits_chance()
        allowed = [outcome for outcome, _ in self.chance_outcomes()] if is_chance else self._legal_actions(0)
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
        """A state that this player cannot tell from this one, drawn uniformly. A game that hides nothing has one."""
        return self.clone()

    def returns(self) -> list[float]:
        """All is paid at the end, since OpenSpiel's agents read rewards only then and on their own turns."""
        return self._paid.tolist() if self._row[OVER] else [0.0] * len(self._paid)

    def rewards(self) -> list[float]:
        return self.returns()

    def observation_of(self, seat: int, view: Game) -> np.ndarray:
        observation = np.zeros(view.layout.size, np.float32)
        _kernels(self._name).observe(view.offsets, self._row, seat, observation)
        return observation

    def __str__(self) -> str:
        return " ".join(map(str, self._row.tolist()))


def marks(seat: int, observation: np.ndarray) -> str:
    """An observation as text: where its ones lie."""
    return f"player_{seat}: {observation.nonzero()[0].tolist()}"
