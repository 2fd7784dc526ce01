"""An entry is one algorithm: each run records what it was, and only equal runs are pooled."""

import argparse
import importlib
import math
import runpy
import shutil
import subprocess
import sys
from functools import partial

import pytest

import throwdown_env as td
from tests.experiments.runs import on_small, own_entries
from tests.manual import ROOT
from throwdown_env.experiments.algorithm import load_algorithm
from throwdown_env.experiments.keywords import SettingText, checked_settings
from throwdown_env.support.fingerprint import Fingerprint
from throwdown_env.support.sources import Snapshot, Source

MINE = """
import importlib, os
from pathlib import Path

def train(run, rate=0.1):
    if os.environ.get("EDITS"):
        Path(__file__).with_name("helper.py").write_text("AGENT = 'first'")
        Path(__file__).write_text("raise SystemExit('edited')")
    from helper import AGENT
    run.log(run.budget, AGENT)

def other(run, rate=0.1):
    train(run)

def varying(run):
    run.config["rate"] = run.seed // 2
    run.log(run.budget, importlib.import_module("helper").AGENT)
"""
SMALL = "pairing-hidden:n_pieces=4,deck_size=6"


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "helper.py").write_text("AGENT = 'max'")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "mine.py"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["mine.py", "mine"])
def test_resume_refuses_another_algorithm_and_says_what_differs(source, mine, tmp_path):
    (entry,) = own_entries(on_small(f"{source}:train", "out"))
    assert entry.config == {"rate": 0.1}
    with pytest.raises(ValueError, match=r"function \(mine:train and mine:other\)"):
        on_small(f"{source}:other", "out", seeds=2, resume=True)
    with pytest.raises(ValueError, match=r"rate \(0.1 and 0.2\)"):
        on_small(f"{source}:train", "out", seeds=2, resume=True, settings={"rate": 0.2})
    (tmp_path / "unrelated.py").write_text("")
    mine.write_bytes(MINE.replace("\n", "\r\n").encode())
    assert own_entries(on_small(f"{source}:train", "out", resume=True, settings={"rate": 0.1})) == [entry]
    (tmp_path / "helper.py").write_text("AGENT = 'first'")
    with pytest.raises(ValueError, match="differ in the module helper"):
        on_small(f"{source}:train", "out", seeds=2, resume=True)
    assert not (tmp_path / "out/small/seed-1").exists()


@pytest.mark.slow
def test_an_edit_during_a_command_spoils_none_of_its_runs(mine, monkeypatch):
    monkeypatch.setenv("EDITS", "yes")
    (entry,) = own_entries(on_small("mine.py:train", "out", seeds=2))
    assert "edited" in mine.read_text()
    assert entry.values == pytest.approx([td.exploit(SMALL, "max").exploitability] * 2)


@pytest.mark.slow
def test_runs_that_turn_out_to_differ_are_not_pooled(mine, tmp_path):
    mine.write_text(MINE.replace("from helper import AGENT", "pass"))
    result = on_small("mine.py:varying", "out", seeds=3, jobs=2)
    assert [(entry.variant, entry.seeds) for entry in own_entries(result)] == [("rate=0", [0, 1]), ("rate=1", [2])]
    assert result.notes == ["On small, the runs of varying are not pooled, since they differ in rate (0 and 1)."]

    # A module that is imported by a computed name is known only once a run has used it.
    (tmp_path / "helper.py").write_text("AGENT = 'first'")
    shutil.rmtree(tmp_path / "out/small/seed-1")
    shutil.copytree(tmp_path / "out/small/seed-0", tmp_path / "out/small/seed-1")
    result = on_small("mine.py:varying", "out", seeds=2, resume=True)
    assert sorted(entry.seeds for entry in own_entries(result)) == [[0], [1], [2]]
    assert "differ in the module helper" in result.notes[0]
    assert len(td.compare("out").groups) == 3


