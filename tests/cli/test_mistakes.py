"""A user's mistake gets a message that names the cause, exit status 2, and no wait for slow imports."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import refusal_of, run, text_of
from tests.networks import random_network
from throwdown_env import errors
from throwdown_env.agents.agent_file import save_agent_file

MISSPELT = {
    "solve pairng": "did you mean 'pairing'",
    "solve memory:n_row=4": "did you mean 'n_rows'",
    "solve memory:n_rows=3,n_cols=3": "odd number",
    "solve memory:symbols=2,colors=2": "too few faces",
    "solve pairing:n_pieces=65": "64",
    "evaluate pairing thrifti": "did you mean 'thrifty'",
    "evaluate pairing max greedy": "greedy does not play pairing",
    "evaluate memory forgetful:spam=3": "did you mean 'span'",
    "exploit pairing absent.safetensors": "no agent file",
    "tournament memory greedy randm": "did you mean 'random'",
    "train memroy": "did you mean 'memory'",
    "train pairing --opponent mx": "did you mean 'max'",
    "evaluate pairing": "AGENT",
    "evaluate pairing max --games many": "--games",
    "slove pairing": "slove",
}
OTHERS = {
    "solve pairing-large": "positions, and the limit is",
    "solve memory-large": "the limit is 2 seats",
    "exploit pairing-large max": "positions, and the limit is",
    "exploit memory forgetful": "throwdown exploit memory forgetful --estimate",
    "evaluate pairing-large optimal": "too large",
    "evaluate pairing max --games 0": "games",
    "evaluate pairing max --seed -1": "seed",
    "evaluate memory-solo greedy random": "takes no opponent",
    "evaluate pairing own.py:wild": "own.py:wild returned 99",
    "evaluate pairing own.py:Nan": "own.py:Nan.*NaN",
    "evaluate pairing own.py:wilt": "did you mean 'wild'",
    "evaluate pairing cut.safetensors": "cut short",
    "evaluate memory agent.safetensors": "made for pairing",
    "tournament pairing max": "2 to 64 agents",
    "tournament pairing --out own.py/report": "not a folder",
    "train pairing --steps 0": "--steps",
    "train pairing --seconds nan": "--seconds",
    "train pairing --seed -1": "seed",
    "train pairing --past-copies 2": "goes with --self-play",
    "train memory-solo --self-play": "one seat",
    "train pairing --opponent cut.safetensors": "cut short",
    "train pairing --resume": "needs --out",
    "train pairing --resume --out absent": "no run to resume",
    "train pairing --out .": "not an empty folder",
    "train pairing --out own.py/run": "not a folder",
}
OWN_CODE = """
def wild(active, revealed, type, exclude):
    return 99

class Nan:
    def __init__(self, game):
        pass

    def probabilities(self, observations, masks):
        return masks * float("nan")
"""
IN_A_NEW_PROCESS = """
import json, sys
from tests.cli.running import refusal_of

for commands in json.loads(sys.argv[1]):
    for command in commands:
        refusal_of(*command.split())
    print(sorted({"numba", "torch"} & set(sys.modules)))
"""


@pytest.fixture(autouse=True)
def _in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN_CODE)
    save_agent_file(Path("agent.safetensors"), random_network("pairing"), 0, 0)
    Path("cut.safetensors").write_bytes(Path("agent.safetensors").read_bytes()[:-20])


@pytest.mark.parametrize(("command", "cause"), (MISSPELT | OTHERS).items())
def test_the_cause_is_named_and_nothing_is_written(command, cause):
    if command == "train pairing --opponent cut.safetensors":
        pytest.importorskip("torch")  # Without it, that is named first.
    before = set(Path().iterdir())
    assert re.search(cause, refusal_of(*command.split()))
    assert set(Path().iterdir()) == before


@pytest.mark.slow
def test_no_mistake_loads_torch_and_no_misspelling_numba(pytestconfig, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    command = [sys.executable, "-c", IN_A_NEW_PROCESS, json.dumps([list(MISSPELT), list(OTHERS)])]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.stdout.splitlines() == ["[]", "['numba']"], result.stderr


def test_the_module_is_the_command():
    command = [sys.executable, "-m", "throwdown_env", "solve", "pairing:hands=1 2/3"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "error: the hands must be of equal length, but have 2 and 1 pieces\n"


def test_case_and_spaces_are_forgiven():
    assert text_of("exploit", " Pairing: N_Pieces = 3", "MAX ") == text_of("exploit", "pairing:n_pieces=3", "max")


@pytest.mark.parametrize(("command", "extra"), [("train pairing", "train"), ("tournament pairing --out x", "render")])
def test_a_missing_extra_is_named_with_its_install_command(command, extra, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    assert re.search(rf"pip install \S+\[{extra}\]", refusal_of(*command.split()))


def test_ctrl_c_ends_a_command_quietly():
    Path("slow.py").write_text("raise KeyboardInterrupt")
    status, out, err = run("evaluate", "pairing", "slow.py:agent")
    assert (status, out, err.strip()) == (130, "", "")
