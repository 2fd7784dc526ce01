"""The protocols that a user's policy follows, and the bases of our own."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from throwdown_env.core.game import Game

HiddenState = tuple[np.ndarray, ...]  # Each part has one row for each game.
_MASKED_LOGIT = -1e8  # Finite, or entropies and KL terms would be NaN.

# A policy's `style`. From 0 on, it is what the game's kernel `choose` takes to play this policy inside a kernel.
UNIFORM, NOT_COMPILED = -1, -2


class Policy(Protocol):
    """Any object with this method is a policy. It may also have a `view`, such as `{"history": True}`, and a `name`."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Each action's probability in each of N games.

        Args:
            observations: float32 (N, D).
            masks: int8 (N, A), 1 for a legal action.

        Returns:
            (N, A). Each row sums to 1, with no weight on a masked action.
        """


class RecurrentPolicy(Protocol):
    """A policy with a hidden state: an array or list with a row for each game, or a tuple or dict of those."""

    def initial_state(self, n_games: int) -> Any:
        """The hidden state at the start of a game.

        Args:
            n_games: How many rows it must have.

        Returns:
            The hidden state.
        """

    def step(self, observations: np.ndarray, masks: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        """One move in each of N games.

        Args:
            observations: float32 (N, D).
            masks: int8 (N, A), 1 for a legal action.
            state: The hidden state of these games.

        Returns:
            The probabilities (N, A), and the next hidden state.
        """


class Mixture:
    """An AGENT that draws one of its members for each game and seat. `mixture` makes one.

    Attributes:
        members: AGENTs. Once the mixture has been looked up for a game, each is a `Player`.
        weights: A member's chance is its share of their sum.
        name: What results call it.
        view: The one that the members share. It is known once they are players.
    """

    def __init__(self, members: Iterable[Any], weights: Iterable[float]) -> None:
        """A member that is a mixture itself is replaced by its own members, which share its weight."""
        self.members: list[Any] = []
        self.weights: list[float] = []
        self.name = "mixture"
        self.view: dict[str, bool] = {}
        for member, weight in zip(members, weights, strict=True):
            if isinstance(member, Mixture):
                total = sum(member.weights)
                self.members += member.members
                self.weights += [weight * (each / total) for each in member.weights]
            else:
                self.members.append(member)
                self.weights.append(weight)

    def __repr__(self) -> str:
        return f"<mixture with the weights {self.weights}>"


class Lookup(NamedTuple):
    """How a policy of ours moves inside a kernel. A test must show that it draws as the policy does.

    Attributes:
        kernel: Inlined: `(setup, tables, state, mask, room, weights, drawn)` returns the move for a fraction `drawn`,
            or `NONE` to have the policy asked. It may keep notes in `room`, whose first entry is 0 for a new game.
        tables: Packed.
    """

    kernel: Any
    tables: Any


class BuiltinPolicy:
    """Either kind of policy. It gets observations in the game's own dtype, and its probabilities are not checked."""

    runs_user_code = False
    style = NOT_COMPILED

    @property
    def view(self) -> dict[str, bool]:
        return {}

    def lookup(self, game: Game, n_games: int, observe: Any) -> Lookup | None:
        """For a batch of `n_games`, if it has one. `observe` is the game's kernel."""
        return None


class LibraryPolicy(ABC):
    """A library's model, from its adapter. It keeps nothing between two calls."""

    @abstractmethod
    def require_fit(self, game: Game) -> None:
        """Refuse a game whose observations are not those that the model was trained on."""


class UniformPolicy(BuiltinPolicy):
    style = UNIFORM

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks / masks.sum(1, keepdims=True)


class OptimalPolicy(BuiltinPolicy, ABC):
    exploitability = 0.0  # as its solver found it

    def __init__(self, game: Game) -> None:
        self.reward = getattr(game, "reward", None)

    @abstractmethod
    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray: ...


def masked_logits(logits: Any, masks: Any) -> Any:
    """For training, on torch tensors: logits whose softmax leaves the masked actions out."""
    return logits.masked_fill(masks == 0, _MASKED_LOGIT)
