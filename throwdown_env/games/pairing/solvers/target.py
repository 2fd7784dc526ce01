"""The agent that a search finds the best response to, or a mix of agents."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from throwdown_env.agents.consistency import QueriedPlayer
from throwdown_env.core.player import Player
from throwdown_env.core.policy import UniformPolicy
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.own_picker import PickerPolicy


class Target(QueriedPlayer):
    """A built-in policy may declare what shortens the search. False is always safe.

    Attributes:
        is_deterministic: It gives one action all the weight.
        ignores_slots: It plays by value, wherever its pieces lie.
        ignores_order: It does not care which of the opponent's two pieces came first.
        ignores_spent: With open hands, it minds neither the opponent's spent pieces, nor points beyond the lead.
        only_compares: It minds only which pieces beat which, not their values.
    """

    def __init__(self, player: Player) -> None:
        super().__init__(player)
        assert isinstance(player.observed, Pairing)
        self.observed, self.is_stateful = player.observed, player.is_stateful
        known = player.policy if player.is_builtin else None
        self.ignores_slots, self.ignores_order, self.ignores_spent, self.only_compares = (
            isinstance(known, UniformPolicy) or getattr(known, name, False)
            for name in ("ignores_slots", "ignores_order", "ignores_spent", "only_compares")
        )
        self.is_deterministic = getattr(known, "is_deterministic", False)
        if isinstance(known, PickerPolicy):
            player.policy, self.is_deterministic = known.checked_for_determinism(), True
        if known and not player.view:  # It would not read the history.
            self.observed = self.observed.without_history

    @property
    def members(self) -> "list[Target]":
        """The agents of which each game draws one."""
        return [self]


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
