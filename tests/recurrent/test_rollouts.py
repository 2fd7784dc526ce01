"""What goes into the loss."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from gymnasium import spaces

import throwdown_env as td
from tests.recurrent.tasks import Noise, many
from throwdown_env.recurrent import MaskableRecurrentPPO

GAME = "memory-solo-no-recall:n_rows=2,n_cols=3"
N_STEPS, N_ENVS = 21, 5  # Sequences of 8 leave three steps of padding.


def collected(policy, env=None, rollouts=2, **arguments):
    """A model with large random weights, and a rollout that began in the middle of its games."""
    env = env or td.make_sb3_env(GAME, N_ENVS, illegal_action="raise")
    model = MaskableRecurrentPPO(policy, env, n_steps=N_STEPS, sequence_length=8, seed=0, **arguments)
    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    _, callback = model._setup_learn(1)
    for _ in range(rollouts):
        model.collect_rollouts(model.env, callback, model.rollout_buffer, N_STEPS)
    return model


def whole_rollout(model):
    (sample,) = model.rollout_buffer.get(None)
    return sample


def trained_on(model, sample):
    """The logged loss and the gradients of one real update."""
    policy = deepcopy(model.policy.state_dict())
    model.rollout_buffer.get = lambda _: [sample]
    model.n_epochs, model.ent_coef = 1, 0.1
    model.train()
    model.policy.load_state_dict(policy)
    gradients = torch.cat([weights.grad.ravel() for weights in model.policy.parameters()])
    return model.logger.name_to_value["train/loss"], gradients


@pytest.fixture(params=["MlpLstmPolicy", "BoardPolicy"])
def model(request):
    return collected(request.param)


@pytest.mark.parametrize("batch_size", [None, 1, 32])
def test_stored_and_recomputed_log_probabilities_and_values_agree(model, batch_size):
    buffer, sampled = model.rollout_buffer, []
    assert 0 < buffer.episode_starts[1:].sum() < N_STEPS * N_ENVS / 2
    assert buffer.first_states[0][0].any()
    for sample in buffer.get(batch_size):
        values, log_probabilities, _ = model.policy.evaluate_actions(
            sample.observations, sample.actions, sample.action_masks
        )
        torch.testing.assert_close(log_probabilities, sample.old_log_prob, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(values, sample.old_values, atol=1e-4, rtol=1e-4)
        sampled += sample.returns.tolist()
    assert sorted(sampled) == sorted(buffer.returns.ravel().tolist())  # Each step once.


def test_the_hidden_state_is_reset_between_games(model):
    buffer, policy = model.rollout_buffer, model.policy
    first_steps = buffer.episode_starts != 0
    fresh = policy.initial_state(first_steps.sum())
    going_on = np.zeros(first_steps.sum(), bool)
    with torch.no_grad():
        _, values, _ = policy.step(torch.tensor(buffer.observations[first_steps]), fresh, going_on)
        used = tuple(part + 0.5 for part in fresh)
        _, others, _ = policy.step(torch.tensor(buffer.observations[first_steps]), used, going_on)
    np.testing.assert_allclose(buffer.values[first_steps], values, atol=1e-5)
    assert abs(others - values).min() > 1e-3


def test_no_gradient_crosses_the_start_of_a_game(model):
    observations = torch.tensor(model.rollout_buffer.observations[:6, :1], requires_grad=True)
    starts = torch.arange(6)[:, None] == 3
    logits, values, _ = model.policy.unroll(observations, model.policy.initial_state(1), starts)
    (logits[-1].sum() + values[-1].sum()).backward()
    assert observations.grad.any(-1)[:, 0].tolist() == [False] * 3 + [True] * 3


def test_padding_adds_nothing_to_the_loss(model):
    sample = whole_rollout(model)
    sequences = sample.observations
    assert (~sequences.is_real).sum() == 3 * N_ENVS
    loss, gradients = trained_on(model, sample)
    for spoiled, matters in [(~sequences.is_real, False), (sequences.is_real, True)]:
        observations = torch.where(spoiled[..., None], torch.rand_like(sequences.observations), sequences.observations)
        other_loss, other_gradients = trained_on(
            model, sample._replace(observations=sequences._replace(observations=observations))
        )
        assert (other_loss != pytest.approx(loss, abs=1e-6)) == matters
        assert torch.allclose(gradients, other_gradients, atol=1e-6) != matters


def test_masked_actions_add_nothing_to_the_loss(model):
    sample = whole_rollout(model)
    loss, gradients = trained_on(model, sample)
    is_real, unroll = sample.observations.is_real, model.policy.unroll
    masked = torch.zeros(*is_real.shape, model.policy.n_logits, dtype=torch.bool)
    masked[is_real] = sample.action_masks == 0
    shift = (50 * torch.randn(masked.shape) * masked).requires_grad_()

    def shifted(*arguments):
        logits, values, state = unroll(*arguments)
        return logits + shift, values, state

    model.policy.unroll = shifted
    other_loss, other_gradients = trained_on(model, sample)
    assert masked.any()
    assert other_loss == pytest.approx(loss, abs=1e-6)
    torch.testing.assert_close(other_gradients, gradients)
    assert not shift.grad[masked].any()
    assert shift.grad[~masked].any()


def test_an_episode_that_a_time_limit_cut_is_bootstrapped():
    env = many(lambda: Noise(spaces.Discrete(1), spaces.Discrete(3)), 2)
    model = collected("MlpLstmPolicy", env, rollouts=1, gamma=0.9)
    with torch.no_grad():
        blank = torch.zeros(6, 1, 1)
        _, values, _ = model.policy.unroll(blank, model.policy.initial_state(1), torch.zeros(6, 1, dtype=torch.bool))
    assert model.rollout_buffer.rewards[:5, 0] == pytest.approx([0, 0, 0, 0, 0.9 * values[5].item()], abs=1e-5)
