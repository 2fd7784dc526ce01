"""Files of every released format version keep opening. Never make these anew."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import throwdown_env as td

STORED = Path(__file__).parents[1] / "data" / "formats"
AGENTS = json.loads((STORED / "agents.json").read_text())


@pytest.mark.parametrize("name", AGENTS)
def test_a_stored_agent_plays_as_it_did(name):
    """A change to an encoder's features would show here."""
    game, env = AGENTS[name]["game"], td.make(AGENTS[name]["game"])
    agent = td.make_agent(STORED / name, game)
    env.reset(seed=0)
    for action, expected in AGENTS[name]["moves"]:
        seen = env.observe(env.agent_selection, **agent.view)
        assert agent.probabilities(seen["observation"], seen["action_mask"]) == pytest.approx(
            np.array(expected), abs=1e-4
        )
        env.step(action)


def test_a_stored_run_resumes(tmp_path):
    run = shutil.copytree(STORED / "run-v1", tmp_path / "run")
    game = json.loads((run / "run.json").read_text())["game"]
    before = (run / "metrics.csv").read_text()
    command = [sys.executable, "-m", "throwdown_env", "train", game, "--out", run, "--resume", "--steps", "1", "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert result["steps"] > int(before.splitlines()[-1].split(",")[0])
    assert (run / "metrics.csv").read_text().startswith(before)


def test_a_stored_tournament_has_todays_fields():
    stored = json.loads((STORED / "tournament-v1.json").read_text())
    today = td.tournament(stored["game"], list(stored["matrix"]), games=stored["games"], seed=stored["seed"])
    assert set(stored) - {"format_version"} <= set(vars(today))
    assert set(stored["ranking"][0]) <= set(vars(today.ranking[0]))
