"""`td.train`: its result, its callback, the fields of its recipe and its device."""

import json
import os
import pickle
import shlex
import signal

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, text_of
from tests.networks import random_network
from tests.own_agents import Counting
from tests.playing import plain
from tests.training.runs import TINY, metrics_of
from throwdown_env.core.recipe import MEANINGS, Recipe
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.errors import InputError
from throwdown_env.support.workers import Outcome
from throwdown_env.training import seeds
from throwdown_env.training.config import make_config
from throwdown_env.training.loop import Run, make_learner
from throwdown_env.training.measuring import Meter
from throwdown_env.training.mlp import Mlp
from throwdown_env.training.rollouts import RolloutCollector
from throwdown_env.training.run_folder import RunFolder

SMALL, ROLLOUT = {"n_games": 32, "rollout_steps": 8, "batch_size": 64}, 256
MEMORY = "memory:n_rows=2,n_cols=3"
OTHER_VALUES = {
    "hidden": "8,9,10",
    "critic": 12,
    "n_games": 30,
    "rollout_steps": 9,
    "batch_size": 10**6,
    "epochs": 2,
    "learning_rate": "1e-3:0",
    "entropy": 0,
    "gamma": 0.5,
    "gae_lambda": 1,
    "clip_range": 0.001,
    "value_weight": 0,
    "max_grad_norm": 100,
    "train_stall_limit": "none",
    "averaged_share": 1,
    "magnet_weight": 0,
    "magnet_rate": 1,
    "random_start_share": 0,
    "random_start_moves": 1,
}


@pytest.fixture
def no_table(monkeypatch):
    monkeypatch.setattr(Run, "conclude", lambda self: None)


def small_run(out, rollouts=2, **keywords):
    return td.train(TINY, **{"opponent": "max", "seed": 0, "out": out, "steps": rollouts * ROLLOUT} | SMALL | keywords)


def test_the_result_and_the_recorded_command(tmp_path):
    run = small_run(tmp_path / "a", entropy=(0.3, 0), hidden=[8])
    assert (run.folder, run.steps, run.finished) == (tmp_path / "a", 2 * ROLLOUT, True)
    assert run.metrics == metrics_of(run.folder)
    assert "Trained for 512 steps" in str(run)
    copied = pickle.loads(pickle.dumps(run))
    assert td.exploit(TINY, copied.policy) == td.exploit(TINY, run.agent)
    record = json.loads((run.folder / "run.json").read_text())
    assert record["recipe"].keys() > MEANINGS.keys()
    assert (record["recipe"]["entropy"], record["recipe"]["hidden"]) == ([0.3, 0], [8])
    again = json_of(*shlex.split(record["command"])[1:], "--out", tmp_path / "b")
    assert plain(load_file(again["agent"])) == plain(load_file(run.agent))


def test_a_callback_sees_each_measurement_and_can_end_the_run(tmp_path, no_table):
    seen = []
    run = small_run(tmp_path, 5, callback=lambda progress: seen.append(progress) or (None if len(seen) < 2 else False))
    assert (run.steps, run.finished) == (2 * ROLLOUT, False)
    assert [(each.steps, each.metrics) for each in seen] == [(row["steps"], row) for row in run.metrics]
    first, last, saved = (td.exploit(TINY, each).exploitability for each in (seen[0].policy, seen[1].policy, run.agent))
    assert first != last == saved
    with pytest.raises(InputError, match="the run has epochs 1, not 2"):
        td.train(TINY, out=tmp_path, resume=True, epochs=2)
    assert td.train(TINY, out=tmp_path, resume=True, n_games="32").steps == 5 * ROLLOUT


@pytest.mark.parametrize(
    ("mishap", "error"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: os.kill(os.getpid(), signal.SIGINT), KeyboardInterrupt)],
)
def test_an_error_or_ctrl_c_reaches_the_caller_after_the_run_is_saved(mishap, error, tmp_path):
    with pytest.raises(error):
        small_run(tmp_path, 5, callback=lambda progress: progress.steps < 3 * ROLLOUT or mishap())
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert RunFolder(tmp_path).load()[1].steps == 3 * ROLLOUT


