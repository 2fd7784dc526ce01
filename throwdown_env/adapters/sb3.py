"""Stable-Baselines3 models as our policies, and callbacks for them. The environments need no adapter."""

from typing import Any

import numpy as np

from throwdown_env.core.engine.states import could_observe
from throwdown_env.core.game import Game
from throwdown_env.core.policy import LibraryPolicy
from throwdown_env.errors import InputError, InputTypeError, require_extra

require_extra("train", "The Stable-Baselines3 adapter", "stable_baselines3", "sb3_contrib")

import torch  # noqa: E402

from throwdown_env.adapters.sb3_callbacks import DistanceCallback, SelfPlayCallback  # noqa: E402
from throwdown_env.adapters.sb3_wrappers import preprocessing, unknown_change  # noqa: E402
from throwdown_env.adapters.torch import NetworkPolicy, TorchPolicy, legal_probabilities  # noqa: E402
from throwdown_env.recurrent import MaskableRecurrentPolicy  # noqa: E402
from throwdown_env.recurrent.board import __getattr__ as __getattr__  # noqa: E402  The games' own policies.

__all__ = ["DistanceCallback", "EquivariantPolicy", "SelfPlayCallback", "as_policy"]  # noqa: F822


def _checked_shape(observations: torch.Tensor, network: Any) -> torch.Tensor:
    if observations.shape[1:] != (shape := network.observation_space.shape):
        raise InputError(
            f"the model was made for another game or view, or for stacked frames: it takes observations of shape "
            f"{shape}, not {tuple(observations.shape[1:])}"
        )
    return observations


class _ModelPolicy(NetworkPolicy, LibraryPolicy):
    def __init__(self, model: Any, deterministic: bool, preprocess: Any) -> None:
        function, self._last_seen = preprocessing(model, preprocess)
        super().__init__(model.policy, deterministic, type(model).__name__, function)

    def require_fit(self, game: Game) -> None:
        seen = self._last_seen
        is_for_it = seen is not None and seen.shape[1:] == (game.in_view(getattr(self, "view", {})).layout.size,)
        if is_for_it and "resampling" in game.spec.parts and not could_observe(game, seen):
            raise unknown_change(f"{self.name} was trained on changed observations: its last are not of {game.name}")


class _FeedForwardPolicy(_ModelPolicy, TorchPolicy):
    def _scores(self, inputs: torch.Tensor, masks: np.ndarray) -> torch.Tensor:
        network, inputs = self._network, _checked_shape(inputs, self._network)
        if hasattr(network, "q_net"):
            return network.q_net(inputs)
        return network.get_distribution(inputs).distribution.logits


class RecurrentTorchPolicy(_ModelPolicy):
    """A `MaskableRecurrentPolicy` as a policy with a hidden state."""

    def initial_state(self, n_games: int) -> tuple[np.ndarray, ...]:
        """The hidden state at the start of a game.

        Args:
            n_games: How many games.

        Returns:
            Arrays with `n_games` rows each.
        """
        return tuple(part.detach().cpu().numpy() for part in self._network.initial_state(n_games))

    def step(self, observations: np.ndarray, masks: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
        """One move in each of N games.

        Args:
            observations: Shape (N, D).
            masks: Shape (N, A), nonzero for legal actions.
            state: The hidden state, from `initial_state` or the last step.

        Returns:
            The probabilities (N, A), and the next hidden state.

        Raises:
            InputError: The model does not fit the observations or the actions.
        """
        network, starts = self._network, np.zeros(len(masks), bool)
        with self._evaluating(observations) as inputs:
            logits, _, after = network.step(_checked_shape(inputs, network), tuple(map(torch.tensor, state)), starts)
        return legal_probabilities(logits, masks, self._deterministic), tuple(part.cpu().numpy() for part in after)


def as_policy(model: Any, deterministic: bool = False, *, preprocess: Any = None) -> TorchPolicy | RecurrentTorchPolicy:
    """A Stable-Baselines3 model as a policy that keeps to the legal actions.

    Each call runs in evaluation mode, and changes neither the model nor its `VecNormalize` statistics.

    Args:
        model: A MaskablePPO, MaskableRecurrentPPO, PPO, A2C or DQN.
        deterministic: Take the best legal action instead of sampling. A DQN always does.
        preprocess: What stood between the game and the model in training: a `VecNormalize`, or a function from the
            game's observations (N, D) to the model's. By default, the `VecNormalize` of the model's environment.

    Returns:
        A picklable policy, which follows further training. It holds no environment and no buffer.

    Raises:
        InputTypeError: The model is of another kind.
        InputError: The model was, or may have been, trained on changed observations, and `preprocess` does not say
            how. Some changes show only once the policy is given a game, and are refused then.
    """
    network, name = getattr(model, "policy", None), type(model).__name__
    if isinstance(network, MaskableRecurrentPolicy):
        return RecurrentTorchPolicy(model, deterministic, preprocess)
    is_dqn = hasattr(network, "q_net")
    if not (is_dqn or hasattr(network, "get_distribution")) or hasattr(network, "lstm_actor"):
        raise InputTypeError(
            f"as_policy takes a MaskablePPO, MaskableRecurrentPPO, PPO, A2C or DQN model, not a {name}"
        )
    return _FeedForwardPolicy(model, deterministic or is_dqn, preprocess)
