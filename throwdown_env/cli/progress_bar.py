"""This module shows the progress of a command's work on standard error."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from throwdown_env.support.display import printable
from throwdown_env.support.progress import is_compiling, listening, warn

_QUIET_SECONDS = 0.5  # Work that ends sooner shows no bar.
_SECONDS_BETWEEN_LINES = 5
_SECONDS_BETWEEN_BARS = 0.25


class _ProgressDisplay:
    """This shows the latest report of progress now and then: as a bar in a terminal, and as a line elsewhere."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            auto_refresh=False,
        )
        self._bar_id = self._bar.add_task("")
        self._start_time = time.monotonic()
        self._time_due = self._start_time + _QUIET_SECONDS
        # The description and the share are one object, so that the other thread never reads half of a report.
        self._latest_report: tuple[str, float] | None = None
        self._has_told_of_compiling = False

    def note(self, description: str, share: float) -> None:
        """Take a report of what is being done, and of which share of it is done."""
        self._latest_report = (description, share)
        self.show_if_due()

    def show_if_due(self) -> None:
        """Show the latest report if it is time. Both threads call this with no lock: at worst, a line comes twice."""
        now = time.monotonic()
        if self._latest_report is None or now < self._time_due:
            return
        description, share = self._latest_report
        if self._console.is_terminal:
            self._time_due = now + _SECONDS_BETWEEN_BARS
            self._draw_bar(printable(description), share)
        else:
            self._time_due = now + _SECONDS_BETWEEN_LINES
            warn(f"{share:4.0%}  {printable(description)} ({now - self._start_time:.0f} s)")

    def tell_of_compiling(self) -> None:
        """Say once why the work that was reported is slow to move."""
        if self._has_told_of_compiling or self._latest_report is None or not is_compiling():
            return
        self._has_told_of_compiling = True
        with suppress(OSError):
            self._console.print("Compiling the kernels. This happens only once.", highlight=False)

    def _draw_bar(self, description: str, share: float) -> None:
        percent = min(100 * share, 99.9)  # At 100, Rich would stop the bar's clock.
        self._bar.update(self._bar_id, description=description, completed=percent)
        with suppress(OSError):  # A lost terminal must not stop the work.
            self._bar.start()
            self._bar.refresh()

    def remove_bar(self) -> None:
        if self._bar.live.is_started:
            with suppress(OSError):
                self._bar.stop()


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of this block on standard error. What a user's code prints goes there too."""
    display = _ProgressDisplay()
    has_ended = threading.Event()

    def show_during_long_steps() -> None:
        while not has_ended.wait(_SECONDS_BETWEEN_BARS):
            display.tell_of_compiling()
            display.show_if_due()

    thread = threading.Thread(target=show_during_long_steps, daemon=True)
    thread.start()
    try:
        with listening(display.note), redirect_stdout(sys.stderr):
            yield
    finally:
        has_ended.set()
        thread.join()
        display.remove_bar()
