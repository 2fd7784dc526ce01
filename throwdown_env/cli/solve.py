"""`throwdown solve`."""

from typing import Annotated

import typer

from throwdown_env.cli.terminal import AsJson, GameText, Seed, checked_game, print_result, showing_progress


def command(
    game: GameText,
    games: Annotated[int | None, typer.Option(metavar="N", help="In matchup, how many drawn tables to solve.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Compute the first mover's expected return under perfect play."""
    resolved = checked_game(game)
    from throwdown_env.evaluation.solve import solve

    with showing_progress():
        result = solve(resolved, games=games, seed=seed)
    print_result(result, as_json)
