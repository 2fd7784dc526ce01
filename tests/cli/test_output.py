"""What each command prints, and where."""

import json
import re
import sys

import pytest

from tests import own_agents
from tests.cli.running import json_of, run, text_of
from tests.playing import PRESETS
from throwdown_env import __version__
from throwdown_env.cli import progress_bar
from throwdown_env.support.progress import compiling

TINY = "pairing:n_pieces=3,deck_size=4"


def test_list():
    listed, text = json_of("list"), text_of("list")
    assert list(listed["games"]) == PRESETS
    assert {"first", "random", "max", "just_max", "thrifty", "greedy", "forgetful", "optimal"} <= set(listed["agents"])
    for name in [*listed["games"], *listed["agents"], "deck_size", "stall_limit"]:
        assert name in text


def test_version_and_help():
    assert __version__ in text_of("--version")
    for command in ("list", "train", "evaluate", "tournament", "solve", "exploit"):
        assert command in text_of("--help")
        assert "--json" in text_of(command, "--help")


def test_solve():
    assert json_of("solve", "pairing")["value"] == -1
    assert "-0.033460" in text_of("solve", "memory")
    assert "12.392985 turns" in text_of("solve", "memory-solo")
    assert "a gap of 0.000" in text_of("solve", "pairing-hidden:n_pieces=4,deck_size=6")


def test_exploit():
    result = json_of("exploit", "pairing", "thrifty")
    assert (result["best_response"], result["exploitability"]) == ([0, 1], 0.5)
    assert re.search(r"\+1\.584300 moving first.*\+1\.767714 moving second", text_of("exploit", "memory", "greedy"))


def test_an_estimate_says_that_it_is_one():
    exact, command = json_of("exploit", "memory", "random"), ["exploit", "memory:n_rows=1", "forgetful", "--estimate"]
    estimate = json_of(*command, "--games", 200, "--seed", 4)
    assert (exact["exact"], exact["ci95"], json_of("solve", "memory")["exact"]) == (True, None, True)
    assert (estimate["exact"], estimate["games"], estimate["seed"]) == (False, 200, 4)
    assert estimate["ci95"][0] < estimate["exploitability"] < estimate["ci95"][1]
    assert "Lower bound on the exploitability" in text_of(*command, "--games", 200)


def test_evaluate():
    result = json_of("evaluate", TINY, "thrifty", "max", "random", "--games", 200, "--seed", 3)
    low, high = result["ci95"]
    assert low < result["mean_return"] < high
    assert result["games"] == result["wins"] + result["draws"] + result["losses"] == 400
    assert [match["opponent"] for match in result["by_opponent"]] == ["max", "random"]
    text = text_of("evaluate", TINY, "thrifty", "max", "random", "--games", 200, "--seed", 3)
    for match in result["by_opponent"]:
        assert re.search(rf"{match['opponent']} +\+{match['mean_return']:.3f} +±\S+ +\+{match['optimum']:.3f}", text)


def test_evaluate_alone():
    result = json_of("evaluate", "memory-solo-no-recall", "greedy", "--games", 50)
    assert result["wins"] is result["draws"] is result["losses"] is None
    text = text_of("evaluate", "memory-solo-no-recall", "greedy", "--games", 50)
    assert "turns" in text
    assert "wins" not in text
    assert "greedy was handed a larger view than the game's own: recall" in text


def test_stalled_games_are_shown():
    game = "memory:n_rows=2,n_cols=3,stall_limit=2"
    assert "stalled" in text_of("evaluate", game, "random", "random", "--games", 100)
    assert "stalled" not in text_of("evaluate", game, "greedy", "greedy", "--games", 100)
    assert "stall rule" in text_of("tournament", game, "random", "random", "--games", 100)


def test_tournament(tmp_path):
    result = json_of("tournament", TINY, "max", "thrifty", "--games", 200, "--out", tmp_path / "report")
    assert [standing["agent"] for standing in result["ranking"]] == ["thrifty", "max"]
    assert result["matrix"]["thrifty"]["max"] > 0
    assert json.loads((tmp_path / "report" / "tournament.json").read_text()) == {"format_version": 1, **result}


def test_zero_has_no_sign():
    assert not re.search(r"[+-]0\.000\b", text_of("tournament", TINY, "max", "max", "--games", 10))


def test_a_wide_tournament_keeps_its_numbers_whole_in_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    arguments = ["tournament", TINY, *["random", "thrifty"] * 5, f"{own_agents.__file__}:last", "--games", 20]
    text = re.sub(r"\x1b\[[0-9;]*m", "", text_of(*arguments, terminal=True))
    assert max(map(len, text.splitlines())) <= 80
    assert len(re.findall(r"\d\.\d{3}\b", text.partition("against the column")[2])) == 11 * 10


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such file name")
@pytest.mark.parametrize("command", [["evaluate", TINY, "max"], ["tournament", TINY, "max"]])
def test_a_name_is_never_markup(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "[red]:smile:\x1b[2J.py").write_text("from tests.own_agents import last")
    text = text_of(*command, "[red]:smile:\x1b[2J.py:last", "--games", 10)
    assert "[red]:smile:\\x1b[2J.py:last" in text
    assert "\x1b" not in text


def test_progress_and_a_users_prints_stay_out_of_the_results(tmp_path, monkeypatch):
    monkeypatch.setattr(progress_bar, "_QUIET_SECONDS", 0)
    (tmp_path / "chatty.py").write_text("from tests.own_agents import last\nprint('hello')")
    status, out, err = run("exploit", TINY, f"{tmp_path}/chatty.py:last", "--json")
    assert status == 0
    assert "exploitability" in json.loads(out)
    assert "hello" in err
    assert re.search(r"\d+%  finding the best response", err)


def test_a_command_says_once_that_it_is_compiling(capsys):
    display = progress_bar._ProgressDisplay()
    display.note("training", 0.0)
    display.tell_of_compiling()
    assert capsys.readouterr().err == ""
    with compiling("a kernel"):
        display.tell_of_compiling()
        display.tell_of_compiling()
    assert capsys.readouterr().err == "Compiling the kernels. This happens only once.\n"
