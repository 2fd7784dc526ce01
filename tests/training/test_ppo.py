"""Our own loss, backpropagation and Adam make the updates that SB3's MaskablePPO makes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from throwdown_env.core.recipe import Recipe
from throwdown_env.training import torch_model
from throwdown_env.training.mlp import Mlp
from throwdown_env.training.model import Steps, distribution

SIZE, N_FEATURES, N_CHOICES, EPOCHS = 200, 9, 5, 6
RECIPE = Recipe("", 1, clip_range=0.1, value_weight=0.7)


def _maskable_ppo():
    layers = {"net_arch": {"pi": [8, 7], "vf": [6]}, "activation_fn": torch.nn.ReLU}
    rates = {"learning_rate": 0.05, "ent_coef": 0.3, "vf_coef": 0.7, "clip_range": 0.1}
    sizes = {"n_steps": SIZE, "batch_size": SIZE, "n_epochs": 1}
    model = MaskablePPO("MlpPolicy", None, **rates, **sizes, policy_kwargs=layers, _init_setup_model=False)
    model.observation_space, model.action_space = spaces.Box(-9, 9, (N_FEATURES,)), spaces.Discrete(N_CHOICES)
    model.n_envs, model.device = 1, torch.device("cpu")
    model._setup_model()
    model.set_logger(Logger(None, []))
    return model


def _models():
    widths = (N_FEATURES, 8, 7, N_CHOICES), (N_FEATURES, 6, 1)
    in_numpy, in_torch = Mlp(*widths, 0), torch_model.TorchMlp(*widths, "cpu")
    in_torch.restore(in_numpy.tensors())
    return in_numpy, in_torch


def _steps(model):
    rng = np.random.default_rng(0)
    features, choices = rng.normal(size=(SIZE, N_FEATURES)).astype(np.float32), rng.integers(N_CHOICES, size=SIZE)
    masks = (rng.random((SIZE, N_CHOICES)) < 0.6) | (choices[:, None] == np.arange(N_CHOICES))
    logs = distribution(model.forward(features)[0], masks)[1][np.arange(SIZE), choices]
    advantages, returns = rng.normal(1, 2, (2, SIZE)).astype(np.float32)
    magnet = distribution(rng.normal(size=masks.shape).astype(np.float32), masks)[1]
    return Steps(
        features, masks, choices, logs, (advantages - advantages.mean()) / advantages.std(ddof=1), returns, magnet
    )


def _assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, array in ours.items():
        np.testing.assert_allclose(array, theirs[name], rtol=1e-2, atol=1e-6 if "optimizer" in name else 1e-4)


@pytest.mark.parametrize("index", [0, 1], ids=["numpy", "torch"])
def test_against_maskable_ppo(index):
    ours, theirs = _models()[index], _maskable_ppo()
    torch_model.restore(theirs.policy, theirs.policy.optimizer, ours.tensors())
    steps, buffer = _steps(ours), theirs.rollout_buffer
    buffer.observations[:, 0], buffer.action_masks[:, 0], buffer.actions[:, 0, 0] = steps[:3]
    buffer.log_probs[:, 0], buffer.advantages[:, 0], buffer.returns[:, 0], buffer.full = *steps[3:6], True
    for _ in range(EPOCHS):
        theirs.train()
        statistics = ours.update(steps, RECIPE, 0.05, 0.3)
    logged = theirs.logger.name_to_value
    assert logged["train/clip_fraction"] > 0.2
    expected = -logged["train/entropy_loss"], logged["train/value_loss"], logged["train/approx_kl"]
    assert statistics == pytest.approx(expected, rel=1e-3)
    _assert_same(ours.tensors(), torch_model.tensors_of(theirs.policy, theirs.policy.optimizer))


def test_the_gradient_by_hand_is_that_of_the_loss_with_the_magnets_pull():
    models, recipe = _models(), replace(RECIPE, magnet_weight=0.4)
    steps = _steps(models[0])
    for model in models * EPOCHS:
        model.update(steps, recipe, 0.05, 0.3)
    _assert_same(*(model.tensors() for model in models))
