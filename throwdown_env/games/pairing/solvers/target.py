"""The agent that a search finds the best response to."""

from throwdown_env.agents.consistency import QueriedPlayer
from throwdown_env.agents.player import Player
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
