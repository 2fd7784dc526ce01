"""A round robin, with the same deals in every match."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, permutations
from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.core.engine.seeds import seed_or_drawn
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.errors import InputError
from throwdown_env.evaluation.matches import (
    count_deals,
    larger_view_notes,
    larger_views,
    play_match,
    text_counts,
    text_notes,
    usual_games,
)
from throwdown_env.reports.page import PAGE, Heading, Image, Reportable, Section, as_json, page
from throwdown_env.reports.plots import heat_map
from throwdown_env.support.display import Block, Table, as_csv, signed
from throwdown_env.support.process import refuse_unless_fits
from throwdown_env.support.statistics import Interval, interval

MAX_AGENTS = 64
_ROOM_FOR_NAMES = 24


@dataclass(frozen=True)
class Standing:
    """One agent's place in a tournament.

    Attributes:
        rank: 1 plus the number of agents that are significantly better, by the 95% interval of the paired difference.
        agent: Its name.
        mean_return: Its mean return over all its opponents.
        ci95: The 95% confidence interval for that, as (low, high).
        level_with: The agents that it cannot be told apart from.
    """

    rank: int
    agent: str
    mean_return: float
    ci95: Interval
    level_with: list[str]


@dataclass(frozen=True)
class Tournament(Reportable):
    """What `tournament` returns.

    Attributes:
        game: The GAME.
        seed: The seed that repeats this result.
        games: The games in each match.
        ranking: A standing for each agent, best first.
        matrix: `matrix[a][b]` is the mean return of `a` when `b` fills the other seats. In a solo game, it is
            the return of `a` minus that of `b`.
        ci95: The 95% interval of each entry of `matrix`.
        stalled: For each entry, the games that the stall rule ended. In a solo game, those of `a`.
        larger_views: For each agent that observed more than the game's own view, the settings that it added.
        text_agents: For each text agent, its `replies`, `invalid_replies`, `moves` and `random_moves`.
    """

    game: str
    seed: int
    games: int
    ranking: list[Standing]
    matrix: dict[str, dict[str, float]]
    ci95: dict[str, dict[str, Interval]]
    stalled: dict[str, dict[str, int]]
    larger_views: dict[str, list[str]]
    text_agents: dict[str, dict[str, int]] = field(default_factory=dict)

    def _ranking_table(self) -> Table:
        rows = []
        for each in self.ranking:
            figures = signed(each.mean_return), f"±{each.ci95[1] - each.mean_return:.3f}"
            rows.append([each.rank, each.agent, *figures, ", ".join(each.level_with) or "-"])
        return Table(["rank", "agent", "return", "95% CI", "cannot be told apart from"], rows, (0, 2, 3))

    def _blocks(self, width: int) -> Iterator[Block]:
        yield f"{self.game}, {self.games:,} games a match"
        yield self._ranking_table()
        is_solo, names = resolve_game(self.game).n_seats == 1, list(self.matrix)
        yield "\nThe row's " + ("lead over the column" if is_solo else "mean return against the column")
        letters = {name: chr(ord("A") + index) if index < 26 else str(index + 1) for index, name in enumerate(names)}
        cells = {(a, b): signed(self.matrix[a][b]) * (a != b) for a in names for b in names}
        room = width - 4 - min(_ROOM_FOR_NAMES, max(map(len, names)))
        at_once = max(1, room // (2 + max(map(len, cells.values()))))
        for block in (names[start : start + at_once] for start in range(0, len(names), at_once)):
            yield from [""] * (block[0] != names[0])
            rows = [[letters[name], name, *(cells[name, other] for other in block)] for name in names]
            yield Table(["", "", *(letters[other] for other in block)], rows, [0, *range(2, 2 + len(block))])
        yield from larger_view_notes(self.larger_views) + text_notes(self.text_agents)
        if any(count for row in self.stalled.values() for count in row.values()):
            yield "The stall rule ended some games; the field `stalled` counts them, as do --json and --out."

    _FILES = ("ranking.csv", "matches.csv", "tournament.json", PAGE)

    def _contents(self) -> list[str]:
        figures, pairs = ["mean_return", "ci95_low", "ci95_high"], permutations(self.matrix, 2)
        matches: list[list[Any]] = [
            [a, b, self.matrix[a][b], *self.ci95[a][b], self.games, self.stalled[a][b]] for a, b in pairs
        ]
        standings = [
            [each.rank, each.agent, each.mean_return, *each.ci95, " | ".join(each.level_with)] for each in self.ranking
        ]
        rows = [[a, b, signed(mean), f"{signed(low)} to {signed(high)}", n] for a, b, mean, low, high, _, n in matches]
        is_solo = resolve_game(self.game).n_seats == 1
        sections: list[Section] = [
            f"{self.games:,} games a match, seed {self.seed}. Seats rotate over equal deals, and intervals are over "
            "deals." + " A match shows the difference between two agents' returns." * is_solo,
            Heading("Ranking"),
            self._ranking_table(),
            *larger_view_notes(self.larger_views),
            *text_notes(self.text_agents),
            Heading("Matches"),
            Image(heat_map(self.matrix), "Heat map of the table below"),
            Table(["agent", "opponent", "mean return", "95% interval", "stalled games"], rows, (2, 3, 4)),
        ]
        return [
            as_csv(["rank", "agent", *figures, "level_with"], standings),
            as_csv(["agent", "opponent", *figures, "games", "stalled"], matches),
            as_json(self, format_version=1),
            page(f"Tournament: {self.game}", sections),
        ]


def _entrants(game: Game, agents: Any) -> list[Player]:
    if isinstance(agents, str) or not isinstance(agents, Sequence | Mapping | None):
        agents = [agents]
    agents = agents or spec_of(game).usual_agents
    if not 2 <= len(agents) <= MAX_AGENTS:
        raise InputError(f"a tournament takes 2 to {MAX_AGENTS} agents, not {len(agents)}")
    labels = list(agents) if isinstance(agents, Mapping) else [None] * len(agents)
    players = [
        make_player(agents[label] if label is not None else agents[index], game) for index, label in enumerate(labels)
    ]
    taken: set[str] = set()
    for player, label in zip(players, labels, strict=True):
        name = player.name if label is None else str(label)
        candidates = (f"{name} #{number}" if number > 1 else name for number in count(1))
        player.name = next(each for each in candidates if each not in taken)
        taken.add(player.name)
    return players


def _ranking(scores: dict[str, np.ndarray]) -> list[Standing]:
    """Two agents are told apart if the interval of their difference, deal by deal, leaves out zero."""
    order = sorted(scores, key=lambda name: -scores[name].mean())
    ranking = []
    for name in order:
        gaps = {other: interval(scores[other] - scores[name]) for other in order if other != name}
        rank = 1 + sum(low > 0 for low, _ in gaps.values())
        level_with = [other for other, (low, high) in gaps.items() if low <= 0 <= high]
        ranking.append(Standing(rank, name, float(scores[name].mean()), interval(scores[name]), level_with))
    return ranking


def _play_matches(
    game: Game, players: list[Player], n_deals: int, seed: int
) -> Iterator[tuple[str, str, np.ndarray, int]]:
    """Yield, for each agent and opponent, their names, the agent's return on each deal, and the stalled games."""
    has_two_seats = game.n_seats == 2
    for index, (one, other) in enumerate(permutations(players, 2)):
        if has_two_seats and players.index(other) < players.index(one):
            continue
        tally = play_match(game, one, other, n_deals, seed, index, with_opponent_returns=has_two_seats)
        yield one.name, other.name, tally.returns, tally.stalled
        if tally.opponent_returns is not None:  # The same games, from the other side. They need not sum to zero.
            yield other.name, one.name, tally.opponent_returns, tally.stalled


