"""A run measures by counts. Time here is a made-up clock, which only a slow opponent moves."""

import math
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import PRESETS
from tests.training.runs import TINY, metrics_of, train
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.evaluation import measures
from throwdown_env.games.memory.cell_network import CellNetwork
from throwdown_env.games.memory.kinds import IN_KNOWN_PAIR, MATCH, UNSEEN
from throwdown_env.training import loop, measuring
from throwdown_env.training.config import make_config
from throwdown_env.training.run_folder import REGRET_COLUMNS, RETURN_COLUMNS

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
    clock = SimpleNamespace(monotonic=lambda: CLOCK.now, time=lambda: CLOCK.now)
    monkeypatch.setattr(measuring, "time", clock)
    monkeypatch.setattr(loop, "time", clock)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--self-play"]])
def test_a_slow_machine_gives_the_same_metrics_and_the_table_of_evaluate(flags, tmp_path):
    results = {}
    for CLOCK.a_move in (0, 100):
        folder = tmp_path / str(CLOCK.a_move)
        printed = train(folder, *flags, "--opponent", SLOW, "--seed", 0, rollouts=3)
        rows = [{name: row[name] for name in row.keys() - {"seconds", "time"}} for row in metrics_of(folder)]
        results[CLOCK.a_move] = rows, printed["evaluation"]["by_opponent"], printed["not_measured"]
    assert results[0] == results[100]
    rows, matches, not_measured = results[100]
    assert ([row["games"] for row in rows], not_measured) == ([2000] * 3, [])
    expected = td.evaluate(TINY, folder / "agent.safetensors", [match["opponent"] for match in matches], seed=1)
    assert [match["mean_return"] for match in matches] == [match.mean_return for match in expected.by_opponent]


def test_seconds_end_on_time_and_no_figure_comes_from_fewer_games(tmp_path):
    CLOCK.a_move = 0.01
    run = td.train(TINY, opponent=SLOW, seconds=10, n_games=8, seed=0, out=tmp_path)
    assert run.finished
    assert 10 <= run.seconds < 10 + 2 * CLOCK.a_move * 8 * 16 * 3
    assert run.steps > 2 * 8 * 16
    assert all(math.isnan(row["mean_return"]) and not row["games"] for row in run.metrics)
    assert run.not_measured[0] == f"the return against {SLOW}"
    assert {match.opponent: match.games for match in run.evaluation.by_opponent} == dict.fromkeys(
        ["first", "random", "max", "just_max", "thrifty"], 10_000
    )
    assert f"Not measured: the return against {SLOW}" in " ".join(str(run).split())


def test_counts_follow_from_the_size_of_the_game():
    def counts(game):
        return [
            measures.count_games(resolve_game(game), each) for each in (measures.FOR_A_POINT, measures.FOR_THE_TABLE)
        ]

    assert {counts(name)[1] for name in PRESETS} == {10_000}
    assert counts("memory") == counts("pairing-hidden") == [2000, 10_000]
    assert counts("memory:n_rows=8,n_cols=8,symbols=16") == [20, 2000]
    assert counts("memory:n_rows=32,n_cols=32,symbols=64") == [0, 0]


@pytest.mark.parametrize(
    ("game", "flags"), [("memory-solo:n_rows=2", []), (TINY, ["--opponent", "optimal"]), (TINY, ["--opponent", "max"])]
)
def test_the_curve_has_the_regret_against_perfect_play(game, flags, tmp_path):
    train(tmp_path, *flags, "--seed", 0, game=game)
    last, result = metrics_of(tmp_path)[-1], td.analyze(game, tmp_path / "agent.safetensors", games=2000)
    assert [last[name] for name in REGRET_COLUMNS] == pytest.approx([result.regret, *result.ci95])
    if "max" not in flags:
        assert [last[name] for name in RETURN_COLUMNS] == pytest.approx([result.mean_return, *result.return_ci95])


def test_self_play_records_the_exploitability_where_there_is_one(tmp_path):
    for name, game in {"small": TINY, "large": "pairing-large"}.items():
        td.train(game, self_play=True, n_games=8, steps=1, out=tmp_path / name)
    expected = td.exploit(TINY, tmp_path / "small/agent.safetensors").exploitability
    assert metrics_of(tmp_path / "small")[-1]["exploitability"] == pytest.approx(expected)
    assert not {"exploitability", "regret"} & set(metrics_of(tmp_path / "large")[-1])


def test_presets_keep_their_recipe_and_huge_boards_get_short_rollouts():
    for plan in (make_config(resolve_game(name)) for name in PRESETS):
        assert plan.recipe in vars(import_module(f"throwdown_env.games.{spec_of(plan.game).name}.training")).values()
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
