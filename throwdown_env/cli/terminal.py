"""What the commands share: their arguments, and their output. Users' text is never read as markup."""

import json
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from throwdown_env.agents.names import read_agent_name
from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError, ThrowdownError
from throwdown_env.support import signals
from throwdown_env.support.display import WIDTH_OF_A_PIPE, Block, Result, printable, write_blocks
from throwdown_env.support.files import user_path
from throwdown_env.support.progress import listening, warn

AGENT_HELP = (
    "A built-in name, a .safetensors file, file.py:name, file.py:Network@file.safetensors, module:name, "
    "pickle:policy.pkl or best_response:AGENT."
)

GameText = Annotated[
    str,
    typer.Argument(metavar="GAME", help="A preset with optional settings, as in memory:n_rows=6,n_cols=6."),
]
AgentText = Annotated[str, typer.Argument(metavar="AGENT", help=AGENT_HELP)]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Games = Annotated[
    int | None, typer.Option(metavar="N", help="Games in each match. Default: 10,000, or with a text agent 10.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]
MISTAKE = 2
INTERRUPTED = 130
_QUIET_SECONDS = 0.5  # Work that ends sooner shows no bar.
_SECONDS_BETWEEN_LINES = 5
_SECONDS_BETWEEN_BARS = 0.25


def expanded(path: Path | None) -> Path | None:
    """The callback of every argument that is a path."""
    return path and user_path(path)


def checked_game(game: str, agents: Iterable[str] = ()) -> Game:
    """The game. Its name and the agents' names are checked first, before anything slow is imported."""
    resolved = resolve_game(game)
    for agent in agents:
        read_agent_name(agent, resolved)
    return resolved


def setting_pairs(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Split what was given to `--set` into keys and values."""
    pairs = []
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"cannot read --set {text!r}: write KEY=VALUE, as in learning_rate=0.001")
        pairs.append((key.strip(), value.strip()))
    return pairs


def say(text: str = "") -> None:
    print(printable(text))


def print_json(result: Any) -> None:
    print(json.dumps(result if isinstance(result, dict) else asdict(result)))


def _output_width() -> int:
    return Console().width if sys.stdout.isatty() else WIDTH_OF_A_PIPE


def print_blocks(*blocks: Block) -> None:
    write_blocks(blocks, sys.stdout, _output_width())


def print_result(result: Result, as_json: bool = False) -> None:
    if as_json:
        print_json(result)
    else:
        print_blocks(*result._blocks(_output_width()))


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """As `signals.caught`. After a signal the exit status is 128 plus its number, even if nothing can be printed."""
    with signals.caught():
        try:
            yield
        except (ThrowdownError, OSError) as error:
            if not signals.received():
                raise
            warn(f"error: {printable(str(error))}")
        except (KeyboardInterrupt, SystemExit):  # rich exits at a broken pipe.
            if not signals.received():
                raise
        if number := signals.received():
            for stream in filter(None, (sys.stdout, sys.stderr)):
                try:
                    stream.flush()
                except OSError:  # Python would try again as it exits, and change the status.
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            sys.exit(128 + number)


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar in a terminal, and a line now and then elsewhere. What a user's code prints joins it there."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, auto_refresh=False)
    task, start, ended = bar.add_task(""), time.monotonic(), threading.Event()
    latest: tuple[str, float] | None = None
    due = start + _QUIET_SECONDS

    def show() -> None:
        nonlocal due
        if not latest or (now := time.monotonic()) < due:
            return
        due = now + (_SECONDS_BETWEEN_BARS if console.is_terminal else _SECONDS_BETWEEN_LINES)
        description, share = printable(latest[0]), latest[1]
        if not console.is_terminal:
            warn(f"{share:4.0%}  {description} ({now - start:.0f} s)")
            return
        bar.update(task, description=description, completed=min(100 * share, 99.9))
        with suppress(OSError):  # A lost terminal must not stop the work.
            bar.start()
            bar.refresh()

    def note(description: str, share: float) -> None:
        nonlocal latest
        latest = description, share
        show()

    def show_during_long_steps() -> None:
        while not ended.wait(_SECONDS_BETWEEN_BARS):
            show()

    thread = threading.Thread(target=show_during_long_steps, daemon=True)
    thread.start()
    try:
        with listening(note), redirect_stdout(sys.stderr):
            yield
    finally:
        ended.set()
        thread.join()
        if bar.live.is_started:
            with suppress(OSError):
                bar.stop()
