"""This is the usual recurrent policy: features, one LSTM layer, and a head each for the actor and the critic."""

from typing import Any

import torch
from stable_baselines3.common.torch_layers import NatureCNN, create_mlp
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn

from throwdown_env.recurrent.policy import ExtractorClass, MaskableRecurrentPolicy
from throwdown_env.recurrent.sequences import HiddenTensors


class LstmPolicy(MaskableRecurrentPolicy):
    """This is `"MlpLstmPolicy"` and `"MultiInputLstmPolicy"`. Its actor and critic share the features and the LSTM."""

    def build(  # type: ignore[override]
        self,
        lstm_hidden_size: int = 128,
        net_arch: list[int] | dict[str, list[int]] | None = None,
        activation_fn: type[nn.Module] = nn.ReLU,
        features_extractor_class: ExtractorClass | None = None,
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
        extractor_class = features_extractor_class or self._usual_extractor_class()
        extractor_arguments = features_extractor_kwargs or {}
        self.features_extractor = extractor_class(self.observation_space, **extractor_arguments)
        self.lstm = nn.LSTMCell(self.features_extractor.features_dim, lstm_hidden_size)

        if net_arch is None:
            net_arch = [128]
        if not isinstance(net_arch, dict):
            net_arch = {"pi": net_arch, "vf": net_arch}
        self.actor = nn.Sequential(*create_mlp(lstm_hidden_size, self.n_logits, net_arch.get("pi", []), activation_fn))
        self.critic = nn.Sequential(*create_mlp(lstm_hidden_size, 1, net_arch.get("vf", []), activation_fn))

        self.init_weights(self.actor[-1], gain=0.01)
        with torch.no_grad():
            forget_gate = slice(lstm_hidden_size, 2 * lstm_hidden_size)
            self.lstm.bias_hh[forget_gate] += 1  # A new LSTM then tends to remember.
            # A one-hot input uses one column, and at torch's usual scale that would hardly move the gates.
            nn.init.orthogonal_(self.lstm.weight_ih, gain=2)

    def initial_state(self, n_envs: int) -> HiddenTensors:
        hidden = torch.zeros(n_envs, self.lstm.hidden_size)
        cell = torch.zeros(n_envs, self.lstm.hidden_size)
        return hidden, cell

    def unroll(
        self, observations: PyTorchObs, state: HiddenTensors, starts: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, HiddenTensors]:
        features = self._sequence_features(observations, starts.shape)
        outputs = []
        for step_features, step_starts in zip(features, starts, strict=True):
            hidden, cell = self.lstm(step_features, self.restarted(state, step_starts))
            state = (hidden, cell)
            outputs.append(hidden)
        head_inputs = torch.stack(outputs)
        logits = self.actor(head_inputs)
        values = self.critic(head_inputs)[..., 0]
        return logits, values, state


class CnnLstmPolicy(LstmPolicy):
    """This is the same policy for images, with SB3's `NatureCNN` as the features extractor."""

    def _usual_extractor_class(self) -> ExtractorClass:
        return NatureCNN
