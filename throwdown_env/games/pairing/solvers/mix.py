"""Handcrafted agents of which each game draws one, as the target of a search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from throwdown_env.agents.player import Player
from throwdown_env.games.pairing.solvers.target import Target


class Mix(Target):
    """The responder is not told which one it plays. So that is like a hidden hand, and is the hidden state here."""

    def __init__(self, players: Sequence[Player]) -> None:
        super().__init__(players[0])
        self._members = [Target(player) for player in players]
        self.is_deterministic = False
        for name in ("ignores_slots", "ignores_order", "ignores_spent", "only_compares"):
            setattr(self, name, all(getattr(member, name) for member in self._members))

    @property
    def members(self) -> list[Target]:
        return self._members

    def initial_state(self, count: int) -> Any:
        return np.arange(count) % len(self._members)

    def copy_state(self, branches: Any, rows: np.ndarray) -> Any:
        return branches[rows]

    def ask(self, observations: np.ndarray, masks: np.ndarray, branches: Any) -> tuple[np.ndarray, Any]:
        probabilities = np.empty(masks.shape)
        for index, member in enumerate(self._members):
            if len(rows := np.flatnonzero(branches == index)):
                probabilities[rows] = member.ask(observations.take(rows, 0), masks.take(rows, 0), None)[0]
        return probabilities, branches
