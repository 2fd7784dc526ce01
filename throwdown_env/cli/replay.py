"""`throwdown replay`."""

from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.cli.options import expanded
from throwdown_env.cli.showing import USUAL_DELAY, Delay, InWindow, Out, open_screen, shown_names, sit_through


def command(
    record: Annotated[
        Path, typer.Argument(metavar="FILE", callback=expanded, help="What play or watch wrote with --save.")
    ],
    out: Out = None,
    window: InWindow = False,
    delay: Delay = USUAL_DELAY,
) -> None:
    """Show a saved game again."""
    from throwdown_env.play.record import read_record
    from throwdown_env.play.watching import watch

    sitting, actions = read_record(record)
    sitting.players = tuple(shown_names(sitting.players))
    opened = open_screen(sitting.game, window, delay, out)
    sit_through(sitting, opened, lambda screen: watch(sitting, [(action, ()) for action in actions], screen))
