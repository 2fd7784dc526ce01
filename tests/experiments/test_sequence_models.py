"""The script that trains the baselines of the suite `memory`."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import throwdown_env as td
from tests.manual import ROOT

SCRIPT = SimpleNamespace(**runpy.run_path(str(ROOT / "train/sequence_models.py")))
GAME = "memory-solo-no-recall:n_rows=2,n_cols=3"


def run_of(function, *arguments, has_labels=False, budget=1000, **keywords):
    """Train with a stand-in for the recorder, which measures nothing and keeps the last policy."""
    run = SimpleNamespace(game=GAME, budget=budget, seed=0, config={}, oracle=None)
    if has_labels:
        run.oracle = td.make_oracle(GAME)
    run.log = lambda steps, policy, **_: setattr(run, "policy", policy)
    function(run, *arguments, **keywords)
    return run


@pytest.mark.parametrize("name", SCRIPT.BASELINES)
@pytest.mark.parametrize("has_labels", [False, True])
def test_each_sequence_model_plays_flip_by_flip_as_it_trains_on_whole_games(name, has_labels):
    config = SCRIPT.Config(width=24, n_games=32)
    run = run_of(SCRIPT.train, SCRIPT.BASELINES[name].layer, config, has_labels=has_labels)
    network = run.policy.network
    games = SCRIPT.play(td.make_batch(GAME, 32, seed=0, **run.policy.view), network, run.oracle, config)
    observations = games["observations"]
    n_turned = td.unflatten(observations, GAME)["turned"].sum(2)
    assert (n_turned[:, 1:] == 1)[games["is_real"][:, 1:]].all()
    whole, _ = network(observations, games["masks"], network.initial_state(32))
    state = run.policy.initial_state(32)
    for t in range(observations.shape[1]):
        probabilities, state = run.policy.step(observations[:, t].numpy(), games["masks"][:, t].numpy(), state)
        np.testing.assert_allclose(probabilities, whole[:, t].exp().detach(), atol=1e-4)
    result = td.analyze(GAME, run.policy, games=20)
    assert result.regret > 0
    assert result.larger_views == {}


def test_attention_plays_as_it_trains_past_the_end_of_its_window():
    layer = SCRIPT.Attention(8, window=3)
    inputs = torch.randn(2, 9, 8, generator=torch.Generator().manual_seed(0))
    whole, _ = layer(inputs, layer.initial_state(2))
    state = layer.initial_state(2)
    for t in range(9):
        outputs, state = layer(inputs[:, t, None], state)
        torch.testing.assert_close(outputs[:, 0], whole[:, t])


@pytest.mark.parametrize("layer_class", [SCRIPT.Attention, SCRIPT.LinearAttention])
@pytest.mark.parametrize("n_flips", [1, 5])
def test_both_attentions_normalise_the_outputs_of_each_head(layer_class, n_flips):
    torch.manual_seed(0)
    layer = layer_class(16)
    layer.out = torch.nn.Identity()
    with torch.no_grad():
        outputs, _ = layer(10 * torch.randn(3, n_flips, 16), layer.initial_state(3))
    heads = outputs.unflatten(2, (SCRIPT.N_HEADS, -1))
    np.testing.assert_allclose(heads.mean(3), 0, atol=1e-4)
    np.testing.assert_allclose(heads.std(3, correction=0), 1, atol=1e-3)


def test_a_run_records_the_size_of_its_hidden_state_beside_about_equal_weights():
    functions = [SCRIPT.lstm, SCRIPT.gru, SCRIPT.linear_attention, SCRIPT.transformer]
    configs = [run_of(function, budget=0).config for function in functions]
    sizes_in_a_block = [2 * 42, 48, 2 * 32 * 32, 2 * 128 * 64 + 1]
    assert [config["state_size"] for config in configs] == [2 * size for size in sizes_in_a_block]
    parameters = [config["parameters"] for config in configs]
    assert max(parameters) < 1.15 * min(parameters)


@pytest.mark.parametrize("name", SCRIPT.BASELINES)
def test_a_baseline_takes_the_tuned_rate_of_its_track_unless_it_is_given_one(name):
    function = getattr(SCRIPT, name.replace("-", "_"))
    baseline = SCRIPT.BASELINES[name]
    assert run_of(function, budget=0).config["learning_rate"] == baseline.reward_rate
    assert run_of(function, budget=0, has_labels=True).config["learning_rate"] == baseline.labels_rate
    assert run_of(function, budget=0, learning_rate=0.123).config["learning_rate"] == 0.123


def test_the_flat_entry_gets_the_view_of_the_whole_board():
    policy = run_of(SCRIPT.linear_attention_flat, budget=1).policy
    assert policy.network.embed.in_features == td.make_batch(GAME, 1).observation.shape[1]
    assert td.analyze(GAME, policy, games=2).larger_views == {}


def test_a_layer_is_in_training_mode_for_the_updates_alone():
    modes = set()

    class Layer(SCRIPT.Lstm):
        def forward(self, inputs, state):
            modes.add((self.training, torch.is_grad_enabled()))
            return super().forward(inputs, state)

    td.analyze(GAME, run_of(SCRIPT.train, Layer, SCRIPT.Config(width=6, n_games=32)).policy, games=2)
    assert modes == {(True, True), (False, False)}


class DropsItsState(SCRIPT.Lstm):
    def forward(self, inputs, state):
        outputs, _ = super().forward(inputs, state)
        return outputs, state


class LooksAhead(SCRIPT.Lstm):
    def forward(self, inputs, state):
        outputs, state = super().forward(inputs, state)
        return outputs.flip(1), state


class HasTheGamesSecond(SCRIPT.Lstm):
    def initial_state(self, n_games):
        return tuple(part[None] for part in super().initial_state(n_games))


@pytest.mark.parametrize(
    ("layer", "refusal"),
    [
        (DropsItsState, "other outputs flip by flip"),
        (LooksAhead, "other outputs flip by flip"),
        (HasTheGamesSecond, "games first"),
    ],
)
def test_a_faulty_layer_is_refused_before_it_trains(layer, refusal):
    with pytest.raises(ValueError, match=refusal):
        SCRIPT.train(None, layer, SCRIPT.Config())
