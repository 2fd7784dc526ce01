"""`benchmark` through submitit's local executor, and on two nodes of Ray. Run under `.ci/loopback-only`."""

import json
from pathlib import Path

import pytest
import ray
import submitit

import throwdown_env as td
from tests.experiments.runs import on_small, own_entries
from tests.manual import examples_of

pytestmark = pytest.mark.slow

GAME = "pairing-hidden:n_pieces=4,deck_size=6"
MINE = """
import json, os, time
from pathlib import Path

from policies import Leaning

def train(run, lean=1.0, marker=""):
    assert not Path(__file__).exists()
    if run.seed == 1 and Path(marker).exists():
        os.kill(os.getppid(), 9)  # That is the executor's own worker.
        time.sleep(60)
    (run.folder / "node.json").write_text(json.dumps(os.environ.get("RAY_RAYLET_PID")))
    run.log(run.budget, Leaning(lean))
"""
POLICIES = """
import numpy as np

class Leaning:
    def __init__(self, lean):
        self.lean = lean

    def probabilities(self, observations, masks):
        weights = masks * self.lean ** np.arange(masks.shape[1])
        return weights / weights.sum(1, keepdims=True)
"""


class WithoutSharedFiles:
    """The user's folder is gone before the first run is sent."""

    def __init__(self, executor, code):
        self.executor, self.code = executor, code

    def submit(self, function, *arguments):
        if self.code.exists():
            self.code.rename(self.code.with_name("hidden"))
        return self.executor.submit(function, *arguments)


def run_lose_one_and_resume(executor, tmp_path):
    code, marker = tmp_path / "code", tmp_path / "dies"
    code.mkdir()
    marker.touch()
    (code / "mine.py").write_text(MINE)
    (code / "policies.py").write_text(POLICIES)
    arguments = {"seeds": 4, "settings": {"lean": 2.0, "marker": str(marker)}}
    arguments |= {"executor": WithoutSharedFiles(executor, code)}
    (entry,) = own_entries(on_small(f"{code}/mine.py:train", tmp_path / "out", **arguments))
    assert (entry.seeds, list(entry.failures)) == ([0, 2, 3], [1])
    assert "the executor lost it" in entry.failures[1]

    marker.unlink()
    (tmp_path / "hidden").rename(code)
    first = Path(entry.runs[0], "recording.json").stat().st_mtime_ns
    (entry,) = own_entries(on_small(f"{code}/mine.py:train", tmp_path / "out", resume=True, **arguments))
    assert (entry.seeds, entry.failures) == ([0, 1, 2, 3], {})
    assert Path(entry.runs[0], "recording.json").stat().st_mtime_ns == first
    exec(POLICIES, names := {})
    expected = td.exploit(GAME, names["Leaning"](2.0)).exploitability
    assert entry.values == [expected] * 4
    assert td.exploit(GAME, f"pickle:{entry.runs[1]}/policy.pkl").exploitability == expected
    return entry


def test_submitit(tmp_path):
    executor = submitit.AutoExecutor(folder=tmp_path / "logs", cluster="local")
    executor.update_parameters(timeout_min=10)
    run_lose_one_and_resume(executor, tmp_path)


def test_two_nodes_of_ray_with_the_manuals_executor(cluster, tmp_path):
    (code,) = (code for _, code in examples_of("docs/paper.md", languages="py") if "RayExecutor" in code)
    exec(code, names := {})
    ray.init(address=cluster[0], _node_ip_address="127.0.0.1")
    try:
        entry = run_lose_one_and_resume(names["RayExecutor"](), tmp_path)
    finally:
        ray.shutdown()
    assert len({json.loads(Path(run, "node.json").read_text()) for run in entry.runs}) == 2
