"""What each move costs against the best one, from the mover's observation alone. `play --hints` shows it."""

from typing import Protocol

import numpy as np

from throwdown_env.agents.memory_players import IN_KNOWN_PAIR, MATCH, N_KINDS, SINGLE, UNSEEN, cell_kinds
from throwdown_env.agents.optimal import OptimalHidden, OptimalOpen, Parts, last_margins
from throwdown_env.games.base import Game
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.state import FIRST_REVEAL, OPENING
from throwdown_env.solvers.minimax import hands_are_known
from throwdown_env.solvers.move_values import FlipValues, hidden_move_values
from throwdown_env.solvers.subsets import all_subsets


class Adviser(Protocol):
    unit: str  # a template for a cost and its plural s
    tolerance: float  # A smaller cost is within the error of the solver.

    @property
    def view(self) -> dict[str, bool]: ...

    def merits(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(N, A): higher is better. Only differences between legal actions mean anything."""


def costs(adviser: Adviser, observation: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(A,): 0 for a best move, and infinite for a masked one."""
    merits = np.where(mask != 0, adviser.merits(observation[None], mask[None])[0], -np.inf)
    shortfall = merits.max() - merits
    return np.where(shortfall <= adviser.tolerance, 0, shortfall)


class MemoryAdviser:
    tolerance = 1e-9

    def __init__(self, game: Memory) -> None:
        self._game, self._values = game.in_view({"recall": True}), FlipValues(game)
        in_company = "{} pair{} of margin" if game.reward == "margin" else "{} of expected return"
        self.unit = "{} turn{}" if game.n_players == 1 else in_company

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True}

    def merits(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        kinds = cell_kinds(self._game.offsets, observations)
        return np.array([self._by_kind(seen, kind)[kind] for seen, kind in zip(observations, kinds, strict=True)])

    def _by_kind(self, observation: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        values, parts = self._values, self._game.layout.split(observation)
        unseen, singles, paired, matches = np.bincount(kinds, minlength=N_KINDS)[:N_KINDS].tolist()
        is_up, points = int(parts["face_up"].any()), parts["points"].argmax(1).tolist()
        k, p, lead = singles + is_up - matches, paired // 2 + matches, points[0] - points[-1]
        position = u, *_ = (unseen - k) // 2, k, p, lead
        merits = np.zeros(N_KINDS + 1)
        if is_up:
            merits[UNSEEN] = unseen and values.second_unseen(*position, bool(matches))
            merits[[SINGLE, IN_KNOWN_PAIR]] = values.missing(*position)
            merits[MATCH] = matches and values.taking(u, k, p - 1, lead)
        else:
            merits[UNSEEN] = unseen and values.first_unseen(*position)
            merits[SINGLE] = singles and values.best_second(*position, False)
            merits[IN_KNOWN_PAIR] = paired and values.best_second(*position, True)
        return merits


class OpenAdviser(OptimalOpen):
    """In points, whatever the reward: with no chance left, the best margin also gives the best outcome."""

    unit, tolerance = "{} point{} of margin", 0.0

    def _reveal_weights(self, parts: Parts, phase: int, hand: np.ndarray, first: np.ndarray) -> np.ndarray:
        return self.reveal_margins(parts, phase, hand, first)

    def _pairing_weights(self, parts: Parts, hand: np.ndarray) -> np.ndarray:
        return self.pairing_margins(parts, hand)

    def merits(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self._by_action(observations, masks)


class HiddenAdviser(OptimalHidden):
    tolerance = 0.005

    def __init__(self, game: Pairing) -> None:
        super().__init__(game)
        self._values = hidden_move_values(game, self.equilibrium)
        self.unit = "{} of expected return" if game.reward == "win" else "{} point{} of margin"

    def _weights(self, parts: Parts, hand: np.ndarray, level: int) -> np.ndarray:
        return self._values[level][self._place(parts, hand, level)]

    def _reveal_weights(self, parts: Parts, phase: int, hand: np.ndarray, first: np.ndarray) -> np.ndarray:
        held = hand.shape[1]
        if phase == OPENING:
            return self._weights(parts, hand, 0)
        offers, (lower, higher) = np.full((len(hand), held, held), -np.inf), all_subsets(held, 2).T
        values = self._weights(parts, hand, 2 * (self._game.n_pieces - held) + 1) if held > 2 else 0
        offers[:, lower, higher] = offers[:, higher, lower] = values
        return offers.max(2) if phase == FIRST_REVEAL else offers[np.arange(len(hand)), first]

    def _pairing_weights(self, parts: Parts, hand: np.ndarray) -> np.ndarray:
        if hand.shape[1] > 1:
            return super()._pairing_weights(parts, hand)
        points = parts["points"].argmax(2)
        margins = points[:, :1] - points[:, 1:] + last_margins(parts, hand)
        return margins if self.reward == "margin" else np.sign(margins)

    def merits(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self._by_action(observations, masks)


class _NothingToDecide:
    unit, tolerance = "{} of expected return", 0.0

    @property
    def view(self) -> dict[str, bool]:
        return {}

    def merits(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.zeros(masks.shape)


def adviser_for(game: Game) -> Adviser:
    """Raises `TooLargeError` for a game past the solvers."""
    if isinstance(game, Memory):
        return MemoryAdviser(game)
    assert isinstance(game, Pairing)
    if game.n_pieces == 1:
        return _NothingToDecide()
    return OpenAdviser(game) if hands_are_known(game) else HiddenAdviser(game)