def tournament(game: str | Game, agents: Any = None, *, games: int | None = None, seed: int | None = 0) -> Tournament:
    """Play a round robin, with the same deals in every match, and rank the agents.

    Args:
        game: A GAME.
        agents: 2 to 64 AGENTs, as a list or as a dict by name. Default: the handcrafted agents.
        games: Games in each match, rounded up to whole rotations of the seats. Default: 10,000, or with a text
            agent 10.
        seed: Fixes the deals and the agents' draws. `None` draws one.

    Returns:
        The ranking, and the result of each match.

    Raises:
        InputError: An argument cannot be used, or an agent fails or returns an illegal move.
    """
    resolved = resolve_game(game)
    seed = seed_or_drawn(seed)
    count_deals(resolved, 1 if games is None else games)  # Before any agent is loaded.
    players = _entrants(resolved, agents)
    n_deals = count_deals(resolved, usual_games(games, 10_000, players))
    refuse_unless_fits(8 * n_deals * len(players) ** 2, "this tournament")
    names = [player.name for player in players]
    returns = {name: {name: np.zeros(n_deals)} for name in names}
    stalled = {name: dict.fromkeys(names, 0) for name in names}
    if resolved.n_seats == 1:
        alone = {
            player.name: play_match(resolved, player, None, n_deals, seed, index)
            for index, player in enumerate(players)
        }
        scores = {name: tally.returns for name, tally in alone.items()}
        for name in names:
            returns[name] = {other: scores[name] - scores[other] for other in names}
            stalled[name] = dict.fromkeys(names, alone[name].stalled)
    else:
        for name, opponent, by_deal, n_stalled in _play_matches(resolved, players, n_deals, seed):
            returns[name][opponent] = by_deal
            stalled[name][opponent] = n_stalled
        scores = {name: np.sum(list(returns[name].values()), 0) / (len(names) - 1) for name in names}
    ranking = _ranking(scores)
    order = [standing.agent for standing in ranking]
    return Tournament(
        game=resolved.name,
        seed=seed,
        games=n_deals * resolved.n_seats,
        ranking=ranking,
        matrix={name: {other: float(returns[name][other].mean()) for other in order} for name in order},
        ci95={name: {other: interval(returns[name][other]) for other in order} for name in order},
        stalled={name: {other: stalled[name][other] for other in order} for name in order},
        larger_views=larger_views(resolved, players),
        text_agents=text_counts(players),
    )
