"""Stored runs joined into one table, which claims no more than they show."""

import json
import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, text_of
from tests.experiments.runs import ALGORITHM, on_small, own_entries, write_run
from tests.manual import ROOT
from throwdown_env.experiments.pooling import settings_as_text
from throwdown_env.experiments.suites import SUITES
from throwdown_env.support.statistics import difference_interval, estimate_from_sample

TASKS = [task.name for task in SUITES[0].tasks]


def write_seeds(folder, figures, task="small", first_seed=0, **changes):
    """Each run has a folder of its own, as the jobs of an array have."""
    for seed, figure in enumerate(figures, first_seed):
        write_run(folder / f"job-{task}-{seed}/{task}/seed-{seed}", task, seed, figure, **changes)


def table_of(folder, **arguments):
    return td.benchmark("equilibrium", runs=folder, **arguments)


def test_the_jobs_of_an_array_are_joined_by_entry_and_what_each_lacks_is_named(tmp_path):
    write_seeds(tmp_path / "runs/a", [0.1, 0.2, 0.6])
    write_seeds(tmp_path / "runs/a", [0.3], "open", first_seed=1)
    write_seeds(tmp_path / "runs/b", [0.7, 0.8], name="second")
    words = ["benchmark", "equilibrium", "--runs", tmp_path / "runs/a", "--runs", tmp_path / "runs"]
    printed = json_of(*words, "--out", tmp_path / "report")
    mine, second = (entry for entry in printed["tasks"][0]["entries"] if not entry["baseline"])
    assert (mine["name"], mine["seeds"], mine["mean"]) == ("mine", [0, 1, 2], pytest.approx(0.3))
    assert mine["ci95"] == pytest.approx(stats.ttest_1samp([0.1, 0.2, 0.6], 0).confidence_interval())
    assert second["values"] == [0.7, 0.8]
    assert printed["notes"] == [
        "mine lacks all of hidden; seeds 0 and 2 of open; all of matchup.",
        "second lacks seed 2 of small; all of hidden; all of open; all of matchup.",
    ]
    assert (
        "| mine | 0.3000 (0.100 to 0.600) |  | 0.3000 (one seed) |  |  | 1 to 3 |"
        in (tmp_path / "report/table.md").read_text()
    )
    assert (tmp_path / "report/curves.pdf").read_bytes().startswith(b"%PDF")
    page = (tmp_path / "report/report.html").read_text()
    assert page.partition("</h1>")[2].lstrip().startswith("<table>")
    assert all(f">{task}</th>" in page.partition("</table>")[0] for task in TASKS)


def test_tuning_seeds_and_other_settings_are_entries_of_their_own(tmp_path):
    for rate in (0.1, 0.2):
        algorithm = replace(ALGORITHM, settings={"rate": rate, "epochs": 3})
        write_seeds(tmp_path / str(rate), [rate, rate], first_seed=100, algorithm=algorithm, config=algorithm.settings)
    write_seeds(tmp_path / "reported", [0.3, 0.31], algorithm=algorithm, config=algorithm.settings)
    entries = own_entries(table_of(tmp_path))
    assert [(entry._label, entry.seeds, entry.rank) for entry in entries] == [
        ("mine [rate=0.1] (tuning seeds)", [100, 101], None),
        ("mine [rate=0.2] (tuning seeds)", [100, 101], None),
        ("mine [rate=0.2]", [0, 1], 4),
    ]
    assert sorted(group.seeds for group in td.compare(list(tmp_path.iterdir())).groups) == [[0, 1], *[[100, 101]] * 2]


def test_a_seed_among_the_settings_splits_nothing_and_a_late_error_is_mentioned(tmp_path):
    for seed, cause in enumerate(["", "it raised KeyError: 'average'"]):
        algorithm = replace(ALGORITHM, settings={"config": {"seed": seed, "rate": 0.1}})
        write_run(tmp_path / str(seed), seed=seed, algorithm=algorithm, config=algorithm.settings, cause=cause)
    result = table_of(tmp_path, tasks="small")
    assert [entry.seeds for entry in own_entries(result)] == [[0, 1]]
    assert result.notes[0].endswith("seed 1, counts. But after its last measurement, it raised KeyError: 'average'")


def test_a_seed_is_never_two_samples(tmp_path):
    write_seeds(tmp_path / "a", [0.1, 0.2])
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    assert [entry.values for entry in own_entries(table_of(tmp_path))] == [[0.1, 0.2]]
    write_seeds(tmp_path / "again", [0.15])
    result = table_of(tmp_path)
    assert [entry.values for entry in own_entries(result)] == [[0.1], [0.15], [0.2]]
    assert len({entry._label for entry in own_entries(result)}) == 3
    assert any("Seed 0 has different figures" in note for note in result.notes)


