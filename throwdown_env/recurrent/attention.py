"""This policy attends over the latest observations of an episode."""

import torch
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn

from throwdown_env.core.recurrent_network import ATTENTION_HEADS, ATTENTION_WINDOW
from throwdown_env.recurrent.policy import MaskableRecurrentPolicy
from throwdown_env.recurrent.sequences import HiddenTensors


class AttentionPolicy(MaskableRecurrentPolicy):
    """`"MlpAttentionPolicy"` has one layer of multi-query attention, with a learned bias for each age.

    Each observation leaves one vector, which is both its key and its value. The hidden state holds the latest
    `window - 1` of them, and a count of the episode's steps so far, which stops at `window`.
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
        extractor_class = self._usual_extractor_class()
        self.features_extractor = extractor_class(self.observation_space)
        n_features = self.features_extractor.features_dim
        self.embedding = nn.Linear(n_features, hidden_size)
        self.key = nn.Linear(n_features, key_size)
        self.query = nn.Linear(n_features, n_heads * key_size)
        self.age_bias = nn.Parameter(torch.zeros(n_heads, window))

        n_head_inputs = hidden_size + n_heads * key_size
        self.actor = nn.Sequential(*create_mlp(n_head_inputs, self.n_logits, [hidden_size]))
        self.critic = nn.Sequential(*create_mlp(n_head_inputs, 1, [hidden_size]))
        self.init_weights(self.actor[-1], gain=0.01)

    def initial_state(self, n_envs: int) -> HiddenTensors:
        _, window = self.age_bias.shape
        past_keys = torch.zeros(n_envs, window - 1, self.key.out_features)
        n_past = torch.zeros(n_envs, 1)
        return past_keys, n_past

    def unroll(
        self, observations: PyTorchObs, state: HiddenTensors, starts: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, HiddenTensors]:
        n_steps, n_envs = starts.shape
        n_heads, window = self.age_bias.shape
        past_keys, n_past = state
        features = self._sequence_features(observations, starts.shape)
        new_keys = self.key(features).transpose(0, 1)
        keys = torch.cat([past_keys, new_keys], 1)  # (N, K, key_size), where K = window - 1 + T

        # Steps count from the first of this call, so those of the past keys are negative.
        steps = torch.arange(n_steps, device=starts.device)
        key_steps = torch.arange(1 - window, n_steps, device=starts.device)
        ages = steps[:, None] - key_steps  # (T, K)
        # A step's episode began at the latest start up to that step. Without one, it began `n_past` before this call.
        episode_first_steps = torch.where(starts.T, steps, -n_past).cummax(1).values  # (N, T)
        # A step sees no later key, and none from before its episode or its window.
        oldest_ages = (steps - episode_first_steps).clamp(max=window - 1)
        is_out_of_sight = (ages < 0) | (ages > oldest_ages[..., None])  # (N, T, K)

        # All heads share the keys, so they are folded into the time axis for the two matrix products.
        queries = (
            self.query(features).transpose(0, 1).reshape(n_envs, n_steps * n_heads, -1)
        )  # (N, T × heads, key_size)
        scores = (queries @ keys.mT).unflatten(1, (n_steps, n_heads))  # (N, T, heads, K), not scaled by key_size
        age_biases = self.age_bias[:, ages.clamp(0, window - 1)].transpose(0, 1)  # (T, heads, K)
        scores = scores + age_biases
        attention = scores.masked_fill(is_out_of_sight[:, :, None], -torch.inf).softmax(3)
        attended = attention.flatten(1, 2) @ keys  # (N, T × heads, key_size)
        attended = attended.reshape(n_envs, n_steps, -1).transpose(0, 1)  # (T, N, heads × key_size)

        embeddings = self.embedding(features).relu()
        head_inputs = torch.cat([embeddings, attended], 2)
        logits = self.actor(head_inputs)
        values = self.critic(head_inputs)[..., 0]
        next_past_keys = keys[:, n_steps:]  # the last window - 1
        next_n_past = oldest_ages[:, -1:] + 1
        return logits, values, (next_past_keys, next_n_past)
