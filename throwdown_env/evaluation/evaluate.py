"""`evaluate` tells how an agent does against each of some opponents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.agent_like import AgentLike, OneOrMoreAgents, listed_agents
from throwdown_env.core.engine.seeds import seed_or_drawn
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.errors import InputError
from throwdown_env.evaluation.caveats import larger_view_notes, larger_views, text_counts, text_notes
from throwdown_env.evaluation.exploit import known_optimum
from throwdown_env.evaluation.matches import (
    GAMES_IN_A_MATCH,
    Players,
    Tally,
    check_games,
    count_deals,
    games_to_play,
    play_match,
)
from throwdown_env.support.display import Block, Result, Table, with_sign
from throwdown_env.support.statistics import Interval, interval


@dataclass(frozen=True)
class Score:
    """A score holds an agent's results over rotated seats.

    Attributes:
        mean_return: The agent's mean return in a game.
        ci95: Student's 95% confidence interval for it, as (low, high). Each deal is one sample.
        games: How many games were played.
        wins: Games in which it alone had most points, or in `matchup` and `sealed` a return above 0. `None` in a solo
            game, as are `draws` and `losses`.
        draws: Games in which it shared first place.
        losses: The other games.
        stalled: Games that the stall rule ended. They count as the score stood.
        mean_turns: The mean length of a solo game, in turns. `None` with several seats.
        optimum: The exact return of the best response, or of perfect solo play. `None` where it is not known.
        random_moves: The moves that were made at random for text agents, on either side. `None` if none took part.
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

    def _share_text(self, count: int | None) -> str | None:
        return None if count is None else f"{count / self.games:.1%}"

    def _cells(self, label: str | None) -> dict[str, str | None]:
        """Return its row of the table, by column. A cell is `None` where there is nothing to show."""
        half_width = self.ci95[1] - self.mean_return
        return {
            "opponent": label,
            "return": with_sign(self.mean_return),
            "95% CI": f"±{half_width:.3f}",
            "optimum": None if self.optimum is None else with_sign(self.optimum),
            "turns": None if self.mean_turns is None else f"{self.mean_turns:.3f}",
            "wins": self._share_text(self.wins),
            "draws": self._share_text(self.draws),
            "losses": self._share_text(self.losses),
            "stalled": f"{self.stalled:,}" if self.stalled else None,
            "random moves": None if self.random_moves is None else f"{self.random_moves:,}",
        }


@dataclass(frozen=True)
class Match(Score):
    """A match is an agent's `Score` against one opponent.

    Attributes:
        opponent: Its name; `None` in a solo game.
    """

    opponent: str | None


