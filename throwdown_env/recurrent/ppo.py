"""`MaskableRecurrentPPO` has MaskablePPO's loss and `learn`, and rollouts that carry a hidden state."""

import io
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError, InputTypeError, known_name
from throwdown_env.recurrent.attention import AttentionPolicy
from throwdown_env.recurrent.board import game_policies
from throwdown_env.recurrent.lstm import CnnLstmPolicy, LstmPolicy
from throwdown_env.recurrent.policy import MaskableRecurrentPolicy
from throwdown_env.recurrent.sequences import DictSequenceBuffer, HiddenTensors, SequenceBuffer

AnySequenceBuffer = SequenceBuffer | DictSequenceBuffer


def _constant(value: float, _progress: float) -> float:
    """Return `value`. Saved models name this function."""
    return value


def _as_schedule(value: float | Schedule) -> Schedule:
    if callable(value):
        return value
    # A lambda would be saved as bytecode, which only the same version of Python can run.
    return partial(_constant, float(value))


class MaskableRecurrentPPO(MaskablePPO):
    """This algorithm is PPO with action masks and a recurrent policy.

    It is sb3-contrib's `MaskablePPO`, whose `learn`, `predict` and `load` it keeps.

    Args:
        policy: "MlpLstmPolicy", "CnnLstmPolicy", "MultiInputLstmPolicy", "MlpAttentionPolicy", "BoardPolicy" (for
            Memory), or a subclass of `MaskableRecurrentPolicy`.
        env: An environment with `action_masks()`, or a VecEnv of such.
        *args: `MaskablePPO`'s further arguments, in its order.
        sequence_length: The length of truncated backpropagation through time. The hidden state itself lasts for the
            whole episode. A minibatch holds `batch_size // sequence_length` sequences, and at least one.
        **kwargs: `MaskablePPO`'s arguments by name, such as `n_steps`, `batch_size` and `policy_kwargs`. A
            `rollout_buffer_class` must derive from `SequenceBuffer` or `DictSequenceBuffer`.

    Raises:
        InputError: The policy is unknown or does not suit the environment, `sequence_length` is below 1, or
            `normalize_advantage` meets a rollout of one step.
        InputTypeError: The policy is a class of another kind.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpLstmPolicy": LstmPolicy,
        "CnnLstmPolicy": CnnLstmPolicy,
        "MultiInputLstmPolicy": LstmPolicy,
        "MlpAttentionPolicy": AttentionPolicy,
    }
    policy: MaskableRecurrentPolicy  # type: ignore[assignment]
    rollout_buffer: AnySequenceBuffer  # type: ignore[assignment]

    def __init__(
        self,
        policy: str | type[MaskableRecurrentPolicy],
        env: GymEnv | str,
        *args: Any,
        sequence_length: int = 32,
        **kwargs: Any,
    ) -> None:
        policy_class = self._policy_class_named(policy) if isinstance(policy, str) else policy
        is_recurrent_policy = isinstance(policy_class, type) and issubclass(policy_class, MaskableRecurrentPolicy)
        if not is_recurrent_policy:
            raise InputTypeError(f"the policy must be a name or a subclass of MaskableRecurrentPolicy, not {policy!r}")
        self.sequence_length = whole_number("sequence_length", sequence_length, 1)
        # This is the hidden state in which the last rollout ended. After `save` and `load`, its parts are arrays.
        self._last_state: tuple[torch.Tensor | np.ndarray, ...] | None = None
        super().__init__(policy_class, env, *args, **kwargs)  # type: ignore[arg-type]

    def _policy_class_named(self, name: str) -> type[BasePolicy]:
        """Look a name up among `policy_aliases` and the games' own recurrent policies."""
        classes = dict(self.policy_aliases)
        for known, policy_class in game_policies().items():
            if issubclass(policy_class, MaskableRecurrentPolicy):
                classes[known] = policy_class
        return classes[known_name(name, classes, "policy")]

    def _setup_model(self) -> None:
        if self.normalize_advantage and self.n_steps * self.n_envs < 2:
            raise InputError("n_steps × n_envs must be at least 2, or advantages cannot be normalized")
        if isinstance(self.clip_range_vf, int | float) and self.clip_range_vf <= 0:
            raise InputError("clip_range_vf must be above 0, or None for no clipping")
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)

        make_policy: Callable[..., BasePolicy] = self.policy_class
        policy = make_policy(self.observation_space, self.action_space, self.lr_schedule, **self.policy_kwargs)
        self.policy = policy.to(self.device)  # type: ignore[assignment]
        self.rollout_buffer = self._make_rollout_buffer()

        self.clip_range = _as_schedule(self.clip_range)
        if self.clip_range_vf is not None:
            self.clip_range_vf = _as_schedule(self.clip_range_vf)

    def _make_rollout_buffer(self) -> AnySequenceBuffer:
        buffer_class: Callable[..., AnySequenceBuffer]
        if self.rollout_buffer_class:
            buffer_class = self.rollout_buffer_class  # type: ignore[assignment]
        elif isinstance(self.observation_space, spaces.Dict):
            buffer_class = DictSequenceBuffer
        else:
            buffer_class = SequenceBuffer
        return buffer_class(
            self.n_steps,
            self.observation_space,
            self.action_space,
            self.device,
            gamma=self.gamma,
            gae_lambda=self.gae_lambda,
            n_envs=self.n_envs,
            sequence_length=self.sequence_length,
            **self.rollout_buffer_kwargs,
        )

    def save(
        self,
        path: str | Path | io.BufferedIOBase,
        exclude: Iterable[str] | None = None,
        include: Iterable[str] | None = None,
    ) -> None:
        """Write the model to a zip file, which loads on any device.

        Args:
            path: A path or an open file.
            exclude: Names of attributes to leave out, besides SB3's usual ones.
            include: Names of attributes to keep that SB3 would leave out.
        """
        if self._last_state:  # SB3 pickles it as it is, and a pickled tensor needs its device.
            self._last_state = tuple(torch.as_tensor(part).cpu().numpy() for part in self._last_state)
        super().save(path, exclude, include)

    @torch.no_grad()
    def collect_rollouts(  # type: ignore[override]
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: AnySequenceBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Fill the rollout buffer. `learn` calls this.

        Args:
            env: The training environments.
            callback: It is called at every step, and finds SB3's usual locals.
            rollout_buffer: The buffer to fill.
            n_rollout_steps: The steps to take in each environment.
            use_masking: Whether to ask the environments for their masks.

        Returns:
            False if the callback ended training.

        Raises:
            InputError: `use_masking` is true, but the environments have no `action_masks()`.
        """
        if use_masking and not is_masking_supported(env):
            raise InputError("the env has no action_masks(): wrap it in ActionMasker, or pass use_masking=False")
        assert self._last_obs is not None
        assert self._last_episode_starts is not None
        observations = self._last_obs
        starts = self._last_episode_starts
        state = self._state_to_go_on_from(starts)
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()

        # Callbacks read these locals, so they have SB3's names.
        for n_steps in range(n_rollout_steps):  # noqa: B007
            action_masks = get_action_masks(env) if use_masking else None
            rollout_buffer.note_state(state)
            obs_tensor = obs_as_tensor(observations, self.device)
            actions, values, log_probs, state = self.policy(obs_tensor, state, starts, action_masks)
            actions = actions.cpu().numpy()
            new_obs, rewards, dones, infos = env.step(actions)
            assert not isinstance(new_obs, tuple)  # SB3 has refused such a space.
            self.num_timesteps += env.num_envs

            # This comes before the callback: after a stop, a later `learn` must go on from where the envs really are.
            self._last_obs = new_obs
            self._last_episode_starts = dones
            self._last_state = state
            callback.update_locals(locals())
            if not callback.on_step():
                return False

            self._update_info_buffer(infos, dones)
            self._bootstrap_truncated(rewards, dones, infos, state)
            rollout_buffer.add(observations, actions, rewards, starts, values, log_probs, action_masks=action_masks)
            observations = new_obs
            starts = dones

        _, values, _ = self.policy.step(obs_as_tensor(observations, self.device), state, starts)
        rollout_buffer.compute_returns_and_advantage(last_values=values, dones=starts)
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def _state_to_go_on_from(self, starts: np.ndarray) -> HiddenTensors:
        """Return the hidden state in which a rollout begins, on the model's device."""
        state = self._last_state
        if not state or starts.all():  # After a reset, there may be another number of envs than before.
            state = self.policy.initial_state(len(starts))
        return tuple(torch.as_tensor(part, device=self.device) for part in state)

    def _bootstrap_truncated(
        self, rewards: np.ndarray, dones: np.ndarray, infos: list[dict[str, Any]], state: HiddenTensors
    ) -> None:
        """Add the discounted value of the terminal observation to the reward of each episode that was truncated."""
        for env in np.flatnonzero(dones):
            terminal_observation = infos[env].get("terminal_observation")
            if terminal_observation is not None and infos[env].get("TimeLimit.truncated"):
                observation, _ = self.policy.obs_to_tensor(terminal_observation)
                env_state = tuple(part[env : env + 1] for part in state)
                _, value, _ = self.policy.step(observation, env_state, starts=[False])
                rewards[env] += self.gamma * value.item()
