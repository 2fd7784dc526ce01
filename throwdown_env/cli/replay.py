"""`throwdown replay`."""

from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.cli.showing import USUAL_DELAY, Delay, InWindow, Out, open_screen, run_session, shown_names
from throwdown_env.cli.terminal import expanded


def command(
    record: Annotated[
        Path, typer.Argument(metavar="FILE", callback=expanded, help="What play or watch wrote with --save.")
    ],
    out: Out = None,
    window: InWindow = False,
    delay: Delay = USUAL_DELAY,
) -> None:
    """Show a saved game again."""
    from throwdown_env.play.host import watch
    from throwdown_env.play.session import read_record

    session, actions = read_record(record)
    session.players = tuple(shown_names(session.players))
    opened = open_screen(session.game, window, delay, out)
    run_session(session, opened, lambda screen: watch(session, [(action, ()) for action in actions], screen))
