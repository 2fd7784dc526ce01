"""`benchmark`, with algorithms that learn nothing and so take no time."""

import json
import runpy
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, text_of
from tests.manual import ROOT
from throwdown_env.experiments.leaderboard import stored_baselines
from throwdown_env.experiments.suites import SUITES

SMALL = SUITES[0].tasks[0]
CODE = """
import numpy as np

class Nan:
    def probabilities(self, observations, masks):
        return masks * np.nan

def train(run):
    run.config["rate"] = 0.1
    run.log(run.budget // 2, "optimal")
    run.log(run.budget, ["random", "max"][run.seed])

def faulty(run):
    assert run.task == "small" and run.oracle is None
    if run.seed == 1:
        raise KeyError("mine")
    if run.seed == 7:
        __import__("os")._exit(3)
    calls = {0: [run.budget], 2: [run.budget], 3: [], 4: [5, 4], 5: [run.budget - 1]}
    calls |= {6: [run.budget, 1.011 * run.budget]}
    for steps in calls[run.seed]:
        run.log(int(steps), Nan() if run.seed == 2 else "random")
"""


@pytest.fixture
def code(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    return tmp_path / "mine.py"


def own(printed):
    (entry,) = (each for each in printed["tasks"][0]["entries"] if not each["baseline"])
    return entry


def test_a_result_stands_among_the_baselines_and_resumes(code, tmp_path):
    name, out = r"<b>a_b & 50% \x|", tmp_path / "out"
    words = ["benchmark", "equilibrium", f"{code}:train", "--task", "small", "--out", out, "--jobs", 2]
    json_of(*words, "--name", name, "--seeds", 1)
    first = (out / "small/seed-0/recording.json").stat().st_mtime_ns
    assert "add --resume" in refusal_of(*words)
    assert "change --out" in refusal_of(*words, "--resume", "--name", "another")
    printed = json_of(*words, "--resume", "--seeds", 2)
    assert (out / "small/seed-0/recording.json").stat().st_mtime_ns == first
    last = [td.exploit(SMALL.game, agent).exploitability for agent in ("random", "max")]
    entry, task = own(printed), printed["tasks"][0]
    assert (entry["name"], entry["seeds"], entry["config"]) == (name, [0, 1], {"rate": 0.1})
    assert [*entry["values"], entry["mean"]] == pytest.approx([*last, np.mean(last)])
    assert (printed["suite"], printed["package_version"]) == ("equilibrium-v1", td.__version__)
    assert [task[key] for key in ("name", "game", "budget", "metric")] == [
        "small",
        SMALL.game,
        2_000_000,
        "exploitability",
    ]
    assert [each["mean"] for each in task["entries"]] == sorted(each["mean"] for each in task["entries"])
    assert "<b>a_b" not in (page := (out / "report.html").read_text())
    assert "&lt;b&gt;a_b" in page
    assert r"\textless{}b\textgreater{}a\_b \& 50\% \textbackslash{}x\textbar{} &" in (out / "table.tex").read_text()
    assert r"| \<b\>a\_b \& 50% \\x\| |" in (out / "table.md").read_text()
    assert td.compare(out).groups[0].values == pytest.approx(last)
    code.write_text(CODE + "# edited")
    assert "the code has changed" in refusal_of(*words, "--resume")


def test_a_faulty_run_is_marked_with_its_cause_and_loses_no_other(code, tmp_path):
    result = td.benchmark("equilibrium", f"{code}:faulty", tasks="small", seeds=8, jobs=2, out=tmp_path / "out")
    entry = result.tasks[0].entries[-1]
    causes = ["KeyError: 'mine'", "NaN", "never called log", "backwards", "short of the budget", "1% past", "status 3"]
    assert (entry.name, entry.seeds, list(entry.failures)) == ("faulty", [0], list(range(1, 8)))
    assert all(cause in text for cause, text in zip(causes, entry.failures.values(), strict=True))
    assert "| faulty | incomplete |" in result.markdown()
    assert "1 of 8" in str(result)


def test_a_file_that_starts_a_benchmark_as_it_loads_is_refused(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code.write_text(CODE + "import throwdown_env as td\ntd.benchmark('equilibrium', train, tasks='small')")
    assert "put that under `if __name__" in refusal_of("benchmark", "equilibrium", "mine.py:train")
    assert not (tmp_path / "runs").exists()


def test_a_function_from_python_gets_labels_only_where_they_are_allowed(tmp_path):
    def train(run):
        raise ValueError(f"{run.task} {run.oracle}")

    result = td.benchmark("memory", train, tasks=["reward-2x4", "labels-6x6"], seeds=1, jobs=2, out=tmp_path)
    reward, labels = (task.entries[-1].failures[0] for task in result.tasks)
    assert "reward-2x4 None" in reward
    assert "labels-6x6 <oracle for memory-solo-no-recall" in labels


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("chess", "equilibrium, memory"),
        ("equilibrium --task huge", "small, hidden, open, matchup"),
        ("equilibrium train.py", "as in file.py:train"),
        ("equilibrium a.py:b --agent random", "not both"),
        ("equilibrium --resume", "--resume needs"),
        ("equilibrium a.py:b --seeds 0", "--seeds"),
        ("--task small", "name a suite"),
        ("memory --agent random --name random(reference)", "one of the stored entries"),
    ],
)
def test_a_mistake_is_named(words, cause):
    assert cause in refusal_of("benchmark", *words.split())


