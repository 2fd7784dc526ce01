"""How an agent does against each of some opponents."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.core.engine.seeds import seed_or_drawn
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.errors import InputError
from throwdown_env.evaluation.exploit import known_optimum
from throwdown_env.evaluation.matches import (
    Tally,
    count_deals,
    larger_view_notes,
    larger_views,
    play_match,
    text_counts,
    text_notes,
    usual_games,
)
from throwdown_env.support.display import Block, Result, Table, signed
from throwdown_env.support.statistics import Interval, interval


@dataclass(frozen=True)
class Score:
    """An agent's results over rotated seats.

    Attributes:
        mean_return: The agent's mean return in a game.
        ci95: Student's 95% confidence interval for it, as (low, high). Each deal is one sample.
        games: How many games were played.
        wins: Games in which it alone had most points, or on a table a return above 0. `None` in a solo game,
            as are `draws` and `losses`.
        draws: Games in which it shared first place.
        losses: The other games.
        stalled: Games that the stall rule ended. They count as the score stood.
        mean_turns: The mean length of a solo game, in turns. `None` with several seats.
        optimum: The exact return of the best response, or of perfect solo play. `None` where it is not known.
        random_moves: The moves that were made at random for text agents, on either side. `None` without one.
    """

    mean_return: float
    ci95: Interval
    games: int
    wins: int | None
    draws: int | None
    losses: int | None
    stalled: int
    mean_turns: float | None
    optimum: float | None
    random_moves: int | None = field(default=None, kw_only=True)

    def _cells(self, label: str | None) -> dict[str, str | None]:
        shares = {name: getattr(self, name) for name in ("wins", "draws", "losses")}
        return {
            "opponent": label,
            "return": signed(self.mean_return),
            "95% CI": f"±{self.ci95[1] - self.mean_return:.3f}",
            "optimum": None if self.optimum is None else signed(self.optimum),
            "turns": None if self.mean_turns is None else f"{self.mean_turns:.3f}",
            **{name: None if count is None else f"{count / self.games:.1%}" for name, count in shares.items()},
            "stalled": f"{self.stalled:,}" if self.stalled else None,
            "random moves": None if self.random_moves is None else f"{self.random_moves:,}",
        }


@dataclass(frozen=True)
class Match(Score):
    """The fields of `Score`, against one opponent.

    Attributes:
        opponent: Its name; `None` in a solo game.
    """

    opponent: str | None


@dataclass(frozen=True)
class Evaluation(Score, Result):
    """What `evaluate` returns. It has the fields of `Score`, pooled over the matches with equal weight.

    Attributes:
        game: The GAME.
        agent: The agent's name.
        seed: The seed that repeats this result.
        by_opponent: A match for each opponent, in order.
        larger_views: For each agent that observed more than the game's own view, the settings that it added.
        text_agents: For each text agent, its `replies`, `invalid_replies`, `moves` and `random_moves`.
    """

    game: str
    agent: str
    seed: int
    by_opponent: list[Match]
    larger_views: dict[str, list[str]]
    text_agents: dict[str, dict[str, int]] = field(default_factory=dict)

    def _blocks(self, width: int) -> Iterator[Block]:
        matches, title = self.by_opponent, f"{self.agent} on {self.game}"
        rows = [match._cells(match.opponent) for match in matches]
        yield f"{title}, {matches[0].games:,} games" + (" a match" if len(matches) > 1 else "")
        rows += [self._cells("all")] * (len(matches) > 1)
        header = [name for name in rows[0] if any(row[name] is not None for row in rows)]
        numbers = [column for column, name in enumerate(header) if name != "opponent"]
        yield Table(header, [[row[name] or "-" for name in header] for row in rows], numbers)
        if "optimum" in header and matches[0].opponent:
            yield "The optimum is the exact return of the best response to that one opponent."
        yield from larger_view_notes(self.larger_views) + text_notes(self.text_agents)


def _score(game: Game, tallies: list[Tally], optimums: list[float | None]) -> dict[str, Any]:
    returns = np.mean([tally.returns for tally in tallies], axis=0)
    mean, ci95 = float(returns.mean()), interval(returns)
    games, wins, draws, stalled, points = (
        sum(getattr(tally, name) for tally in tallies) for name in ("games", "wins", "draws", "stalled", "points")
    )
    solo = game.n_seats == 1
    known = [optimum for optimum in optimums if optimum is not None]
    counted = [tally.random_moves for tally in tallies if tally.random_moves is not None]
    return {
        "random_moves": sum(counted) if counted else None,
        "mean_return": mean,
        "ci95": ci95,
        "games": games,
        "wins": None if solo else wins,
        "draws": None if solo else draws,
        "losses": None if solo else games - wins - draws,
        "stalled": stalled,
        "mean_turns": game.mean_turns(points / games, mean),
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
        text_agents=text_counts([player, *(other for other, _, _ in matches)]),
    )


def evaluate(
    game: str | Game,
    agent: Any,
    opponents: Any = None,
    *,
    games: int | None = None,
    seed: int | None = 0,
    optimum: bool = True,
) -> Evaluation:
    """Play an agent against each opponent, once from each seat on every deal.

    Args:
        game: A GAME.
        agent: An AGENT.
        opponents: One AGENT or a list. Default: each handcrafted agent.
        games: Games in each match, rounded up to whole rotations of the seats. Default: 10,000, or with a text
            agent 10.
        seed: Fixes the deals and the agents' draws. `None` draws one.
        optimum: False skips computing the exact optimum.

    Returns:
        The figures of each match, and of all together.

    Raises:
        InputError: An argument cannot be used, or an agent fails or returns an illegal move.
    """
    resolved, seed = resolve_game(game), seed_or_drawn(seed)
    count_deals(resolved, 1 if games is None else games)  # Before any agent is loaded.
    if not isinstance(opponents, list | tuple):
        opponents = [] if opponents is None else [opponents]
    if resolved.n_seats == 1 and opponents:
        raise InputError(f"{resolved.name} has one seat, so it takes no opponent")
    player = make_player(agent, resolved)
    opponents = opponents or spec_of(resolved).usual_agents
    others = [make_player(each, resolved) for each in opponents if resolved.n_seats > 1]
    match_opponents: list[Player | None] = [*others] or [None]
    matches, n_deals = [], count_deals(resolved, usual_games(games, 10_000, [player, *others]))
    for index, other in enumerate(match_opponents):
        tally = play_match(resolved, player, other, n_deals, seed, index)
        matches.append((other, tally, known_optimum(resolved, other) if optimum else None))
    return summarize(resolved, player, matches, seed)
