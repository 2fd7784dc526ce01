"""A policy maps observations and masks to probabilities. Here are the protocols for users, and the bases of ours."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from throwdown_env.core.game import Game

if TYPE_CHECKING:
    import torch

HiddenState = tuple[np.ndarray, ...]  # That of our own policies. Each part has one row for each game.
_MASKED_LOGIT = -1e8  # Finite, or entropies and KL terms would be NaN.

# An opponent moves in one of three ways: by its `style`, inside the kernels that step the games; by a `Lookup`, in a
# kernel of its own; or by being asked, in Python. A style from 0 on numbers a handcrafted agent that is compiled into
# `Rules.choose`. These are the other two styles.
UNIFORM = -1
NOT_COMPILED = -2


class Policy(Protocol):
    """Any object with this method is a policy. It may also have a `view`, such as `{"history": True}`, and a `name`."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return each action's probability in each of N games.

        Args:
            observations: float32 (N, D).
            masks: int8 (N, A), 1 for a legal action.

        Returns:
            (N, A). Each row sums to 1, with no weight on a masked action.
        """


class RecurrentPolicy(Protocol):
    """This policy has a hidden state: an array or list with a row for each game, or a tuple or dict of those."""

    def initial_state(self, n_games: int) -> Any:
        """Return the hidden state at the start of a game.

        Args:
            n_games: How many rows it must have.

        Returns:
            An array or list with `n_games` rows, or a tuple or dict of those.
        """

    def step(self, observations: np.ndarray, masks: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        """Answer for one move in each of N games.

        Args:
            observations: float32 (N, D).
            masks: int8 (N, A), 1 for a legal action.
            state: The hidden state of these games.

        Returns:
            The probabilities (N, A), and the next hidden state.
        """


def is_recurrent(policy: object) -> bool:
    """Tell whether an object or a class has the methods of `RecurrentPolicy`."""
    return hasattr(policy, "initial_state") and hasattr(policy, "step")


class Mixture:
    """This AGENT draws one of its members for each game and seat. `mixture` makes one.

    A member that is a mixture itself is replaced by its own members, which share its weight.

    Attributes:
        members: AGENTs. Once the mixture has been looked up for a game, each is a `Player` without a hidden state.
        weights: A member's chance is its share of their sum.
        name: What results call it.
        view: The one that the members share. It is known once they are players.
    """

    def __init__(self, members: Iterable[object], weights: Iterable[float]) -> None:
        self.members: list[object] = []
        self.weights: list[float] = []
        self.name = "mixture"
        self.view: dict[str, bool] = {}
        for member, weight in zip(members, weights, strict=True):
            if isinstance(member, Mixture):
                total = sum(member.weights)
                self.members += member.members
                self.weights += [weight * (inner_weight / total) for inner_weight in member.weights]
            else:
                self.members.append(member)
                self.weights.append(weight)

    def __repr__(self) -> str:
        return f"<mixture with the weights {self.weights}>"


class Lookup(NamedTuple):
    """A lookup lets a policy of ours move inside a kernel, by reading a table or by running a small network.

    A test must show that it draws as the policy does.

    Attributes:
        kernel: Inlined: `(setup, tables, state, mask, hidden_state, notes, weights, drawn)` returns the move for a
            fraction `drawn`, or `NONE` to have the policy asked. A recurrent policy's `hidden_state` must be one
            float32 array, and the kernel gets the mover's row of it. It may keep `notes` from move to move:
            `state_width` int64, which are stale if the first is 0. `weights` is room for a float64 for each action.
        tables: What the kernel reads, as `pack` returns it.
        has_room: Whether the kernel also writes into `tables`, so that only one thread may run it.
    """

    kernel: Callable[..., int]
    tables: object
    has_room: bool = False


class TrustedPolicy:
    """The package wrote this policy's methods, so its answers are not checked.

    It is a `Policy` or a `RecurrentPolicy`. It gets observations in the game's own dtype, and must not change them.

    Attributes:
        runs_user_code: Whether it may call a user's code, as the policy around a picker does. That code can fail in
            the middle of a step, or answer differently each time.
        style: How the game's kernel `choose` plays it, if it can.
    """

    runs_user_code = True
    style = NOT_COMPILED

    @property
    def view(self) -> dict[str, bool]:
        """The flags of the view that it needs."""
        return {}

    def lookup(self, game: Game, n_games: int) -> Lookup | None:
        """Return its lookup for a batch of `n_games`, if it has one."""
        return None


class BuiltinPolicy(TrustedPolicy):
    """This policy is the package's own through and through: handcrafted, trained or from a solver."""

    runs_user_code = False


class UniformPolicy(BuiltinPolicy):
    """The agent `random` gives all legal actions the same probability."""

    style = UNIFORM

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks / masks.sum(1, keepdims=True)


class OptimalPolicy(BuiltinPolicy, ABC):
    """The agent `optimal` plays perfectly for one reward.

    Attributes:
        reward: The setting `reward` of the game that it was solved for, if that game has one.
        exploitability: As its solver found it.
    """

    exploitability = 0.0

    def __init__(self, game: Game) -> None:
        self.reward = getattr(game, "reward", None)

    @abstractmethod
    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray: ...

    def adapted_to(self, game: Game) -> "OptimalPolicy":
        """Return the perfect policy for a game with the same essential settings. It may depend on the others too."""
        return self


class LibraryPolicy(ABC):
    """An adapter makes this policy of another library's model, such as SB3's. It keeps nothing between two calls."""

    @abstractmethod
    def require_fit(self, game: Game) -> None:
        """Refuse a game whose observations are not those that the model was trained on."""


def masked_logits(logits: "torch.Tensor", masks: "torch.Tensor") -> "torch.Tensor":
    """Return logits whose softmax leaves the masked actions out, for training."""
    return logits.masked_fill(masks == 0, _MASKED_LOGIT)
