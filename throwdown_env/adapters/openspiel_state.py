"""Our games as OpenSpiel states. Chance lays the pieces and cards; every move is made by our own rules."""

from functools import lru_cache
from math import comb
from typing import Any

import numpy as np
import pyspiel

from throwdown_env.compiled import entry_point
from throwdown_env.engine.table import Table
from throwdown_env.errors import InputError
from throwdown_env.games.base import MOVER, OVER, Game
from throwdown_env.games.memory import state as memory_columns
from throwdown_env.games.pairing.state import HANDS
from throwdown_env.games.presets import resolve_game

Outcomes = list[tuple[int, float]]


class _Kernels:
    def __init__(self, name: str) -> None:
        self.game: Any = resolve_game(name)
        game, table = self.game, Table(self.game, 1)
        table.deal(table.all_games)
        self.first_row, self.first_mask = table.states[0], table.masks[0]
        self.move = entry_point(game.rules.move, game.setup, self.first_row, self.first_mask, np.zeros(1), 0)
        self.observe = entry_point(game.sight.observe, game.offsets, self.first_row, 0, np.zeros(1, np.float32))


# States hold only the game's name, as OpenSpiel copies and pickles all that they hold.
_kernels = lru_cache(maxsize=64)(_Kernels)


class GameState(pyspiel.State):
    def __init__(self, spiel_game: Any, name: str) -> None:
        super().__init__(spiel_game)
        self._name = name
        kernels = _kernels(name)
        self._row, self._mask = kernels.first_row.copy(), kernels.first_mask.copy()
        self._paid = np.zeros((2, kernels.game.n_seats))  # by the last move, and in all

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
        return pyspiel.PlayerId.TERMINAL if self._row[OVER] else self._row.item(MOVER)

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
        kernels, payout = _kernels(self._name), self._paid[0]
        payout.fill(0)
        kernels.move(kernels.game.setup, self._row, self._mask, payout, action)
        self._paid[1] += payout

    def rewards(self) -> list[float]:
        return self._paid[0].tolist()

    def returns(self) -> list[float]:
        return self._paid[1].tolist()

    def seen_by(self, seat: int, view: Game) -> np.ndarray:
        observation = np.zeros(view.layout.size, np.float32)
        _kernels(self._name).observe(view.offsets, self._row, seat, observation)
        return observation

    def __str__(self) -> str:
        return " ".join(map(str, self._row.tolist()))


