"""Training that meets with a real mishap. For a child process only: nothing here is undone."""

import os
import resource
import signal
import sys

from tests.cli import running
from throwdown_env.training import loop, measuring
from throwdown_env.training.rollouts import RolloutCollector


def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


def hang_up():
    """The terminal is gone, and the signal comes twice."""
    ours, theirs = os.openpty()
    os.close(ours)
    sys.stdout = sys.stderr = open(theirs, "w", buffering=1)  # noqa: SIM115
    os.kill(os.getpid(), signal.SIGHUP)
    os.kill(os.getpid(), signal.SIGHUP)


def terminate_in_a_rollout():
    RolloutCollector.step = lambda *_: [terminate(), signal.pause()]


def terminate_in_the_final_table():
    measuring.known_optimum = lambda *_: [terminate(), signal.pause()]


def kill_while_writing():
    os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


def train(mishap, arguments, pipe):
    """Every update is saved, and the mishap comes once two are, however fast the machine is."""
    original, saves = loop.Run._save, []

    def save(self):
        saves.append(original(self))
        if len(saves) == 2:
            globals()[mishap]()

    loop.SECONDS_BETWEEN_CHECKPOINTS, loop.Run._save = 0, save
    for number in (signal.SIGINT, signal.SIGHUP):  # However the tests were started.
        signal.signal(number, signal.SIG_DFL)
    pipe.send(running.run("train", *arguments))
