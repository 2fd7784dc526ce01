"""In a benchmark, a user's code runs as it does under `python file.py`."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

import throwdown_env as td
from tests.experiments.runs import on_small, own_entries
from throwdown_env.experiments.recording import Recording

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")

SMALL = "pairing-hidden:n_pieces=4,deck_size=6"
POOLS = """
import multiprocessing, os, pickle, sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import helper

class Policy:
    def probabilities(self, observations, masks):
        return helper.uniform(masks)

def made(number):
    __import__('only_in_' + multiprocessing.get_start_method())
    return Policy(), helper.FACTOR * number

def train(run):
    Path("helper.py").write_text("FACTOR = 'edited'")
    run.config["default"] = multiprocessing.get_start_method()
    for method in ("fork", "spawn", "forkserver"):
        context = multiprocessing.get_context(method)
        with context.Pool(1) as pool:
            policy, number = pool.apply(made, [1])
        with ProcessPoolExecutor(1, context) as executor:
            run.config[method] = number + executor.submit(made, 2).result()[1]
    (run.folder / "model.pickle").write_bytes(pickle.dumps(policy))
    os.chdir("/")
    run.log(run.budget, policy)
    sys.exit(0)

if __name__ == "__main__":
    import throwdown_env as td
    td.benchmark("equilibrium", train, tasks="small", seeds=1, out="out")
"""
HELPER = "FACTOR = 7\ndef uniform(masks):\n    return masks / masks.sum(1, keepdims=True)"


@pytest.mark.slow
@pytest.mark.parametrize("is_script", [False, True], ids=["named", "script"])
def test_it_starts_processes_in_every_way_and_its_models_load_later(is_script, tmp_path, monkeypatch):
    (tmp_path / "pools.py").write_text(POOLS)
    (tmp_path / "helper.py").write_text(HELPER)
    for method in ("fork", "spawn", "forkserver"):
        (tmp_path / f"only_in_{method}.py").touch()
    monkeypatch.chdir(tmp_path)
    if is_script:
        subprocess.run([sys.executable, "pools.py"], check=True)
    else:
        on_small("pools.py:train", "out")
    folder = tmp_path / "out/small/seed-0"
    recording = Recording.read(folder)
    assert (recording.status, recording.cause) == ("complete", "")
    assert {"the module only_in_fork", "the module only_in_spawn"} <= set(recording.algorithm.code)
    default = multiprocessing.get_all_start_methods()[0]
    assert recording.config == {"default": default, "fork": 21, "spawn": 21, "forkserver": 21}

    # A plain pickle names its class, as it would under `python`. The kept policy needs neither file.
    naming = "from pools import Policy; " if is_script else ""
    loading = f"{naming}import pickle; pickle.load(open({str(folder / 'model.pickle')!r}, 'rb')).probabilities"
    subprocess.run([sys.executable, "-c", loading], check=True)
    for name in ("pools.py", "helper.py"):
        (tmp_path / name).unlink()
    kept = td.exploit(SMALL, f"pickle:{folder}/policy.pkl")
    assert kept.exploitability == recording.measurements[-1]["exploitability"]


LIBRARIES = """
import gymnasium, torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import SubprocVecEnv

import throwdown_env as td