class PairingState(GameState):
    """Chance deals piece by piece. A sorted hand is dealt in rising order, so each deal has one history."""

    def __init__(self, spiel_game: Any, name: str) -> None:
        super().__init__(spiel_game, name)
        self._n_undealt = 0 if self._game.hands else 2 * self._game.n_pieces

    def _awaits_chance(self) -> bool:
        return self._n_undealt > 0

    def chance_outcomes(self) -> Outcomes:
        n, deck = self._game.n_pieces, self._game.deck_size
        place = 2 * n - self._n_undealt
        held = self._row[HANDS + place - place % n : HANDS + place].tolist()
        if self._game.shuffle:
            return [(rank, 1 / (deck - len(held))) for rank in range(deck) if rank not in held]
        lowest, wanted = max(held, default=-1) + 1, n - len(held)
        hands = comb(deck - lowest, wanted)
        return [(rank, comb(deck - rank - 1, wanted - 1) / hands) for rank in range(lowest, deck - wanted + 1)]

    def _apply_outcome(self, outcome: int) -> None:
        self._row[HANDS + 2 * self._game.n_pieces - self._n_undealt] = outcome
        self._n_undealt -= 1

    def seen_by(self, seat: int, view: Game) -> np.ndarray:
        return np.zeros(view.layout.size, np.float32) if self._n_undealt else super().seen_by(seat, view)

    def information(self, seat: int) -> str:
        return marks(seat, self.seen_by(seat, self._game.views[True,]))

    def _action_to_string(self, player: int, action: int) -> str:
        if player == pyspiel.PlayerId.CHANCE:
            return f"deal {action + 1}"
        n = self._game.n_pieces
        return f"reveal slot {action}" if action < n else f"pair with the {('first', 'second')[action - n]}"

    def enter(self, observation: np.ndarray) -> None:
        """Replay a history view. Pieces that it hides are filled in, which changes nothing that the seat knows."""
        game = self._game
        parts = game.views[True,].layout.split(observation)
        seat, reveals = int(parts["seat"].argmax()), parts["reveals"].nonzero()[1].tolist()
        other = parts["opponent_revealed"].nonzero()[1].tolist()
        if game.open_hands:
            other += parts["opponent_unrevealed"].nonzero()[1].tolist()
        other += [rank for rank in range(game.deck_size) if rank not in other][: game.n_pieces - len(other)]
        hands = [parts["hand"].argmax(1).tolist(), sorted(other)][:: 1 - 2 * seat]
        for rank in [*hands[0], *hands[1]][: self._n_undealt]:
            self.apply_action(rank)
        own_slots, pairings = iter(parts["revealed_slots"].nonzero()[1]), parts["pairings"].nonzero()[1]
        for order, rank in enumerate(reveals):
            mover = self.current_player()
            hand = self._row[HANDS + mover * game.n_pieces :][: game.n_pieces]
            self.apply_action(int(next(own_slots) if mover == seat else ((hand == rank) & self._mask[:-2]).argmax()))
            if order and order % 2 == 0 and order // 2 <= len(pairings):
                self.apply_action(game.n_pieces + int(pairings[order // 2 - 1]))


class MemoryState(GameState):
    """Chance decides a card when it is first turned, which gives the same game with nothing hidden in the state."""

    def __init__(self, spiel_game: Any, name: str) -> None:
        super().__init__(spiel_game, name)
        game = self._game
        self._needs_starter = game.first_player is None and game.n_seats > 1
        self._turning: int | None = None
        self._unseen = np.full(game.n_pairs, 2)
        self._is_entered = False

    def _awaits_chance(self) -> bool:
        return self._needs_starter or self._turning is not None

    def chance_outcomes(self) -> Outcomes:
        counts = [1] * self._game.n_seats if self._needs_starter else self._unseen.tolist()
        total = sum(counts)
        return [(outcome, count / total) for outcome, count in enumerate(counts) if count]

    def _apply_outcome(self, outcome: int) -> None:
        if self._turning is None:
            self._row[MOVER], self._needs_starter = outcome, False
            return
        cell, self._turning = self._turning, None
        self._row[self._game.columns.layout + cell] = outcome
        self._unseen[outcome] -= 1
        super()._apply_move(cell)

    def _apply_move(self, action: int) -> None:
        if self._row[self._game.columns.shown_at + action]:
            super()._apply_move(action)
        else:
            self._turning, self._paid[0] = action, 0

    def information(self, seat: int) -> str:
        if self._is_entered:
            raise InputError("a Memory observation holds no past, so this policy must play from the observation")
        return f"player_{seat}: {self.history_str()}"

    def _action_to_string(self, player: int, action: int) -> str:
        return f"outcome {action}" if player == pyspiel.PlayerId.CHANCE else f"turn cell {action}"

    def enter(self, observation: np.ndarray) -> None:
        """Lay the table that an observation shows, with seat 0 to move. The state has no history."""
        game, row = self._game, self._row
        parts, at = game.layout.split(observation), game.columns
        row[at.layout : at.shown_at], row[at.shown_at : at.taken_by] = parts["faces"].argmax(1), parts["faces"].max(1)
        row[at.taken_by :], row[game.points_columns] = parts["taken"], parts["points"].argmax(1)
        row[MOVER], row[memory_columns.PAIRS_LEFT] = 0, game.n_pairs - parts["taken"].sum() // 2
        row[memory_columns.FLIPS], row[memory_columns.FIRST_CELL] = (
            2 + parts["face_up"].max(),
            parts["face_up"].argmax(),
        )
        if game.recall:
            row[memory_columns.STALL] = _number(parts["stall"])
        if game.history:
            row[memory_columns.FLIPS] += 256
            row[at.shown_at : at.taken_by] *= row[memory_columns.FLIPS] - _number(parts["age"])
        self._mask[:] = 1 - parts["taken"] - parts["face_up"]
        self._unseen = (2 - parts["faces"].sum(0)).astype(int)
        self._needs_starter, self._is_entered = False, True


def _number(bits: np.ndarray) -> np.ndarray:
    return (bits @ 2.0 ** np.arange(bits.shape[-1])).astype(np.uint32)


def marks(seat: int, observation: np.ndarray) -> str:
    """An observation as text: where its ones lie."""
    return f"player_{seat}: {observation.nonzero()[0].tolist()}"
