"""Results go to standard output and progress to standard error. Users' text is never read as markup."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from throwdown_env.progress import listening

MISTAKE = 2
INTERRUPTED = 130
_PIPED_WIDTH = 160
_QUIET_SECONDS = 0.5  # Work that ends sooner shows no bar.
_SECONDS_BETWEEN_LINES = 5


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)


def say(text: str = "") -> None:
    print(printable(text))


def print_json(result: Any) -> None:
    print(json.dumps(result if isinstance(result, dict) else asdict(result)))


def output_width() -> int:
    return Console().width if sys.stdout.isatty() else _PIPED_WIDTH


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], numbers: Iterable[int] = ()) -> None:
    """`numbers` are the columns to align right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    numbers = set(numbers)
    for column, title in enumerate(header):
        is_number = column in numbers  # Where room is short, names fold and numbers stay whole.
        table.add_column(
            Text(printable(title)), justify="right" if is_number else "left", overflow="fold", no_wrap=is_number
        )
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(width=output_width()).print(table)


def say_larger_views(larger_views: dict[str, list[str]]) -> None:
    for name, flags in larger_views.items():
        say(f"{name} was handed a larger view than the game's own: {', '.join(flags)}.")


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
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4)
    task = bar.add_task("")
    next_line = time.monotonic() + _QUIET_SECONDS

    def show(description: str, share: float) -> None:
        nonlocal next_line
        bar.update(task, description=printable(description), completed=min(100 * share, 99.9))
        if time.monotonic() < next_line:
            return
        if console.is_terminal:
            bar.start()
        else:
            print(f"{share:4.0%}  {printable(description)}", file=sys.stderr, flush=True)
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES

    try:
        with listening(show), redirect_stdout(sys.stderr):
            yield
    finally:
        if console.is_terminal:
            bar.stop()
