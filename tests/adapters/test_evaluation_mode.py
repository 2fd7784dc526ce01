"""A policy runs its network in evaluation mode, leaves it as it was, and can be sent to another process."""

import pickle
from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import throwdown_env as td
from tests.adapters.elsewhere import in_another_process
from throwdown_env.adapters import sb3
from throwdown_env.adapters.torch import as_policy

OBSERVATIONS, MASKS = np.random.default_rng(0).integers(2, size=(6, 79)).astype(np.float32), np.ones((6, 7), np.int8)


class Noisy(BaseFeaturesExtractor):
    def __init__(self, space=None):
        super().__init__(space, 7)
        self.layers = nn.Sequential(nn.Linear(79, 7), nn.BatchNorm1d(7), nn.Dropout(), nn.Dropout())

    def forward(self, observations):
        return nn.functional.dropout(self.layers(observations), training=self.training)


def models(wrap=lambda env: env):
    """Each kind of model, after a few updates."""
    network = {"features_extractor_class": Noisy, "net_arch": [8], "activation_fn": lambda: nn.LeakyReLU(0.1)}
    for algorithm, policy, settings in [
        (MaskablePPO, "MlpPolicy", {"n_steps": 8, "n_epochs": 1}),
        (DQN, "MlpPolicy", {"buffer_size": 64, "learning_starts": 0}),
        (td.MaskableRecurrentPPO, "MlpLstmPolicy", {"n_steps": 8, "n_epochs": 1}),
    ]:
        env = wrap(td.make_sb3_env("pairing", 8, "random"))
        yield algorithm(policy, env, policy_kwargs=network, seed=0, **settings).learn(64)


def probabilities(policy, observations=OBSERVATIONS):
    if hasattr(policy, "step"):
        return policy.step(observations, MASKS, policy.initial_state(6))[0]
    return policy.probabilities(observations, MASKS)


def condition(module):
    return [part.training for part in module.modules()], [each.tolist() for each in module.state_dict().values()]


@pytest.mark.parametrize(
    "handed",
    [
        lambda net: net,
        lambda net: net.forward,
        lambda net: lambda x: net.forward(x),
        lambda net: partial(Noisy.forward, net),
        lambda net: partial(lambda held, x: held["actor"](x), {"actor": net}),
    ],
)
def test_a_network_is_played_in_evaluation_mode_and_left_as_it_was(handed):
    network = Noisy()
    network.layers[3].eval()
    before, policy = condition(network), as_policy(handed(network))
    expected = deepcopy(network).eval()(torch.tensor(OBSERVATIONS)).softmax(1).detach().numpy()
    assert probabilities(policy) == pytest.approx(expected, abs=1e-6)
    assert probabilities(pickle.loads(pickle.dumps(policy))) == pytest.approx(expected, abs=1e-6)
    assert condition(network) == before
    with pytest.raises(RuntimeError, match="shapes"):
        probabilities(policy, OBSERVATIONS[:, 1:])
    network.layers[2](torch.ones(1))  # No hook is left behind.
    assert condition(network) == before


@pytest.mark.filterwarnings("ignore:action .* is illegal")
def test_a_model_is_played_in_evaluation_mode_and_left_as_it_was():
    for model in models():
        model.policy.set_training_mode(False)
        expected = probabilities(sb3.as_policy(model))
        model.policy.set_training_mode(True)
        before = condition(model.policy)
        np.testing.assert_array_equal(probabilities(sb3.as_policy(model)), expected)
        assert condition(model.policy) == before


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:action .* is illegal")
def test_policies_play_the_same_in_another_process(tmp_path):
    *plain, recurrent = [sb3.as_policy(model) for model in models(VecNormalize)]
    assert not any(name in pickle.dumps([plain, recurrent]) for name in (b"VecEnv", b"VecNormalize", b"Buffer"))
    plain.append(as_policy(Noisy()))
    expected = [probabilities(policy) for policy in [*plain, recurrent]]
    sent = pickle.loads(pickle.dumps((plain, recurrent, (OBSERVATIONS, MASKS))))
    code = "[p.probabilities(*it[2]) for p in it[0]] + [it[1].step(*it[2], it[1].initial_state(6))[0]]"
    np.testing.assert_allclose(in_another_process(code, sent, tmp_path), expected, atol=1e-6)


def test_a_large_batch_gets_the_answers_of_its_rows_alone():
    generator, policy = np.random.default_rng(0), as_policy(Noisy())
    observations, masks = generator.random((1300, 79), np.float32), generator.integers(2, size=(1300, 7), dtype=np.int8)
    masks[:, 0] = 1
    alone = [policy.probabilities(observations[[row]], masks[[row]])[0] for row in range(0, 1300, 59)]
    assert policy.probabilities(observations, masks)[::59] == pytest.approx(np.array(alone), abs=1e-6)


def test_a_model_for_another_view_is_told_which():
    model = MaskablePPO("MlpPolicy", td.make_sb3_env("pairing:history=true", 2, "random"), n_steps=32, seed=0)
    with pytest.raises(ValueError, match="the view history=true"):
        td.evaluate("pairing", sb3.as_policy(model), games=10)
