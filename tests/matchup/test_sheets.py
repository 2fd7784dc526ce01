"""Captains' files, as they save them."""

import csv
import datetime
import re
import shlex
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, text_of
from tests.matchup.tables import RATINGS, TABLE
from throwdown_env.games.teams.files.ratings import read_ratings

SAMPLES = Path(__file__).parents[1] / "data" / "matchups"
PLAIN = (SAMPLES / "plain.csv").read_text(encoding="utf-8")
LIST = (SAMPLES / "one-pairing-a-line.csv").read_text(encoding="utf-8")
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
            for name in (
                "bare.csv",
                "excel-european.csv",
                "names-first.txt",
                "plain.csv",
                "with-totals.csv",
                "two-lines-of-names.csv",
                "unnamed-totals.csv",
                "one-pairing-a-line.csv",
                "unclear/out-of-ten.csv",
            )
        ),
        ("unclear/out-of-ten.csv", "", 1, 0),
        ("unclear/numbered.csv", "--scale 0:10 --range A1:F6", 1, 0),
        ("unclear/numbered.csv", "--scale 0:10 --range b2:f6", 1, 0),
        ("unclear/summary.csv", "--scale 0:10 --range A1:F6", 1, 0),
        ("scenarios.csv", "--scale 1:11 --range A9:F14", 1, 5),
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
    if name not in ("bare.csv", "unclear/numbered.csv"):
        assert (sums["ours"], sums["theirs"][2:]) == (list(OURS), list(THEIRS[2:]))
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
    "key under it": PLAIN + "\nKey,from,to\nRed,0,3\nAmber,4,6\nGreen,7,10\n",
    "key right under it": PLAIN + "Red,1\nAmber,5\nGreen,9\n",
    "key in a line": PLAIN + "\nKey,1,3,5,7,9\n,awful,bad,even,good,great\n",
    "key by rating": PLAIN + "\n0,loss\n5,draw\n10,win\n",
    "empty columns": lines(GRID, "\t\t"),
    "a gap before the last members": lines([[*row[:5], "", row[5]] if row else [] for row in (*GRID[:5], [], GRID[5])]),
    "list with gaps": "\n".join(
        lines([[row[0], *each] for each in zip(THEIRS, row[1:], strict=True)]) for row in GRID[1:]
    ),
    "decomposed": PLAIN.replace("ä", "a\u0308"),
}


@pytest.mark.parametrize("name", SAME)
def test_another_way_to_save_it_gives_the_same(name, saved):
    ratings = read_ratings(saved(SAME[name]))
    assert (ratings.values.tolist(), ratings.names) == (RATINGS.tolist(), (OURS, THEIRS))


@pytest.mark.parametrize("end", [0, -1])
def test_an_army_at_the_same_end_of_both_teams_is_in_doubt_only_without_its_players(end, saved):
    our_armies = ["Tau", "Necrons", "Votann", "Sisters", "Knights"]
    their_armies = ["Aeldari", "Tyranids", "Custodes", "Daemons", "Guard"]
    our_armies[end] = their_armies[end] = "Orks"
    rows = [[player, army, *row[1:]] for player, army, row in zip(OURS, our_armies, GRID[1:], strict=True)]
    with_players = [["", "", *THEIRS], ["", "", *their_armies], *rows]
    assert read_ratings(saved(lines(with_players))).values.tolist() == RATINGS.tolist()

    without_players = [row[1:] for row in with_players[1:]]
    with pytest.raises(ValueError, match=r"are both called 'Orks'.* If they are members, take all with --range A1:F6"):
        read_ratings(saved(lines(without_players)))


def test_a_member_with_an_army_has_both_names(saved):
    rows = [["", "", *THEIRS], ["Player", "Army", *["Orks"] * 5], *([row[0], "Tau", *row[1:]] for row in GRID[1:])]
    ratings = read_ratings(saved(lines(rows)))
    assert ratings.values.tolist() == RATINGS.tolist()
    assert ratings.names == (tuple(f"{name} (Tau)" for name in OURS), tuple(f"{name} (Orks)" for name in THEIRS))


@pytest.mark.parametrize(
    ("row", "column", "of_columns", "of_rows"),
    [
        ("Low", "Low", np.min, np.min),
        ("Ann", "Max", np.max, np.min),
        ("Threat", "Score", np.mean, np.mean),
        ("Risk", "Swing", np.std, np.ptp),
        ("Wins", "Wins", *[lambda ratings, axis: (ratings > 5).sum(axis)] * 2),
    ],
)
def test_a_summary_is_a_member_only_inside_a_range(row, column, of_columns, of_rows, saved):
    rows = [[*each, str(last)] for each, last in zip(GRID, [column, *of_rows(RATINGS, axis=1)], strict=True)]
    path = saved(lines([*rows, [row, *map(str, of_columns(RATINGS, axis=0)), "5"]]))
    refusal = refusal_of("advise", path)
    if row == "Wins":  # A count is no statistic of the ratings, so only its name gives it away.
        assert "cell G7 are both called 'Wins', so they may sum up the others." in refusal
        assert "If not, leave them out with --range A1:F6" in refusal
    else:
        assert "cell G7 may sum up the others. Leave them out with --range A1:F6" in refusal
    assert read_ratings(path, cell_range="A1:F6").values.tolist() == RATINGS.tolist()
    assert len(read_ratings(path, cell_range="A1:G7").values) == 6


