"""Playing a match: one agent takes each seat in turn on equal deals, and one opponent fills the others."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState, bytes_per_game
from throwdown_env.core.engine.seating import Seating
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.settings import whole_number
from throwdown_env.text.agent import TextPlayer

MAX_GAMES = 100_000_000
GAMES_WITH_A_TEXT_AGENT = 10
_MOST_DEALS_AT_ONCE = 4096
_BYTES_AT_ONCE = 2**25


@dataclass
class Tally:
    by_seat: np.ndarray  # (seats, deals): the agent's returns
    games: int = 0
    wins: int = 0
    draws: int = 0
    stalled: int = 0
    points: float = 0
    random_moves: int | None = None  # of text agents
    opponent_returns: np.ndarray | None = None  # if they were asked for: as `returns`, over the opponent's seats

    @property
    def returns(self) -> np.ndarray:
        """For each deal, the mean over the seats."""
        return self.by_seat.mean(0)


def count_deals(game: Game, games: int) -> int:
    """Whole rotations, and at least the two that an interval needs."""
    return max(2, -(-whole_number("games", games, 1, MAX_GAMES) // game.n_seats))


def _text_players(players: Sequence[Player | None]) -> list[TextPlayer]:
    return [player for player in players if isinstance(player, TextPlayer)]


def usual_games(games: int | None, usual: int, players: Sequence[Player | None]) -> int:
    """A language model's calls are slow, and cost money."""
    if games is not None:
        return games
    return GAMES_WITH_A_TEXT_AGENT if _text_players(players) else usual


@contextmanager
def conversing(players: Sequence[Player | None]) -> Iterator[None]:
    """However the games end, text agents write their transcripts."""
    text_players = _text_players(players)
    try:
        for player in text_players:
            player.prints_progress = True
        yield
    finally:
        for player in text_players:
            player.stop()


def in_groups(seating: Seating, players: Sequence[Player | None], done: int, total: int) -> Iterator[np.ndarray]:
    """A batch's games: all at once, or with a text agent a few at a time, so that some end early. `done` of `total`."""
    games = seating.batch.all_games
    text_players = _text_players(players)
    at_once = max((player.games_at_once for player in text_players), default=len(games))
    task = " against ".join(player.name for player in players if player)
    for start in range(0, len(games), at_once):
        seating.progress = task, (done + start) / total
        for player in text_players:
            player.progress = seating.progress[1]
        yield games[start : start + at_once]


def text_counts(players: Sequence[Player | None]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = {}
    for player in _text_players(players):
        counts.setdefault(player.name, Counter()).update(player.counts)
    return {name: dict(each) for name, each in counts.items()}


def text_notes(counts: dict[str, dict[str, int]]) -> list[str]:
    return [
        f"{name}: {each['random_moves']:,} of its {each['moves']:,} moves were made at random, and "
        f"{each['invalid_replies']:,} of its {each['replies']:,} replies named no legal move."
        for name, each in counts.items()
    ]


def _random_moves(players: Sequence[Player]) -> int:
    return sum(each["random_moves"] for each in text_counts(players).values())


def rotations(
    game: Game, seated: Sequence[Player], n_deals: int, seed: int, match: int = 0, learner: Player | None = None
) -> Iterator[tuple[Seating, int, slice]]:
    """The deals in blocks, each once for every seat: a seating that will deal them, the seat, and their numbers."""
    at_once = max(1, min(_MOST_DEALS_AT_ONCE, _BYTES_AT_ONCE // bytes_per_game(game, 1)))
    for block, start in enumerate(range(0, n_deals, at_once)):
        batch = BatchState(game, min(at_once, n_deals - start))
        seating = Seating(batch, seated, learner=learner)
        seating.seed(seed, block, match)
        streams = batch.streams.copy()
        for seat in range(game.n_seats):
            batch.streams[:] = streams
            yield seating, seat, slice(start, start + batch.n_games)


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
    tally = Tally(np.zeros((game.n_seats, n_deals)))
    if with_opponent_returns:
        tally.opponent_returns = np.zeros(n_deals)
    random_before = _random_moves(players)
    for seating, seat, deals in rotations(game, players, n_deals, seed, match):
        with conversing(players):
            for games in in_groups(seating, players, tally.games, n_deals * game.n_seats):
                seating.deal(games, occupants=np.arange(game.n_seats) != seat)
        tally.by_seat[seat, deals] = seating.rewards[:, seat]
        if tally.opponent_returns is not None:
            others = np.delete(seating.rewards, seat, 1)
            tally.opponent_returns[deals] += others.mean(1, dtype=float) / game.n_seats
        _count(tally, seating.batch, seat)
    if text_counts(players):
        tally.random_moves = _random_moves(players) - random_before
    return tally


def _count(tally: Tally, batch: BatchState, seat: int) -> None:
    # Sums of fractions differ in their last bits.
    scores = batch.game.scores(batch.states).T.astype(float, "C").round(9)
    own, best_other = scores[seat], np.delete(scores, seat, 0).max(0, initial=-np.inf)
    tally.games += batch.n_games
    tally.wins += int((own > best_other).sum())
    tally.draws += int((own == best_other).sum())
    tally.stalled += int(batch.game.is_cut_short(batch.states).sum())
    tally.points += float(batch.points[:, seat].sum())


def larger_view(game: Game, player: Player) -> list[str]:
    """Name what the player is handed beyond the game's own view."""
    own = game.enlarging_flags
    return [name for name, is_on in player.observed.enlarging_flags.items() if is_on and not own[name]]


def larger_views(game: Game, players: list[Player]) -> dict[str, list[str]]:
    return {player.name: flags for player in players if (flags := larger_view(game, player))}


def larger_view_notes(larger: dict[str, list[str]]) -> list[str]:
    return [f"{name} was handed a larger view than the game's own: {', '.join(each)}." for name, each in larger.items()]
