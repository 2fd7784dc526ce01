"""`compare`, on run folders whose curves are written here."""

import base64
import csv
import json
import pickle
import shutil
import subprocess
import sys

import pytest
from scipy import stats

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, text_of
from tests.evaluation.pages import Page
from tests.manual import ROOT

FORMATS = ROOT / "tests/data/formats"
HOSTILE = r"=<script>$\broken{$ 象.py:x"


def make_run(folder, seed, rows, columns="steps,mean_return,exploitability", recipe=(), **changes):
    record = json.loads((FORMATS / "run-v2/run.json").read_text())
    record["recipe"].update(recipe)
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps(record | {"seed": seed, "self_play": True} | changes))
    (folder / "metrics.csv").write_text("\n".join([columns, *(",".join(map(str, row)) for row in rows)]))
    return folder


@pytest.fixture
def runs(tmp_path):
    for seed, last in enumerate((0.3, 0.4, 0.8)):
        make_run(tmp_path / f"runs/a/{seed}", seed, [(10, 0, 1), (20, 1, last)], recipe={"entropy": [0.2, 0.05]})
        make_run(tmp_path / f"runs/b/{seed}", seed, [(10, 0, 1), (20, 0, last / 2)], recipe={"entropy": [0.1, 0.1]})
    return tmp_path / "runs"


def test_groups_are_named_by_what_differs_and_have_students_interval(runs):
    best, other = json_of("compare", runs)["groups"]
    assert (best["name"], other["name"]) == ("entropy=0.1", "entropy=0.2:0.05")
    assert (other["seeds"], other["metric"], other["mean"]) == ([0, 1, 2], "exploitability", pytest.approx(0.5))
    assert other["ci95"] == pytest.approx(stats.ttest_1samp([0.3, 0.4, 0.8], 0).confidence_interval())
    assert other["curves"]["exploitability"]["ci95"] == [[1, 1], other["ci95"]]


def test_a_run_that_is_named_twice_counts_once(runs):
    result = td.compare([runs / "a", runs / "a/1", runs / "b/../a"])
    assert [(group.name, group.seeds) for group in result.groups] == [("all runs", [0, 1, 2])]
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_curve_covers_what_all_seeds_have_and_skips_what_was_not_measured(tmp_path):
    make_run(tmp_path / "a", 0, [(0, 0, 4), (10, 0, "nan"), (40, 0, 0), (50, 0, "nan")])
    make_run(tmp_path / "b", 1, [(10, 0, 1), (20, 0, 2), (60, 0, 6)])
    (group,) = (result := td.compare(tmp_path)).groups
    assert "very different steps" in str(result)
    assert (group.steps, group.values) == ([40, 60], [0, 6])
    assert (group.curves["exploitability"].steps, group.curves["exploitability"].mean) == ([10, 20, 40], [2, 2, 2])


def test_returns_rank_the_runs_where_one_lacks_the_distance(runs):
    make_run(runs / "c", 0, [(20, 0.5)], "steps,mean_return", opponents=["random"])
    result = td.compare(runs)
    assert [(group.metric, group.mean) for group in result.groups] == [("mean_return", each) for each in (1, 0.5, 0)]
    assert result.groups[1].ci95 is None
    assert "different opponents" in str(result)


def test_runs_that_only_exploit_an_imperfect_opponent_are_ranked_by_return(tmp_path):
    make_run(tmp_path / "a", 0, [(20, 0.5, 0.9)], self_play=False)
    (group,) = td.compare(tmp_path).groups
    assert (group.metric, group.mean) == ("mean_return", 0.5)


def test_runs_that_are_no_further_samples_stay_apart(runs):
    shutil.copytree(runs / "a", runs / "again")
    for path in runs.glob("again/*/metrics.csv"):
        path.write_text(path.read_text() + "1")  # Its last figure is then a little higher.
    (runs / "b/2/.incomplete").touch()
    (make_run(runs / "b/3", 3, []) / "metrics.csv").unlink()
    result = td.compare(runs)
    assert [(group.settings.get("folder"), group.seeds) for group in result.groups] == [
        (None, [0, 1]),
        (None, [2]),
        (str(runs / "a"), [0, 1, 2]),
        (str(runs / "again"), [0, 1, 2]),
    ]
    assert [note.split(": ")[-1] for note in result.notes[-2:]] == [str(runs / "b/2"), str(runs / "b/3")]


