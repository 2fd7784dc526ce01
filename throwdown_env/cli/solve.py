"""`throwdown solve`."""

from throwdown_env.cli.options import AsJson, GameText, checked_game
from throwdown_env.cli.terminal import print_result, showing_progress


def command(game: GameText, as_json: AsJson = False) -> None:
    """Compute the first mover's expected return under perfect play."""
    resolved = checked_game(game)
    from throwdown_env.evaluation.solve import solve

    with showing_progress():
        result = solve(resolved)
    print_result(result, as_json)
