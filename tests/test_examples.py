"""The files that users copy do what they say."""

import re
import runpy
import sys

import pytest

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
def test_the_training_scripts(name, game, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--game", game, "--steps", "1"])
    script = runpy.run_path(str(ROOT / "train" / f"{name}.py"), run_name="__main__")
    assert re.findall(r"against (\w+) +[+-]\d", capsys.readouterr().out) == script["OPPONENTS"]


def test_the_script_with_an_own_recurrent_network(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["recurrent", "--game", "memory-solo-no-recall:n_rows=2,n_cols=2", "--steps", "1"])
    runpy.run_path(str(ROOT / "train" / "recurrent.py"), run_name="__main__")
    assert "the best possible is +1.333" in capsys.readouterr().out


def test_the_manuals_policy_class_needs_no_argument_on_the_command_line(tmp_path):
    code = examples_of("docs/benchmarking.md")[0][1].partition("\nresult = ")[0]
    (tmp_path / "low.py").write_text(code, encoding="utf-8")
    assert json_of("evaluate", "pairing", f"{tmp_path / 'low.py'}:LowFirst", "max", "--games", 10)["games"] == 10