@given(st.integers(1, 6), st.integers(0, 2**32), st.booleans())
def test_any_table_is_read_as_it_is_or_with_the_range_that_is_named(tmp_path_factory, n, seed, is_named):
    values, path = np.random.default_rng(seed).integers(0, 5, (n, n)), tmp_path_factory.mktemp("any") / "t.csv"
    rows = [[f"us {index}"] * is_named + list(map(str, row)) for index, row in enumerate(values)]
    path.write_text(lines([["", *(f"them {index}" for index in range(n))]] * is_named + rows))
    try:
        ratings = read_ratings(path)
    except ValueError as error:
        ratings = read_ratings(path, cell_range=str(error).rpartition("--range ")[2])
    assert ratings.values.tolist() == values.tolist()


def test_numbered_members_spaces_and_fractions(saved):
    numbered = [["", *"12345"], *([str(index), *row[1:]] for index, row in enumerate(GRID[1:], 1))]
    for text in (
        lines(numbered),
        "Us/Them" + lines(numbered),
        lines([row[1:] for row in GRID[1:]], " "),
        lines([["", "71", "9", "33", "10", "4"], *GRID[1:]]),
        lines([["Us", "71", "19", "33", "10", "40"], *GRID[1:]]),
        lines([["", "Ann", "7", "Cy", "Di", "Ed"], *GRID[1:]]),
        lines([GRID[0], *numbered[1:]]),
    ):
        assert read_ratings(saved(text)).values.tolist() == RATINGS.tolist()
    assert read_ratings(saved("3/5;½\n\u22120,25;'+1\n")).values.tolist() == [[0.6, 0.5], [-0.25, 1]]
    assert read_ratings(saved(lines([[*row, "", *row] for row in GRID])), 2).names == (OURS, THEIRS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace("2,7,5", "2,,5"), "cell C3 (Ravens against Iron, heavy) is empty"),
        (PLAIN.replace("2,7,5,4,6", "2,7,5,4"), "cell F3 (Ravens against Thorn) is empty"),
        (PLAIN.replace("4,6,4,5,8", ",,,,"), "cell A6 names 'Owls', whose ratings are empty"),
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
            "may sum up the others",
        ),
        ("1,1,1,3\n" * 3 + "3,3,3,9\n", "may sum up the others"),
        (
            (SAMPLES / "unclear/numbered.csv").read_text(),
            "cell A1 may number the members. Give the ratings alone, as in --range B2:F6",
        ),
        (
            (SAMPLES / "unclear/six-or-seven.csv").read_bytes(),
            "cell B2 (Wolves against Storm) holds 6/7, unlike the others",
        ),
        ((SAMPLES / "unclear/unfilled.csv").read_bytes(), "cell A6 names 'Owls', whose ratings are empty"),
        (lines([GRID[0], [OURS[0]], *([row[0], "", *row[2:]] for row in GRID[2:])]), "cell A2 names 'Wolves'"),
        (lines([OURS, THEIRS, *(row[1:5] for row in GRID[1:5])]), "are not 4 of ours and 4 of theirs"),
        (LIST.replace("Owls,Ash,4\n", ""), "no line rates Owls against Ash"),
        (LIST.replace("Foxes,Ash,2", "Foxes,Ash,"), "cell C19 (Foxes against Ash) is empty"),
        (LIST + "Owls,Ash,5\n", "cell C24 and cell C27 both rate Owls against Ash"),
        (PLAIN + PLAIN, "several tables (1 at cell B2; 2 at cell B8)"),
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


def with_unrated(member, word, rated=()):
    """The table with this word in both that member's row and that column, but for the `rated` cells."""
    rows = [list(row) for row in GRID]
    for other in range(1, 6):
        for row, column in {(member, other), (other, member)} - set(rated):
            rows[row][column] = word
    return rows


def as_list(rows, order):
    pairings = [[row[0], *each] for row in rows[1:] for each in zip(THEIRS, row[1:], strict=True)]
    return lines([["us", "them", "rating"], *sorted(pairings, key=order)])