def test_weights_that_become_nan_are_not_saved(tmp_path, monkeypatch):
    def spoil(progress):
        monkeypatch.setattr(Mlp, "update", lambda self, *_: self._parameters.fill(np.nan) or [0] * 3)

    with pytest.raises(InputError, match="NaN or infinite after 256 steps"):
        small_run(tmp_path, callback=spoil)
    assert all(np.isfinite(array).all() for array in RunFolder(tmp_path).load()[1].tensors.values())


def test_the_callers_process_stays_as_it_was(tmp_path, no_table):
    torch.set_num_threads(2)
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    small_run(tmp_path)
    assert torch.get_num_threads() == 2
    torch.set_num_threads(1)
    assert (before[0] == torch.get_rng_state()).all()
    assert (before[1] == np.random.get_state()[1]).all()  # noqa: NPY002


def test_an_opponent_may_be_an_object(tmp_path, no_table):
    small_run(tmp_path, opponent=[opponent := Counting(), "max"])
    assert opponent.notes
    with pytest.raises(InputError, match="name each again"):
        td.train(TINY, out=tmp_path, resume=True, steps=1)
    assert small_run(tmp_path, opponent=[opponent, "max"], resume=True).steps == 4 * ROLLOUT


def _weights_after_two_updates(**settings):
    settings = SMALL | {"magnet_weight": 1, "random_start_share": 0.5} | settings
    learner = make_learner(make_config(resolve_game(MEMORY), self_play=True, seed=0, recipe=settings))
    for progress in (0.25, 0.5):
        learner.improve(progress)
    return plain(learner.policy().weights)


@pytest.mark.parametrize("name", MEANINGS)
def test_every_field_changes_the_agent(name):
    assert _weights_after_two_updates() == _weights_after_two_updates()
    assert _weights_after_two_updates(**{name: OTHER_VALUES[name]}) != _weights_after_two_updates()


def test_every_field_is_listed():
    text = text_of("list")
    assert list(json_of("list")["recipe"]) == [name for name in MEANINGS if name in text]


