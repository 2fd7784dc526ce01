"""Kernels check no bounds, so nothing may hand them what they do not expect."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import gymnasium
import pytest

import throwdown_env as td
from tests.playing import is_over, plain
from throwdown_env.support import ram


def delivered_read_only(thing):
    """As joblib and Ray deliver arrays."""
    buffers = []
    sent = pickle.dumps(thing, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(sent, buffers=[bytes(buffer) for buffer in buffers])


def play_batch(batch):
    return [(batch.step(batch.action_mask.argmax(1)), batch.observation.copy()) for _ in range(5)]


def play_learner(env):
    return [env.step(env.action_masks().argmax(-1)) for _ in range(5)]


def play_aec(env):
    return [(env.step(env.action_masks().argmax()), env.last()) for _ in range(5)]


def play_agent(agent):
    return [agent.act(td.make_batch("memory-no-recall", 3, seed=0).observe()) for _ in range(2)]


def started(env):
    env.reset(seed=0)
    return env


@pytest.mark.parametrize(
    ("make", "play"),
    [
        (lambda: td.make_batch("memory", 8, seed=0), play_batch),
        (lambda: started(td.make("pairing")), play_aec),
        (lambda: started(gymnasium.make("throwdown/Memory-v0", opponent="ppo", recall=False)), play_learner),
        (lambda: started(gymnasium.make_vec("throwdown/Pairing-v0", 3)), play_learner),
        (lambda: td.make_agent("ppo", "memory-no-recall", seed=0), play_agent),
    ],
)
def test_a_copy_whose_arrays_arrive_read_only_plays_on(make, play):
    original = make()
    twin = delivered_read_only(original)
    assert plain(play(twin)) == plain(play(original))


def test_threads_that_share_a_batch_take_turns():
    batch, layout = td.make_batch("memory:n_rows=2,n_cols=2", 8192, seed=0), "memory:n_rows=2,n_cols=2"

    def play(seed):
        agent, n_steps = td.make_agent("random", layout, seed), 0
        for _ in range(150):
            with suppress(ValueError):  # The other thread has moved meanwhile.
                batch.step(agent.act(batch.observation, batch.action_mask.copy()))
                n_steps += 1
        return n_steps

    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(play, range(2))) > 0
    parts = td.unflatten(batch.observation, layout)
    assert (parts["taken"].sum(1) == 2 * parts["points"].argmax(2).sum(1)).all()
    assert (batch.action_mask == 1 - parts["taken"] - parts["face_up"]).all()


def test_a_lent_mask_that_is_written_to_allows_no_illegal_move():
    batch = td.make_batch("pairing", 2, seed=0)
    mask = batch.action_mask
    mask.flags.writeable = True  # As torch.from_numpy does, with no more than a warning.
    mask[:] = 1
    with pytest.raises(ValueError, match="illegal"):
        batch.step([6, 6])


def test_an_aec_game_whose_flags_are_cleared_stays_over():
    env = started(td.make("pairing:n_pieces=1"))
    env.step(0)
    env.terminations = dict.fromkeys(env.agents, False)
    with pytest.raises(ValueError, match="over"):
        env.step(0)
    assert not is_over(env)


NONSENSE = """
import numpy as np
import throwdown_env as td

rng = np.random.default_rng(0)
for game, names in [
    ("pairing", "max thrifty ppo optimal"),
    ("pairing:n_pieces=2,deck_size=4,history=true", "optimal"),
    ("pairing-hidden:n_pieces=3,deck_size=4", "optimal"),
    ("memory", "greedy forgetful ppo optimal"),
    ("memory:n_rows=2,n_cols=3,reward=win,stall_limit=2,history=true", "optimal"),
    ("memory-solo:n_rows=1,n_cols=2", "optimal"),
    ("memory-no-recall", "ppo"),
]:
    for name in names.split():
        agent = td.make_agent(name, game)
        # The shortest view that it takes, whichever the game has.
        observations, masks = td.make_batch(game, 1).observe(**{"history": False} | agent.view).values()
        for share in (0.05, 0.1, 0.3, 0.5, 1) * (20 if name == "optimal" else 1):
            nonsense = rng.random((2, observations.shape[1])) <= share
            try:
                agent.act(nonsense, np.ones((2, masks.shape[1])))
            except ValueError as error:  # A hand that the deck cannot give has no entry in the table.
                assert name == "optimal" and "dealt others" in str(error), error
"""


def test_no_observation_leads_an_agents_kernel_out_of_bounds():
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", NONSENSE], env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_the_ram_guard_knows_the_processs_own_limit():
    import resource

    import psutil

    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28, before[1]))
    try:
        with pytest.raises(ValueError, match=r"1,000,000 games.* but 0\.2\d GiB is free"):
            td.make_batch("memory", 10**6)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/memory.max": 2**30, "job/memory.current": 2**30, "job/step/memory.max": "max"}),
        ("4:memory:/docker/1\n3:cpu:/", {"memory/memory.limit_in_bytes": 2**30, "memory/memory.usage_in_bytes": 2**30}),
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_the_ram_guard_knows_a_containers_limit(own, files, tmp_path, monkeypatch):
    reclaimable = f"inactive_file {2**28}\ntotal_inactive_file {2**28}\n"
    for name, content in (
        files | {"own": own, "job/memory.stat": reclaimable, "memory/memory.stat": reclaimable}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(ram, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(ram, "_CGROUP_ROOT", tmp_path)
    with pytest.raises(ValueError, match=r"but 0\.25 GiB is free"):
        td.make_batch("memory", 10**6)
