"""Measuring stays in proportion to a run. Time here is a made-up clock, which only a slow opponent moves."""

import math
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file

import throwdown_env as td
from tests.cli.running import text_of
from tests.playing import PRESETS, plain
from tests.training.runs import TINY, metrics_of, rollout, train
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.games.memory.agents import IN_KNOWN_PAIR, MATCH, UNSEEN
from throwdown_env.games.memory.networks import CellNetwork
from throwdown_env.training import curve, measuring
from throwdown_env.training.config import make_config
from throwdown_env.training.measuring import Meter

GAME = resolve_game(TINY)
CLOCK = SimpleNamespace(now=0.0, a_move=0.0)
SLOW = f"{__name__}:Slow"


class Slow:
    def probabilities(self, observations, masks):
        CLOCK.now += CLOCK.a_move * len(masks)
        np.random.random(len(masks))  # noqa: NPY002
        return masks / masks.sum(1, keepdims=True)


@pytest.fixture(autouse=True)
def _clock(monkeypatch):
    CLOCK.now = CLOCK.a_move = 0.0
    monkeypatch.setattr(measuring, "time", SimpleNamespace(monotonic=lambda: CLOCK.now))


def test_with_enough_time_the_result_is_that_of_evaluate():
    CLOCK.a_move = 1e-4
    result = Meter(GAME, 3, 10).evaluate("thrifty", ["max", Slow], 1000, optimum_seconds=1)
    assert result == td.evaluate(TINY, "thrifty", ["max", Slow], games=1000, seed=3)


def test_a_slow_opponent_plays_fewer_games_and_costs_the_others_none():
    CLOCK.a_move = 0.01
    result = Meter(GAME, 0, 10).evaluate("thrifty", [Slow, "max"], 10_000)
    slow, quick = result.by_opponent
    assert CLOCK.now <= 10
    assert 50 < slow.games < quick.games == 10_000
    assert slow == td.evaluate(TINY, "thrifty", Slow, games=slow.games).by_opponent[0]
    assert result.mean_return == pytest.approx((slow.mean_return + quick.mean_return) / 2)
    assert result.ci95 == pytest.approx(np.mean([slow.ci95, quick.ci95], 0))


def test_an_optimum_that_takes_too_long_is_left_out(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(measuring, "time", SimpleNamespace(monotonic=lambda: next(ticks) * 100))
    meter = Meter(resolve_game("memory-solo"), 0, 1e9)
    assert meter.evaluate("greedy", [], 2, optimum_seconds=200).optimum is None
    assert meter.skipped == ["the optimum"]


def test_no_figure_is_made_up_and_the_agent_does_not_depend_on_the_measuring(tmp_path):
    CLOCK.a_move = 100
    printed = train(tmp_path / "slow", "--opponent", SLOW, "--seed", 0, rollouts=2)
    assert printed["finished"]
    assert printed["not_measured"][0] == f"the return against {SLOW}"
    assert SLOW not in [match["opponent"] for match in printed["evaluation"]["by_opponent"]]
    assert all(math.isnan(row["mean_return"]) and not row["games"] for row in metrics_of(tmp_path / "slow"))

    CLOCK.a_move = 0.002
    text = text_of("train", TINY, "--opponent", SLOW, "--seed", 0, "--steps", 2 * rollout(), "--out", tmp_path / "b")
    assert "fewer than the usual" in text
    assert 0 < metrics_of(tmp_path / "b")[0]["games"] < 2000
    first, second = (plain(load_file(tmp_path / name / "agent.safetensors")) for name in ("slow", "b"))
    assert first == second


@pytest.mark.parametrize(
    ("game", "flags"), [("memory-solo:n_rows=2", []), (TINY, ["--opponent", "optimal"]), (TINY, ["--opponent", "max"])]
)
def test_the_curve_has_the_regret_against_perfect_play(game, flags, tmp_path):
    train(tmp_path, *flags, "--seed", 0, game=game)
    last, result = metrics_of(tmp_path)[-1], td.analyze(game, tmp_path / "agent.safetensors", games=2000)
    assert [last[name] for name in curve.REGRET] == pytest.approx([result.regret, *result.ci95])
    if "max" not in flags:
        assert [last[name] for name in curve.RETURN] == pytest.approx([result.mean_return, *result.return_ci95])


def test_self_play_records_the_exploitability_where_there_is_one(tmp_path):
    for name, game in {"small": TINY, "large": "pairing-large"}.items():
        td.train(game, self_play=True, n_games=8, steps=1, out=tmp_path / name)
    expected = td.exploit(TINY, tmp_path / "small/agent.safetensors").exploitability
    assert metrics_of(tmp_path / "small")[-1]["exploitability"] == pytest.approx(expected)
    assert not {"exploitability", "regret"} & set(metrics_of(tmp_path / "large")[-1])


def test_presets_keep_their_table_and_recipe_and_huge_boards_get_short_rollouts():
    for plan in (make_config(resolve_game(name)) for name in PRESETS):
        assert plan.is_usual
        assert plan.recipe in vars(import_module(f"{spec_of(plan.game).package}.recipes")).values()
    assert not make_config(resolve_game("pairing"), [SLOW]).is_usual
    assert make_config(resolve_game("memory:n_rows=32,n_cols=32,symbols=64")).recipe.n_games == 32


def test_four_biases_on_the_cells_encoder_play_solo_memory_perfectly():
    """As the manual says."""
    game = resolve_game("memory-solo")
    policy = CellNetwork(game, {})
    bias = np.zeros(4, np.float32)
    bias[[UNSEEN, IN_KNOWN_PAIR, MATCH]] = 30, 60, 90
    policy.weights = {"layers.0.weights": np.zeros((policy.n_features, 4), np.float32), "layers.0.bias": bias}
    result = td.evaluate(game, policy, games=4000)
    assert result.ci95[0] < result.optimum < result.ci95[1]