@pytest.mark.parametrize(("entropy", "halfway"), [("0.4:0.1", 0.2), ((0.4, 0), 0.2), ("0:0.4", 0.2), (0, 0), ("3", 3)])
def test_a_schedule_is_exponential_unless_it_touches_zero(entropy, halfway):
    assert Recipe("", 1).changed({"entropy": entropy}).rates(0.5)[1] == pytest.approx(halfway)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("pairing --set entropie=1", "did you mean 'entropy'"),
        ("pairing --set entropy", "KEY=VALUE"),
        ("pairing --set entropy=-1", "entropy must be at least 0"),
        ("pairing --set entropy=nan", "finite"),
        ("pairing --set entropy=1:2:3", "a start and an end"),
        ("pairing --set entropy=0.2,0.1", "a start and an end"),
        ("pairing --set entropy=1 --set entropy=2", "twice"),
        ("pairing --set learning_rate=0", "above 0"),
        ("pairing --set gamma=1.5", "at most 1"),
        ("pairing --set epochs=1.5", "whole number"),
        ("pairing --set hidden=64,0", "a width in hidden"),
        ("pairing --set hidden=", "1 to 32 widths"),
        ("pairing --set n_games=1 --set rollout_steps=1", "at least 2"),
        ("pairing --set n_games=1000000000", "GiB"),
        ("pairing --set n_pieces=3", "goes into GAME"),
        ("pairing --set steps=3", "--steps 3"),
        ("pairing --set train_stall_limit=2", "no stall rule"),
        ("memory-no-recall --set critic=8", "board is a recurrent one"),
        ("memory-no-recall --set hidden=8", "2 widths"),
        ("pairing --device cuda:99", "cuda:99 is not available"),
        ("pairing --device gpu", "gpu is not available"),
        ("pairing --device meta", "meta is not available"),
    ],
)
def test_a_senseless_setting_is_refused_before_anything_is_written(flags, cause, tmp_path):
    assert cause in refusal_of("train", *flags.split(), "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("device", ["cpu:0", *["cuda"] * torch.cuda.is_available()])
def test_a_device_learns_as_numpy_does_and_a_run_moves_between_them(device, tmp_path, no_table):
    """`cpu:0` takes the path of any other device."""
    for name, devices in {"a": ("cpu", device), "b": (device, "cpu")}.items():
        small_run(tmp_path / name, 1, device=devices[0], magnet_weight=0.1)
        small_run(tmp_path / name, 1, device=devices[1], resume=True)
    one, other = (RunFolder(tmp_path / name).load()[1].tensors for name in "ab")
    assert one.keys() == other.keys()
    for name, array in one.items():
        np.testing.assert_allclose(array, other[name], atol=2e-4)


def test_random_starts_come_in_their_share_and_number():
    game = resolve_game("pairing")
    collector = RolloutCollector(game, random_network(game), 4000, [], 1.0, (0.4, 2))
    collector.reset(0)
    phases = game.layout.part(collector._batch.observe(game, np.arange(4000)), "phase")
    assert phases.mean(0) == pytest.approx([0.6, 0.2, 0.2, 0], abs=0.03)


def test_the_magnet_holds_the_policy_back():
    def entropy(weight):
        settings = SMALL | {"entropy": 0, "magnet_weight": weight, "magnet_rate": 0}
        learner = make_learner(make_config(resolve_game(TINY), opponent="max", seed=0, recipe=settings))
        for _ in range(30):
            learner.improve(0)
        return learner.statistics["entropy"]

    assert entropy(5) > 1.5 * entropy(0)


def test_the_advice_to_resume_keeps_the_device_and_the_budget(tmp_path):
    game = resolve_game(TINY)
    assert "--device cuda" in make_config(game, device="cuda").resume_command(tmp_path)
    assert "--device" not in make_config(game).resume_command(tmp_path)
    assert "without steps or seconds" in make_config(game, opponent=Counting()).resume_command(tmp_path)


def test_a_callbacks_missing_file_keeps_its_traceback(tmp_path):
    with pytest.raises(InputError, match="To go on") as caught:
        small_run(tmp_path, callback=lambda _: (tmp_path / "absent").read_text())
    assert isinstance(caught.value.__cause__, FileNotFoundError)


def test_a_critic_that_becomes_nan_is_not_saved(tmp_path, monkeypatch):
    def spoil_the_critic(self, *_):
        self._critic[-1].biases.fill(np.nan)
        return [0] * 3

    with pytest.raises(InputError, match="NaN or infinite after 256 steps"):
        small_run(tmp_path, callback=lambda _: monkeypatch.setattr(Mlp, "update", spoil_the_critic))
    assert all(np.isfinite(array).all() for array in RunFolder(tmp_path).load()[1].tensors.values())


def test_a_signal_does_not_hide_that_a_seed_has_failed(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(seeds, "warn", warnings.append)
    monkeypatch.setattr(seeds.signals, "received", lambda: signal.SIGINT)
    outcomes = {3: Outcome(failure="it diverged")}
    seeds._collect_runs(outcomes, make_config(resolve_game(TINY)), RunFolder(tmp_path), "the command")
    assert warnings[0] == "seed 3 failed: it diverged"


def test_the_curve_has_the_optimum_of_an_opponent_that_is_an_object():
    meter = Meter(make_config(resolve_game(TINY), opponent=td.make_agent("max", TINY)))
    assert meter.optimum(meter.table("random")) == {"optimum": pytest.approx(td.exploit(TINY, "max").exploitability)}


@pytest.mark.parametrize(("stall_limit", "in_training"), [(2, 2), (9, 4)])
def test_training_never_lengthens_the_stall_rule(stall_limit, in_training):
    game = resolve_game(MEMORY, stall_limit=stall_limit)
    training = spec_of(game).training()
    recipe = Recipe("short passing", steps=1, train_stall_limit=4)
    assert training.training_game(game, recipe).stall_limit == in_training
