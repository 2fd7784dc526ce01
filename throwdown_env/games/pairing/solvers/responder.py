"""The best response as an agent."""

import numpy as np

from throwdown_env.core.policy import BuiltinPolicy
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.batched_pickers import BatchedPicker
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.optimal import OptimalOpen, settle_last_pairings
from throwdown_env.games.pairing.solvers.plan import Plan, moves_by_action
from throwdown_env.games.pairing.solvers.rows import known_rows


class Responder(BuiltinPolicy):
    """It follows its plan. Where that ends, it plays as `perfect` does, or else as `thrifty`.

    A plan ends after a move that its target never makes. It also leaves out what needs no plan: the last pairing, and
    a game that `perfect` is sure to win.
    """

    is_deterministic = ignores_slots = True

    def __init__(self, game: Pairing, name: str, plan: Plan, perfect: OptimalOpen | None) -> None:
        self._game, self.name, self._plan = game.in_view(self.view), name, plan
        self._otherwise = perfect or BatchedPicker(game, "thrifty")

    @property
    def view(self) -> dict[str, bool]:
        return {"history": True}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        game, (observations, masks) = self._game, self._checked(np.asarray(observations), np.asarray(masks))
        rows, weights = known_rows(game, observations), np.zeros(masks.shape)
        planned = (moves_by_action(game, rows) == self._plan.moves_at(rows)[:, None]) & (masks != 0)
        weights[np.arange(len(rows)), planned.argmax(1)] = planned.any(1)
        settle_last_pairings(game, rows, weights)
        rest = np.flatnonzero(~weights.any(1))
        if len(rest):
            weights[rest] = self._otherwise.probabilities(observations[rest], masks[rest])
        return weights

    def _checked(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Users hold this policy themselves, and may hand it anything."""
        size, n_actions = self._game.layout.size, self._game.n_actions
        if observations.shape[1:] != (size,) or masks.shape != (len(observations), n_actions):
            raise InputError(
                f"{self.name} was made for {self._game.name} with history=true, so it takes observations (N, {size}) "
                f"and masks (N, {n_actions}), not {observations.shape} and {masks.shape}"
            )
        return np.ascontiguousarray(observations != 0).view(np.uint8), np.ascontiguousarray(masks != 0).view(np.int8)
