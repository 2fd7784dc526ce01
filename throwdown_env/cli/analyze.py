"""`throwdown analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.cli.terminal import (
    AgentText,
    AsJson,
    GameText,
    Seed,
    checked_game,
    expanded,
    print_result,
    say,
    showing_progress,
)

Opponent = Annotated[
    str | None, typer.Argument(metavar="[OPPONENT]", help="Fills the other seat. Default: optimal.", show_default=False)
]
Games = Annotated[int | None, typer.Option(metavar="N", help="Games to play. Default: 1,000, or with a text agent 10.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", callback=expanded, help="Write JSON and an HTML report here.")]


def command(
    game: GameText,
    agent: AgentText,
    opponent: Opponent = None,
    games: Games = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Measure how far AGENT is from perfect play, and show what it gets wrong."""
    resolved = checked_game(game, [agent] if opponent is None else [agent, opponent])
    from throwdown_env.evaluation.analyze import Analysis, analyze
    from throwdown_env.evaluation.report import require_writable, write_report

    if out:
        require_writable(out, Analysis)
    with showing_progress():
        result = analyze(resolved, agent, opponent, games=games, seed=seed)
    try:
        print_result(result, as_json)
    finally:  # Printed first, so that a report that cannot be written loses no result.
        page = write_report(result, out) if out else None
    if page and not as_json:
        say(f"Report: {page}")
