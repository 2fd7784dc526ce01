"""Our own loss, backpropagation and Adam make the updates that SB3's MaskablePPO makes."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from throwdown_env.training import loss, torch_model
from throwdown_env.training.mlp import Mlp

SIZE, N_FEATURES, N_CHOICES, EPOCHS = 200, 9, 5, 6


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


def test_against_maskable_ppo():
    rng, ours, theirs = (
        np.random.default_rng(0),
        Mlp((N_FEATURES, 8, 7, N_CHOICES), (N_FEATURES, 6, 1), 0),
        _maskable_ppo(),
    )
    torch_model.restore(theirs.policy, theirs.policy.optimizer, ours.tensors())
    features, choices = rng.normal(size=(SIZE, N_FEATURES)).astype(np.float32), rng.integers(N_CHOICES, size=SIZE)
    masks = (rng.random((SIZE, N_CHOICES)) < 0.6) | (choices[:, None] == np.arange(N_CHOICES))
    logs = loss.distribution(ours.forward(features, learning=False)[0], masks)[1][np.arange(SIZE), choices]
    targets = loss.Targets(choices, logs, *rng.normal(1, 2, (2, SIZE)).astype(np.float32), None)
    buffer = theirs.rollout_buffer
    buffer.observations[:, 0], buffer.action_masks[:, 0], buffer.actions[:, 0, 0] = features, masks, choices
    buffer.log_probs[:, 0], buffer.advantages[:, 0], buffer.returns[:, 0], buffer.full = *targets[1:4], True
    for _ in range(EPOCHS):
        theirs.train()
        *gradients, statistics = loss.gradients(
            *ours.forward(features, learning=True), masks, targets, 0.1, loss.Weights(0.3, 0.7, 0)
        )
        ours.descend(*gradients, 0.05, 0.5)
    logged = theirs.logger.name_to_value
    assert logged["train/clip_fraction"] > 0.2
    expected = -logged["train/entropy_loss"], logged["train/value_loss"], logged["train/approx_kl"]
    assert statistics == pytest.approx(expected, rel=1e-3)
    tensors = torch_model.tensors_of(theirs.policy, theirs.policy.optimizer)
    assert tensors.keys() == ours.tensors().keys()
    for name, array in ours.tensors().items():
        np.testing.assert_allclose(array, tensors[name], rtol=1e-2, atol=1e-6 if "optimizer" in name else 1e-4)


def test_the_magnets_pull_is_the_gradient_of_the_kl_divergence():
    rng = np.random.default_rng(0)
    (logits, other), masks = (
        rng.normal(size=(2, SIZE, N_CHOICES)).astype(np.float32),
        rng.random((SIZE, N_CHOICES)) < 0.6,
    )
    masks[:, 0], zeros = True, np.zeros(SIZE, np.float32)
    targets = loss.Targets(np.zeros(SIZE, np.int64), zeros, zeros, zeros, loss.distribution(other, masks)[1])
    found, _, _ = loss.gradients(logits, zeros, masks, targets, 0.2, loss.Weights(0, 0, 0.4))
    leaf = torch.tensor(logits, requires_grad=True)
    own, magnet = (each.masked_fill(~torch.tensor(masks), -1e8).log_softmax(1) for each in (leaf, torch.tensor(other)))
    (0.4 * (own.exp() * (own - magnet)).sum(1).mean()).backward()
    np.testing.assert_allclose(found, leaf.grad, atol=1e-8, rtol=1e-3)
