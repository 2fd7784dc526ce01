"""Jobs in processes of their own."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from throwdown_env.support import signals
from throwdown_env.support.workers import Job, Outcome, run_jobs


def test_a_job_that_fails_or_dies_ends_no_other(capfd):
    works = [
        lambda ask: 1 / 0,
        lambda ask: os.kill(os.getpid(), 9),
        lambda ask: [print("chatter"), os.write(1, b"more"), ask(20) + 1][-1],
    ]
    raised, killed, well = run_jobs([Job("a job", work) for work in works], 2, lambda question: 2 * question)
    assert (raised.failure, well) == ("ZeroDivisionError: division by zero", Outcome(41))
    assert ("status 9" if sys.platform == "win32" else "signal 9") in killed.failure
    printed = capfd.readouterr()
    assert (printed.out, "chatter" in printed.err) == ("", True)


@pytest.mark.slow
def test_after_an_error_here_the_running_job_and_its_child_are_stopped_and_waited_for(tmp_path):
    def work(ask):
        child = multiprocessing.Process(target=time.sleep, args=[600])
        child.start()
        try:
            with signals.interruptible():
                ask(None)
                time.sleep(600)
        finally:
            (tmp_path / str(child.pid)).touch()

    with pytest.raises(ZeroDivisionError):
        run_jobs([Job("a job", work)] * 2, 1, lambda question: 1 / 0)
    (note,) = tmp_path.iterdir()
    assert not psutil.pid_exists(int(note.name))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_child_that_is_left_behind_holds_nobody_up():
    def work(ask):
        if (child := os.fork()) == 0:  # It holds all of the worker's pipes.
            time.sleep(600)
            os._exit(0)
        return child

    (outcome,) = run_jobs([Job("a job", work)])
    assert psutil.Process(outcome.result).is_running()
    os.kill(outcome.result, signal.SIGKILL)


@pytest.mark.slow
def test_an_endless_child_of_multiprocessing_is_ended_with_its_job():
    def work(ask):
        child = multiprocessing.Process(target=time.sleep, args=[600])
        child.start()
        return child.pid

    (outcome,) = run_jobs([Job("a job", work)])
    assert not psutil.pid_exists(outcome.result)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_worker_ends_when_its_caller_is_killed():
    code = """
import os, time
from throwdown_env.support import signals, workers

def work(ask):
    with signals.interruptible():
        print(os.getpid(), flush=True)
        time.sleep(600)

workers.run_jobs([workers.Job("a job", work)])
"""
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as caller:
        assert int(caller.stderr.readline()) != caller.pid
        caller.kill()
        assert caller.stderr.read() == b""  # It comes once the worker has closed the pipe too.


def test_a_nested_block_leaves_ctrl_c_working_in_the_outer_one():
    with signals.caught(), pytest.raises(KeyboardInterrupt), signals.interruptible():
        with signals.caught():
            pass
        signal.raise_signal(signal.SIGINT)
    assert signals.received() is None


def test_a_signal_waits_for_the_end_of_a_nested_block_and_then_stops_the_outer_one():
    reached = []
    with signals.caught():
        with pytest.raises(KeyboardInterrupt), signals.interruptible():
            with signals.caught():
                signal.raise_signal(signal.SIGINT)
                reached.append("inside")
            reached.append("after")
        assert (reached, signals.received()) == (["inside"], signal.SIGINT)
