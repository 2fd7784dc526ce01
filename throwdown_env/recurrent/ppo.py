"""The algorithm. Its loss and its `learn` are MaskablePPO's; the rollouts carry a hidden state."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv

from throwdown_env.core.settings import whole_number
from throwdown_env.errors import InputError, InputTypeError, known_name
from throwdown_env.recurrent.attention import AttentionPolicy
from throwdown_env.recurrent.board import game_policies
from throwdown_env.recurrent.lstm import CnnLstmPolicy, LstmPolicy
from throwdown_env.recurrent.policy import MaskableRecurrentPolicy
from throwdown_env.recurrent.sequences import DictSequenceBuffer, SequenceBuffer, State


def _constant(value: float, _progress: float) -> float:
    return value


def _as_schedule(value: Any) -> Any:
    # A lambda would be saved as bytecode, which only the same version of Python can run.
    return value if value is None or callable(value) else partial(_constant, float(value))


class MaskableRecurrentPPO(MaskablePPO):
    """PPO with action masks and a recurrent policy.

    It is sb3-contrib's `MaskablePPO`, whose `learn`, `predict` and `load` it keeps.

    Args:
        policy: "MlpLstmPolicy", "CnnLstmPolicy", "MultiInputLstmPolicy", "MlpAttentionPolicy", "BoardPolicy" (for
            Memory), or a subclass of `MaskableRecurrentPolicy`.
        env: An environment with `action_masks()`, or a VecEnv of such.
        *args: `MaskablePPO`'s further arguments, in its order.
        sequence_length: The length of truncated backpropagation through time. The hidden state itself lasts for the
            whole episode. A minibatch holds `batch_size // sequence_length` sequences, and at least one.
        **kwargs: `MaskablePPO`'s arguments by name, such as `n_steps`, `batch_size` and `policy_kwargs`.

    Raises:
        InputError: The policy is unknown or does not suit the environment, `sequence_length` is below 1, or a
            rollout has only one step.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpLstmPolicy": LstmPolicy,
        "CnnLstmPolicy": CnnLstmPolicy,
        "MultiInputLstmPolicy": LstmPolicy,
        "MlpAttentionPolicy": AttentionPolicy,
    }
    policy: MaskableRecurrentPolicy  # type: ignore[assignment]

    def __init__(
        self,
        policy: str | type[MaskableRecurrentPolicy],
        env: GymEnv | str,
        *args: Any,
        sequence_length: int = 32,
        **kwargs: Any,
    ) -> None:
        chosen: Any = policy
        if isinstance(policy, str):
            own = {name: each for name, each in game_policies().items() if issubclass(each, MaskableRecurrentPolicy)}
            aliases = self.policy_aliases | own
            chosen = aliases[known_name(policy, aliases, "policy")]
        if not (isinstance(chosen, type) and issubclass(chosen, MaskableRecurrentPolicy)):
            raise InputTypeError(f"the policy must be a name or a subclass of MaskableRecurrentPolicy, not {policy!r}")
        self.sequence_length = whole_number("sequence_length", sequence_length, 1)
        self._last_state: Any = None  # Tensors, or arrays after `save` and `load`.
        super().__init__(chosen, env, *args, **kwargs)  # type: ignore[arg-type]

    def _setup_model(self) -> None:
        if self.normalize_advantage and self.n_steps * self.n_envs < 2:
            raise InputError("n_steps × n_envs must be at least 2, or advantages cannot be normalized")
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        spaces_ = self.observation_space, self.action_space
        policy: Any = self.policy_class(*spaces_, self.lr_schedule, **self.policy_kwargs)
        self.policy = policy.to(self.device)
        usual: Any = DictSequenceBuffer if isinstance(self.observation_space, spaces.Dict) else SequenceBuffer
        buffer_class: Any = self.rollout_buffer_class or usual
        self.rollout_buffer = buffer_class(
            self.n_steps,
            *spaces_,
            self.device,
            gamma=self.gamma,
            gae_lambda=self.gae_lambda,
            n_envs=self.n_envs,
            sequence_length=self.sequence_length,
            **self.rollout_buffer_kwargs,
        )
        self.clip_range, self.clip_range_vf = _as_schedule(self.clip_range), _as_schedule(self.clip_range_vf)

    def save(self, path: Any, exclude: Any = None, include: Any = None) -> None:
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
    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: Any, n_rollout_steps: int, use_masking: bool = True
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
        observations: Any = self._last_obs
        starts: Any = self._last_episode_starts
        state = self.policy.initial_state(env.num_envs) if starts.all() or not self._last_state else self._last_state
        state = tuple(torch.as_tensor(part, device=self.device) for part in state)
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        for n_steps in range(n_rollout_steps):  # noqa: B007
            action_masks = get_action_masks(env) if use_masking else None
            rollout_buffer.note_state(state)
            obs_tensor = obs_as_tensor(observations, self.device)
            actions, values, log_probs, state = self.policy(obs_tensor, state, starts, action_masks)
            actions = actions.cpu().numpy()
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            # Before the callback: after a stop, a later `learn` must go on from where the envs really are.
            self._last_obs, self._last_episode_starts, self._last_state = new_obs, dones, state  # type: ignore[assignment]
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            self._update_info_buffer(infos, dones)
            self._bootstrap_truncated(rewards, dones, infos, state)
            rollout_buffer.add(observations, actions, rewards, starts, values, log_probs, action_masks=action_masks)
            observations, starts = new_obs, dones
        _, values, _ = self.policy.step(obs_as_tensor(observations, self.device), state, starts)
        rollout_buffer.compute_returns_and_advantage(last_values=values, dones=starts)
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def _bootstrap_truncated(self, rewards: np.ndarray, dones: np.ndarray, infos: Any, state: State) -> None:
        """Bootstrap on truncation: add the discounted value of the terminal observation to the reward."""
        for env in np.flatnonzero(dones):
            last = infos[env].get("terminal_observation")
            if last is not None and infos[env].get("TimeLimit.truncated"):
                own = tuple(part[env : env + 1] for part in state)
                _, value, _ = self.policy.step(self.policy.obs_to_tensor(last)[0], own, [False])
                rewards[env] += self.gamma * value.item()
