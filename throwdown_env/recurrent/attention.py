"""Attention over the latest observations of an episode. It knows nothing of any game."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, create_mlp
from torch import nn

from throwdown_env.core.recurrent_network import ATTENTION_HEADS, ATTENTION_WINDOW
from throwdown_env.recurrent.policy import MaskableRecurrentPolicy
from throwdown_env.recurrent.sequences import State, each_part


class AttentionPolicy(MaskableRecurrentPolicy):
    """`"MlpAttentionPolicy"`: one layer of multi-query attention, with a learned bias for each age.

    Each observation leaves one vector, which is both its key and its value. The hidden state holds those of the window,
    and how many of them belong to this episode.
    """

    def build(  # type: ignore[override]
        self, key_size: int = 32, hidden_size: int = 128, n_heads: int = ATTENTION_HEADS, window: int = ATTENTION_WINDOW
    ) -> None:
        """Make the layers. The arguments are the keys of `policy_kwargs`.

        Args:
            key_size: The width of the vector that an observation leaves.
            hidden_size: The width of the observation's embedding, and of the actor's and the critic's hidden layer.
            n_heads: The number of queries.
            window: How many observations it attends to, with the present one.
        """
        extractor = CombinedExtractor if isinstance(self.observation_space, spaces.Dict) else FlattenExtractor
        self.features_extractor = extractor(self.observation_space)  # type: ignore[arg-type]
        n_inputs, n_read = self.features_extractor.features_dim, hidden_size + n_heads * key_size
        self.embedding, self.key = nn.Linear(n_inputs, hidden_size), nn.Linear(n_inputs, key_size)
        self.query = nn.Linear(n_inputs, n_heads * key_size)
        self.age_bias = nn.Parameter(torch.zeros(n_heads, window))
        self.actor = nn.Sequential(*create_mlp(n_read, self.n_logits, [hidden_size]))
        self.critic = nn.Sequential(*create_mlp(n_read, 1, [hidden_size]))
        self.init_weights(self.actor[-1], gain=0.01)

    def initial_state(self, n_envs: int) -> State:
        return torch.zeros(n_envs, self.age_bias.shape[1] - 1, self.key.out_features), torch.zeros(n_envs, 1)

    def unroll(self, observations: Any, state: State, starts: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, State]:
        (n_steps, n_envs), (n_heads, window), (past, n_past) = starts.shape, self.age_bias.shape, state
        flat = each_part(lambda part: part.flatten(0, 1), observations)
        features = self.extract_features(flat, self.features_extractor).unflatten(0, starts.shape)
        keys = torch.cat([past, self.key(features).transpose(0, 1)], 1)  # (N, window - 1 + T, key_size)
        steps = torch.arange(n_steps, device=starts.device)
        began = torch.where(starts.T, steps, -n_past).cummax(1).values  # (N, T): the episode's first step
        oldest = (steps - began).clamp(max=window - 1)
        ages = steps[:, None] + window - 1 - torch.arange(keys.shape[1], device=starts.device)
        is_hidden = (ages < 0) | (ages > oldest[..., None])
        queries = self.query(features).transpose(0, 1).reshape(n_envs, n_steps * n_heads, -1)
        scores = (queries @ keys.mT).unflatten(1, (n_steps, n_heads))
        scores = scores + self.age_bias[:, ages.clamp(0, window - 1)].transpose(0, 1)
        weights = scores.masked_fill(is_hidden[:, :, None], -torch.inf).softmax(3)
        read = (weights.flatten(1, 2) @ keys).reshape(n_envs, n_steps, -1).transpose(0, 1)
        hidden = torch.cat([self.embedding(features).relu(), read], 2)
        return self.actor(hidden), self.critic(hidden)[..., 0], (keys[:, n_steps:], oldest[:, -1:] + 1)
