"""A game that a signal ends is saved, in a process of its own."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest

from throwdown_env.play.records import read_record

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

_PLAY = [sys.executable, "-m", "throwdown_env", "play", "pairing", "max", "human", "--delay", "0", "--save"]
_WAITING_AGENT = """
import sys, time
def pick(*_, **__):
    print("thinking", file=sys.stderr, flush=True)
    time.sleep(600)
"""


def _read_until(descriptor, text):
    output = b""
    while text not in output:
        more = os.read(descriptor, 4096)
        assert more, output
        output += more


@pytest.mark.slow
def test_a_hang_up_saves_although_the_terminal_is_gone(tmp_path):
    import pexpect

    heeding = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # The tests themselves may run under nohup.
    child = pexpect.spawn(_PLAY[0], [*_PLAY[1:], str(tmp_path / "game.json")], timeout=180, preexec_fn=heeding)
    child.expect("q to quit: ")
    child.ptyproc.fileobj.close()
    assert child.wait() == 129
    assert read_record(tmp_path / "game.json")[1]


def test_under_nohup_only_sigterm_ends_a_game(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["nohup", *_PLAY, tmp_path / "game.json"], **pipes) as child:
        _read_until(child.stdout.fileno(), b"q to quit: ")
        child.send_signal(signal.SIGHUP)
        child.send_signal(signal.SIGTERM)
        assert child.wait() == 143
    assert read_record(tmp_path / "game.json")[1]


@pytest.mark.slow
def test_sigterm_saves_a_game_that_is_watched_in_a_window(tmp_path):
    (tmp_path / "waiting.py").write_text(_WAITING_AGENT)
    command = [*_PLAY[:3], "watch", "pairing", "max", f"{tmp_path}/waiting.py:pick", "--window", "--delay", "0"]
    environment = os.environ | {"SDL_VIDEODRIVER": "dummy", "HOME": str(tmp_path)}
    with subprocess.Popen([*command, "--save", "~/game.json"], stderr=subprocess.PIPE, env=environment) as child:
        _read_until(child.stderr.fileno(), b"thinking")
        child.terminate()
        assert child.wait() == 143
    assert read_record(tmp_path / "game.json")[1]
