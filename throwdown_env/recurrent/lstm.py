"""The usual recurrent network: features, one LSTM layer, and a head each for the actor and the critic."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, NatureCNN, create_mlp
from torch import nn

from throwdown_env.recurrent.policy import MaskableRecurrentPolicy
from throwdown_env.recurrent.sequences import State, each_part


class LstmPolicy(MaskableRecurrentPolicy):
    """`"MlpLstmPolicy"` and `"MultiInputLstmPolicy"`. The actor and the critic share the features and the LSTM."""

    def build(  # type: ignore[override]
        self,
        lstm_hidden_size: int = 128,
        net_arch: list[int] | dict[str, list[int]] | None = None,
        activation_fn: type[nn.Module] = nn.ReLU,
        features_extractor_class: Any = None,
        features_extractor_kwargs: dict[str, Any] | None = None,
    ) -> None:
        """Make the layers. The arguments are the keys of `policy_kwargs`.

        Args:
            lstm_hidden_size: The width of the LSTM.
            net_arch: The widths of the layers after it: one list for both heads, or a dict with "pi" and "vf".
                Default: `[128]`.
            activation_fn: The activation of those layers.
            features_extractor_class: An SB3 features extractor. Default: the one that suits the observation space.
            features_extractor_kwargs: Its arguments.
        """
        extractor = features_extractor_class or self._usual_extractor()
        self.features_extractor = extractor(self.observation_space, **(features_extractor_kwargs or {}))
        self.lstm = nn.LSTMCell(self.features_extractor.features_dim, lstm_hidden_size)
        layers = [128] if net_arch is None else net_arch
        heads = layers if isinstance(layers, dict) else {"pi": layers, "vf": layers}
        self.actor = nn.Sequential(*create_mlp(lstm_hidden_size, self.n_logits, heads.get("pi", []), activation_fn))
        self.critic = nn.Sequential(*create_mlp(lstm_hidden_size, 1, heads.get("vf", []), activation_fn))
        self.init_weights(self.actor[-1], gain=0.01)
        with torch.no_grad():  # A forget-gate bias of 1, and input weights large enough for one-hot inputs.
            self.lstm.bias_hh[lstm_hidden_size : 2 * lstm_hidden_size] += 1
            nn.init.orthogonal_(self.lstm.weight_ih, gain=2)

    def _usual_extractor(self) -> Any:
        return CombinedExtractor if isinstance(self.observation_space, spaces.Dict) else FlattenExtractor

    def initial_state(self, n_envs: int) -> State:
        return tuple(torch.zeros(n_envs, self.lstm.hidden_size) for _ in range(2))

    def unroll(self, observations: Any, state: State, starts: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, State]:
        flat = each_part(lambda part: part.flatten(0, 1), observations)
        features = self.extract_features(flat, self.features_extractor).unflatten(0, starts.shape)
        outputs = []
        for inputs, starting in zip(features, starts, strict=True):
            state = self.lstm(inputs, self.restarted(state, starting))
            outputs.append(state[0])
        hidden = torch.stack(outputs)
        return self.actor(hidden), self.critic(hidden)[..., 0], state


class CnnLstmPolicy(LstmPolicy):
    """The same for images, with SB3's `NatureCNN` as the features extractor."""

    def _usual_extractor(self) -> Any:
        return NatureCNN