@pytest.mark.parametrize(("member", "word"), [*((member, "tbd") for member in range(1, 6)), (5, "n/a"), (5, "x")])
@pytest.mark.parametrize(
    "written",
    [
        lines,
        lambda rows: lines(rows).replace("\n", "\n\n"),
        lambda rows: lines(rows, "\t\t"),
        lambda rows: lines([row[1:] for row in rows[1:]]),
        lambda rows: lines(rows[1:]),
        lambda rows: as_list(rows, order=lambda pairing: 0),
        lambda rows: as_list(rows, order=lambda pairing: pairing[2].isdigit()),
        lambda rows: as_list(rows, order=lambda pairing: not pairing[2].isdigit()),
    ],
    ids=["plain", "empty rows", "empty columns", "bare", "our names", "list", "unrated first", "unrated last"],
)
def test_a_member_who_is_not_rated_is_never_dropped(word, member, written, saved):
    with pytest.raises(ValueError, match=r"cell [A-Z]\d"):
        read_ratings(saved(written(with_unrated(member, word))))


@pytest.mark.parametrize("rated", [[], [(5, 2)], [(2, 5)], [(5, 5)], [(5, 1), (1, 5)]], ids=str)
def test_nor_is_a_last_member_who_has_a_few_ratings(rated, saved):
    with pytest.raises(ValueError, match="'tbd'"):
        read_ratings(saved(lines(with_unrated(5, "tbd", rated))))


def test_the_refusal_of_an_unrated_member_names_the_cell_and_the_way_out():
    path = SAMPLES / "unclear/last-not-rated.csv"
    refusal = " ".join(refusal_of("advise", path).split())
    assert "cell A6 names 'Owls', whose ratings are not all numbers: cell B6 holds 'tbd'" in refusal
    assert refusal.endswith("--range A1:E5")
    assert "cell A6 names 'Owls'" in refusal_of("advise", path, "--range", "A1:F6")
    assert read_ratings(path, cell_range="A1:E5").values.tolist() == RATINGS[:4, :4].tolist()


def test_headings_of_two_lines_of_names_could_be_unrated_members_until_a_range_is_given(saved):
    rows = [["", "Them", *THEIRS], ["Us", "Army", *["Orks"] * 5], *([row[0], "Tau", *row[1:]] for row in GRID[1:])]
    path = saved(lines(rows))
    with pytest.raises(ValueError, match=r"cell A2 and cell B1 may name members.* --range A1:G7$"):
        read_ratings(path)
    assert read_ratings(path, cell_range="A1:G7").values.tolist() == RATINGS.tolist()


@pytest.mark.parametrize("title", ["", "Round\t3\n\n"])
@pytest.mark.parametrize("names", [(OURS, THEIRS), ("12345", "12345")], ids=["named", "numbered"])
def test_letter_grades_are_told_that_ratings_are_numbers(title, names, saved):
    ours, theirs = names
    grades = [[name, *("FFEDDCBBAA"[each] for each in row)] for name, row in zip(ours, RATINGS, strict=True)]
    path = saved(title + lines([["", *theirs], *grades]))
    with pytest.raises(ValueError, match=r"Ratings must be numbers, .* but cell C\d holds '[A-F]'"):
        read_ratings(path)


@pytest.mark.parametrize(
    ("name", "cell_range"),
    [
        ("plain.csv", "A1:F6"),
        ("bare.csv", "A1:E5"),
        ("with-totals.csv", "A1:F6"),
        ("excel-european.csv", "B3:G8"),
        ("two-lines-of-names.csv", "A1:E7"),
        ("one-pairing-a-line.csv", "A2:C26"),
    ],
)
def test_the_range_that_was_read_gives_the_same_advice_again(name, cell_range):
    advice = json_of("advise", SAMPLES / name)
    assert advice["cell_range"] == cell_range
    assert json_of("advise", SAMPLES / name, "--range", cell_range) == advice


@pytest.mark.parametrize("flags", [[], ["--move", "Ash"], ["--reward", "win", "--scale", "0:10"]])
def test_advice_begins_with_the_range_and_both_teams_so_that_counts_show(flags, saved):
    rows = [[*row, str(count)] for row, count in zip(GRID, ["Greens", 2, 2, 1, 2, 2], strict=True)]
    path = saved(lines([*rows, ["Threats", "2", "2", "1", "2", "2", "9"]]))
    first, ours, theirs, *_ = text_of("advise", path, *flags).splitlines()
    assert first.startswith("Read A1:G7, with 6 members a side.")
    assert ours == "Ours: Wolves; Ravens; Bären; Foxes; Owls; Threats"
    assert theirs == "Theirs: Sea / Storm; Iron, heavy; Ash; Frost; Thorn; Greens"


