"""What every masked recurrent policy shares: masks, sampling, and SB3's `predict`."""

import inspect
import warnings
from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule

from throwdown_env.core.policy import masked_logits
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.recurrent.sequences import Sequences, State, each_part


def _choice_sizes(space: spaces.Space) -> list[int]:
    """An action is one choice from each of these groups. Masks and logits lay the groups end to end."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete) and len(space.shape) == 1:
        return space.nvec.tolist()
    if isinstance(space, spaces.MultiBinary) and len(space.shape) == 1:
        return [2] * space.shape[0]
    raise InputTypeError(f"masks need a flat Discrete, MultiDiscrete or MultiBinary action space, not {space}")


class MaskableRecurrentPolicy(BasePolicy):
    """The base of the policies that `MaskableRecurrentPPO` trains.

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
        n_logits: The length of a mask: the number of actions, or with several choices in an action, the sum of theirs.

    Raises:
        InputTypeError: The action space is of another kind, or `build` does not take one of the keywords.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        optimizer_class: Any = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
        normalize_images: bool = True,
        **network: Any,
    ) -> None:
        if optimizer_kwargs is None:
            optimizer_kwargs = {"eps": 1e-5} if optimizer_class is torch.optim.Adam else {}
        self._arguments = {"optimizer_class": optimizer_class, "optimizer_kwargs": optimizer_kwargs}
        super().__init__(observation_space, action_space, normalize_images=normalize_images, **self._arguments)
        self._arguments |= network
        self._sizes = _choice_sizes(action_space)
        self.n_logits = sum(self._sizes)
        self._last_predicted: State | None = None
        self._has_dropped_state = False
        try:
            (signature := inspect.signature(self.build)).bind(**network)
        except TypeError as error:
            raise InputTypeError(
                f"policy_kwargs {error}: this policy takes {', '.join(signature.parameters)}"
            ) from None
        self.build(**network)
        self.optimizer = optimizer_class(self.parameters(), lr=lr_schedule(1), **optimizer_kwargs)

    @abstractmethod
    def build(self, **network: Any) -> None:
        """Make the layers, for `self.observation_space` and `self.n_logits`.

        Args:
            **network: Your own keys of `policy_kwargs`.
        """

    @abstractmethod
    def initial_state(self, n_envs: int) -> State:
        """The hidden state at the start of an episode.

        Args:
            n_envs: The number of environments, N.

        Returns:
            A tuple of tensors, each of shape (N, ...).
        """

    @abstractmethod
    def unroll(self, observations: Any, state: State, starts: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, State]:
        """Run the network over T steps of N environments.

        Args:
            observations: A tensor (T, N, ...), or a dict of those.
            state: The hidden state before the first step.
            starts: bool (T, N). Where it is true, the step must begin from the initial state: see `restarted`.

        Returns:
            The unmasked logits (T, N, n_logits), the values (T, N), and the hidden state after the last step.
        """

    def restarted(self, state: State, starts: torch.Tensor) -> State:
        """Reset the hidden state of the environments that start an episode.

        Args:
            state: The hidden state of N environments. It is not changed.
            starts: bool (N,).

        Returns:
            `state`, with the initial state in the rows where `starts` is true.
        """
        if not starts.any():
            return state
        return tuple(
            torch.where(starts.reshape(-1, *[1] * (part.ndim - 1)), fresh.to(part.device), part)
            for part, fresh in zip(state, self.initial_state(len(starts)), strict=True)
        )

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._arguments | {"lr_schedule": self._dummy_schedule}

    # sb3-contrib's distribution objects cost more than a small network does, so these work on bare tensors.
    def _log_probabilities(self, logits: torch.Tensor, masks: torch.Tensor | None) -> list[torch.Tensor]:
        if masks is not None:
            logits = masked_logits(logits, masks)
        return [group.log_softmax(1) for group in logits.split(self._sizes, 1)]

    @staticmethod
    def _log_probability_of(actions: torch.Tensor, groups: list[torch.Tensor]) -> torch.Tensor:
        actions = actions.long().reshape(-1, len(groups))
        return torch.cat([group.gather(1, actions[:, [index]]) for index, group in enumerate(groups)], 1).sum(1)

    def _checked_masks(self, masks: Any, n_envs: int) -> torch.Tensor | None:
        if masks is None:
            return None
        legal = np.asarray(masks) != 0
        if legal.size != n_envs * self.n_logits:
            raise InputError(f"the action masks must have shape {(n_envs, self.n_logits)}, not {legal.shape}")
        legal = legal.reshape(n_envs, self.n_logits)
        has_choice = np.logical_or.reduceat(legal, np.cumsum([0, *self._sizes[:-1]]), 1).all(1)
        if not has_choice.all():
            raise InputError(f"the action mask of env {has_choice.argmin()} allows no action")
        return torch.as_tensor(legal, device=self.device)

    def step(self, observations: Any, state: State, starts: Any) -> tuple[torch.Tensor, torch.Tensor, State]:
        """Run the network for one step of N environments.

        Args:
            observations: A tensor (N, ...), or a dict of those.
            state: The hidden state before the step.
            starts: bool (N,): true where an episode starts.

        Returns:
            The unmasked logits (N, n_logits), the values (N,), and the next hidden state.
        """
        starts = torch.as_tensor(starts, dtype=torch.bool, device=self.device)
        state = tuple(part.to(starts.device) for part in state)
        logits, values, state = self.unroll(each_part(lambda part: part[None], observations), state, starts[None])
        return logits[0], values[0], state

    def forward(
        self, observations: Any, state: State, starts: Any, action_masks: Any = None, deterministic: bool = False
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, State]:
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
        logits, values, state = self.step(observations, state, starts)
        groups = self._log_probabilities(logits, self._checked_masks(action_masks, len(logits)))
        choices = [group.argmax(1) if deterministic else group.exp().multinomial(1)[:, 0] for group in groups]
        actions = torch.stack(choices, 1).reshape(len(logits), *(self.action_space.shape or ()))
        return actions, values, self._log_probability_of(actions, groups), state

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
        entropy = -torch.cat([group.exp() * group for group in groups], 1).sum(1)
        return values[sequences.is_real], self._log_probability_of(actions, groups), entropy

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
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

        Args:
            observation: One observation, or those of N environments.
            state: The hidden state that the last call returned. Without it, every environment starts afresh, except
                those in which `episode_start` is false: they go on from the last call. sb3-contrib's masked
                `evaluate_policy` and its callback need that, as they drop the state.
            episode_start: bool (N,): true where an episode starts.
            deterministic: Take the most probable action instead of sampling.
            action_masks: (N, n_logits), nonzero for what is legal. `None` allows everything.

        Returns:
            The action or the N actions, and the next hidden state.

        Raises:
            InputError: `state`, `episode_start` or the masks do not fit N environments, or a mask allows no action.
        """
        drops_state = state is None and episode_start is None
        if drops_state and self._has_dropped_state:
            warnings.warn("predict remembers nothing unless it is passed the state that it returned", stacklevel=4)
        self._has_dropped_state = drops_state
        self.set_training_mode(False)
        observations, is_batch = self.obs_to_tensor(observation)
        n_envs = len(next(iter(observations.values())) if isinstance(observations, dict) else observations)
        starts = np.full(n_envs, state is None) if episode_start is None else np.asarray(episode_start, bool).ravel()
        if len(starts) != n_envs:
            raise InputError(f"episode_start must have one flag for each of the {n_envs} envs, not {len(starts)}")
        before = self.initial_state(n_envs)
        shapes = [tuple(part.shape) for part in before]
        if state is not None:
            if (given := [np.shape(part) for part in state]) != shapes:
                raise InputError(f"the state for {n_envs} envs has parts of shapes {shapes}, not {given}")
            before = tuple(torch.tensor(part, dtype=like.dtype) for part, like in zip(state, before, strict=True))
        elif self._last_predicted is not None and [tuple(part.shape) for part in self._last_predicted] == shapes:
            before = self._last_predicted
        actions, _, _, after = self(observations, before, starts, action_masks, deterministic)
        self._last_predicted = after
        chosen = actions.cpu().numpy()
        return chosen if is_batch else chosen.squeeze(0), tuple(part.cpu().numpy().copy() for part in after)
