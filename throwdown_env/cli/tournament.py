"""`throwdown tournament`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from throwdown_env.cli.options import AsJson, Games, GameText, Seed, checked_game, expanded
from throwdown_env.cli.terminal import output_width, print_json, print_table, say, say_larger_views, showing_progress

if TYPE_CHECKING:
    from throwdown_env.evaluation.tournament import Tournament

_ROOM_FOR_NAMES = 24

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
    games: Games = 10_000,
    seed: Seed = 0,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Play all against all, and rank them."""
    resolved = checked_game(game, agents or [])
    from throwdown_env.evaluation.report import require_writable, write_report
    from throwdown_env.evaluation.tournament import tournament

    if out:
        require_writable(out)
    with showing_progress():
        result = tournament(resolved, agents, games=games, seed=seed)
    try:
        if as_json:
            print_json(result)
        else:
            _print_results(result, resolved.n_seats)
    finally:  # Printed first, so that a report that cannot be written loses no result.
        page = write_report(result, out) if out else None
    if page and not as_json:
        say(f"Report: {page}")


def _print_results(result: "Tournament", n_seats: int) -> None:
    say(f"{result.game}, {result.games:,} games a match")
    _print_ranking(result)
    say("\nThe row's " + ("lead over the column" if n_seats == 1 else "mean return against the column"))
    _print_matrix(result)
    say_larger_views(result.larger_views)
    if any(count for row in result.stalled.values() for count in row.values()):
        say("The stall rule ended some games; --json and --out count them.")


def _print_ranking(result: "Tournament") -> None:
    from throwdown_env.evaluation.statistics import signed

    rows = [
        [
            each.rank,
            each.agent,
            signed(each.mean_return),
            f"±{each.ci95[1] - each.mean_return:.3f}",
            ", ".join(each.level_with) or "-",
        ]
        for each in result.ranking
    ]
    print_table(["rank", "agent", "return", "95% within", "cannot be told apart from"], rows, numbers=(0, 2, 3))


def _print_matrix(result: "Tournament") -> None:
    """In blocks of as many columns as fit."""
    from throwdown_env.evaluation.statistics import signed

    names = list(result.matrix)
    letters = {name: chr(ord("A") + index) if index < 26 else str(index + 1) for index, name in enumerate(names)}
    cells = {
        name: {other: "" if other == name else signed(value) for other, value in row.items()}
        for name, row in result.matrix.items()
    }
    column_width = 2 + max(len(cell) for row in cells.values() for cell in row.values())
    at_once = max(1, (output_width() - 4 - min(_ROOM_FOR_NAMES, max(map(len, names)))) // column_width)
    for start in range(0, len(names), at_once):
        block = names[start : start + at_once]
        if start:
            say()
        print_table(
            ["", "", *(letters[other] for other in block)],
            [[letters[name], name, *(cells[name][other] for other in block)] for name in names],
            numbers=[0, *range(2, 2 + len(block))],
        )
