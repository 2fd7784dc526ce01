"""This module prints the commands' output, and ends a command after a signal. Users' text is never read as markup."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass

from rich.console import Console

from throwdown_env.errors import ThrowdownError
from throwdown_env.support import signals
from throwdown_env.support.display import WIDTH_OF_A_PIPE, Block, Result, printable, write_blocks
from throwdown_env.support.files import JsonObject
from throwdown_env.support.progress import warn

EXIT_MISTAKE = 2
EXIT_INTERRUPTED = 130


def say(text: str = "") -> None:
    """Print a line, with its control characters escaped."""
    print(printable(text))


def print_json(content: JsonObject) -> None:
    print(json.dumps(content))


def _output_width() -> int:
    return Console().width if sys.stdout.isatty() else WIDTH_OF_A_PIPE


def print_blocks(*blocks: Block) -> None:
    """Print lines and tables, with the tables fitted to the output's width."""
    write_blocks(blocks, sys.stdout, _output_width())


def print_result(result: Result, as_json: bool = False) -> None:
    """Print a result for a reader, or its fields as JSON."""
    if as_json:
        assert is_dataclass(result)
        print_json(asdict(result))
    else:
        print_blocks(*result._blocks(_output_width()))


def _flush_or_discard_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream is None:
            continue
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and change the status.
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, stream.fileno())
            os.close(nowhere)


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Let this block finish in order after Ctrl-C, SIGTERM or SIGHUP, and then exit the process.

    A signal is only noted, and the block runs on. The exception is a part inside `signals.interruptible`, where the
    signal raises `KeyboardInterrupt`.

    The exit status is 128 plus the signal's number, even if nothing can be printed, or the block asks for another
    status. Only an unexpected exception passes through, with its traceback. Without a signal, every exception does.
    """
    with signals.caught():
        try:
            yield
        except (ThrowdownError, OSError) as error:
            if not signals.received():
                raise
            warn(f"error: {printable(str(error))}")
        except (KeyboardInterrupt, SystemExit):  # Rich exits at a broken pipe.
            if not signals.received():
                raise
        signal_number = signals.received()
        if signal_number:
            _flush_or_discard_output()
            sys.exit(128 + signal_number)