def test_a_copied_run_counts_once(runs):
    shutil.copytree(runs / "a/1", runs / "a/1 - Copy")
    result = td.compare(runs / "a")
    assert [(group.seeds, group.values) for group in result.groups] == [([0, 1, 2], [0.3, 0.4, 0.8])]
    assert "count once" in result.notes[0]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such file name")
def test_the_report_stands_alone_and_users_text_stays_text(runs, tmp_path):
    make_run(runs / "<b>", 0, [(10, 0, 0.5), (20, 0, 0)], opponents=[HOSTILE])
    assert HOSTILE in text_of("compare", runs, "--out", tmp_path / "report")
    page, result = Page(tmp_path / "report/report.html"), td.compare(runs)
    assert {str(runs / "<b>"), *(group.name for group in result.groups)} <= set(page.texts)
    assert not {"script", "b"} & set(dict(page.tags))
    (source,) = (attributes[key] for _, attributes in page.tags for key in ("src", "href") if key in attributes)
    assert base64.b64decode(source.partition(",")[2]) == (tmp_path / "report/curves.png").read_bytes()
    with (tmp_path / "report/groups.csv").open(encoding="utf-8") as file:
        assert [float(row["mean"]) for row in csv.DictReader(file)] == [group.mean for group in result.groups]
    stored = json.loads((tmp_path / "report/comparison.json").read_text())
    assert stored == {"format_version": 1} | json_of("compare", runs)
    assert "already exists" in refusal_of("compare", runs, "--out", tmp_path / "report")


@pytest.mark.parametrize(("name", "last"), [("run-v1", 1.038), ("run-v2", -0.8)])
def test_runs_of_the_released_formats_are_taken(name, last):
    (group,) = td.compare(FORMATS / name).groups
    assert (group.metric, group.values) == ("mean_return", [last])


def test_a_stored_comparison_has_todays_fields():
    stored, today = json.loads((FORMATS / "comparison-v1.json").read_text()), json_of("compare", FORMATS / "run-v1")
    assert set(stored) - {"format_version"} <= set(today)
    assert set(stored["groups"][0]) <= set(today["groups"][0])


@pytest.mark.slow
def test_it_needs_no_torch():
    code = f"import sys, throwdown_env as td; td.compare({str(FORMATS / 'run-v2')!r}); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_runs_of_different_games_are_refused_and_nothing_is_written(tmp_path):
    message = refusal_of("compare", FORMATS / "run-v1", FORMATS / "run-v2", "--out", tmp_path / "report")
    assert all(words in message for words in ("different games", "memory-solo:", "memory-no-recall:"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", "{", "run.json is damaged"),
        ("run.json", "[]", "run.json is damaged"),
        ("run.json", '{"format_version": 99}', "upgrade"),
        ("metrics.csv", "steps,mean_return\n1,much", "metrics.csv is damaged"),
        ("metrics.csv", "steps,mean_return\n1", "metrics.csv is damaged"),
        ("metrics.csv", "steps;mean_return\n1;2", "metrics.csv is damaged"),
    ],
)
def test_a_damaged_run_is_named(runs, name, content, message):
    (runs / "b/1" / name).write_text(content)
    assert message in (refusal := refusal_of("compare", runs))
    assert str(runs / "b/1") in refusal


def test_what_is_no_run_is_refused(tmp_path):
    assert "no run in" in refusal_of("compare", tmp_path)
    assert "not a folder" in refusal_of("compare", tmp_path / "missing")
    assert "no measurement" in refusal_of("compare", make_run(tmp_path / "new", 0, []))
    with pytest.raises(ValueError, match="at least one"):
        td.compare([])
    with pytest.raises(TypeError, match="not a int"):
        td.compare([3])
