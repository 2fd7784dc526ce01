"""How an agent does against each of some opponents."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.names import handcrafted_names
from throwdown_env.agents.player import Player
from throwdown_env.engine.seeds import seed_or_drawn
from throwdown_env.errors import InputError
from throwdown_env.evaluation.exploit import known_optimum
from throwdown_env.evaluation.matches import Tally, count_deals, larger_views, play_match
from throwdown_env.evaluation.statistics import Interval, interval
from throwdown_env.games.base import Game
from throwdown_env.games.presets import resolve_game


@dataclass(frozen=True)
class Score:
    """All for the agent, over rotated seats. A shared first place is a draw; a solo game has no such counts."""

    mean_return: float
    ci95: Interval
    games: int
    wins: int | None
    draws: int | None
    losses: int | None
    stalled: int  # games that the stall rule ended; they count as the score stood
    mean_turns: float | None  # in a solo game
    optimum: float | None  # the exact return of the best reply, where it is known


@dataclass(frozen=True)
class Match(Score):
    opponent: str | None


@dataclass(frozen=True)
class Evaluation(Score):
    """The figures pool the matches; `optimum` is the mean of theirs."""

    game: str
    agent: str
    seed: int
    by_opponent: list[Match]
    larger_views: dict[str, list[str]]


def _score(game: Game, tallies: list[Tally], optimums: list[float | None]) -> dict[str, Any]:
    if len({tally.games for tally in tallies}) == 1:
        returns = np.mean([tally.returns for tally in tallies], axis=0)
        mean, ci95 = float(returns.mean()), interval(returns)
    else:  # The mean of the intervals holds however the matches are correlated.
        low, high = np.mean([interval(tally.returns) for tally in tallies], axis=0).tolist()
        mean, ci95 = (low + high) / 2, (low, high)
    games, wins, draws, stalled, points = (
        sum(getattr(tally, name) for tally in tallies) for name in ("games", "wins", "draws", "stalled", "points")
    )
    solo = game.n_seats == 1
    known = [optimum for optimum in optimums if optimum is not None]
    return {
        "mean_return": mean,
        "ci95": ci95,
        "games": games,
        "wins": None if solo else wins,
        "draws": None if solo else draws,
        "losses": None if solo else games - wins - draws,
        "stalled": stalled,
        "mean_turns": 2 * points / games - mean if solo else None,
        "optimum": sum(known) / len(known) if len(known) == len(optimums) else None,
    }


def summarize(
    game: Game, player: Player, matches: list[tuple[Player | None, Tally, float | None]], seed: int
) -> Evaluation:
    """Pool `player`'s matches with equal weight. Each is its opponent, its tally and its optimum."""
    return Evaluation(
        **_score(game, [tally for _, tally, _ in matches], [optimum for _, _, optimum in matches]),
        game=game.name,
        agent=player.name,
        seed=seed,
        by_opponent=[
            Match(**_score(game, [tally], [optimum]), opponent=other.name if other else None)
            for other, tally, optimum in matches
        ],
        larger_views=larger_views(game, [player, *(other for other, _, _ in matches if other)]),
    )


def evaluate(
    game: str | Game,
    agent: Any,
    opponents: Any = None,
    *,
    games: int = 10_000,
    seed: int | None = 0,
    optimum: bool = True,
) -> Evaluation:
    """Play an agent against each opponent, with seats rotating over equal deals.

    Args:
        game: A GAME.
        agent: An AGENT.
        opponents: One AGENT or a list. Default: each handcrafted agent.
        games: Games in each match, rounded up to whole rotations of the seats.
        seed: Fixes the deals and the agents' draws. None draws one.
        optimum: False skips computing the exact optimum.

    Returns:
        The figures of each match, and of all together.

    Raises:
        InputError: An argument cannot be used, or an agent fails.
    """
    resolved, seed = resolve_game(game), seed_or_drawn(seed)
    n_deals = count_deals(resolved, games)
    if not isinstance(opponents, list | tuple):
        opponents = [] if opponents is None else [opponents]
    if resolved.n_seats == 1 and opponents:
        raise InputError(f"{resolved.name} has one seat, so it takes no opponent")
    player = make_player(agent, resolved)
    others = [make_player(each, resolved) for each in opponents or handcrafted_names(resolved) if resolved.n_seats > 1]
    match_opponents: list[Player | None] = [*others] or [None]
    matches = []
    for index, other in enumerate(match_opponents):
        tally = play_match(resolved, player, other, n_deals, seed, index)
        matches.append((other, tally, known_optimum(resolved, other) if optimum else None))
    return summarize(resolved, player, matches, seed)
