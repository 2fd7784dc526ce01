"""Every masked recurrent policy derives from this base, which does the masking, the sampling and SB3's `predict`."""

import inspect
import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor, FlattenExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule

from throwdown_env.core.policy import masked_logits
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.recurrent.sequences import HiddenTensors, Sequences, each_part

ExtractorClass = Callable[..., BaseFeaturesExtractor]  # It takes the observation space, and arguments of its own.


def _group_sizes_of(space: spaces.Space) -> list[int]:
    """Return the size of each group of choices. An action takes one choice from each group.

    `MultiDiscrete([3, 4])` has groups of 3 and 4. Masks and logits lay them end to end, so those have 7 entries.
    """
    if np.any(getattr(space, "start", 0)):
        raise InputTypeError(f"actions must be numbered from 0, and those of {space} are not")
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete) and len(space.shape) == 1:
        return space.nvec.tolist()
    if isinstance(space, spaces.MultiBinary) and len(space.shape) == 1:
        return [2] * space.shape[0]
    raise InputTypeError(f"masks need a flat Discrete, MultiDiscrete or MultiBinary action space, not {space}")


def _log_probability_of(actions: torch.Tensor, groups: list[torch.Tensor]) -> torch.Tensor:
    """Return each action's log-probability, which is the sum of those of its choices in `groups`."""
    choices = actions.long().reshape(-1, len(groups))
    by_group = [group.gather(1, choices[:, [index]]) for index, group in enumerate(groups)]
    return torch.cat(by_group, 1).sum(1)


def _count_envs(observations: PyTorchObs) -> int:
    if isinstance(observations, dict):
        any_part = next(iter(observations.values()))
        return len(any_part)
    return len(observations)


def _shapes_of(state: HiddenTensors) -> list[tuple[int, ...]]:
    return [tuple(part.shape) for part in state]


