"""`throwdown solve`."""

from throwdown_env.cli.options import AsJson, GameText, checked_game
from throwdown_env.cli.terminal import print_json, say, showing_progress


def command(game: GameText, as_json: AsJson = False) -> None:
    """Compute the first mover's expected return under perfect play."""
    resolved = checked_game(game)
    from throwdown_env.evaluation.solve import solve
    from throwdown_env.evaluation.statistics import signed

    with showing_progress():
        result = solve(resolved)
    if as_json:
        print_json(result)
        return
    say(f"{result.game}, solved by {result.method}")
    whose = "" if resolved.n_seats == 1 else " for the seat that moves first"
    say(f"Perfect play returns {signed(result.value, 6)}{whose}.")
    if result.gap:
        low, high = result.value - result.gap / 2, result.value + result.gap / 2
        say(f"Both best replies bound it: {signed(low, 6)} to {signed(high, 6)}, a gap of {result.gap:.6f}.")
    if result.turns is not None:
        say(f"That is {result.turns:.6f} turns on average.")
    if not getattr(resolved, "recall", True):
        say("This is the value for players who remember every card.")
