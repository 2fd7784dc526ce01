"""Playing a match: one agent takes each seat in turn on equal deals, and one opponent fills the others."""

from dataclasses import dataclass

import numpy as np

from throwdown_env.agents.player import Player
from throwdown_env.engine.opponents import play_out
from throwdown_env.engine.seeds import Purpose, streams
from throwdown_env.engine.table import Table, bytes_per_game
from throwdown_env.games.base import Game
from throwdown_env.games.values import whole_number
from throwdown_env.progress import report

MAX_GAMES = 100_000_000
_MOST_DEALS_AT_ONCE = 4096
_BYTES_AT_ONCE = 2**25


@dataclass
class Tally:
    returns: np.ndarray  # the agent's mean over its seats, for each deal
    games: int = 0
    wins: int = 0
    draws: int = 0
    stalled: int = 0
    points: int = 0


class _ReportingTable(Table):
    """It reports at every move, since on a large board a single game takes long."""

    progress = ("", 0.0)

    def play(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        super().play(games, actions, rewards)
        report(*self.progress)


def count_deals(game: Game, games: int) -> int:
    """Whole rotations, and at least the two that an interval needs."""
    return max(2, -(-whole_number("games", games, 1, MAX_GAMES) // game.n_seats))


def play_match(game: Game, agent: Player, opponent: Player | None, n_deals: int, seed: int, match: int) -> Tally:
    """All matches with one seed share their deals. The agents' draws also depend on the number `match`."""
    players = [agent] if opponent is None else [agent, opponent]
    for index, player in enumerate(players):
        player.stream = streams(seed, 1, Purpose.AGENTS, 2 * match + index)
    at_once = max(1, min(_MOST_DEALS_AT_ONCE, _BYTES_AT_ONCE // bytes_per_game(game, 1)))
    tally = Tally(np.zeros(n_deals))
    task = agent.name + (f" against {opponent.name}" if opponent else "")
    for block, start in enumerate(range(0, n_deals, at_once)):
        table = _ReportingTable(game, min(at_once, n_deals - start))
        deals = streams(seed, table.n_games, Purpose.DEALS, block)
        for seat in range(game.n_seats):
            table.progress = task, tally.games / (n_deals * game.n_seats)
            table.streams = deals.copy()
            table.deal(table.all_games)
            seating = np.ones((table.n_games, game.n_seats), np.int64)
            seating[:, seat] = 0
            for player in players:
                player.sit(seating.size)
            rewards = np.zeros(seating.shape)
            play_out(table, players, seating, table.all_games, rewards)
            tally.returns[start : start + table.n_games] += rewards[:, seat] / game.n_seats
            _count(tally, table, seat)
    return tally


def _count(tally: Tally, table: Table, seat: int) -> None:
    points = np.ascontiguousarray(table.points.T, np.int64)
    own, best_other = points[seat], np.delete(points, seat, 0).max(0, initial=-1)
    tally.games += table.n_games
    tally.wins += int((own > best_other).sum())
    tally.draws += int((own == best_other).sum())
    tally.stalled += int(table.game.stalled(table.states).sum())
    tally.points += int(own.sum())


def larger_views(game: Game, players: list[Player]) -> dict[str, list[str]]:
    """The agents that are handed more than the game's own view, and what they get."""
    extras = {
        player.name: [name for name, flag in player.sees.view_flags.items() if flag > getattr(game, name)]
        for player in players
    }
    return {name: flags for name, flags in extras.items() if flags}
