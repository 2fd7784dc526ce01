"""Signals, a kill and a full disk, for real, in a process of their own."""

import multiprocessing
import re
import sys

import pytest

import throwdown_env as td
from tests.training.runs import TINY, metrics_of, rollout, train, updates_in
from throwdown_env.training.run_folder import RunFolder

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")]


def _in_a_child(mishap, arguments):
    """Its exit status, and its standard error. The children share one slow import of torch."""
    from tests.training import mishaps

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["throwdown_env.training.loop", "torch._dynamo"])
    ours, theirs = context.Pipe()
    child = context.Process(target=mishaps.train, args=(mishap, arguments, theirs))
    child.start()
    child.join()
    if child.exitcode:
        return child.exitcode, ""
    outcome = ours.recv()
    return outcome.status, outcome.err


@pytest.mark.parametrize(
    ("mishap", "status", "message"),
    [
        ("ctrl_c", 130, "Stopped and saved.*--resume"),
        ("terminate", 143, "Stopped and saved.*--resume"),
        ("terminate_in_a_rollout", 143, "Stopped and saved.*--resume"),
        ("hang_up", 129, ""),
        ("kill_while_writing", -9, ""),
        ("fill_the_disk", 2, "File too large.*--resume"),
    ],
)
def test_the_run_goes_on_from_a_whole_checkpoint(tmp_path, mishap, status, message):
    ended, said = _in_a_child(
        mishap, [TINY, "--opponent", "max", "--seed", 0, "--steps", 4 * rollout(), "--out", tmp_path]
    )
    assert ended == status, said
    assert re.search(message, said)
    assert "Traceback" not in said
    plan, saved = RunFolder(tmp_path).load()
    assert saved.steps == 2 * rollout()
    td.make_agent(tmp_path / "agent.safetensors", TINY)

    assert train(tmp_path, "--resume", rollouts=None)["steps"] == 4 * rollout()
    assert updates_in(RunFolder(tmp_path).load()[1]) == 2 * updates_in(saved)
    rates = [row["learning_rate"] for row in metrics_of(tmp_path)]
    assert rates == pytest.approx([plan.recipe.rates(done / 4)[0] for done in range(4)])
    assert not list(tmp_path.rglob("*.partial"))


def test_a_signal_during_the_final_table_loses_nothing(tmp_path):
    ended, said = _in_a_child("terminate_in_the_final_table", [TINY, "--steps", 2 * rollout(), "--out", tmp_path])
    assert ended == 143, said
    agent = (tmp_path / "agent.safetensors").read_bytes()
    printed = train(tmp_path, "--resume", rollouts=None)
    assert (printed["steps"], printed["finished"]) == (2 * rollout(), True)
    assert (tmp_path / "agent.safetensors").read_bytes() == agent
