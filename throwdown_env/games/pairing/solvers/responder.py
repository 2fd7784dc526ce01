"""The responder is a best response as a policy, which sees only observations."""

import numpy as np

from throwdown_env.core.policy import BuiltinPolicy
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.agents import BatchedPicker
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers.known_rows import known_rows
from throwdown_env.games.pairing.solvers.optimal import OptimalOpen, settle_last_pairings
from throwdown_env.games.pairing.solvers.plan import Plan, moves_by_action


class Responder(BuiltinPolicy):
    """This policy follows its plan. Where that ends, it plays as `perfect` does, or else as `thrifty`.

    A plan ends after a move that the exploited agent never makes. It also leaves out what needs no plan: the last
    round, except for the order of its own offer if the agent minds that, and a game that `perfect` is sure to win.
    """

    is_deterministic = True
    ignores_slots = True

    def __init__(self, game: Pairing, name: str, plan: Plan, perfect: OptimalOpen | None) -> None:
        self.name = name
        self._game = game.in_view(self.view)
        self._plan = plan
        self._otherwise = BatchedPicker(game, "thrifty") if perfect is None else perfect

    @property
    def view(self) -> dict[str, bool]:
        return {"history": True}

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        game = self._game
        observations, masks = self._checked(np.asarray(observations), np.asarray(masks))
        rows = known_rows(game, observations)

        planned_moves = self._plan.moves_at(rows)
        is_planned = (moves_by_action(game, rows) == planned_moves[:, None]) & (masks != 0)
        first_planned = is_planned.argmax(1)  # Equal pieces share their move.
        weights = np.zeros(masks.shape)
        weights[np.arange(len(rows)), first_planned] = is_planned.any(1)
        settle_last_pairings(game, rows, weights)

        undecided = np.flatnonzero(~weights.any(1))
        if len(undecided):
            weights[undecided] = self._otherwise.probabilities(observations[undecided], masks[undecided])
        return weights

    def _checked(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the arrays as kernels take them. Users hold this policy themselves, and may hand it anything."""
        size = self._game.layout.size
        n_actions = self._game.n_actions
        if observations.shape[1:] != (size,) or masks.shape != (len(observations), n_actions):
            raise InputError(
                f"{self.name} was made for {self._game.name} with history=true, so it takes observations (N, {size}) "
                f"and masks (N, {n_actions}), not {observations.shape} and {masks.shape}"
            )
        return np.ascontiguousarray(observations != 0).view(np.uint8), np.ascontiguousarray(masks != 0).view(np.int8)
