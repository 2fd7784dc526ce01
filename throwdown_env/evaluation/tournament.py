"""`tournament` plays a round robin, with the same deals in every match, and ranks the agents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.agent_like import AgentLike, OneOrMoreAgents
from throwdown_env.core.engine.seeds import seed_or_drawn
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.errors import InputError
from throwdown_env.evaluation.caveats import larger_view_notes, larger_views, text_counts, text_notes
from throwdown_env.evaluation.matches import GAMES_IN_A_MATCH, check_games, count_deals, games_to_play, play_match
from throwdown_env.reports.page import PAGE, Heading, Image, Reportable, Section, as_json, page
from throwdown_env.reports.plots import heat_map
from throwdown_env.support.display import Block, Table, as_csv, with_sign
from throwdown_env.support.ram import refuse_unless_fits
from throwdown_env.support.statistics import Interval, interval

MAX_AGENTS = 64
_BYTES_PER_RETURN = 8

# Widths in the printed matrix, in characters.
_ROOM_FOR_LETTERS = 4
_ROOM_FOR_NAMES = 24
_ROOM_BETWEEN_COLUMNS = 2


def _letter(index: int) -> str:
    """Return the short label of an agent in the printed matrix: A to Z, and after that its number."""
    return ascii_uppercase[index] if index < len(ascii_uppercase) else str(index + 1)


@dataclass(frozen=True)
class Standing:
    """A standing is one agent's place in a tournament.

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
    """`tournament` returns this: the ranking, and the result of each match.

    Attributes:
        game: The GAME.
        seed: The seed that repeats this result.
        games: The games in each match.
        ranking: A standing for each agent, best first.
        matrix: `matrix[a][b]` is the mean return of `a` when `b` fills the other seats. In a solo game, it is
            the return of `a` minus that of `b`. No agent plays itself: `matrix[a][a]` is just 0.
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

    _FILES = ("ranking.csv", "matches.csv", "tournament.json", PAGE)

    def _is_solo(self) -> bool:
        return resolve_game(self.game).n_seats == 1

    def _ranking_table(self) -> Table:
        rows = []
        for standing in self.ranking:
            half_width = standing.ci95[1] - standing.mean_return
            level_with = ", ".join(standing.level_with) or "-"
            rows.append(
                [standing.rank, standing.agent, with_sign(standing.mean_return), f"±{half_width:.3f}", level_with]
            )
        return Table(["rank", "agent", "return", "95% CI", "cannot be told apart from"], rows, numbers=(0, 2, 3))

    def _matrix_cell(self, agent: str, opponent: str) -> str:
        return "" if agent == opponent else with_sign(self.matrix[agent][opponent])

    def _columns_that_fit(self, width: int) -> int:
        """Return how many of the matrix's columns fit beside the names."""
        longest_name = max(len(name) for name in self.matrix)
        longest_cell = max(len(self._matrix_cell(*pair)) for pair in permutations(self.matrix, 2))
        room = width - _ROOM_FOR_LETTERS - min(_ROOM_FOR_NAMES, longest_name)
        return max(1, room // (longest_cell + _ROOM_BETWEEN_COLUMNS))

    def _matrix_blocks(self, width: int) -> Iterator[Block]:
        """Yield the matrix, split into as many tables as it takes to print no number cut off."""
        names = list(self.matrix)
        letters = {name: _letter(index) for index, name in enumerate(names)}
        n_columns = self._columns_that_fit(width)
        for start in range(0, len(names), n_columns):
            if start > 0:
                yield ""
            opponents = names[start : start + n_columns]
            header = ["", ""] + [letters[opponent] for opponent in opponents]
            rows = []
            for name in names:
                cells = [self._matrix_cell(name, opponent) for opponent in opponents]
                rows.append([letters[name], name, *cells])
            yield Table(header, rows, numbers=[0, *range(2, len(header))])

    def _blocks(self, width: int) -> Iterator[Block]:
        yield f"{self.game}, {self.games:,} games a match"
        yield self._ranking_table()
        if self._is_solo():
            yield "\nThe row's lead over the column"
        else:
            yield "\nThe row's mean return against the column"
        yield from self._matrix_blocks(width)
        yield from larger_view_notes(self.larger_views)
        yield from text_notes(self.text_agents)
        if any(any(counts.values()) for counts in self.stalled.values()):
            yield "The stall rule ended some games; the field `stalled` counts them, as do --json and --out."

    def _ranking_csv(self) -> str:
        rows: list[list[object]] = []
        for standing in self.ranking:
            low, high = standing.ci95
            level_with = " | ".join(standing.level_with)
            rows.append([standing.rank, standing.agent, standing.mean_return, low, high, level_with])
        return as_csv(["rank", "agent", "mean_return", "ci95_low", "ci95_high", "level_with"], rows)

    def _matches_csv(self) -> str:
        rows: list[list[object]] = []
        for agent, opponent in permutations(self.matrix, 2):
            mean_return = self.matrix[agent][opponent]
            low, high = self.ci95[agent][opponent]
            rows.append([agent, opponent, mean_return, low, high, self.games, self.stalled[agent][opponent]])
        return as_csv(["agent", "opponent", "mean_return", "ci95_low", "ci95_high", "games", "stalled"], rows)

    def _matches_table(self) -> Table:
        rows = []
        for agent, opponent in permutations(self.matrix, 2):
            mean_return = with_sign(self.matrix[agent][opponent])
            low, high = map(with_sign, self.ci95[agent][opponent])
            rows.append([agent, opponent, mean_return, f"{low} to {high}", self.stalled[agent][opponent]])
        return Table(["agent", "opponent", "mean return", "95% interval", "stalled games"], rows, numbers=(2, 3, 4))

    def _sections(self) -> list[Section]:
        """Return the parts of the report's page."""
        introduction = (
            f"{self.games:,} games a match, seed {self.seed}. "
            "Seats rotate over equal deals, and intervals are over deals."
        )
        if self._is_solo():
            introduction += " A match shows the difference between two agents' returns."
        return [
            introduction,
            Heading("Ranking"),
            self._ranking_table(),
            *larger_view_notes(self.larger_views),
            *text_notes(self.text_agents),
            Heading("Matches"),
            Image(heat_map(self.matrix), "Heat map of the table below"),
            self._matches_table(),
        ]

    def _contents(self) -> list[str]:
        return [
            self._ranking_csv(),
            self._matches_csv(),
            as_json(self, format_version=1),
            page(f"Tournament: {self.game}", self._sections()),
        ]


class _Outcomes(NamedTuple):
    """These are the outcomes of all matches, by agent. Each array has a number for each deal."""

    mean_returns: dict[str, np.ndarray]  # over all of the agent's opponents
    matrix: dict[str, dict[str, np.ndarray]]  # and then by opponent, as in `Tournament.matrix`
    stalled: dict[str, dict[str, int]]


def _unique_name(name: str, taken: set[str]) -> str:
    """Return the first of `name`, `name #2`, `name #3` and so on that is not taken."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name} #{number}"
    return candidate


def _make_players(game: Game, agents: OneOrMoreAgents | Mapping[str, AgentLike] | None) -> list[Player]:
    """Make a player for each of a list or a dict of AGENTs, or for each usual one. No two get the same name."""
    entrants: Sequence[AgentLike]
    if isinstance(agents, Mapping):
        entrants = list(agents.values())
    elif isinstance(agents, Sequence) and not isinstance(agents, str):
        entrants = agents
    elif agents is None:
        entrants = []
    else:
        entrants = [agents]
    if not entrants:
        entrants = spec_of(game).usual_agents
    if not 2 <= len(entrants) <= MAX_AGENTS:
        raise InputError(f"a tournament takes 2 to {MAX_AGENTS} agents, not {len(entrants)}")

    players = [make_player(entrant, game) for entrant in entrants]
    if agents and isinstance(agents, Mapping):
        for player, label in zip(players, agents, strict=True):
            player.name = str(label)
    taken: set[str] = set()
    for player in players:
        player.name = _unique_name(player.name, taken)
        taken.add(player.name)
    return players


def _play_alone(game: Game, players: list[Player], n_deals: int, seed: int) -> _Outcomes:
    """Let each player play a solo game's deals. Against another, it scores the difference of their returns."""
    names = [player.name for player in players]
    returns = {}
    stalled = {}
    for match, player in enumerate(players):
        tally = play_match(game, player, None, n_deals, seed, match)
        returns[player.name] = tally.returns
        stalled[player.name] = dict.fromkeys(names, tally.stalled)

    leads = {}
    for name in names:
        leads[name] = {other: returns[name] - returns[other] for other in names}
    return _Outcomes(returns, leads, stalled)


def _play_round_robin(game: Game, players: list[Player], n_deals: int, seed: int) -> _Outcomes:
    """Let each player play against each other one. With two seats, one match gives the returns of both."""
    names = [player.name for player in players]
    returns = {name: {name: np.zeros(n_deals)} for name in names}  # The diagonal is not played, and stays 0.
    stalled = {name: dict.fromkeys(names, 0) for name in names}
    has_two_seats = game.n_seats == 2
    for match, (player, opponent) in enumerate(permutations(players, 2)):
        if opponent.name in returns[player.name]:  # They have met with their roles exchanged.
            continue
        tally = play_match(game, player, opponent, n_deals, seed, match, with_opponent_returns=has_two_seats)
        returns[player.name][opponent.name] = tally.returns
        stalled[player.name][opponent.name] = tally.stalled
        if tally.opponent_returns is not None:  # The two sides' returns need not sum to zero.
            returns[opponent.name][player.name] = tally.opponent_returns
            stalled[opponent.name][player.name] = tally.stalled

    n_opponents = len(players) - 1
    mean_returns = {}
    for name, by_opponent in returns.items():
        mean_returns[name] = np.sum(list(by_opponent.values()), axis=0) / n_opponents
    return _Outcomes(mean_returns, returns, stalled)


def _rank(returns: dict[str, np.ndarray]) -> list[Standing]:
    """Rank agents by their returns. Two are told apart if the interval of their difference by deal leaves out zero."""
    best_first = sorted(returns, key=lambda name: -returns[name].mean())
    ranking = []
    for name in best_first:
        n_better = 0
        level_with = []
        for other in best_first:
            if other == name:
                continue
            low, high = interval(returns[other] - returns[name])
            if low > 0:
                n_better += 1
            elif low <= 0 <= high:
                level_with.append(other)
        ranking.append(Standing(1 + n_better, name, float(returns[name].mean()), interval(returns[name]), level_with))
    return ranking


def tournament(
    game: str | Game,
    agents: Sequence[AgentLike] | Mapping[str, AgentLike] | None = None,
    *,
    games: int | None = None,
    seed: int | None = 0,
) -> Tournament:
    """Play a round robin, with the same deals in every match, and rank the agents.

    Args:
        game: A GAME.
        agents: 2 to 64 AGENTs, as a list or as a dict by name. Default: the handcrafted agents.
        games: Games in each match, rounded up to whole rotations of the seats, at least two. Default: 10,000, or with
            a text agent 10.
        seed: Fixes the deals and the agents' draws. `None` draws one.

    Returns:
        The ranking, and the result of each match.

    Raises:
        InputError: An argument cannot be used, or an agent fails or returns an illegal move.
    """
    game = resolve_game(game)
    seed = seed_or_drawn(seed)
    check_games(games)
    players = _make_players(game, agents)
    n_deals = count_deals(game, games_to_play(games, GAMES_IN_A_MATCH, players))
    refuse_unless_fits(_BYTES_PER_RETURN * n_deals * len(players) ** 2, "this tournament")

    if game.n_seats == 1:
        outcomes = _play_alone(game, players, n_deals, seed)
    else:
        outcomes = _play_round_robin(game, players, n_deals, seed)
    ranking = _rank(outcomes.mean_returns)

    best_first = [standing.agent for standing in ranking]
    matrix = {}
    ci95 = {}
    stalled = {}
    for name in best_first:
        returns_against = outcomes.matrix[name]
        matrix[name] = {other: float(returns_against[other].mean()) for other in best_first}
        ci95[name] = {other: interval(returns_against[other]) for other in best_first}
        stalled[name] = {other: outcomes.stalled[name][other] for other in best_first}
    return Tournament(
        game=game.name,
        seed=seed,
        games=n_deals * game.n_seats,
        ranking=ranking,
        matrix=matrix,
        ci95=ci95,
        stalled=stalled,
        larger_views=larger_views(game, players),
        text_agents=text_counts(players),
    )
