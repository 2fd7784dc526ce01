"""Entries in folders of their own, as a competition gets them: each keeps its neighbours, in any process."""

import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import throwdown_env as td
from throwdown_env.support import user_code

MODEL = """
class Net:
    def slot(self):
        return {slot}
"""
POLICY = """
import numpy as np

class Entry:
    def __init__(self):
        self.early = {early}
        self.certain = lambda slot, masks: np.eye(masks.shape[1])[[slot] * len(masks)]

    def probabilities(self, observations, masks):
        return self.certain((self.early or late()).slot(), masks)
"""
# Where the model lies, the first lines of the entry, and how it gets a network.
STYLES = {
    "at the top": ("model.py", "import model", "model.Net()"),
    "late": ("model.py", "def late():\n    from model import Net\n    return Net()", None),
    "by name": ("model.py", "import importlib\nlate = lambda: importlib.import_module('model').Net()", None),
    "by unpickling": ("model.py", "import pickle\nlate = lambda: pickle.loads(b'cmodel\\nNet\\n(tR.')", None),
    "a namespace package": ("model/net.py", "from model.net import Net", "Net()"),
    "its own sys.path": (
        "lib/model.py",
        "import os, sys\nsys.path.append(os.path.join(os.path.dirname(__file__), 'lib'))\n"
        "late = lambda: __import__('model').Net()",
        None,
    ),
}


def write_entries(folder, style):
    place, head, early = STYLES[style]
    for slot in (1, 3):
        model = folder / style / str(slot) / place
        model.parent.mkdir(parents=True)
        model.write_text(MODEL.format(slot=slot))
        (folder / style / str(slot) / "entry.py").write_text(head + POLICY.format(early=early))
    return [f"{folder / style / str(slot)}/entry.py:Entry" for slot in (1, 3)]


def opening(agent):
    return agent.act(td.make_batch("pairing", 1, seed=0).observe())[0]


@pytest.mark.parametrize("style", STYLES)
def test_each_gets_its_own_neighbours_and_leaves_none_behind(style, tmp_path):
    path = sys.path.copy()
    one, other = (td.make_agent(entry, "pairing") for entry in write_entries(tmp_path, style))
    assert [opening(agent) for agent in (other, one, other, one)] == [3, 1, 3, 1]
    assert "model" not in sys.modules
    assert sys.path == path


@pytest.mark.parametrize("neighbour", ["execute", "full_name"])
def test_a_neighbour_may_have_any_name(neighbour, tmp_path):
    (tmp_path / f"{neighbour}.py").write_text("")
    (tmp_path / "slots.py").write_text("SLOT = 3\n")
    (tmp_path / "entry.py").write_text(f"import {neighbour}\nimport slots\npick = lambda *_, **__: slots.SLOT\n")
    assert opening(td.make_agent(f"{tmp_path}/entry.py:pick", "pairing")) == 3


def test_the_programs_own_module_of_that_name_is_neither_used_nor_lost(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "model", pytest)
    assert opening(td.make_agent(write_entries(tmp_path, "late")[0], "pairing")) == 1
    assert sys.modules["model"] is pytest


def test_a_module_that_the_program_imports_from_the_same_folder_is_shared(tmp_path, monkeypatch):
    entry = write_entries(tmp_path, "late")[0]
    monkeypatch.syspath_prepend(Path(entry).parent)
    try:
        __import__("model").Net.slot = lambda self: 2
        assert opening(td.make_agent(entry, "pairing")) == 2
    finally:
        del sys.modules["model"]


IN_ANOTHER_PROCESS = """
import pickle, sys
import throwdown_env as td

agents, envs, built_in = pickle.load(sys.stdin.buffer)
print([agent.act(td.make_batch("pairing", 1).observe()).item() for agent in agents])
print([td.unflatten(env.reset(seed=0)[0], "pairing")["active"].argmax().item() for env in envs])
print([agent.act(td.make_batch(game, 2, seed=0).observe(**agent.view)).tolist() for game, agent in built_in])
"""


@pytest.mark.slow
def test_whatever_holds_code_or_a_policy_pickles_into_another_process(tmp_path):
    entries = [entry for style in STYLES for entry in write_entries(tmp_path, style)]
    agents = [td.make_agent(entry, "pairing") for entry in [*entries, lambda *_, **__: 4]]
    envs = [gymnasium.make("throwdown/Pairing-v0", opponent=entry, seat=1) for entry in entries]
    names = {
        "pairing": ["random", "max", "optimal", "ppo"],
        "pairing-hidden:n_pieces=3,deck_size=4": ["optimal"],
        "memory-no-recall": ["forgetful", "optimal", "ppo"],
    }
    built_in = [(game, td.make_agent(name, game, seed=0)) for game in names for name in names[game]]
    sent = pickle.dumps((agents, envs, built_in))
    done = subprocess.run([sys.executable, "-c", IN_ANOTHER_PROCESS], input=sent, capture_output=True, check=False)
    moves = [agent.act(td.make_batch(game, 2, seed=0).observe(**agent.view)).tolist() for game, agent in built_in]
    slots = [1, 3] * len(STYLES)
    assert done.stdout.decode().splitlines() == [str([*slots, 4]), str(slots), str(moves)], done.stderr


