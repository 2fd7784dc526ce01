"""The agent that a search finds the best response to."""

from typing import Any

import numpy as np

from throwdown_env.agents.queried import QueriedPlayer
from throwdown_env.core.player import Player
from throwdown_env.core.policy import UniformPolicy
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.own_picker import PickerPolicy


def _declares(player: Player, shortcut: str) -> bool:
    if isinstance(player.policy, UniformPolicy):
        return True
    return player.is_trusted and getattr(player.policy, shortcut, False)


class Member(QueriedPlayer):
    """One policy that the responder may face.

    Attributes:
        observed: The view that it is asked in.
        is_deterministic: It gives one action all the weight.
    """

    def __init__(self, player: Player) -> None:
        assert isinstance(player.observed, Pairing)
        self.observed = player.observed
        if player.is_trusted and not player.view:  # It would not read the history.
            self.observed = self.observed.without_history
        self.is_deterministic = player.is_trusted and getattr(player.policy, "is_deterministic", False)
        if isinstance(player.policy, PickerPolicy):
            checked = player.policy.checked_for_determinism()
            player = player.with_policy(checked, player.game)
            self.is_deterministic = True
        super().__init__(player)


class Target:
    """The members of a mixture, or any other agent as the only member.

    The responder is not told which member it plays, so that is like a hidden hand.

    A built-in policy may declare the last four attributes, which shorten the search. False is always safe. They hold
    for a mixture if they hold for all its members.

    Attributes:
        weights: A member's chance is its share of their sum.
        observed: A view in which every member can be asked.
        is_stateful: The only member has a hidden state.
        ignores_slots: It plays by value, wherever its pieces lie.
        ignores_order: It does not care which of the opponent's two pieces came first.
        ignores_spent: With open hands, it minds neither the opponent's spent pieces, nor points beyond the lead.
        only_compares: It minds only which pieces beat which, not their values.
    """

    def __init__(self, player: Player) -> None:
        players = player.members_or_self
        self.members = [Member(each) for each in players]
        self.is_mixture = len(players) > 1
        self.weights = np.array(player.weights) if self.is_mixture else np.ones(1)
        self.observed = max((member.observed for member in self.members), key=lambda view: view.history)
        self.is_stateful = players[0].is_stateful
        self.is_deterministic = self.members[0].is_deterministic and not self.is_mixture
        self.ignores_slots = all(_declares(each, "ignores_slots") for each in players)
        self.ignores_order = all(_declares(each, "ignores_order") for each in players)
        self.ignores_spent = all(_declares(each, "ignores_spent") for each in players)
        self.only_compares = all(_declares(each, "only_compares") for each in players)

    def initial_state(self, count: int) -> Any:
        """Return the hidden state of `count` new lines of play. A mixture's members take the lines in turn."""
        if self.is_mixture:
            return np.arange(count) % len(self.members)
        return self.members[0].initial_state(count)

    def copy_state(self, state: Any, rows: np.ndarray) -> Any:
        if self.is_mixture:
            return state[rows]
        return self.members[0].copy_state(state, rows)

    def ask(self, observations: np.ndarray, masks: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        """Return the probabilities in these lines of play, and their next hidden state."""
        if not self.is_mixture:
            return self.members[0].ask(observations, masks, state)
        probabilities = np.empty(masks.shape)
        for index in np.unique(state).tolist():
            rows = np.flatnonzero(state == index)
            probabilities[rows], _ = self.members[index].ask(observations.take(rows, 0), masks.take(rows, 0), None)
        return probabilities, state

    def finish(self) -> None:
        for member in self.members:
            member.finish()
