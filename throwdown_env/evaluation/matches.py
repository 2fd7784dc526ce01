"""This module plays a match: one agent takes each seat in turn on equal deals, and one opponent fills the others."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState, bytes_per_game
from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.settings import whole_number
from throwdown_env.text.agent import TextPlayer

MAX_GAMES = 100_000_000
GAMES_IN_A_MATCH = 10_000
GAMES_WITH_A_TEXT_AGENT = 10  # A language model's calls are slow, and cost money.
_FEWEST_DEALS = 2  # An interval needs so many.
_MOST_DEALS_AT_ONCE = 4096
_BYTES_AT_ONCE = 2**25

Players = Sequence[Player | None]  # `None` stands for the opponent that a solo game lacks.


@dataclass
class Tally:
    """A tally holds an agent's results in one match.

    Attributes:
        by_seat: Its returns, as (seats, deals).
        games: How many were played.
        wins: Games in which it alone had the highest score.
        draws: Games in which it shared the highest score.
        stalled: Games that the stall rule ended.
        points: Its points in all games together.
        random_moves: The moves that were made at random for text agents. `None` if none took part.
        opponent_returns: For each deal, the mean over the opponent's seats. `None` unless they were asked for.
    """

    by_seat: np.ndarray
    games: int = 0
    wins: int = 0
    draws: int = 0
    stalled: int = 0
    points: float = 0
    random_moves: int | None = None
    opponent_returns: np.ndarray | None = None

    @property
    def returns(self) -> np.ndarray:
        """Return the agent's return on each deal, as the mean over the seats."""
        return self.by_seat.mean(axis=0)

    def count_outcomes(self, batch: BatchState, seat: int) -> None:
        """Count a batch of finished games, in which the agent had this seat."""
        scores = batch.game.scores(batch.states).T.astype(float, order="C")  # (seats, games)
        scores = scores.round(9)  # Sums of fractions differ in their last bits.
        agent_scores = scores[seat]
        best_other_scores = np.delete(scores, seat, axis=0).max(axis=0, initial=-np.inf)
        self.games += batch.n_games
        self.wins += int((agent_scores > best_other_scores).sum())
        self.draws += int((agent_scores == best_other_scores).sum())
        self.stalled += int(batch.game.is_cut_short(batch.states).sum())
        self.points += float(batch.points[:, seat].sum())


class Round(NamedTuple):
    """In a round, the agent plays one block of deals from one seat."""

    seating: Seating  # Its batch has a game for each of the deals, and is about to deal them.
    seat: int
    deals: slice  # their numbers in the match


def check_games(games: int | None) -> None:
    """Refuse a number of games that cannot be played. Call it before any agent is loaded, which may be slow."""
    if games is not None:
        whole_number("games", games, 1, MAX_GAMES)


def count_deals(game: Game, games: int) -> int:
    """Return how many deals give at least this many games, if each is played once from every seat."""
    games = whole_number("games", games, 1, MAX_GAMES)
    return max(_FEWEST_DEALS, math.ceil(games / game.n_seats))


def games_to_play(asked: int | None, usual: int, players: Players) -> int:
    """Return the number of games that was asked for. By default it is the `usual` one, or with a text agent a few."""
    if asked is not None:
        return asked
    if text_players_among(players):
        return GAMES_WITH_A_TEXT_AGENT
    return usual


def rounds(
    game: Game, seated: Sequence[Player], n_deals: int, seed: int, match: int = 0, learner: Player | None = None
) -> Iterator[Round]:
    """Cut the deals into blocks that fit in memory, and yield each block once for every seat.

    The engine moves the `seated` players. The caller makes the moves of the `learner`, if there is one.
    The deals follow from `seed` alone, and the agents' draws also from the number `match`.
    """
    deals_that_fit = _BYTES_AT_ONCE // bytes_per_game(game, 1)
    block_size = max(1, min(_MOST_DEALS_AT_ONCE, deals_that_fit))
    for block, start in enumerate(range(0, n_deals, block_size)):
        stop = min(start + block_size, n_deals)
        batch = BatchState(game, stop - start)
        seating = Seating(batch, seated, learner=learner)
        seating.seed(seed, block, match)
        streams_before_dealing = batch.streams.copy()
        for seat in range(game.n_seats):
            batch.streams[:] = streams_before_dealing  # Every seat gets the same deals. The agents' draws go on.
            yield Round(seating, seat, slice(start, stop))


def in_groups(seating: Seating, players: Players, games_done: int, games_in_all: int) -> Iterator[np.ndarray]:
    """Yield the indices of a round's games, in groups that are played together. Keep the match's progress up to date.

    Usually all are one group. With a text agent they come a few at a time, so that a match that is interrupted has
    finished some games.
    """
    games = seating.batch.all_games
    text_players = text_players_among(players)
    group_size = max((player.games_at_once for player in text_players), default=len(games))
    description = " against ".join(player.name for player in players if player)
    for start in range(0, len(games), group_size):
        share_done = (games_done + start) / games_in_all
        seating.progress = (description, share_done)
        for player in text_players:
            player.progress = share_done
        yield games[start : start + group_size]


@contextmanager
def conversing(players: Players) -> Iterator[None]:
    """Let text agents print their progress in this block. However it ends, they then write their transcripts."""
    text_players = text_players_among(players)
    try:
        for player in text_players:
            player.prints_progress = True
        yield
    finally:
        for player in text_players:
            player.stop()


def play_match(
    game: Game,
    agent: Player,
    opponent: Player | None,
    n_deals: int,
    seed: int,
    match: int,
    with_opponent_returns: bool = False,
) -> Tally:
    """Play the agent in each seat of each deal.

    All matches with one seed share their deals. The agents' draws also depend on the number `match`.
    """
    players = [agent] if opponent is None else [agent, opponent]
    tally = Tally(by_seat=np.zeros((game.n_seats, n_deals)))
    if with_opponent_returns:
        tally.opponent_returns = np.zeros(n_deals)
    earlier_random_moves = _count_random_moves(players)

    for seating, seat, deals in rounds(game, players, n_deals, seed, match):
        occupants = np.where(np.arange(game.n_seats) == seat, 0, 1)  # for each seat, an index into `players`
        with conversing(players):
            for group in in_groups(seating, players, tally.games, n_deals * game.n_seats):
                seating.deal(group, occupants=occupants)  # No seat is a learner's, so this plays them to their end.
        tally.by_seat[seat, deals] = seating.rewards[:, seat]  # They are summed since each game's deal.
        if tally.opponent_returns is not None:
            other_seats_returns = np.delete(seating.rewards, seat, axis=1)
            tally.opponent_returns[deals] += other_seats_returns.mean(axis=1, dtype=float) / game.n_seats
        tally.count_outcomes(seating.batch, seat)

    if text_players_among(players):
        tally.random_moves = _count_random_moves(players) - earlier_random_moves
    return tally


def text_players_among(players: Players) -> list[TextPlayer]:
    return [player for player in players if isinstance(player, TextPlayer)]


def _count_random_moves(players: Players) -> int:
    return sum(player.counts["random_moves"] for player in text_players_among(players))