def test_a_failed_job_makes_its_entry_incomplete_until_it_is_run_again(tmp_path):
    write_seeds(tmp_path / "a", [0.1, 0.2], config={"width": 8})
    write_run(tmp_path / "failed", seed=2, status="failed", cause="it raised MemoryError", measurements=[])
    (entry,) = own_entries(table_of(tmp_path))
    assert (entry.seeds, entry.failures, entry.rank) == ([0, 1], {2: "it raised MemoryError"}, None)
    write_seeds(tmp_path / "again", [0.3], first_seed=2, config={"width": 8})
    (entry,) = own_entries(table_of(tmp_path))
    assert (entry.seeds, entry.failures) == ([0, 1, 2], {})


def test_entries_that_cannot_be_told_apart_share_a_rank(tmp_path):
    write_seeds(tmp_path / "best", [0.001, 0.002, 0.003], name="best")
    write_seeds(tmp_path / "noisy", [0.4, 0.9], name="noisy")
    write_seeds(tmp_path / "lucky", [0.0001], name="lucky")
    write_seeds(tmp_path / "cheat", [0.0, 0.0], name="cheat", built_in=True, larger_view=["history"])
    entries = {entry._label: entry for entry in table_of(tmp_path).tasks[0].entries}
    assert {label: entry.rank for label, entry in entries.items()} == {
        "cheat (built in, given history)": None,
        "lucky": None,
        "best": 1,
        "mmd (baseline)": 2,
        "ppo (baseline)": 2,
        "nfsp (baseline)": 4,
        "noisy": 4,
    }
    assert entries["ppo (baseline)"].level_with == ["mmd (baseline)", "noisy"]


def test_the_interval_for_a_difference_is_welchs():
    one, other = np.array([0.7, 2.6, 16.6]), np.array([0.2, 0.9, 1.5, 0.3])
    expected = stats.ttest_ind(one, other, equal_var=False).confidence_interval()
    assert difference_interval(estimate_from_sample(one), estimate_from_sample(other)) == pytest.approx(expected)


@pytest.mark.slow
def test_a_run_records_a_built_in_agent_and_a_larger_view(tmp_path):
    class WithHistory:
        view = {"history": True}  # noqa: RUF012

        def probabilities(self, observations, masks):
            return masks / masks.sum(1, keepdims=True)

    def train(run):
        run.log(run.budget, WithHistory() if run.seed else td.make_agent("thrifty", run.game))

    (entry,) = own_entries(on_small(train, tmp_path, seeds=2, jobs=2, measurements=1))
    assert (entry.rank, entry.remark, entry.curve.steps) == (None, "built in, given history", [2_000_000])
    game = SUITES[0].tasks[0].game
    (entry,) = own_entries(td.benchmark("equilibrium", tasks="small", agent=td.make_agent("optimal", game)))
    assert (entry.rank, entry.built_in) == (None, True)
    (entry,) = own_entries(td.benchmark("equilibrium", tasks="small", agent=WithHistory()))
    assert (entry.rank, entry.remark) == (4, "given history")


def test_an_entry_with_all_tasks_has_an_overall_figure(tmp_path):
    figures = np.random.default_rng(0).uniform(0.1, 0.5, (len(TASKS), 5))
    for task, of_task in zip(TASKS, figures, strict=True):
        write_seeds(tmp_path / "all", of_task.tolist(), task)
    write_seeds(tmp_path / "some", [0.1, 0.2], name="some")
    result = table_of(tmp_path)
    scaled = figures / [[task.references["random"]] for task in result.tasks]

    def mean_over_tasks(*tasks, axis):
        return np.mean([task.mean(axis) for task in tasks], 0)

    expected = stats.bootstrap(scaled, mean_over_tasks, method="percentile", random_state=0).confidence_interval
    overall = {each.entry: each for each in result.overall}
    assert set(overall) == {"mine", "mmd (baseline)", "ppo (baseline)", "nfsp (baseline)"}
    assert overall["mine"].mean == pytest.approx(scaled.mean())
    assert overall["mine"].ci95 == pytest.approx(expected, abs=0.005)
    assert f"{scaled.mean():.4f}" in text_of("benchmark", "equilibrium", "--runs", tmp_path)
    assert table_of(tmp_path, tasks=TASKS[:3]).overall == []


