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


def _show_advice(adviser: "Adviser", as_json: bool, draws_choice: bool) -> None:
    """Print the advice. With `draws_choice`, also draw our choice at random, which only a sealed adviser accepts."""
    with showing_progress():
        if draws_choice:  # A draw takes no seed, since one that can be repeated can be predicted.
            advice = adviser.advice_with_a_draw(np.random.default_rng())
        else:
            advice = adviser.advice()
    print_result(advice, as_json)


def _question(adviser: "Adviser") -> str:
    """Return the prompt, which names all that can be entered at this point."""
    answers = []
    next_input = adviser.wanted  # such as "our defender"
    if next_input:
        answers.append(next_input)
    if adviser.can_draw:
        answers.append("d to draw")
    if adviser.moves:
        answers.append("u to undo")
    return f"\nEnter {', '.join(answers)}, or q to quit: "


def _is_interactive() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


def _follow_the_pairing(adviser: "Adviser", is_sealed: bool) -> None:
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
        # A `d` that was not offered is taken too, so that the adviser says why there is nothing to draw.
        # Captains who take turns never draw, so for them it is part of a name.
        draws_choice = is_sealed and word in ("d", "draw")
        try:
            if word in ("u", "undo"):
                adviser.undo()
            elif not draws_choice:
                adviser.play(typed)
            say()
            _show_advice(adviser, as_json=False, draws_choice=draws_choice)
        except InputError as error:
            say(f"{error}.")


def advise_command(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            callback=expand_home,
            help="Name a CSV, TSV, text or XLSX file that rates our members (rows) against theirs (columns).",
        ),
    ],
    order: Annotated[
        str,
        typer.Option(
            metavar="turns|sealed",
            help="Say whether the captains take turns, or choose at the same time in secret (sealed).",
        ),
    ] = "turns",
    reward: Annotated[
        str,
        typer.Option(
            metavar="margin|win", help="Play for the sum of the ratings (margin), or for winning more matches (win)."
        ),
    ] = "margin",
    scale: Annotated[
        str | None,
        typer.Option(
            metavar="LOW:HIGH",
            help="Give the ratings of a sure loss and of a sure win, as in 0:10, or 5:1 if 1 is best.",
        ),
    ] = None,
    table: Annotated[
        int | None, typer.Option(metavar="N", help="If the file has several tables, read this one, counted from 1.")
    ] = None,
    cell_range: Annotated[
        str | None,
        typer.Option(
            "--range",
            metavar="B3:G8",
            help="Read the table from these cells. Include the members' names, if it has any.",
        ),
    ] = None,
    move: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Name a team member who has been chosen. Repeat the flag for each, in the order of play. "
            "With --order turns, the first name shows which team opened. "
            "With --order sealed, give our choice before theirs at each step.",
        ),
    ] = None,
    draw: Annotated[
        bool,
        typer.Option("--draw", help="With --order sealed, pick our choice at random, with the advised probabilities."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Tell a team captain what to play, from a table of ratings.

    In a terminal, it then asks for each move, and advises on the next.
    """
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
        _follow_the_pairing(adviser, is_sealed=order == "sealed")
