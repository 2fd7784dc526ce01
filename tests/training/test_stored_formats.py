"""Files of every released format version keep opening. Never make these anew."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import throwdown_env as td
from tests.cli.running import json_of
from throwdown_env.agents.agent import make_player
from throwdown_env.agents.agent_file import FORMAT_VERSION
from throwdown_env.core.registry import resolve_game
from throwdown_env.support.files import read_tensor_file

STORED = Path(__file__).parents[1] / "data" / "formats"
AGENTS = json.loads((STORED / "agents.json").read_text())


@pytest.mark.parametrize("name", AGENTS)
def test_a_stored_agent_plays_as_it_did(name):
    """A change to an encoder's features would show here."""
    game, env = AGENTS[name]["game"], td.make(AGENTS[name]["game"])
    player = make_player(STORED / name, resolve_game(game))
    player.start(1)
    env.reset(seed=0)
    for action, expected in AGENTS[name]["moves"]:
        observed = env.observe(env.agent_selection, **player.view)
        observations, masks = observed["observation"][None], observed["action_mask"][None]
        probabilities = player.probabilities(observations, masks, np.zeros(1, int))[0]
        assert probabilities == pytest.approx(np.array(expected), abs=1e-4)
        env.step(action)


@pytest.mark.parametrize(
    ("name", "network"), [("run-v1", "cells"), ("run-v1-no-recall", "cells"), ("run-v2", "board"), ("run-v3", "table")]
)
def test_a_stored_run_resumes_with_its_own_network(name, network, tmp_path):
    run = shutil.copytree(STORED / name, tmp_path / "run")
    game = json.loads((run / "run.json").read_text())["game"]
    before = (run / "metrics.csv").read_text()
    result = json_of("train", game, "--out", run, "--resume", "--steps", 1)
    assert result["steps"] > int(before.splitlines()[-1].split(",")[0])
    after = (run / "metrics.csv").read_text().splitlines()
    assert len(after) > len(before.splitlines())
    # The columns that later releases added come after the stored ones.
    assert all(f"{new},".startswith(f"{old},") for old, new in zip(before.splitlines(), after, strict=False))
    assert read_tensor_file(run / "agent.safetensors", "agent", FORMAT_VERSION)[0]["network"] == network


def test_a_stored_tournament_has_todays_fields():
    stored = json.loads((STORED / "tournament-v1.json").read_text())
    today = td.tournament(stored["game"], list(stored["matrix"]), games=stored["games"], seed=stored["seed"])
    assert set(stored) - {"format_version"} <= set(vars(today))
    assert set(stored["ranking"][0]) <= set(vars(today.ranking[0]))


def test_a_stored_analysis_has_todays_fields():
    stored = json.loads((STORED / "analysis-v1.json").read_text())
    today = td.analyze(stored["game"], stored["agent"], games=stored["games"])
    assert set(stored) - {"format_version"} <= set(vars(today))
    assert set(stored["worst"][0]) <= set(vars(today.worst[0]))
