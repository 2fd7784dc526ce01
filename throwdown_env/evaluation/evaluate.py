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
    returns = np.mean([tally.returns for tally in tallies], axis=0)
    games, wins, draws, stalled, points = (
        sum(getattr(tally, name) for tally in tallies) for name in ("games", "wins", "draws", "stalled", "points")
    )
    solo, mean = game.n_seats == 1, float(returns.mean())
    known = [optimum for optimum in optimums if optimum is not None]
    return {
        "mean_return": mean,
        "ci95": interval(returns),
        "games": games,
        "wins": None if solo else wins,
        "draws": None if solo else draws,
        "losses": None if solo else games - wins - draws,
        "stalled": stalled,
        "mean_turns": 2 * points / games - mean if solo else None,
        "optimum": sum(known) / len(known) if len(known) == len(optimums) else None,
    }


def evaluate(
    game: str | Game,
    agent: Any,
    opponents: Any = None,
    *,
    games: int = 10_000,
    seed: int | None = 0,
    optimum: bool = True,
) -> Evaluation:
    """Play `games` games against each opponent; by default, against each handcrafted agent.

    `opponents` is one AGENT or a list. `optimum=False` skips computing the exact optimum.
    """
    resolved, seed = resolve_game(game), seed_or_drawn(seed)
    n_deals = count_deals(resolved, games)
    if not isinstance(opponents, list | tuple):
        opponents = [] if opponents is None else [opponents]
    if resolved.n_seats == 1 and opponents:
        raise InputError(f"{resolved.name} has one seat, so it takes no opponent")
    player = make_player(agent, resolved)
    others = [make_player(each, resolved) for each in opponents or handcrafted_names(resolved) if resolved.n_seats > 1]
    tallies: list[Tally] = []
    optimums, matches = [], []
    match_opponents: list[Player | None] = [*others] or [None]
    for other in match_opponents:
        tallies.append(play_match(resolved, player, other, n_deals, seed, len(tallies)))
        optimums.append(known_optimum(resolved, other) if optimum else None)
        matches.append(Match(**_score(resolved, tallies[-1:], optimums[-1:]), opponent=other.name if other else None))
    return Evaluation(
        **_score(resolved, tallies, optimums),
        game=resolved.name,
        agent=player.name,
        seed=seed,
        by_opponent=matches,
        larger_views=larger_views(resolved, [player, *others]),
    )
