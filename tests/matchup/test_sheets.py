"""Captains' files, as they save them."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import throwdown_env as td
from tests.cli.running import json_of, refusal_of
from tests.matchup.tables import RATINGS, TABLE
from throwdown_env.games.matchup.advice.ratings import read_ratings

SAMPLES = Path(__file__).parents[1] / "data" / "matchups"
PLAIN = (SAMPLES / "plain.csv").read_text(encoding="utf-8")
OURS, THEIRS = ("Wolves", "Ravens", "Bären", "Foxes", "Owls"), ("Sea / Storm", "Iron, heavy", "Ash", "Frost", "Thorn")
GRID = [["", *THEIRS], *([name, *map(str, row)] for name, row in zip(OURS, RATINGS, strict=True))]
LEGEND = [["Key"], ["0", "loss"], ["5", "draw"], ["10", "win"], [], []]


def lines(rows, gap="\t"):
    return "".join(gap.join(row) + "\n" for row in rows)


@pytest.fixture
def saved(tmp_path):
    def save(content, encoding="utf-8"):
        (path := tmp_path / "table.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode(encoding)
        )
        return path

    return save


@pytest.mark.parametrize(
    ("name", "flags", "factor", "shift"),
    [
        *(
            (name, "--scale 0:10", 1, 0)
            for name in ("bare.csv", "excel-european.csv", "names-first.txt", "plain.csv", "with-totals.csv")
        ),
        ("percent.tsv", "", 10, 0),
        ("plus-minus.csv", "--scale -5:5", 1, -25),
        ("scenarios.csv", "--scale 0:10 --table 1", 1, 0),
        ("scenarios.csv", "--scale 1:11 --table 2", 1, 5),
    ],
)
def test_each_sample_gives_the_known_figures(name, flags, factor, shift):
    flags = flags.split()
    sums = json_of("advise", SAMPLES / name, *flags[2:])
    assert [*sums["openings"], *sums["value"]] == [each * factor + shift for each in (21, 21, 23, 23, 23, 23, 26)]
    assert name == "bare.csv" or (sums["ours"], sums["theirs"][0]) == (list(OURS), THEIRS[0])
    chances = json_of("advise", SAMPLES / name, "--reward", "win", *flags)
    assert [*chances["openings"], *chances["value"]] == pytest.approx(
        [-0.304, -0.298, -0.16096, -0.152, -0.15, -0.15, 0.08]
    )


SAME = {
    "UTF-16": PLAIN.encode("utf-16"),
    "Windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "empty rows": PLAIN.replace("\n", "\n\n"),
    "title and footer": f"Round,3\nAway to the north\n\n{PLAIN}\nAsk the captain first\n",
    "Excel's hint": "sep=;\n" + lines(GRID, ";"),
    "spaces": lines(GRID, " ; "),
    "aligned": lines([[cell.ljust(14) for cell in row] for row in [["us", *THEIRS], *GRID[1:]]], ""),
    "Markdown": lines([["", *row, ""] for row in (GRID[0], ["---"] * 6, *GRID[1:])], " | "),
    "no corner": lines([THEIRS, *GRID[1:]]),
    "numbered rows": lines([[str(index or ""), *row] for index, row in enumerate(GRID)]),
    "remarks": lines([[*row, "Notes" if not index else "ask first" * (index == 2)] for index, row in enumerate(GRID)]),
    "means": lines([[*GRID[0], "Avg"], *([*row, "5.2"] for row in GRID[1:]), ["Average", *["5"] * 5]]),
    "legend": lines([[*row, "", *key] for row, key in zip(GRID, LEGEND, strict=True)]),
    "decomposed": PLAIN.replace("ä", "a\u0308"),
}


@pytest.mark.parametrize("name", SAME)
def test_another_way_to_save_it_gives_the_same(name, saved):
    ratings = read_ratings(saved(SAME[name]))
    assert (ratings.values.tolist(), ratings.names) == (RATINGS.tolist(), (OURS, THEIRS))


def test_a_member_with_an_army_has_both_names(saved):
    rows = [["", "", *THEIRS], ["Player", "Army", *["Orks"] * 5], *([row[0], "Tau", *row[1:]] for row in GRID[1:])]
    ratings = read_ratings(saved(lines(rows)))
    assert ratings.values.tolist() == RATINGS.tolist()
    assert ratings.names == (tuple(f"{name} (Tau)" for name in OURS), tuple(f"{name} (Orks)" for name in THEIRS))


@pytest.mark.parametrize(
    ("row", "column", "of_columns", "of_rows", "message"),
    [
        ("Low", "Low", np.min, np.min, "minima"),
        ("Max", "Min", np.max, np.min, "maxima"),
        ("Threat", "Score", np.mean, np.mean, "means"),
        ("Ann", "Max", np.max, np.max, None),
    ],
)
def test_a_summary_is_not_taken_for_a_member(row, column, of_columns, of_rows, message, saved):
    rows = [[*each, str(last)] for each, last in zip(GRID, [column, *of_rows(RATINGS, axis=1)], strict=True)]
    path = saved(lines([*rows, [row, *map(str, of_columns(RATINGS, axis=0)), "5"]]))
    if message:
        assert message in refusal_of("advise", path)
    else:
        assert len(read_ratings(path).values) == 6


def test_numbered_members_spaces_and_fractions(saved):
    numbered = [["", *"12345"], *([str(index), *row[1:]] for index, row in enumerate(GRID[1:], 1))]
    for text in (lines(numbered), "Us/Them" + lines(numbered), lines([row[1:] for row in GRID[1:]], " ")):
        assert read_ratings(saved(text)).values.tolist() == RATINGS.tolist()
    assert read_ratings(saved("3/5;½\n\u22120,25;'+1\n")).values.tolist() == [[0.6, 0.5], [-0.25, 1]]
    assert read_ratings(saved(lines([[*row, "", *row] for row in GRID])), 2).names == (OURS, THEIRS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace("2,7,5", "2,,5"), "cell C3 (Ravens against Iron, heavy) is empty"),
        (PLAIN.replace("2,7,5,4,6", "2,7,5,4"), "cell F3 (Ravens against Thorn) is empty"),
        (PLAIN.replace("4,6,4,5,8", ",,,,"), "cell B6 (Owls against Sea / Storm) is empty"),
        (PLAIN.replace("2,7,5,4,6", "2,7,5,4,6,1"), "ragged: cell G3"),
        (PLAIN.replace("Owls,4,6,4,5,8\n", ""), "4 rows and 5 columns"),
        (
            PLAIN.replace("2,7,5", "2,10-12,5"),
            "cell C3 (Ravens against Iron, heavy) holds '10-12': is that a range or a score?",
        ),
        (
            PLAIN.replace("2,7,5", "good,7,5"),
            "cell B3 (Ravens against Sea / Storm) holds 'good', which is not a number",
        ),
        (PLAIN.replace("2,7,5", "2,nan,5"), "not a number"),
        (PLAIN.replace("2,7,5", "2,70%,5"), "cell C3 (Ravens against Iron, heavy) is a percentage, unlike the others"),
        (PLAIN.replace("2,7,5", '2,"1,000",5'), "for thousands?"),
        (PLAIN.replace("Owls", "wolves"), "cell A2 and cell A6 both name"),
        (PLAIN.replace("Ash", ""), "cell D1 is empty, where a member's name belongs"),
        (
            (SAMPLES / "with-totals.csv").read_text(encoding="utf-8").replace("Total", "Razem"),
            "are the sums of the others",
        ),
        ("1,1,1,3\n" * 3 + "3,3,3,9\n", "are the sums of the others"),
        (PLAIN + PLAIN, "holds 2 tables"),
        ("", "no table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "neither text nor"),
        (b"PK\3\4 cut short", "no XLSX workbook"),
        ("1," * 2**20, "the limit is 1 MiB"),
        (lines([["1"] * 13] * 13), "is 12"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_what_is_ambiguous_is_refused_by_its_cell(content, message, saved):
    assert message in refusal_of("advise", saved(content))


def test_a_workbook_with_percentages_a_second_sheet_and_a_date(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "round.xlsx"
    book.active.append(["Round 3"])
    book.active.append([None, *THEIRS])
    for name, row in zip(OURS, TABLE.tolist(), strict=True):
        book.active.append([name, *row])
        for cell in book.active[book.active.max_row][1:]:
            cell.number_format = "0%"
    book.save(path)
    assert json_of("advise", path)["value"] == [230, 260]
    assert td.solve(f"matchup:matrix={path},reward=win").value == pytest.approx(-0.15)
    second = book.create_sheet("Away")
    for row in ([1.125, 2], [3, datetime.datetime(2026, 10, 12)]):
        second.append(row)
    book.save(path)
    assert "2 at cell A1 of the sheet Away" in refusal_of("advise", path)
    assert "cell B2 of the sheet Away holds a date" in refusal_of("advise", path, "--table", 2)


def test_chances_are_never_guessed_from_ratings():
    assert "add --scale" in refusal_of("advise", SAMPLES / "plain.csv", "--reward", "win")
    assert "cell E2 (Wolves against Frost) holds 8, which is not on the scale" in refusal_of(
        "advise", SAMPLES / "plain.csv", "--reward", "win", "--scale", "0:7"
    )
    assert "--scale takes" in refusal_of("advise", SAMPLES / "plain.csv", "--scale", "5")
    assert "neither a percentage nor a fraction" in refusal_of("solve", f"matchup:matrix={SAMPLES / 'plain.csv'}")
    (env := td.make("matchup", matrix=SAMPLES / "percent.tsv")).reset(seed=0)
    assert np.allclose(env.observe("player_0")["observation"][:25], TABLE.ravel())
