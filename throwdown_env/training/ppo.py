"""MaskablePPO with our own rollouts, so that each seat gets its own advantages. SB3 does the updates."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger

from throwdown_env.core.policy import masked_logits
from throwdown_env.core.recipe import FeedForwardRecipe
from throwdown_env.support.tensor_file import Tensors
from throwdown_env.training.gae import seat_advantages
from throwdown_env.training.rollouts import RolloutCollector


class ChoicePolicy(MaskableActorCriticPolicy):
    """SB3's policy without its distribution objects, which cost more than these small networks do."""

    def __init__(self, *args: Any, n_privileged: int, **kwargs: Any) -> None:
        """The last `n_privileged` features are for the critic alone."""
        self._n_privileged = n_privileged
        super().__init__(*args, **kwargs)

    def _build_mlp_extractor(self) -> None:
        super()._build_mlp_extractor()
        actor = self.mlp_extractor.policy_net
        self._n_public = self.features_dim - self._n_privileged
        actor[0] = torch.nn.Linear(self._n_public, len(actor[0].bias))  # type: ignore[arg-type]

    def log_probabilities(self, features: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        logits = self.action_net(self.mlp_extractor.policy_net(features[:, : self._n_public]))
        return torch.log_softmax(masked_logits(logits, masks), 1)

    def values(self, features: torch.Tensor) -> torch.Tensor:
        return self.value_net(self.mlp_extractor.value_net(features))

    def evaluate_actions(
        self, obs: torch.Tensor, actions: torch.Tensor, action_masks: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        assert action_masks is not None
        log_probabilities = self.log_probabilities(obs, action_masks)
        entropy = -(log_probabilities.exp() * log_probabilities).sum(1)
        return self.values(obs), log_probabilities.gather(1, actions[:, None])[:, 0], entropy

    def actor_weights(self) -> Tensors:
        linear: list[Any] = [*list(self.mlp_extractor.policy_net)[::2], self.action_net]
        return {
            f"layers.{index}.{name}": tensor.detach().numpy().T.copy()
            for index, layer in enumerate(linear)
            for name, tensor in (("weights", layer.weight), ("bias", layer.bias))
        }


class SeatPPO(MaskablePPO):
    policy: ChoicePolicy

    def __init__(self, collector: RolloutCollector, recipe: FeedForwardRecipe, seed: int) -> None:
        no_env: Any = None
        super().__init__(
            ChoicePolicy,
            no_env,
            n_steps=recipe.rollout_steps,
            batch_size=recipe.batch_size,
            n_epochs=recipe.epochs,
            gamma=1.0,
            gae_lambda=recipe.gae_lambda,
            clip_range=recipe.clip_range,
            policy_kwargs={
                "net_arch": {"pi": list(recipe.hidden), "vf": list(recipe.critic)},
                "n_privileged": collector.encoder.n_privileged,
                "activation_fn": torch.nn.ReLU,
                "optimizer_kwargs": {"eps": 1e-5, "fused": True},
            },
            seed=seed,
            device="cpu",
            _init_setup_model=False,
        )
        self.collector, self.n_envs = collector, collector.n_games
        n_features = collector.encoder.n_features + collector.encoder.n_privileged
        self.observation_space = spaces.Box(-np.inf, np.inf, (n_features,), np.float32)
        self.action_space = spaces.Discrete(collector.encoder.n_choices)
        self._setup_model()
        self.set_logger(Logger(None, []))
        self._generator = np.random.default_rng(seed)

    def improve(self, learning_rate: float, entropy: float) -> None:
        """One rollout and its updates."""
        self.lr_schedule = lambda _: learning_rate
        self.ent_coef = entropy
        self._roll_out()
        self.train()

    @torch.no_grad()
    def _roll_out(self) -> None:
        collector, buffer, n_steps = self.collector, self.rollout_buffer, self.n_steps
        buffer.reset()
        movers = np.empty((n_steps + 1, self.n_envs), np.int64)
        values = np.empty((n_steps + 1, self.n_envs), np.float32)
        rewards = np.empty((n_steps, self.n_envs, collector.game.n_seats))
        dones = np.empty((n_steps, self.n_envs), bool)
        games = np.arange(self.n_envs)
        for step in range(n_steps + 1):
            features = torch.from_numpy(collector.features)
            movers[step], values[step] = collector.movers, self.policy.values(features).numpy()[:, 0]
            if step == n_steps:
                break
            log_probabilities = self.policy.log_probabilities(features, torch.from_numpy(collector.masks)).numpy()
            choices = (log_probabilities + self._generator.gumbel(size=log_probabilities.shape)).argmax(1)
            buffer.observations[step], buffer.action_masks[step] = collector.features, collector.masks
            buffer.actions[step, :, 0], buffer.log_probs[step] = choices, log_probabilities[games, choices]
            rewards[step], dones[step] = collector.step(choices)
        buffer.values = values[:-1]
        buffer.advantages = seat_advantages(movers, values, rewards, dones, self.gae_lambda)
        buffer.returns = buffer.advantages + buffer.values
        buffer.full = True