class MaskableRecurrentPolicy(BasePolicy):
    """This is the base of the policies that `MaskableRecurrentPPO` trains.

    For a network of your own, subclass it and write `build`, `initial_state` and `unroll`. Masking and sampling are
    done for you. The algorithm makes the policy, with its `policy_kwargs` as keywords.

    Args:
        observation_space: That of one environment.
        action_space: A flat `Discrete`, `MultiDiscrete` or `MultiBinary`.
        lr_schedule: The learning rate, as a function of the share of training that remains.
        optimizer_class: A torch optimizer.
        optimizer_kwargs: Its arguments, apart from the learning rate.
        normalize_images: Whether `extract_features` divides images by 255.
        **network: Passed to `build`.

    Attributes:
        n_logits: The length of a mask: n for `Discrete(n)`, and 7 for `MultiDiscrete([3, 4])`.

    Raises:
        InputTypeError: The action space is of another kind, or `build` does not take one of the keywords.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        optimizer_class: Callable[..., torch.optim.Optimizer] = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
        normalize_images: bool = True,
        **network: Any,
    ) -> None:
        if optimizer_kwargs is None:
            optimizer_kwargs = {"eps": 1e-5} if optimizer_class is torch.optim.Adam else {}
        optimizer: dict[str, Any] = {"optimizer_class": optimizer_class, "optimizer_kwargs": optimizer_kwargs}
        super().__init__(observation_space, action_space, normalize_images=normalize_images, **optimizer)
        self._arguments = optimizer | network  # A saved policy is made again from these.
        self._group_sizes = _group_sizes_of(action_space)
        self.n_logits = sum(self._group_sizes)
        # These two are about the last call of `predict`.
        self._last_predicted: HiddenTensors | None = None
        self._had_no_past = False

        signature = inspect.signature(self.build)
        try:
            signature.bind(**network)
        except TypeError as error:
            known = ", ".join(signature.parameters)
            raise InputTypeError(f"policy_kwargs {error}: this policy takes {known}") from None
        self.build(**network)
        self.optimizer = optimizer_class(self.parameters(), lr=lr_schedule(1), **optimizer_kwargs)

    @abstractmethod
    def build(self, **network: Any) -> None:
        """Make the layers, for `self.observation_space` and `self.n_logits`.

        Args:
            **network: Your own keys of `policy_kwargs`.
        """

    @abstractmethod
    def initial_state(self, n_envs: int) -> HiddenTensors:
        """Return the hidden state at the start of an episode.

        Args:
            n_envs: The number of environments, N.

        Returns:
            A tuple of tensors, each of shape (N, ...).
        """

    # `observations` has the type `Any` so that a subclass can take only tensors, or only dicts.
    @abstractmethod
    def unroll(
        self, observations: Any, state: HiddenTensors, starts: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, HiddenTensors]:
        """Run the network over T steps of N environments.

        Args:
            observations: A tensor (T, N, ...), or a dict of those.
            state: The hidden state before the first step.
            starts: bool (T, N). Where it is true, the step must begin from the initial state. `restarted` can do that.

        Returns:
            The unmasked logits (T, N, n_logits), the values (T, N), and the hidden state after the last step.
        """

    def restarted(self, state: HiddenTensors, starts: torch.Tensor) -> HiddenTensors:
        """Reset the hidden state of the environments that start an episode.

        Args:
            state: The hidden state of N environments. It is not changed.
            starts: bool (N,).

        Returns:
            `state`, with the initial state in the rows where `starts` is true.
        """
        if not starts.any():
            return state
        restarted_parts = []
        for part, initial_part in zip(state, self.initial_state(len(starts)), strict=True):
            further_axes = [1] * (part.ndim - 1)
            row_starts = starts.reshape(-1, *further_axes)
            restarted_parts.append(torch.where(row_starts, initial_part.to(part.device), part))
        return tuple(restarted_parts)

    def _usual_extractor_class(self) -> ExtractorClass:
        """Return the class of SB3 features extractor that suits the observation space."""
        if isinstance(self.observation_space, spaces.Dict):
            return CombinedExtractor
        return FlattenExtractor

    def _sequence_features(self, observations: PyTorchObs, steps_and_envs: torch.Size) -> torch.Tensor:
        """Apply the `features_extractor`, which takes a flat batch, to the observations of T steps of N envs."""
        flat_observations = each_part(lambda part: part.flatten(0, 1), observations)
        flat_features = self.extract_features(flat_observations, self.features_extractor)
        return flat_features.unflatten(0, steps_and_envs)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._arguments | {"lr_schedule": self._dummy_schedule}

    def _log_probabilities(self, logits: torch.Tensor, masks: torch.Tensor | None) -> list[torch.Tensor]:
        """Return the log-probabilities of the choices, as a tensor for each group.

        They are bare tensors, because sb3-contrib's distribution objects cost more than a small network does.
        """
        if masks is not None:
            logits = masked_logits(logits, masks)
        return [group.log_softmax(1) for group in logits.split(self._group_sizes, 1)]

    def _checked_masks(self, masks: ArrayLike | None, n_envs: int) -> torch.Tensor | None:
        """Return a caller's masks as a bool tensor (N, n_logits). Refuse another shape, or a mask without an action."""
        if masks is None:
            return None
        is_legal = np.asarray(masks) != 0
        mixes_envs = n_envs > 1 and is_legal.ndim > 1 and len(is_legal) != n_envs  # as a transposed array does
        if is_legal.size != n_envs * self.n_logits or mixes_envs:
            raise InputError(f"the action masks must have shape {(n_envs, self.n_logits)}, not {is_legal.shape}")
        is_legal = is_legal.reshape(n_envs, self.n_logits)

        group_starts = np.cumsum([0, *self._group_sizes[:-1]])
        group_has_choice = np.logical_or.reduceat(is_legal, group_starts, axis=1)
        env_has_action = group_has_choice.all(1)
        if not env_has_action.all():
            raise InputError(f"the action mask of env {env_has_action.argmin()} allows no action")
        return torch.as_tensor(is_legal, device=self.device)

    def step(
        self, observations: PyTorchObs, state: HiddenTensors, starts: ArrayLike
    ) -> tuple[torch.Tensor, torch.Tensor, HiddenTensors]:
        """Run the network for one step of N environments.

        Args:
            observations: A tensor (N, ...), or a dict of those.
            state: The hidden state before the step.
            starts: bool (N,): true where an episode starts.

        Returns:
            The unmasked logits (N, n_logits), the values (N,), and the next hidden state.
        """
        is_start = torch.as_tensor(starts, dtype=torch.bool, device=self.device)
        state = tuple(part.to(is_start.device) for part in state)
        sequences_of_one = each_part(lambda part: part[None], observations)
        logits, values, next_state = self.unroll(sequences_of_one, state, is_start[None])
        return logits[0], values[0], next_state

    def forward(
        self,
        observations: PyTorchObs,
        state: HiddenTensors,
        starts: ArrayLike,
        action_masks: ArrayLike | None = None,
        deterministic: bool = False,
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, HiddenTensors]:
        """Choose an action in each of N environments.

        Args:
            observations: A tensor (N, ...), or a dict of those.
            state: The hidden state before the step.
            starts: bool (N,): true where an episode starts.
            action_masks: (N, n_logits), nonzero for what is legal. `None` allows everything.
            deterministic: Take the most probable action instead of sampling.

        Returns:
            The actions (N, ...), the values (N,), the actions' log-probabilities (N,), and the next hidden state.

        Raises:
            InputError: The masks have another shape, or one allows no action.
        """
        logits, values, next_state = self.step(observations, state, starts)
        n_envs = len(logits)
        masks = self._checked_masks(action_masks, n_envs)
        groups = self._log_probabilities(logits, masks)
        if deterministic:
            choices = [group.argmax(1) for group in groups]
        else:
            choices = [group.exp().multinomial(1)[:, 0] for group in groups]
        action_shape = self.action_space.shape or ()
        actions = torch.stack(choices, 1).reshape(n_envs, *action_shape)
        return actions, values, _log_probability_of(actions, groups), next_state

    def evaluate_actions(
        self, sequences: Sequences, actions: torch.Tensor, action_masks: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Compute what PPO's loss needs for a minibatch of sequences.

        Args:
            sequences: The minibatch's observations and first hidden states. B of its steps are not padding.
            actions: The actions of those B steps.
            action_masks: Their masks (B, n_logits), or `None`.

        Returns:
            The values, the actions' log-probabilities and the entropies, each of shape (B,).
        """
        logits, values, _ = self.unroll(sequences.observations, sequences.state, sequences.starts)
        groups = self._log_probabilities(logits[sequences.is_real], action_masks)
        # A masked logit is finite, so its term is 0 and not NaN.
        entropy_terms = [log_probabilities.exp() * log_probabilities for log_probabilities in groups]
        entropies = -torch.cat(entropy_terms, 1).sum(1)
        return values[sequences.is_real], _log_probability_of(actions, groups), entropies

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> torch.Tensor:
        raise TypeError("a recurrent policy needs its hidden state: call predict")

    @torch.no_grad()
    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """Choose actions from NumPy observations. `MaskableRecurrentPPO.predict` calls this.

        What it remembers depends on what it is given:

        - `state`: every environment goes on from that, except where `episode_start` is true.
        - Only `episode_start`: likewise, from the state of this policy's last call, whoever made it. sb3-contrib's
          masked `evaluate_policy` and its callback need that, as they pass no state.
        - Neither: every environment starts afresh. That suits a first step, so it warns only if it happens twice in
          a row.

        Args:
            observation: One observation, or those of N environments.
            state: The hidden state that the last call returned.
            episode_start: bool (N,): true where an episode starts.
            deterministic: Take the most probable action instead of sampling.
            action_masks: (N, n_logits), nonzero for what is legal. `None` allows everything.

        Returns:
            The action or the N actions, and the next hidden state.

        Raises:
            InputError: `state`, `episode_start` or the masks do not fit N environments, or a mask allows no action.
        """
        has_no_past = state is None and episode_start is None
        if has_no_past and self._had_no_past:
            # The stack is this method, `no_grad`, the model's `predict`, and then the user's code.
            warnings.warn("predict remembers nothing unless it is passed the state that it returned", stacklevel=4)
        self._had_no_past = has_no_past

        self.set_training_mode(False)
        observations, is_batch = self.obs_to_tensor(observation)
        n_envs = _count_envs(observations)
        if episode_start is None:
            starts = np.full(n_envs, state is None)
        else:
            starts = np.asarray(episode_start, bool).ravel()
        if len(starts) != n_envs:
            raise InputError(f"episode_start must have one flag for each of the {n_envs} envs, not {len(starts)}")

        last_state = self._state_to_predict_from(state, n_envs)
        actions, _, _, next_state = self(observations, last_state, starts, action_masks, deterministic)
        self._last_predicted = next_state

        action_array = actions.cpu().numpy()
        if not is_batch:
            action_array = action_array.squeeze(0)
        state_arrays = tuple(part.cpu().numpy().copy() for part in next_state)
        return action_array, state_arrays

    def _state_to_predict_from(self, given: tuple[np.ndarray, ...] | None, n_envs: int) -> HiddenTensors:
        """Return the caller's hidden state as tensors, or else the last call's if it fits N envs, or else the initial.

        It is reset afterwards wherever an episode starts.
        """
        initial = self.initial_state(n_envs)
        shapes = _shapes_of(initial)
        if given is None:
            if self._last_predicted is not None and _shapes_of(self._last_predicted) == shapes:
                return self._last_predicted
            return initial

        given_shapes = [np.shape(part) for part in given]
        if given_shapes != shapes:
            raise InputError(f"the state for {n_envs} envs has parts of shapes {shapes}, not {given_shapes}")
        parts = zip(given, initial, strict=True)
        return tuple(torch.tensor(part, dtype=initial_part.dtype) for part, initial_part in parts)