def test_the_suites_are_listed():
    assert all(task.name in text_of("benchmark") for suite in SUITES for task in suite.tasks)


def test_a_finished_agent_and_where_it_forgets(tmp_path):
    words = ["benchmark", "memory", "--task", "reward-4x4", "--agent"]
    entry = own(json_of(*words, "forgetful:span=4", "--out", tmp_path))
    expected = td.analyze("memory-solo-no-recall", "forgetful:span=4", games=2000, seed=2**40)
    assert [entry["mean"], *entry["ci95"]] == pytest.approx(np.array([expected.regret, *expected.ci95]) / 8)
    (curve,) = entry["forgetting"]
    assert [chance > 0.99 for chance in curve["chance"][:4]] == [True, True, False, False]
    assert 2 < curve["flips"][1] <= 4 < curve["flips"][2]
    assert json.loads((tmp_path / "benchmark.json").read_text())["format_version"] == 1


@pytest.mark.parametrize(("agent", "remark"), [("greedy", "built in, given recall"), ("ppo", "built in")])
def test_a_built_in_agent_says_what_it_was_given_and_has_no_rank(agent, remark):
    result = td.benchmark("memory", tasks="reward-4x4", agent=agent)
    helped, best = (line.strip() for line in str(result).splitlines()[3:5])
    assert helped.startswith(f"{agent} ({remark})")
    assert best.startswith("1  linear-attention (baseline)")
    assert f"| {agent} ({remark}) |" in result.markdown()


@pytest.mark.filterwarnings("error:constrained_layout")
@pytest.mark.parametrize("name", ["random", r"$\nope$", "_mine", "x" * 300])
def test_a_finished_agent_has_a_line_of_its_own_under_any_name(name, monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *args, **how: (figures.append(self), save(self, *args, **how)))
    td.benchmark("memory", tasks="reward-2x4", agent="optimal", name=name)._curves()
    labels = ["".join(text.get_text().split()) for text in figures[0].axes[0].get_legend().get_texts()]
    assert len(labels) == 4
    assert any(label.startswith(f"agent{name[:100]}") for label in labels)


def test_an_agent_for_another_board_or_with_recall_is_refused_by_name(tmp_path):
    weights = ROOT / "throwdown_env/games/memory/weights"
    (tmp_path / "reward-4x4.safetensors").write_bytes((weights / "memory-solo.safetensors").read_bytes())
    refusal = refusal_of("benchmark", "memory", "--task", "reward-4x4", "--agent", tmp_path / "{task}.safetensors")
    assert "reward-4x4.safetensors was made for the view with recall" in refusal
    other = weights / "memory-solo-no-recall.safetensors"
    assert f"{other} was made for" in refusal_of("benchmark", "memory", "--task", "reward-2x4", "--agent", other)


@pytest.mark.parametrize("task", SUITES[0].tasks, ids=lambda task: task.name)
def test_the_stored_baselines_are_complete_runs_of_the_scripts(task):
    entries = stored_baselines(SUITES[0])[task.name]["entries"]
    scripts = runpy.run_path(str(ROOT / "train/self_play.py")) | runpy.run_path(str(ROOT / "train/nfsp.py"))
    assert set(entries) == {"ppo", "mmd", "nfsp"}
    for name, runs in entries.items():
        assert [(run["seed"], run["status"], run["game"]) for run in runs] == [
            (seed, "complete", task.game) for seed in range(3)
        ]
        assert all(task.budget <= run["measurements"][-1]["steps"] <= 1.01 * task.budget for run in runs)
        assert all(run["config"] == vars(scripts[name.upper()]) for run in runs)


def last_policy(train, game, budget, *arguments, oracle=None):
    policies = []
    run = SimpleNamespace(game=game, budget=budget, seed=0, config={}, oracle=oracle)
    run.log = lambda steps, policy, **_: policies.append(policy)
    train(run, *arguments)
    return policies[-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "name", "share"), [("self_play", "PPO", 0.4), ("self_play", "MMD", 0.4), ("nfsp", "NFSP", 0.7)]
)
def test_each_baseline_learns(file, name, share):
    script, game = runpy.run_path(str(ROOT / f"train/{file}.py")), "pairing-hidden:n_pieces=3,deck_size=4"
    policy = last_policy(script["train"], game, 250_000, replace(script[name], n_games=200, minibatch_size=200))
    assert td.exploit(game, policy).exploitability < share * td.exploit(game, "random").exploitability


