"""`best_response:AGENT` as AGENT text."""

import pickle
import sys

import pytest

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, text_of
from throwdown_env.agents.agent_file import shipped_file
from throwdown_env.core.registry import resolve_game

SMALL = "memory:n_rows=2,n_cols=3,stall_limit=4"


@pytest.mark.parametrize(
    ("game", "target"),
    [
        ("pairing:n_pieces=3,deck_size=4", "max"),
        (SMALL, "agents/my_policy.py:Matcher"),
        (SMALL, "best_response:random"),
        ("memory:stall_limit=2", str(shipped_file(resolve_game("memory")))),
    ],
)
def test_it_wins_what_exploit_says(game, target):
    result = json_of("evaluate", game, f"best_response:{target}", target, "--games", 4000)
    reach = result["ci95"][1] - result["mean_return"]
    assert result["mean_return"] == pytest.approx(td.exploit(game, target).exploitability, abs=2 * reach)
    assert pickle.loads(pickle.dumps(td.make_agent(f"best_response:{target}", game))).name == result["agent"]
    assert td.make_agent(td.best_response(game, target), game).name == result["agent"] == f"best_response:{target}"


def test_it_can_be_watched():
    assert "best_response:greedy" in text_of("watch", SMALL, "best_response:greedy", "greedy", "--delay", 0)


@pytest.mark.parametrize(
    ("game", "text", "cause"),
    [
        ("memory", "best_response", "as in best_response:random"),
        ("memory", "best_response:gredy", "greedy"),
        ("memory", "best_response:missing.safetensors", "no agent file missing.safetensors"),
        ("memory", "best_response:forgetful:span=3", "no exact figure exists for forgetful:span=3"),
        ("memory-solo", "best_response:greedy", "no opponent"),
        ("memory-large", "best_response:greedy", "2 seats"),
        ("pairing-large", "best_response:max", "too large"),
    ],
)
def test_what_cannot_be_responded_to_is_refused(game, text, cause):
    assert cause in " ".join(refusal_of("evaluate", game, text).split())


def test_an_own_module_of_that_name_still_loads(tmp_path, monkeypatch):
    (tmp_path / "best_response.py").write_text("from tests.own_agents import Last as Mine\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "best_response", None)  # So that it is forgotten afterwards.
    del sys.modules["best_response"]
    env = td.make(SMALL)
    env.reset(seed=0)
    assert td.make_agent("best_response:Mine", SMALL).act(env.observe(env.agent_selection)) == 5
