"""The command `advise` tells a team captain what to play."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from throwdown_env.cli.arguments import AsJson, expand_home
from throwdown_env.cli.progress_bar import showing_progress
from throwdown_env.cli.terminal import print_result, say
from throwdown_env.errors import InputError, known_name

if TYPE_CHECKING:
    from throwdown_env.games.teams.advice import Adviser, CaptainsTable

_ORDERS = ("turns", "sealed")


def _make_adviser(order: str, table: "CaptainsTable") -> "Adviser":
    if order == "sealed":
        from throwdown_env.games.sealed.adviser import SealedAdviser

        return SealedAdviser(table)
    from throwdown_env.games.matchup.adviser import TurnsAdviser

    return TurnsAdviser(table)


def _show_advice(adviser: "Adviser", as_json: bool, draws: bool) -> None:
    with showing_progress():
        if draws:  # A draw takes no seed, since one that can be repeated can be predicted.
            advice = adviser.advice_with_a_draw(np.random.default_rng())
        else:
            advice = adviser.advice()
    print_result(advice, as_json)


def _question(adviser: "Adviser") -> str:
    """Return the prompt, which names all that can be entered at this point."""
    answers = []
    if adviser.wanted:
        answers.append(adviser.wanted)
    if adviser.can_draw:
        answers.append("d to draw")
    if adviser.moves:
        answers.append("u to undo")
    return f"\nEnter {', '.join(answers)}, or q to quit: "


def _is_interactive() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


def _follow_the_pairing(adviser: "Adviser", knows_draws: bool) -> None:
    """Ask for each move and advise on the next, until the captain quits."""
    while True:
        try:
            typed = input(_question(adviser)).strip()
        except EOFError:
            return
        word = typed.lower()
        if word in ("q", "quit"):
            return
        if not typed:
            continue
        draws = knows_draws and word in ("d", "draw")
        try:
            if word in ("u", "undo"):
                adviser.undo()
            elif not draws:
                adviser.play(typed)
            say()
            _show_advice(adviser, as_json=False, draws=draws)
        except InputError as error:
            say(f"{error}.")


def advise_command(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", callback=expand_home, help="CSV, TSV, text or XLSX, with our team as the rows."),
    ],
    order: Annotated[
        str, typer.Option(metavar="turns|sealed", help="The captains take turns, or choose at the same time in secret.")
    ] = "turns",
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
        typer.Option(
            metavar="NAME",
            help="A member, in the order of play. Repeat it. Turns: the first tells who opened. Sealed: ours first.",
        ),
    ] = None,
    draw: Annotated[bool, typer.Option("--draw", help="With --order sealed, draw our choice by its chances.")] = False,
    as_json: AsJson = False,
) -> None:
    """Tell a team captain what to play, from a table of ratings. In a terminal it then follows the pairing."""
    from throwdown_env.games.teams.advice import CaptainsTable

    order = known_name(order, _ORDERS, "order")
    captains_table = CaptainsTable(file, reward, scale, table, cell_range)
    adviser = _make_adviser(order, captains_table)
    for number, name in enumerate(move or [], 1):
        try:
            adviser.play(name)
        except InputError as error:
            raise InputError(f"move {number}: {error}") from None
    _show_advice(adviser, as_json, draw)
    if not as_json and _is_interactive():
        _follow_the_pairing(adviser, knows_draws=order == "sealed")