@pytest.mark.slow
def test_a_partial_and_a_changed_global_of_an_imported_module_are_other_algorithms(tmp_path, monkeypatch):
    code = "AGENT = 'max'\ndef train(run, rate=0.1):\n    run.log(run.budget, AGENT)"
    (tmp_path / "imported_algorithm.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("imported_algorithm")
    module.AGENT = "first"
    (entry,) = own_entries(on_small(partial(module.train, rate=0.3), tmp_path / "out"))
    assert (entry.name, entry.config) == ("train", {"rate": 0.3})
    assert entry.values == [pytest.approx(td.exploit(SMALL, "first").exploitability)]
    with pytest.raises(ValueError, match=r"rate \(0.3 and 0.4\)"):
        on_small(partial(module.train, rate=0.4), tmp_path / "out", resume=True)
    module.AGENT = "max"
    with pytest.raises(ValueError, match=r"the global imported_algorithm\.AGENT"):
        on_small(partial(module.train, rate=0.3), tmp_path / "out", resume=True)
    del sys.modules["imported_algorithm"]


SCRIPT = """
import argparse, dataclasses, functools, numpy as np, threading

args = argparse.Namespace(rate=0.1, resume=False)
NAMES = {"a", "b", "c"}
TABLE = np.arange(3)
LOCK = threading.Lock()

@dataclasses.dataclass
class Config:
    width: int = 8

class Network:
    @staticmethod
    def activation(x):
        return max(x, 0)

@functools.cache
def helper(n):
    return n and helper(n - 1) + 1

def train(run):
    return args.rate, NAMES, TABLE, LOCK, Config(), [Network() for _ in "ab"], helper(2)
"""


def fingerprint_of(script, path):
    path.write_text(script)
    return Fingerprint(runpy.run_path(str(path))["train"])


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ("rate=0.1", "rate=0.2", "args.rate"),
        ('"c"}', '"d"}', "NAMES"),
        ("arange(3)", "arange(4)", "TABLE"),
        ("int = 8", "int = 9", "Config"),
        ("max(x, 0)", "max(x, 1)", "Network"),
        ("- 1) + 1", "- 1) + 2", "helper"),
        ("resume=False", "resume=True", None),
        ("\ndef train", "\n\n# A comment\ndef train", None),
    ],
)
def test_a_fingerprint_changes_with_all_that_the_function_reaches(old, new, differs, tmp_path):
    before = fingerprint_of(SCRIPT, tmp_path / "one.py")
    after = fingerprint_of(SCRIPT.replace(old, new), tmp_path / "other.py")
    changed = [name for name in before.variables if before.variables[name] != after.variables[name]]
    assert [name.removeprefix("<run_path>.") for name in changed] == ([differs] if differs else [])
    assert (before.whole != after.whole) == bool(differs)


@pytest.mark.slow
def test_a_fingerprint_is_the_same_in_another_process(tmp_path, monkeypatch):
    printing = "from throwdown_env.support.fingerprint import Fingerprint\nprint(Fingerprint(train).whole)"
    printed = set()
    for hash_seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        printed.add(subprocess.check_output([sys.executable, "-c", SCRIPT + printing]))
    assert len(printed) == 1


def test_a_snapshot_has_the_own_modules_that_may_be_imported_and_no_others(tmp_path, monkeypatch):
    files = {
        "main_script.py": "import numpy, absent\ndef later():\n    from own_package import one\n    import loose.two",
        "own_package/__init__.py": "",
        "own_package/one.py": "from .inner import three",
        "own_package/inner.py": "three = 3",
        "own_package/unused.py": "",
        "loose/two.py": "this is no Python",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    snapshot = Snapshot()
    snapshot.sources["main_script"] = Source.read(tmp_path / "main_script.py")
    snapshot.add_later_imports()
    assert list(snapshot.digests()) == [
        "loose.two",
        "main_script",
        "own_package",
        "own_package.inner",
        "own_package.one",
    ]


def keyworded(run, rate=0.1, epochs=3, name="a", is_on=False, layers=(8, 8), anything=None):
    pass


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("rate", "3e-4", 0.0003),
        ("rate", "1", 1.0),
        ("rate", "none", None),
        ("epochs", "1e3", 1000),
        ("epochs", "0.5", 0.5),
        ("name", "12", "12"),
        ("is_on", "True", True),
        ("layers", "64,32", (64, 32)),
        ("layers", "64", (64,)),
        ("layers", "[64, 8]", (64, 8)),
        ("anything", "1e-3", 0.001),
        ("anything", "relu", "relu"),
    ],
)
def test_a_typed_setting_is_read_as_its_default_is(key, text, value):
    (read,) = checked_settings(keyworded, "keyworded", {key: SettingText(text)}).values()
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (keyworded, {"rate": SettingText("0,1")}, "rate must hold numbers"),
        (keyworded, {"layers": SettingText("a,b")}, "layers must hold numbers"),
        (keyworded, {"is_on": SettingText("maybe")}, "true or false"),
        (lambda run: None, {"rate": 1}, "It has none"),
        (lambda run, rate: None, {}, "no default for rate"),
        (argparse.Namespace, {}, "the run as its first argument"),
    ],
)
def test_settings_that_do_not_fit_are_refused(function, settings, message):
    with pytest.raises(ValueError, match=message):
        checked_settings(function, "train", settings)