@dataclass(frozen=True)
class Evaluation(Score, Result):
    """`evaluate` returns this. It has the fields of `Score`, pooled over the matches with equal weight.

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

    def _table(self) -> Table:
        """Make the table of the matches, without the columns that would be empty."""
        all_cells = [match._cells(match.opponent) for match in self.by_opponent]
        if len(self.by_opponent) > 1:
            all_cells.append(self._cells("all"))

        header = []
        for title in all_cells[0]:
            if any(cells[title] is not None for cells in all_cells):
                header.append(title)
        rows = []
        for cells in all_cells:
            rows.append([cells[title] or "-" for title in header])
        numbers = [column for column, title in enumerate(header) if title != "opponent"]
        return Table(header, rows, numbers)

    def _blocks(self, width: int) -> Iterator[Block]:
        first_match = self.by_opponent[0]
        unit = "games a match" if len(self.by_opponent) > 1 else "games"
        yield f"{self.agent} on {self.game}, {first_match.games:,} {unit}"
        table = self._table()
        yield table
        if "optimum" in table.header and first_match.opponent:
            yield "The optimum is the exact return of the best response to that one opponent."
        yield from larger_view_notes(self.larger_views)
        yield from text_notes(self.text_agents)


class PlayedMatch(NamedTuple):
    """This holds the raw results against one opponent, from which `summarize` makes a `Match`."""

    opponent: Player | None  # `None` in a solo game
    tally: Tally
    optimum: float | None  # `None` if it is not known


def _pooled_score(game: Game, matches: Sequence[PlayedMatch]) -> Score:
    """Pool matches on the same deals, with equal weight."""
    tallies = [match.tally for match in matches]
    returns_by_deal = np.mean([tally.returns for tally in tallies], axis=0)
    mean_return = float(returns_by_deal.mean())
    games = sum(tally.games for tally in tallies)
    wins = sum(tally.wins for tally in tallies)
    draws = sum(tally.draws for tally in tallies)
    points = sum(tally.points for tally in tallies)
    random_moves = [tally.random_moves for tally in tallies if tally.random_moves is not None]

    optimums = [match.optimum for match in matches if match.optimum is not None]
    knows_all_optimums = len(optimums) == len(matches)
    is_solo = game.n_seats == 1
    return Score(
        mean_return=mean_return,
        ci95=interval(returns_by_deal),
        games=games,
        wins=None if is_solo else wins,
        draws=None if is_solo else draws,
        losses=None if is_solo else games - wins - draws,
        stalled=sum(tally.stalled for tally in tallies),
        mean_turns=game.mean_turns(points / games, mean_return),
        optimum=sum(optimums) / len(optimums) if knows_all_optimums else None,
        random_moves=sum(random_moves) if random_moves else None,
    )


def summarize(game: Game, player: Player, matches: Sequence[PlayedMatch], seed: int) -> Evaluation:
    """Return the figures of each of the player's matches, and of all together."""
    by_opponent = []
    for match in matches:
        score = _pooled_score(game, [match])
        opponent_name = match.opponent.name if match.opponent else None
        by_opponent.append(Match(**vars(score), opponent=opponent_name))

    overall_score = _pooled_score(game, matches)
    opponents = [match.opponent for match in matches]
    return Evaluation(
        **vars(overall_score),
        game=game.name,
        agent=player.name,
        seed=seed,
        by_opponent=by_opponent,
        larger_views=larger_views(game, [player, *opponents]),
        text_agents=text_counts([player, *opponents]),
    )


def _opponent_of_each_match(game: Game, agents: Sequence[AgentLike]) -> Players:
    """Make these opponents, or else the usual ones. A solo game has one match, against `None`."""
    if game.n_seats == 1:
        return [None]
    if not agents:
        agents = spec_of(game).usual_agents
    return [make_player(agent, game) for agent in agents]


def evaluate(
    game: str | Game,
    agent: AgentLike,
    opponents: OneOrMoreAgents | None = None,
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
        games: Games in each match, rounded up to whole rotations of the seats, at least two. Default: 10,000, or with
            a text agent 10.
        seed: Fixes the deals and the agents' draws. `None` draws one.
        optimum: False skips computing the exact optimum.

    Returns:
        The figures of each match, and of all together.

    Raises:
        InputError: An argument cannot be used, or an agent fails or returns an illegal move.
    """
    game = resolve_game(game)
    seed = seed_or_drawn(seed)
    check_games(games)
    named_opponents = [] if opponents is None else listed_agents(opponents)
    if game.n_seats == 1 and named_opponents:
        raise InputError(f"{game.name} has one seat, so it takes no opponent")

    player = make_player(agent, game)
    opponent_players = _opponent_of_each_match(game, named_opponents)
    n_deals = count_deals(game, games_to_play(games, GAMES_IN_A_MATCH, [player, *opponent_players]))
    matches = []
    for index, opponent in enumerate(opponent_players):
        tally = play_match(game, player, opponent, n_deals, seed, index)
        best_return = known_optimum(game, opponent) if optimum else None
        matches.append(PlayedMatch(opponent, tally, best_return))
    return summarize(game, player, matches, seed)
