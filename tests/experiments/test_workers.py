"""Tasks in processes of their own."""

import os
import signal
import time

import pytest

from throwdown_env.support import signals
from throwdown_env.support.workers import Outcome, run_in_processes


def test_a_task_that_fails_or_dies_ends_no_other(capfd):
    tasks = [
        lambda ask: 1 / 0,
        lambda ask: os.kill(os.getpid(), signal.SIGKILL),
        lambda ask: [print("chatter"), os.write(1, b"more"), ask(20) + 1][-1],
    ]
    raised, killed, well = run_in_processes(tasks, 2, lambda index, kind, message: kind == "question" and 2 * message)
    assert (raised.failure, well) == ("ZeroDivisionError: division by zero", Outcome(41))
    assert "signal 9" in killed.failure
    printed = capfd.readouterr()
    assert (printed.out, "chatter" in printed.err) == ("", True)


def test_after_an_error_here_the_running_task_is_stopped_and_waited_for(tmp_path):
    def task(ask):
        try:
            with signals.interruptible():
                ask(None)
                time.sleep(600)
        finally:
            (tmp_path / str(os.getpid())).touch()

    with pytest.raises(ZeroDivisionError):
        run_in_processes([task, task], 1, lambda *_: 1 / 0)
    assert len(list(tmp_path.iterdir())) == 1
