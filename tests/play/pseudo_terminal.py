"""`throwdown` in a real pseudo-terminal, seen through a terminal emulator."""

import os
import re
import sys
import termios

import pexpect
import pyte

from tests.play.seeded_deal import SEED

ROWS, COLUMNS = 30, 100
OWN_SCREEN, USERS_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
_QUESTION = r"(q to quit: |Press Enter to go on\. )$"
_FACE_UP = re.compile(r"\[\S\w\]")


class Person:
    def __init__(self, *arguments, rows=ROWS, **variables):
        ignored = ("DISPLAY", "WAYLAND_DISPLAY", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES")
        environment = {name: value for name, value in os.environ.items() if name not in ignored}
        environment |= {"TERM": "xterm-256color", "PYTHONIOENCODING": "utf-8"} | variables
        command = ["-m", "throwdown_env", *map(str, arguments), "--seed", str(SEED), "--delay", "0"]
        self._child = pexpect.spawn(
            sys.executable, command, env=environment, dimensions=(rows, COLUMNS), encoding="utf-8", timeout=180
        )
        self._child.delaybeforesend = None
        self._modes = termios.tcgetattr(self._child.child_fd)
        self._screen = pyte.Screen(COLUMNS, rows)
        self._stream, self.output, self.has_ended = pyte.Stream(self._screen), "", False
        self._wait()

    def _wait(self):
        self.has_ended = self._child.expect([_QUESTION, pexpect.EOF]) == 1
        new = self._child.before + ("" if self.has_ended else self._child.after)
        self.output += new
        self._stream.feed(new.replace(USERS_SCREEN, "\x1b[2J\x1b[H"))  # The emulator has only one screen.

    def enter(self, *lines):
        for line in lines:
            self._child.sendline(line)
            self._wait()
        return self.screen

    def press_control(self, key):
        self._child.sendcontrol(key)
        self._wait()

    @property
    def screen(self):
        return "\n".join(line.rstrip() for line in self._screen.display).strip("\n")

    @property
    def cards_up(self):
        return _FACE_UP.findall(self.screen)

    def status_after_a_clean_exit(self):
        assert self.has_ended
        assert "Traceback" not in self.output
        assert self.output.count(OWN_SCREEN) == self.output.count(USERS_SCREEN)
        assert not self._screen.cursor.hidden
        assert termios.tcgetattr(self._child.child_fd) == self._modes
        self._child.close()
        return self._child.exitstatus
