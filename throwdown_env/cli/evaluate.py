"""`throwdown evaluate`."""

from typing import Annotated

import typer

from throwdown_env.cli.terminal import (
    AgentText,
    AsJson,
    Games,
    GameText,
    Seed,
    checked_game,
    print_result,
    showing_progress,
)

Opponents = Annotated[
    list[str] | None,
    typer.Argument(metavar="[OPPONENT]...", help="Each plays a match of its own. Default: each handcrafted agent."),
]


def command(
    game: GameText,
    agent: AgentText,
    opponents: Opponents = None,
    games: Games = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Play AGENT against each OPPONENT. Each deal is played from every seat."""
    resolved = checked_game(game, [agent, *(opponents or [])])
    from throwdown_env.evaluation.evaluate import evaluate

    with showing_progress():
        result = evaluate(resolved, agent, opponents, games=games, seed=seed)
    print_result(result, as_json)
