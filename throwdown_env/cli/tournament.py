"""`throwdown tournament`."""

from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.cli.terminal import (
    AsJson,
    Games,
    GameText,
    Seed,
    checked_game,
    expanded,
    print_result,
    say,
    showing_progress,
)

Agents = Annotated[
    list[str] | None,
    typer.Argument(metavar="[AGENT]...", help="Two or more. Default: the handcrafted agents."),
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", callback=expanded, help="Write CSV, JSON and an HTML report here.")
]


def command(
    game: GameText,
    agents: Agents = None,
    games: Games = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Play a round robin, and rank the agents."""
    resolved = checked_game(game, agents or [])
    from throwdown_env.evaluation.report import require_writable, write_report
    from throwdown_env.evaluation.tournament import tournament

    if out:
        require_writable(out)
    with showing_progress():
        result = tournament(resolved, agents, games=games, seed=seed)
    try:
        print_result(result, as_json)
    finally:  # Printed first, so that a report that cannot be written loses no result.
        page = write_report(result, out) if out else None
    if page and not as_json:
        say(f"Report: {page}")
