"""`throwdown evaluate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from throwdown_env.cli.options import AgentText, AsJson, Games, GameText, Seed, checked_game
from throwdown_env.cli.terminal import print_json, print_table, say, say_larger_views, showing_progress

if TYPE_CHECKING:
    from throwdown_env.evaluation.evaluate import Evaluation, Score

Opponents = Annotated[
    list[str] | None,
    typer.Argument(metavar="[OPPONENT]...", help="Each plays a match of its own. Default: each handcrafted agent."),
]


def command(
    game: GameText,
    agent: AgentText,
    opponents: Opponents = None,
    games: Games = 10_000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Play AGENT against each OPPONENT. Seats rotate over equal deals."""
    resolved = checked_game(game, [agent, *(opponents or [])])
    from throwdown_env.evaluation.evaluate import evaluate

    with showing_progress():
        result = evaluate(resolved, agent, opponents, games=games, seed=seed)
    if as_json:
        print_json(result)
    else:
        print_evaluation(result)


def _cells(label: str | None, score: "Score") -> dict[str, object]:
    from throwdown_env.evaluation.statistics import signed

    def share(count: int | None) -> str | None:
        return None if count is None else f"{count / score.games:.1%}"

    return {
        "opponent": label,
        "return": signed(score.mean_return),
        "95% within": f"±{score.ci95[1] - score.mean_return:.3f}",
        "optimum": None if score.optimum is None else signed(score.optimum),
        "turns": None if score.mean_turns is None else f"{score.mean_turns:.3f}",
        "wins": share(score.wins),
        "draws": share(score.draws),
        "losses": share(score.losses),
        "stalled": f"{score.stalled:,}" if score.stalled else None,
    }


def print_evaluation(result: "Evaluation") -> None:
    matches = result.by_opponent
    rows = [_cells(match.opponent, match) for match in matches]
    if len({match.games for match in matches}) > 1:
        say(f"{result.agent} on {result.game}")
        rows = [row | {"games": f"{match.games:,}"} for row, match in zip(rows, matches, strict=True)]
    else:
        say(f"{result.agent} on {result.game}, {matches[0].games:,} games" + (" a match" if len(matches) > 1 else ""))
        rows += [_cells("all", result)] * (len(matches) > 1)
    header = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    numbers = [column for column, name in enumerate(header) if name != "opponent"]
    print_table(header, [[row[name] or "-" for name in header] for row in rows], numbers)
    if "optimum" in header and matches[0].opponent:
        say("The optimum is the exact return of the best reply to that one opponent.")
    say_larger_views(result.larger_views)
