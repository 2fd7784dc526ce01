"""A response as a policy."""

from typing import Any

import numpy as np

from throwdown_env.core.policy import BuiltinPolicy, HiddenState
from throwdown_env.games.memory.game import Memory
from throwdown_env.games.memory.solvers.positions import NO_CARD, STALL, UP, checked, evenly, read_observations
from throwdown_env.games.memory.solvers.recursion import EXPLORE, N_OPTIONS, Grid, Response, options_of


class _Responder(BuiltinPolicy):
    def __init__(self, game: Memory, response: Response) -> None:
        self._game, self._grid, self._response = game.in_view(self.view), Grid(game.n_pairs), response

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True}

    def _play(self, observations: Any, masks: Any, may_be_known: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and whether they are for a first flip of a known card."""
        observations, masks = checked(self._game, self.view, observations, masks)
        positions, kinds = read_observations(self._game, observations)
        index, up = self._grid.index(positions), positions[:, UP]
        first, after_known = np.divmod(self._response.turns[index, positions[:, STALL]], N_OPTIONS)
        second = np.where((first == up) & may_be_known, after_known, self._response.after_new[index, up])
        chosen = masks & (options_of(positions, kinds) == np.where(up == NO_CARD, first, second)[:, None])
        return evenly(np.where(chosen.any(1, keepdims=True), chosen, masks)), (up == NO_CARD) & (first != EXPLORE)


class Responder(_Responder):
    """For a response that was made to need no hidden state."""

    def probabilities(self, observations: Any, masks: Any) -> np.ndarray:
        return self._play(observations, masks, True)[0]


class RecurrentResponder(_Responder):
    """Its hidden state is whether it has just put up a known card. Only then can its turn count as a stall."""

    def initial_state(self, n_games: int) -> HiddenState:
        return (np.zeros(n_games, bool),)

    def step(self, observations: Any, masks: Any, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        probabilities, is_known = self._play(observations, masks, state[0])
        return probabilities, (is_known,)


class DiscreetResponder(RecurrentResponder):
    """Of like known cards it turns the one shown last, so as not to remind an agent that forgets."""

    @property
    def view(self) -> dict[str, bool]:
        return {"recall": True, "history": True}

    def step(self, observations: Any, masks: Any, state: HiddenState) -> tuple[np.ndarray, HiddenState]:
        probabilities, state = super().step(observations, masks, state)
        bits = np.asarray(observations)[:, self._game.layout.span("age")] != 0
        ages = np.where(probabilities > 0, np.packbits(bits, 1, bitorder="little"), np.inf)
        return evenly(ages == ages.min(1, keepdims=True)), state
