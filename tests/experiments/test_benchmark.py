"""`benchmark`, with algorithms that learn nothing and so take no time."""

import json
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, run, text_of
from tests.experiments.runs import write_run
from tests.manual import ROOT
from throwdown_env.agents.agent_file import load_agent_file, save_agent_file
from throwdown_env.core.registry import resolve_game
from throwdown_env.experiments.recording import Recording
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
    calls |= {6: [0.99 * run.budget, 1.011 * run.budget]}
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
    assert (
        r"\textless{}b\textgreater{}a\_b \& 50\% \textbackslash{}x\textbar{} (built in) &"
        in (out / "table.tex").read_text()
    )
    assert r"| \<b\>a\_b \& 50% \\x\| (built in) |" in (out / "table.md").read_text()
    assert td.compare(out).groups[0].values == pytest.approx(last)
    code.write_text(CODE + "# edited")
    assert "They differ in the module mine" in refusal_of(*words, "--resume")


@pytest.mark.slow
def test_a_faulty_run_is_marked_with_its_cause_and_loses_no_other(code, tmp_path):
    result = td.benchmark("equilibrium", f"{code}:faulty", tasks="small", seeds=8, jobs=2, out=tmp_path / "out")
    entry = result.tasks[0].entries[-1]
    causes = ["KeyError: 'mine'", "NaN", "never called log", "backwards", "short of the budget", "1% past", "status 3"]
    assert (entry.name, entry.seeds, list(entry.failures)) == ("faulty", [0], list(range(1, 8)))
    assert all(cause in text for cause, text in zip(causes, entry.failures.values(), strict=True))
    assert "| faulty (built in) | incomplete |" in result.markdown()
    assert "1 of 8" in str(result)


@pytest.mark.slow
def test_only_a_failure_of_its_own_runs_fails_the_command(code, tmp_path, monkeypatch):
    monkeypatch.setattr("throwdown_env.experiments.benchmark._write_own_report", lambda result, folder: None)
    write_run(tmp_path / "other", name="other", status="failed", cause="broken")
    words = ["benchmark", "equilibrium", f"{code}:faulty", "--task", "small", "--out", tmp_path / "out"]
    words += ["--runs", tmp_path / "other"]
    assert "broken" in text_of(*words, "--seeds", 1)
    status, _, err = run(*words, "--seeds", 2, "--resume")
    assert status == 2
    assert "(1 failed)" in err


@pytest.mark.slow
def test_a_file_that_starts_a_benchmark_as_it_loads_is_refused(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code.write_text(CODE + "import throwdown_env as td\ntd.benchmark('equilibrium', train, tasks='small')")
    assert "put that under `if __name__" in refusal_of("benchmark", "equilibrium", "mine.py:train")
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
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
        ("--seeds 5", "name a suite"),
        ("equilibrium --set rate=1", "--set goes with a function"),
        ("equilibrium --agent random --seeds 10", "--seeds goes with a function"),
        ("equilibrium --agent random --jobs 2", "--jobs goes with a function"),
        ("equilibrium a.py:b --set rate", "KEY=VALUE"),
        ("equilibrium a.py:b --set =1", "KEY=VALUE"),
        ("equilibrium a.py:b --set rate=1 --set rate=2", "given twice"),
        ("equilibrium a.py:b --measurements 0", "--measurements"),
        ("equilibrium a.py:b --seed -1", "--seed"),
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
    assert len(labels) == 5  # The agent, and the four references.
    assert any(label.startswith(f"agent{name[:100]}") for label in labels)


def test_an_agent_that_fits_only_some_tasks_is_told_to_choose_them():
    with pytest.raises(ValueError, match=r"^on the task eight: .* name the others with --task$"):
        td.benchmark("mixing", agent=td.mixture(["first", "greedy"]))


def test_an_agent_for_another_board_or_with_recall_is_refused_by_name(tmp_path):
    weights = ROOT / "throwdown_env/games/memory/weights"
    shipped = load_agent_file(weights / "memory-solo.safetensors", resolve_game("memory-solo"))
    shipped.weights = {name: 2 * tensor for name, tensor in shipped.weights.items()}  # It is then the user's own.
    save_agent_file(tmp_path / "reward-4x4.safetensors", shipped, 0, 0)
    refusal = refusal_of("benchmark", "memory", "--task", "reward-4x4", "--agent", tmp_path / "{task}.safetensors")
    assert "reward-4x4.safetensors was made for the view with recall" in refusal
    other = weights / "memory-solo-no-recall.safetensors"
    assert f"{other} was made for" in refusal_of("benchmark", "memory", "--task", "reward-2x4", "--agent", other)


@pytest.mark.slow
def test_resuming_with_fewer_tasks_and_seeds_keeps_all_in_the_report(tmp_path):
    out = tmp_path / "out"
    (tmp_path / "mine.py").write_text("def train(run):\n    run.log(run.budget, 'first')")
    words = ["benchmark", "equilibrium", f"{tmp_path}/mine.py:train", "--task", "small", "--out", out]
    json_of(*words, "--seeds", 1)
    first = Recording.read(out / "small/seed-0")
    write_run(out / "small/seed-1", seed=1, figure=0.4, name="train", algorithm=first.algorithm)
    write_run(out / "open/seed-0", task="open", name="train", algorithm=first.algorithm)
    json_of(*words, "--seeds", 1, "--resume")
    report = json.loads((out / "benchmark.json").read_text())
    seeds = {task["name"]: own({"tasks": [task]})["seeds"] for task in report["tasks"]}
    assert seeds == {"small": [0, 1], "open": [0]}


@pytest.mark.slow
def test_a_folder_of_release_0_2_keeps_its_runs_and_new_ones_form_an_entry_of_their_own(tmp_path):
    out = shutil.copytree(ROOT / "tests/data/formats/benchmark-1", tmp_path / "out")
    stored = json.loads((out / "benchmark.json").read_text())
    first_run = (out / "small/seed-0/recording.json").read_bytes()
    words = ["benchmark", "equilibrium", f"{out}/algorithm.py:train", "--task", "small", "--out", out]
    today = json_of(*words, "--seeds", 2, "--resume")
    assert (out / "small/seed-0/recording.json").read_bytes() == first_run
    earlier, new = (each for each in today["tasks"][0]["entries"] if not each["baseline"])
    assert set(stored) - {"format_version"} <= set(today)
    assert own(stored).pop("curve").items() <= earlier["curve"].items()
    assert own(stored).items() <= earlier.items()
    assert (earlier["variant"], new["variant"], new["seeds"]) == (
        "function=not recorded",
        "function=algorithm:train",
        [1],
    )
    assert sorted(group.seeds for group in td.compare(out).groups) == [[0], [1]]