@pytest.mark.parametrize("suite", [suite.name for suite in SUITES])
def test_a_plot_shows_each_seed_within_its_axes_and_no_labels_overlap(suite, monkeypatch):
    figures = []
    save = Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *args, **how: (figures.append(self), save(self, *args, **how)))
    result = td.benchmark(suite)
    result._curves()
    result._forgetting()
    for axes, task in zip(figures[0].axes, result.tasks, strict=True):
        low, high = axes.get_ylim()
        last_points = {line.get_ydata()[-1] for line in axes.lines}
        by_seed = [values for entry in task.entries for values in entry.curve.by_seed]
        assert all(values[-1] in last_points and low < min(values) <= max(values) < high for values in by_seed)
        assert not axes.collections
    for figure in figures:
        figure.draw_without_rendering()
        ticks = [tick for axes in figure.axes for axis in (axes.xaxis, axes.yaxis) for tick in axis._update_ticks()]
        texts = [tick.label1 for tick in ticks] + [
            each for axes in figure.axes for each in (axes.yaxis.label, axes.title)
        ]
        boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
        assert [(a, b) for (a, box), (b, other) in combinations(boxes, 2) if box.overlaps(other)] == []


def edited(folder, **changes):
    path = write_run(folder) / "recording.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: folder.mkdir(), "there is no run in"),
        (lambda folder: None, "is not a folder"),
        (
            lambda folder: write_run(folder, "reward-2x4", suite="memory"),
            "of the suite memory-v1, not of equilibrium-v1",
        ),
        (lambda folder: edited(folder, suite="equilibrium-v2"), "of the suite equilibrium-v2, not of equilibrium-v1"),
        (lambda folder: edited(folder, budget=1000), "of no task of equilibrium-v1"),
        (lambda folder: edited(folder, format_version=99), "upgrade"),
        (lambda folder: edited(folder, measurements=[]), "is damaged"),
        (lambda folder: edited(folder, measurements=[{"steps": 2e6, "exploitability": "low"}]), "is damaged"),
        (lambda folder: edited(folder, seed="0"), "is damaged"),
        (lambda folder: edited(folder, algorithm={"function": "f"}), "is damaged"),
        (lambda folder: (write_run(folder) / "recording.json").write_text("{"), "is damaged"),
        (lambda folder: shutil.copytree(ROOT / "tests/data/formats/run-v2", folder), "compare` takes it"),
        (lambda folder: shutil.copytree(ROOT / "tests/data/formats/recording-1", folder), "compare` takes it"),
    ],
)
def test_runs_that_do_not_belong_are_refused_with_their_folder(make, cause, tmp_path):
    make(tmp_path / "given")
    refusal = refusal_of("benchmark", "equilibrium", "--runs", tmp_path / "given")
    assert cause in refusal
    assert str(tmp_path / "given") in refusal


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_benchmark_of_each_version_opens(version):
    folder = ROOT / f"tests/data/formats/benchmark-{version}"
    (entry,) = own_entries(table_of(folder))
    assert entry.values == td.compare(folder).groups[0].values == [pytest.approx(0.271111, abs=1e-6)]


class SameTwoCards:
    """It turns the first two free cards, until the stall rule ends the game."""

    def probabilities(self, observations, masks):
        return np.eye(masks.shape[1])[masks.argmax(1)]


def test_an_entry_that_does_not_beat_sweep_or_mostly_stalls_is_marked(tmp_path):
    sweep = td.benchmark("memory", tasks="reward-2x4", agent="sweep")
    line = sweep.tasks[0].references["sweep"]
    assert [(entry.mean, entry.stalled) for entry in own_entries(sweep)] == [(line, 0)]
    for name, figure in {"better": line - 0.01, "level": line}.items():
        write_run(
            tmp_path / name, "reward-2x4", 0, figure, "memory", name=name, stalled=0.5, config={"state_size": 1200}
        )
    result = td.benchmark("memory", tasks="reward-2x4", runs=tmp_path, agent=SameTwoCards())
    marks = {entry.name: result.tasks[0]._cell(entry).figure.lstrip("0123456789.± ") for entry in own_entries(result)}
    assert marks == {"better": "", "level": "†", "SameTwoCards": "†‡"}
    assert "‡: the stall rule ends most of its games" in result.markdown()
    assert "1,200" in str(result)


def test_an_agent_with_the_name_of_given_runs_keeps_a_row_of_its_own(tmp_path):
    write_seeds(tmp_path, [0.1, 0.2])
    result = td.benchmark("equilibrium", tasks="small", agent="random", name="mine", runs=tmp_path)
    assert [entry.variant for entry in own_entries(result)] == ["", "agent"]
    assert "agent" in result.markdown()


def test_only_a_schedule_is_shown_as_one():
    settings = {"betas": [0.9, 0.999], "weights": [0.5, 0.5], "entropy": [0.2, 0.05], "learning_rate": [0.1, 0.1]}
    assert settings_as_text(settings) == "betas=0.9,0.999 weights=0.5,0.5 entropy=0.2:0.05 learning_rate=0.1"
