"""These commands measure agents and games: `evaluate`, `tournament`, `analyze`, `solve` and `exploit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from throwdown_env.cli.arguments import AgentArgument, AsJson, GameArgument, Games, Seed, checked_game, expand_home
from throwdown_env.cli.progress_bar import showing_progress
from throwdown_env.cli.terminal import print_result, say

if TYPE_CHECKING:
    from throwdown_env.reports.page import Reportable

Opponents = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[OPPONENT]...",
        help="AGENT plays one match against each. The default is the game's handcrafted agents.",
    ),
]
Agents = Annotated[
    list[str] | None,
    typer.Argument(metavar="[AGENT]...", help="Name two or more. The default is the game's handcrafted agents."),
]
TournamentOut = Annotated[
    Path | None,
    typer.Option(metavar="DIR", callback=expand_home, help="Write CSV, JSON and an HTML report to this folder."),
]
Opponent = Annotated[
    str | None,
    typer.Argument(
        metavar="[OPPONENT]", help="This agent takes the other seat. The default is optimal.", show_default=False
    ),
]
AnalyzeGames = Annotated[
    int | None,
    typer.Option(metavar="N", help="Play this many games. The default is 1,000, or 10 if a language model plays."),
]
AnalyzeOut = Annotated[
    Path | None, typer.Option(metavar="DIR", callback=expand_home, help="Write JSON and an HTML report to this folder.")
]


def _print_and_write_report(result: "Reportable", out: Path | None, as_json: bool) -> None:
    """Print the result, and with `out` write its report. If one of the two fails, the other still happens."""
    from throwdown_env.reports.page import write_report

    try:
        print_result(result, as_json)
    finally:  # It comes second, so that a report that cannot be written loses no result.
        page = write_report(result, out) if out else None
    if page and not as_json:
        say(f"Report: {page}")


def evaluate_command(
    game: GameArgument,
    agent: AgentArgument,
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


def tournament_command(
    game: GameArgument,
    agents: Agents = None,
    games: Games = None,
    seed: Seed = 0,
    out: TournamentOut = None,
    as_json: AsJson = False,
) -> None:
    """Play a round robin, and rank the agents."""
    resolved = checked_game(game, agents or [])
    from throwdown_env.evaluation.tournament import Tournament, tournament
    from throwdown_env.reports.page import require_writable

    if out:
        require_writable(out, Tournament)
    with showing_progress():
        result = tournament(resolved, agents, games=games, seed=seed)
    _print_and_write_report(result, out, as_json)


def analyze_command(
    game: GameArgument,
    agent: AgentArgument,
    opponent: Opponent = None,
    games: AnalyzeGames = None,
    seed: Seed = 0,
    out: AnalyzeOut = None,
    as_json: AsJson = False,
) -> None:
    """Measure AGENT against perfect play, and show its mistakes."""
    named_agents = [agent] if opponent is None else [agent, opponent]
    resolved = checked_game(game, named_agents)
    from throwdown_env.evaluation.analyze import Analysis, analyze
    from throwdown_env.reports.page import require_writable

    if out:
        require_writable(out, Analysis)
    with showing_progress():
        result = analyze(resolved, agent, opponent, games=games, seed=seed)
    _print_and_write_report(result, out, as_json)


def solve_command(
    game: GameArgument,
    games: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Solve this many random tables of ratings, in a matchup or sealed game that has no fixed table. "
            "The default is 10,000, or fewer for large teams.",
        ),
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Compute the first mover's expected return under perfect play."""
    resolved = checked_game(game)
    from throwdown_env.evaluation.solve import solve

    with showing_progress():
        result = solve(resolved, games=games, seed=seed)
    print_result(result, as_json)


def exploit_command(
    game: GameArgument,
    agent: AgentArgument,
    estimate: Annotated[
        bool,
        typer.Option(
            "--estimate",
            help="Fit a response to how AGENT plays, for when the exact best response cannot be computed. "
            "What it wins is a lower bound on the exploitability. "
            "This applies in Memory, and in a pairing game that is too large to search.",
        ),
    ] = False,
    games: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Measure an estimate on this many games. A matchup or sealed game that has no fixed table samples "
            "N/2 random tables of ratings, and counts each from both seats.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same estimate.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Compute how much the best response wins from AGENT."""
    resolved = checked_game(game, [agent])
    from throwdown_env.evaluation.exploit import exploit

    with showing_progress():
        result = exploit(resolved, agent, estimate, games=games, seed=seed)
    print_result(result, as_json)
