"""Running the command in this process, which spares the seconds that a new one takes to start."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from throwdown_env.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class _Terminal(io.StringIO):
    def isatty(self):
        return True


def run(*arguments, terminal=False, typed=""):
    out, err = _Terminal() if terminal else io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["throwdown", *map(str, arguments)]),
        patch.object(sys, "stdin", io.StringIO(typed)),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return Outcome(ended.value.code, out.getvalue(), err.getvalue())


def text_of(*arguments, terminal=False, typed=""):
    status, out, err = run(*arguments, terminal=terminal, typed=typed)
    assert status == 0, err
    return out


def json_of(*arguments):
    return json.loads(text_of(*arguments, "--json"), parse_constant=pytest.fail)


def refusal_of(*arguments):
    status, out, err = run(*arguments)
    assert (status, out) == (2, ""), err
    assert "Traceback" not in err
    return err