@pytest.mark.parametrize(
    ("parameters", "given"),
    [
        ("first", "pairing"),
        ("first='other'", "other"),
        ("first=None, second=1", None),
        ("*, first", "pairing"),
        ("first=False", False),
        ("first=0.5, game=None", 0.5),
        ("*, first='cpu'", "cpu"),
        ("*first", ()),
        ("**first", {}),
    ],
)
def test_the_game_goes_only_to_a_parameter_that_can_be_meant_for_it(parameters, given):
    names = {"got": []}
    exec(f"class Own:\n def __init__(self, {parameters}): got.append(first)\n def probabilities(self): pass", names)
    td.make_agent(names["Own"], "pairing")
    assert names["got"] == [given]


SMALL, LARGE = "pairing:hands=1 2 3/1 2 3", "pairing:hands=10 20 30/10 20 30"


def test_an_agent_made_for_other_hands_is_shown_the_right_values():
    values, games = set(), []

    def picker(active, revealed, type, exclude):
        values.update(active, revealed)
        return td.picker_first(active, revealed, type, exclude)

    class Own:
        def __init__(self, game):
            games.append(game)

        def probabilities(self, observations, masks):
            return masks / masks.sum(1, keepdims=True)

    td.evaluate(LARGE, td.make_agent(picker, SMALL), td.make_agent(Own, SMALL), games=4)
    assert (values, games) == ({10, 20, 30}, [SMALL, LARGE])
    with pytest.raises(ValueError, match="stands for other values"):
        td.evaluate(LARGE, td.make_agent(Own(SMALL), SMALL))


def test_optimal_is_solved_anew_for_other_hands():
    agent = td.make_agent("optimal", "pairing:hands=1 1 3/2 2 3")
    assert td.exploit("pairing:hands=3 2 2/1 3 1", agent).exploitability == 0


@pytest.mark.parametrize(("made", "played"), [("stall_limit=3", 2), ("stall_limit=2", 3), ("recall=false", 2)])
def test_optimal_is_solved_anew_for_another_stall_limit(made, played):
    board = "memory:reward=win"
    game, agent = f"{board},stall_limit={played}", td.make_agent("optimal", f"{board},{made}")
    for reused in (agent, agent._player.policy):
        assert td.analyze(game, reused, "random", games=300, seed=0).regret == 0


@pytest.mark.parametrize("game", ["memory", "pairing", "pairing-hidden:n_pieces=3,deck_size=4"])
def test_optimal_pickles_after_it_has_played(game):
    agent = td.make_agent("optimal", game)
    observations, masks = td.make_batch(game, 4, seed=0).observe(**agent.view).values()
    expected = agent.probabilities(observations, masks)
    assert (pickle.loads(pickle.dumps(agent)).probabilities(observations, masks) == expected).all()


def test_an_agent_whose_own_view_has_another_layout_is_refused():
    with pytest.raises(ValueError, match="was made for memory-no-recall"):
        td.evaluate("memory-no-recall:stall_limit=2", td.make_agent("forgetful", "memory-no-recall"), games=2)


@pytest.mark.parametrize(
    ("game", "names"),
    [
        ("pairing", "first random max just_max thrifty optimal ppo agents/my_picker.py:middle"),
        ("pairing-hidden:n_pieces=3,deck_size=4", "optimal"),
        ("memory", "random greedy forgetful optimal ppo"),
        ("memory-no-recall", "ppo"),
    ],
)
def test_agents_keep_to_a_mask_that_is_narrower_than_the_games(game, names):
    rng = np.random.default_rng(0)
    for name in names.split():
        batch, agent = td.make_batch(game, 20, seed=0), td.make_agent(name, game, seed=0)
        for _ in range(15):
            observations, masks = batch.observe(**agent.view).values()
            scores = masks * (1 + rng.random(masks.shape))
            narrow = (scores > 1.6) | (scores == scores.max(1, keepdims=True))
            actions = agent.act(observations, narrow)
            assert narrow[np.arange(20), actions].all(), name
            if game != "memory-no-recall":
                assert (agent.probabilities(observations, narrow) * narrow).sum(1) == pytest.approx(1)
            batch.step(actions)


def test_max_takes_the_highest_piece_that_the_mask_allows():
    observation = td.make_batch("pairing", 1).observation[0]
    assert td.make_agent("max", "pairing").probabilities(observation, [1, 1, 1, 0, 0, 0, 0]).argmax() == 2


@pytest.mark.parametrize("packages", ["site-packages", "dist-packages"])
def test_a_path_that_an_installed_library_adds_stays_on_sys_path(packages, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    vendored = str(tmp_path / packages / "library" / "vendored")
    (tmp_path / "mine.py").write_text(f"import sys\nsys.path.append({vendored!r})\nvalue = 1\n")
    user_code.load(str(tmp_path / "mine.py"), "value")
    assert vendored in sys.path