def test_a_workbook_with_percentages_a_second_sheet_and_a_date(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "round.xlsx"
    book.active.append(["Round 3"])
    book.active.append([None, *THEIRS])
    for name, row in zip(OURS, TABLE.tolist(), strict=True):
        book.active.append([name, *row])
        for cell in book.active[book.active.max_row][1:]:
            cell.number_format = "0%"
    book.save(path)
    advice = json_of("advise", path)
    assert (advice["value"], advice["cell_range"]) == ([230, 260], "Sheet!A2:F7")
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


def workbook(path, change):
    book = openpyxl.Workbook()
    for row in (GRID[0], *([name, *ratings] for name, ratings in zip(OURS, RATINGS.tolist(), strict=True))):
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


def test_hidden_members_play_only_inside_a_range(tmp_path):
    def hide(sheet):
        sheet.row_dimensions[3].hidden = True
        sheet.column_dimensions.group("C", "D", hidden=True)

    path = workbook(tmp_path / "round.xlsx", hide)
    assert "row 3, column C and column D: hidden" in refusal_of("advise", path)
    assert json_of("advise", path, "--range", "Sheet!$A$1:$F$6")["value"] == [23, 26]
    assert "--range takes two corners" in refusal_of("advise", path, "--range", "B")
    assert "no table of ratings in H1:K9" in refusal_of("advise", path, "--range", "H1:K9")


@pytest.mark.parametrize(
    ("stored", "flag", "expected"),
    [("<v></v>", "0", None), ("<v>0</v>", "1", None), ("<v>0</v>", "0", 0), ("<v>6</v>", "1", 6)],
)
def test_a_formula_counts_only_once_it_is_calculated(stored, flag, expected, tmp_path):
    source = workbook(tmp_path / "source.xlsx", lambda sheet: sheet.cell(2, 2, "=H1"))
    with zipfile.ZipFile(source) as before, zipfile.ZipFile(path := tmp_path / "round.xlsx", "w") as after:
        for name in before.namelist():
            text = re.sub("</f><v ?/>|</f><v></v>", f"</f>{stored}", before.read(name).decode())
            after.writestr(name, text.replace('fullCalcOnLoad="1"', 'fullCalcOnLoad="1"' * int(flag)))
    if expected is None:
        assert "cell B2 of the sheet Sheet (Wolves against Sea / Storm) holds a formula that was never" in refusal_of(
            "advise", path
        )
    else:
        assert read_ratings(path).values[0, 0] == expected


@pytest.mark.parametrize("number_format", ["0_%", '0"%"', "0\\%", "0*%"])
def test_a_percent_sign_that_only_shows_scales_nothing(number_format, tmp_path):
    def set_format(sheet):
        for row in sheet.iter_rows():
            for cell in row:
                cell.number_format = number_format

    assert json_of("advise", workbook(tmp_path / "round.xlsx", set_format))["value"] == [23, 26]


def test_fractions_of_different_wholes_take_no_scale(saved):
    assert "take no --scale" in refusal_of("advise", saved("1/2,2/3\n3/4,1/5\n"), "--reward", "win", "--scale", "0:10")


def test_many_tiny_tables_take_little_memory(saved):
    path = saved(("1,2,," * 60 + "\n" + "3,4,," * 60 + "\n\n") * 170)
    tracemalloc.start()
    try:
        assert "several tables" in refusal_of("advise", path)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_unrated_last_pairings_of_a_list_far_down_a_sheet_are_not_dropped(saved):
    pairings = "Ann,Cy,1\nAnn,Di,2\nBob,Cy,3\nBob,Di,5\nEve,Cy,\nEve,Di,\n"
    with pytest.raises(ValueError, match="3 members of ours and 2 of theirs"):
        read_ratings(saved("\n" * 30 + pairings))


@pytest.mark.parametrize("sample", ["one-pairing-a-line.csv", "two-lines-of-names.csv"])
def test_a_suggested_range_keeps_the_sheet_and_all_lines_of_names(sample, tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Round 1"
    for row in csv.reader((SAMPLES / sample).read_text(encoding="utf-8").splitlines()):
        sheet.append(row)
    sheet.row_dimensions[5].hidden = True
    book.copy_worksheet(sheet)
    path = tmp_path / "rounds.xlsx"
    book.save(path)
    with pytest.raises(ValueError, match="hidden") as refusal:
        read_ratings(path, table=1)
    suggested = shlex.split(str(refusal.value).rpartition("--range ")[2])[0]
    assert read_ratings(path, cell_range=suggested).names == read_ratings(SAMPLES / sample).names


def test_the_setting_matrix_says_that_it_takes_no_range():
    with pytest.raises(ValueError, match="Only `throwdown advise` takes --range"):
        td.make(f"matchup:matrix={SAMPLES / 'unclear' / 'numbered.csv'}")
