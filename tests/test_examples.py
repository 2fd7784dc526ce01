"""The files that users copy do what they say."""

import re
import runpy
import shlex
import sys

import pytest

import throwdown_env as td
from tests.cli.running import json_of
from tests.manual import ROOT, examples_of


@pytest.mark.parametrize("name", ["my_picker", "my_policy", "my_search"])
def test_the_command_in_each_agents_docstring(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    path = ROOT / "agents" / f"{name}.py"
    command = re.search(r'Try it: throwdown (evaluate [^"\n]+)', path.read_text(encoding="utf-8"))[1].split()
    assert json_of(*command, "random", "--games", 2000)["ci95"][0] > 0


@pytest.mark.parametrize(
    ("name", "game"), [("pairing", "pairing-hidden:n_pieces=3"), ("memory", "memory:n_rows=2,n_cols=2")]
)
@pytest.mark.needs_torch
def test_the_training_scripts(name, game, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    earlier = tmp_path / "runs" / f"{name}-1.zip"
    earlier.parent.mkdir()
    earlier.write_bytes(b"an earlier model")
    monkeypatch.setattr(sys, "argv", [name, "--game", game, "--steps", "1"])
    script = runpy.run_path(str(ROOT / "train" / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    optimums = dict(re.findall(r"against (\w+) +[+-]\d.* optimum (.*)", printed))
    assert list(optimums) == script["OPPONENTS"]
    for opponent, optimum in optimums.items():
        if opponent == "forgetful":
            assert re.fullmatch(r"at least [+-][\d.]+ \(an estimate\)", optimum)
        else:
            assert float(optimum) == pytest.approx(td.exploit(game, opponent).exploitability, abs=0.001)
    assert earlier.read_bytes() == b"an earlier model"
    program, *arguments = shlex.split(printed.splitlines()[-1])
    assert program == "throwdown"
    measured = json_of(*arguments)
    assert measured["agent"].endswith(f"{name}-2.zip")
    assert measured["exploitability"] > 0


@pytest.mark.needs_torch
def test_the_script_with_an_own_recurrent_network(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["recurrent", "--game", "memory-solo-no-recall:n_rows=2,n_cols=2", "--steps", "1"])
    runpy.run_path(str(ROOT / "train" / "recurrent.py"), run_name="__main__")
    assert "the best possible is +1.333" in capsys.readouterr().out


def test_the_manuals_policy_class_needs_no_argument_on_the_command_line(tmp_path):
    code = examples_of("docs/benchmarking.md")[0][1].partition("\nresult = ")[0]
    (tmp_path / "low.py").write_text(code, encoding="utf-8")
    assert json_of("evaluate", "pairing", f"{tmp_path / 'low.py'}:LowFirst", "max", "--games", 10)["games"] == 10
