"""A tournament's files."""

import base64
import csv
import json

import pytest

import throwdown_env as td
from tests.evaluation.pages import Page
from throwdown_env.core.solving import cache_folder

NAMES = {
    "=1+1": "thrifty",
    "<script>alert(1)</script>": "max",
    '@a, "b"\nc': "max",
    r"$\broken{$ 象": "first",
}


@pytest.fixture(scope="module")
def result():
    return td.tournament("pairing:n_pieces=3,deck_size=5", NAMES, games=200)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return td.write_report(result, tmp_path_factory.mktemp("report") / "new" / "folder").parent


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_csv_files_hold_the_figures_and_no_formula(result, folder):
    ranking, matches = rows_of(folder / "ranking.csv"), rows_of(folder / "matches.csv")
    assert [(row["agent"].lstrip("'"), float(row["mean_return"])) for row in ranking] == [
        (each.agent, each.mean_return) for each in result.ranking
    ]
    assert len(matches) == 4 * 3
    for row in matches:
        agent, opponent = row["agent"].lstrip("'"), row["opponent"].lstrip("'")
        assert float(row["mean_return"]) == result.matrix[agent][opponent]
        assert (float(row["ci95_low"]), float(row["ci95_high"])) == result.ci95[agent][opponent]
    names = [row.get(column, "") for row in ranking + matches for column in ("agent", "opponent", "level_with")]
    assert not any(name.startswith(("=", "@")) for name in names)


def test_the_json_file_keeps_names_as_they_are(result, folder):
    saved = json.loads((folder / "tournament.json").read_text())
    assert (saved["format_version"], saved["matrix"]) == (1, result.matrix)


def test_the_page_stands_alone_and_shows_names_as_text(folder):
    page = Page(folder / "report.html")
    assert set(NAMES) <= set(page.texts)
    assert "script" not in dict(page.tags)
    (source,) = (attributes[key] for _, attributes in page.tags for key in ("src", "href") if key in attributes)
    assert base64.b64decode(source.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["ranking.csv", "matches.csv", "tournament.json", "report.html"])
def test_nothing_is_overwritten(result, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match="already exists"):
        td.write_report(result, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_of_two_reports_at_once_the_first_stays(result, tmp_path, monkeypatch):
    monkeypatch.setattr(type(result), "_contents", lambda _: [str((tmp_path / "ranking.csv").write_text("theirs"))] * 4)
    with pytest.raises(ValueError, match="already exists"):
        td.write_report(result, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_a_tilde_means_home(result, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setenv("THROWDOWN_CACHE", "~/cache")
    assert td.write_report(result, "~/report") == tmp_path / "report" / "report.html"
    assert cache_folder() == tmp_path / "cache"