def test_a_stored_benchmark_resumes(tmp_path):
    out = shutil.copytree(ROOT / "tests/data/formats/benchmark-1", tmp_path / "out")
    stored = json.loads((out / "benchmark.json").read_text())
    today = json_of(
        "benchmark",
        "equilibrium",
        f"{out}/algorithm.py:train",
        "--task",
        "small",
        "--seeds",
        1,
        "--out",
        out,
        "--resume",
    )
    assert set(stored) - {"format_version"} <= set(today)
    assert own(stored).items() <= own(today).items()


@pytest.mark.parametrize("layer", ["Lstm", "Attention", "LinearAttention"])
@pytest.mark.parametrize("has_labels", [False, True])
def test_each_sequence_model_plays_flip_by_flip_as_it_trains_on_whole_games(layer, has_labels):
    script, game = runpy.run_path(str(ROOT / "train/sequence_models.py")), "memory-solo-no-recall:n_rows=2,n_cols=3"
    config, oracle = script["Config"](width=24, n_games=32), td.make_oracle(game) if has_labels else None
    policy = last_policy(script["train"], game, 1000, script[layer], config, oracle=oracle)
    games = script["play"](td.make_batch(game, 32, seed=0), policy, oracle, config)
    tokens, masks, is_real = games["tokens"], games["masks"], games["is_real"]
    assert (tokens[:, 1:, :6].sum(2) == 1)[is_real[:, 1:]].all()
    whole, state = policy.network(tokens, masks, policy.network.initial_state(32))[0], policy.network.initial_state(32)
    for t in range(tokens.shape[1]):
        logs, state = policy.network(tokens[:, t, None], masks[:, t, None], state)
        np.testing.assert_allclose(logs[:, 0].exp().detach(), whole[:, t].exp().detach(), atol=1e-4)
    assert td.analyze(game, policy, games=20).regret > 0


def test_attention_plays_as_it_trains_past_the_end_of_its_window():
    script = runpy.run_path(str(ROOT / "train/sequence_models.py"))
    layer, inputs = script["Attention"](8, window=3), torch.randn(2, 9, 8, generator=torch.Generator().manual_seed(0))
    whole, state = layer(inputs, layer.initial_state(2))[0], layer.initial_state(2)
    for t in range(9):
        outputs, state = layer(inputs[:, t, None], state)
        torch.testing.assert_close(outputs[:, 0], whole[:, t])


def test_a_layer_is_in_training_mode_for_the_updates_alone():
    script, modes = runpy.run_path(str(ROOT / "train/sequence_models.py")), set()

    class Layer(script["Lstm"]):
        def forward(self, inputs, state):
            modes.add((self.training, torch.is_grad_enabled()))
            return super().forward(inputs, state)

    game = "memory-solo-no-recall:n_rows=2,n_cols=3"
    td.analyze(game, last_policy(script["train"], game, 1000, Layer, script["Config"](width=6, n_games=32)), games=2)
    assert modes == {(True, True), (False, False)}


@pytest.mark.parametrize("fault", ["drops its state", "looks ahead", "games second"])
def test_a_faulty_layer_is_refused_before_it_trains(fault):
    script = runpy.run_path(str(ROOT / "train/sequence_models.py"))

    class Layer(script["Lstm"]):
        def initial_state(self, n_games):
            return tuple(part[None] if fault == "games second" else part for part in super().initial_state(n_games))

        def forward(self, inputs, state):
            outputs, after = super().forward(inputs, state)
            return (outputs.flip(1), after) if fault == "looks ahead" else (outputs, state)

    with pytest.raises(ValueError, match="games first" if fault == "games second" else "other outputs flip by flip"):
        script["train"](None, Layer, script["Config"]())


@pytest.mark.parametrize("task", SUITES[1].tasks, ids=lambda task: task.name)
def test_the_stored_sequence_models_are_complete_runs_with_the_tuned_rates(task):
    stored, script = stored_baselines(SUITES[1])[task.name], runpy.run_path(str(ROOT / "train/sequence_models.py"))
    tuning = json.loads((ROOT / "benchmarks/results/tuning.json").read_text())
    assert set(stored["references"]) == {"board", "forgetful", "random"}
    flat = {"linear-attention-flat"} if task.name == "labels-6x6" else set()
    assert stored["entries"].keys() == script["BASELINES"].keys() | flat
    for name, runs in stored["entries"].items():
        assert [(run["seed"], run["status"], run["game"]) for run in runs] == [
            (seed, "complete", task.game) for seed in range(3)
        ]
        model, tuned_on = name.removesuffix("-flat"), "labels-6x6" if task.allows_labels else "reward-2x4"
        rate = min(tuning[model], key=lambda row: row[tuned_on])["learning_rate"]
        assert script["BASELINES"][model][1 + task.allows_labels] == rate
        config = vars(script["Config"](learning_rate=rate, flat=model != name))
        assert all(run["config"].items() >= config.items() and run["forgetting"]["chance"] for run in runs)