@pytest.mark.slow
def test_an_unknown_setting_is_refused_before_any_run_with_the_keywords(mine, tmp_path):
    with pytest.raises(ValueError, match=r"train has no keyword 'rates'\. Its keywords are: rate$"):
        on_small("mine.py:train", "out", settings={"rates": 1})
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_class_of_the_script_that_is_given_as_a_setting_counts_as_code(mine, monkeypatch):
    def identity_with(width):
        layer = type("Layer", (), {"__module__": "__main__", "width": width})
        monkeypatch.setattr(sys.modules["__main__"], "Layer", layer, raising=False)
        return load_algorithm("mine.py:train", {"rate": layer}).identity

    one, other = identity_with(8), identity_with(9)
    assert one.settings == other.settings == {"rate": "__main__.Layer"}
    assert [part for part in one.code if one.code[part] != other.code[part]] == ["the definition of Layer"]


@pytest.mark.slow
def test_resume_names_a_damaged_run_and_changes_nothing(mine, tmp_path):
    shutil.copytree(ROOT / "tests/data/formats/benchmark-2", tmp_path / "out")
    (tmp_path / "out/small/seed-0/recording.json").write_text("")
    with pytest.raises(ValueError, match=r"seed-0.recording\.json is damaged.*move its folder"):
        on_small("mine.py:train", "out", resume=True)
    assert [path.name for path in (tmp_path / "out/small").iterdir()] == ["seed-0"]


CHANGED = """
import math, numpy as np

ROUNDING = math.floor
TABLE = np.zeros(2)
GENERATOR = np.random.default_rng()

class Config:
    rate = 1.0

def train(run):
    import changed_later
    run.config.update(seen=[Config.rate, changed_later.WIDTH, ROUNDING(0.5), TABLE[0]])
    (run.folder / "drawn").write_text(str(GENERATOR.random()))
    run.log(run.budget, "max")
"""


@pytest.mark.slow
def test_the_settings_that_a_caller_changed_in_its_modules_reach_the_runs(tmp_path, monkeypatch):
    (tmp_path / "changed.py").write_text(CHANGED)
    (tmp_path / "changed_later.py").write_text("WIDTH = 8")
    monkeypatch.syspath_prepend(tmp_path)
    changed = importlib.import_module("changed")
    importlib.import_module("changed_later").WIDTH = 9
    changed.Config.rate = 5.0
    changed.ROUNDING = math.ceil
    changed.TABLE[0] = 3
    on_small(changed.train, tmp_path / "out")
    changed.GENERATOR.random()
    (entry,) = own_entries(on_small(changed.train, tmp_path / "out", seeds=2, resume=True))
    assert (entry.seeds, entry.config) == ([0, 1], {"seen": [5.0, 9, 1, 3.0]})
    assert len({path.read_text() for path in tmp_path.glob("out/*/*/drawn")}) == 2
    changed.Config.rate = 6.0
    with pytest.raises(ValueError, match=r"the global changed\.Config\.rate"):
        on_small(changed.train, tmp_path / "out", resume=True)
    del sys.modules["changed"], sys.modules["changed_later"]