class Numbers(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return index

class Counted(gymnasium.Wrapper):
    pass

def train(run, method="fork"):
    def make():
        return gymnasium.make("throwdown/Pairing-v0", game=run.game)

    loader = torch.utils.data.DataLoader(Numbers(), 4, num_workers=1, multiprocessing_context=method)
    run.config["sum"] = int(next(iter(loader)).sum())
    envs = gymnasium.vector.AsyncVectorEnv([lambda: Counted(make())], context=method)
    envs.reset(seed=0)
    envs.close()
    model = MaskablePPO("MlpPolicy", SubprocVecEnv([make], method), n_steps=8, batch_size=8).learn(8)
    run.config["has_moved"] = model.env.get_attr("n_moves")[0] > 8
    run.log(run.budget, td.adapters.sb3.as_policy(model))
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_the_libraries_workers_run(method, tmp_path):
    (tmp_path / "my.libraries-2.py").write_text(LIBRARIES)
    result = on_small(f"{tmp_path}/my.libraries-2.py:train", tmp_path / "out", settings={"method": method})
    (entry,) = own_entries(result)
    assert (entry.failures, entry.config) == ({}, {"method": method, "sum": 6, "has_moved": True})


def in_a_sweep(out):
    return own_entries(on_small(lambda run: run.log(run.budget, "max"), out))[0].values


@pytest.mark.slow
def test_a_daemonic_worker_can_run_a_benchmark(tmp_path):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(in_a_sweep, [tmp_path]) == [pytest.approx(td.exploit(SMALL, "max").exploitability)]


WAITING = """
import multiprocessing, sys, time

def train(run):
    if run.seed == 0:
        return run.log(run.budget, "max")
    with multiprocessing.Pool(1) as pool:
        print("waiting", file=sys.stderr, flush=True)
        pool.apply(time.sleep, [600])
"""


@pytest.mark.slow
@pytest.mark.parametrize(("number", "send"), [(signal.SIGINT, "killpg"), (signal.SIGTERM, "kill")])
def test_a_signal_stops_a_run_with_its_pool_and_keeps_the_complete_ones(number, send, tmp_path):
    (tmp_path / "waiting.py").write_text(WAITING)
    command = [sys.executable, "-m", "throwdown_env", "benchmark", "equilibrium", "waiting.py:train", "--task", "small"]
    options = {"cwd": tmp_path, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--out", "out"], start_new_session=True, **options) as caller:
        assert "waiting\n" in caller.stderr
        getattr(os, send)(caller.pid, number)
        assert "add --out out --resume" in caller.stderr.read()
        assert caller.wait() == 128 + number
    statuses = [Recording.read(folder).status for folder in sorted(tmp_path.glob("out/small/*"))]
    assert statuses == ["complete", "unfinished"]


TRAVELLING = """
import os

def train(run):
    from parts.agents import AGENT
    (run.folder / "notes").mkdir()
    (run.folder / "notes/own.txt").write_text(AGENT)
    if run.seed == 1 and os.environ.get("DIES"):
        os.kill(os.getppid(), 9)
    run.log(run.budget, AGENT)
"""


class Elsewhere:
    """An executor with a process for each call, on a machine that lacks the user's files."""

    def __init__(self, code):
        self.code = code

    def submit(self, function, *arguments):
        if self.code.exists():
            self.code.rename(self.code.with_name("hidden"))
        return ProcessPoolExecutor(1, multiprocessing.get_context("fork")).submit(function, *arguments)


@pytest.mark.slow
def test_an_executor_needs_no_shared_files_and_a_worker_that_dies_loses_only_its_run(tmp_path, monkeypatch):
    code = tmp_path / "code"
    (code / "parts").mkdir(parents=True)
    (code / "parts/agents.py").write_text("AGENT = 'max'")
    (code / "travelling.py").write_text(TRAVELLING)
    train = f"{code}/travelling.py:train"
    monkeypatch.setenv("DIES", "yes")
    (entry,) = own_entries(on_small(train, tmp_path / "out", seeds=2, executor=Elsewhere(code)))
    assert (entry.seeds, list(entry.failures)) == ([0], [1])
    assert "the executor lost it: BrokenProcessPool" in entry.failures[1]
    assert Path(entry.runs[0], "notes/own.txt").read_text() == "max"
    assert td.exploit(SMALL, f"pickle:{entry.runs[0]}/policy.pkl").exploitability == entry.values[0]

    monkeypatch.delenv("DIES")
    (tmp_path / "hidden").rename(code)
    with ThreadPoolExecutor() as threads:
        (entry,) = own_entries(on_small(train, tmp_path / "out", seeds=2, executor=threads, resume=True))
    assert (entry.seeds, entry.failures) == ([0, 1], {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"executor": "slurm"}, "submit"), ({"executor": Elsewhere(None), "jobs": 2}, "leave out")],
)
def test_an_executor_that_cannot_work_is_refused(arguments, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        on_small("a.py:b", tmp_path, **arguments)
