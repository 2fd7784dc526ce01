"""Training that meets with a real mishap. For a child process only: nothing here is undone."""

import os
import resource
import signal

from tests.cli import running
from throwdown_env.training import run


def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def kill_while_writing():
    os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


def train(mishap, arguments, pipe):
    """Every update is saved, and the mishap comes once two are, however fast the machine is."""
    original, saves = run.Run._save, []

    def save(self):
        saves.append(original(self))
        if len(saves) == 2:
            globals()[mishap]()

    run.SECONDS_BETWEEN_CHECKPOINTS, run.Run._save = 0, save
    pipe.send(running.run("train", *arguments))
