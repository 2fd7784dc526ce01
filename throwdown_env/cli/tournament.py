"""`throwdown tournament`."""

from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.cli.options import AsJson, Games, GameText, Seed, checked_game
from throwdown_env.cli.terminal import print_json, print_table, say, say_larger_views, showing_progress

Agents = Annotated[
    list[str] | None,
    typer.Argument(metavar="[AGENT]...", help="Two or more. Default: the handcrafted agents."),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write CSV, JSON and an HTML report here.")]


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
        page = write_report(result, out) if out else None
    if as_json:
        print_json(result)
        return
    say(f"{result.game}, {result.games:,} games a match")
    print_table(
        ["rank", "agent", "return", "95% within", "cannot be told apart from"],
        [
            [
                each.rank,
                each.agent,
                f"{each.mean_return:+.3f}",
                f"±{each.ci95[1] - each.mean_return:.3f}",
                ", ".join(each.level_with),
            ]
            for each in result.ranking
        ],
        numbers=(0, 2, 3),
    )
    say("\nThe row's " + ("lead over the column" if resolved.n_seats == 1 else "mean return against the column"))
    letters = {
        name: chr(ord("A") + index) if index < 26 else str(index + 1) for index, name in enumerate(result.matrix)
    }
    print_table(
        ["", "", *letters.values()],
        [
            [letters[name], name, *("" if other == name else f"{value:+.3f}" for other, value in row.items())]
            for name, row in result.matrix.items()
        ],
        numbers=range(2, 2 + len(letters)),
    )
    say_larger_views(result.larger_views)
    if any(count for row in result.stalled.values() for count in row.values()):
        say("The stall rule ended some games; --json and --out count them.")
    if page:
        say(f"Report: {page}")
