"""`throwdown advise`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from throwdown_env.cli.terminal import AsJson, expanded, print_result, say, showing_progress
from throwdown_env.errors import InputError


def _show(adviser: Any, as_json: bool) -> None:
    with showing_progress():
        advice = adviser.advice()
    print_result(advice, as_json)


def _follow_the_pairing(adviser: Any) -> None:
    while True:
        wanted = "" if adviser.is_over else "one name, " if adviser.moves else "the opening member of either team, "
        try:
            typed = input(f"\nEnter {wanted}{'u to undo, ' * bool(adviser.moves)}or q to quit: ").strip()
        except EOFError:
            typed = "q"
        if typed.lower() in ("q", "quit"):
            return
        try:
            if typed.lower() in ("u", "undo"):
                adviser.undo()
            elif typed:
                adviser.play(typed)
            else:
                continue
        except InputError as error:
            say(f"{error}.")
            continue
        say()
        _show(adviser, as_json=False)


def command(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", callback=expanded, help="CSV, TSV, text or XLSX, with our team as the rows."),
    ],
    reward: Annotated[
        str, typer.Option(metavar="margin|win", help="Play for the sum of the ratings, or for winning more matches.")
    ] = "margin",
    scale: Annotated[
        str | None,
        typer.Option(metavar="LOW:HIGH", help="The ratings of a sure loss and a sure win. Falling: less is better."),
    ] = None,
    table: Annotated[int | None, typer.Option(metavar="N", help="Which of several tables, counted from 1.")] = None,
    cell_range: Annotated[
        str | None, typer.Option("--range", metavar="B3:G8", help="The table's cells, with its names if it has any.")
    ] = None,
    move: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A member, in the order of play. Repeat it; the first tells who opened."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Tell a team captain what to play, from a table of ratings. In a terminal it then follows the pairing."""
    from throwdown_env.games.matchup.adviser import Adviser

    adviser = Adviser(file, reward, scale, table, cell_range)
    for number, name in enumerate(move or [], 1):
        try:
            adviser.play(name)
        except InputError as error:
            raise InputError(f"move {number}: {error}") from None
    _show(adviser, as_json)
    if not as_json and all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        _follow_the_pairing(adviser)
