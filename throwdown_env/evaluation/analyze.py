"""`analyze` tells how far an agent is from perfect play, and where it loses."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from throwdown_env.agents.agent import make_player
from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.core.engine.seeds import seed_or_drawn
from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game, solver_of, spec_of
from throwdown_env.errors import InputError
from throwdown_env.evaluation.caveats import larger_view_notes, larger_views, text_counts, text_notes
from throwdown_env.evaluation.matches import check_games, count_deals, games_to_play
from throwdown_env.evaluation.position import Position, position_of, small_number_text, small_share_text
from throwdown_env.evaluation.regret import play_for_regret
from throwdown_env.reports.page import PAGE, Heading, Reportable, Section, as_json, page
from throwdown_env.support.display import Block, Table, with_sign
from throwdown_env.support.statistics import Interval, interval

_USUAL_GAMES = 1000
_POSITIONS_PRINTED = 3


@dataclass(frozen=True)
class Analysis(Reportable):
    """An analysis gives an agent's regret, and where it comes from.

    A game's regret is the sum over the agent's decisions of the best action value minus its expected action value.

    Attributes:
        game: The GAME.
        agent: The agent's name.
        opponent: The opponent's name; `None` in a solo game.
        seed: The seed that repeats this result.
        games: How many were played.
        regret: The mean per game. Against `optimal`, or alone, it estimates perfect play's return minus the agent's.
        ci95: Its 95% interval, over deals. The upper end allows for mistakes too rare to have come up.
        decisions: The agent's moves per game.
        mistake_rate: The expected share of those that are worse than the best move by more than the oracle's tolerance.
        by_kind: The regret per game from each kind of mistake, the largest first. They sum to `regret`.
        mistakes_by_kind: The expected number of each kind per game.
        worst: The costliest positions, the worst first: up to three of each kind, and no two alike.
        mean_return: The agent's mean return in the same games.
        return_ci95: Student's 95% interval for that.
        stalled: Games that the stall rule ended.
        mean_turns: The mean length of a solo game, in turns. `None` with several seats.
        larger_views: The agents that were handed more than the game's own view, and what they got.
        text_agents: For each text agent, its `replies`, `invalid_replies`, `moves` and `random_moves`.
    """

    game: str
    agent: str
    opponent: str | None
    seed: int
    games: int
    regret: float
    ci95: Interval
    decisions: float
    mistake_rate: float
    by_kind: dict[str, float]
    mistakes_by_kind: dict[str, float]
    worst: list[Position]
    mean_return: float
    return_ci95: Interval
    stalled: int
    mean_turns: float | None
    larger_views: dict[str, list[str]]
    text_agents: dict[str, dict[str, int]] = field(default_factory=dict)

    _FILES = ("analysis.json", PAGE)
    _DRAWS_WITH = "PIL"

    def _title(self) -> str:
        against = f" against {self.opponent}" if self.opponent else ""
        return f"{self.agent} on {self.game}{against}"

    def _summary(self) -> Iterator[str]:
        """Yield the main figures, and what a reader must know about them."""
        regret = small_number_text(self.regret)
        low, high = map(small_number_text, self.ci95)
        yield f"Regret: {regret} a game (95% interval {low} to {high}; perfect play has 0)"
        yield f"Mistakes: {small_share_text(self.mistake_rate)} of its {self.decisions:.1f} moves a game"
        half_width = self.return_ci95[1] - self.mean_return
        yield f"Return: {with_sign(self.mean_return)} ±{half_width:.3f}"
        if self.stalled:
            yield f"The stall rule ended {self.stalled:,} of the games."

        if self.opponent not in (None, "optimal"):
            yield "Moves are priced as if perfect play followed, so here the regret is not the lost return."
        game = resolve_game(self.game)
        if game.has_private_information:
            yield f"With {game.secrets}, values are those against optimal, so no regret does not mean unexploitable."
        yield from larger_view_notes(self.larger_views)
        yield from text_notes(self.text_agents)

    def _kinds_table(self) -> Table:
        rows = []
        for kind, regret in self.by_kind.items():
            if regret:
                share = regret / self.regret
                times = self.mistakes_by_kind[kind]
                rows.append([kind, small_number_text(regret), f"{share:.0%}", small_number_text(times)])
        return Table(["kind of mistake", "regret", "share", "times a game"], rows, numbers=(1, 2, 3))

    def _positions_by_kind(self) -> dict[str, list[Position]]:
        """Group the costliest positions by their kind. The costliest kind comes first, as does its worst position."""
        grouped = {}
        for kind in self.by_kind:
            positions = [position for position in self.worst if position.kind == kind]
            if positions:
                grouped[kind] = positions
        return grouped

    def _blocks(self, width: int) -> Iterator[Block]:
        yield f"{self._title()}, {self.games:,} games"
        yield from self._summary()
        if self.regret:
            yield ""
            yield self._kinds_table()
        worst_of_each_kind = [positions[0] for positions in self._positions_by_kind().values()]
        for position in worst_of_each_kind[:_POSITIONS_PRINTED]:
            yield ""
            yield from position._blocks(width)

    def _sections(self) -> Iterator[Section]:
        """Yield the parts of the report's page."""
        yield from self._summary()
        yield (
            f"{self.games:,} games, seed {self.seed}. A decision's regret is the best action value minus the agent's "
            "expected action value, and a game's is the sum over the agent's decisions."
        )
        if self.regret:
            yield Heading("Where it loses")
            yield self._kinds_table()
        if self.worst:
            yield Heading("The costliest positions")
            yield "Each shows all that the agent had been shown, with its probabilities. The best moves are outlined."
        for kind, positions in self._positions_by_kind().items():
            yield Heading(kind.capitalize(), level=3)
            yield [position._image() for position in positions]

    def _contents(self) -> list[str]:
        return [as_json(self, format_version=1), page(f"Analysis: {self._title()}", self._sections())]


def analyze(
    game: str | Game,
    agent: AgentLike,
    opponent: AgentLike | None = "optimal",
    games: int | None = None,
    seed: int | None = 0,
) -> Analysis:
    """Play an agent, with seats rotating over equal deals, and price each of its decisions with the oracle.

    Args:
        game: A GAME that `solve` takes.
        agent: Any AGENT. It may have a hidden state, and may return its draw in place of its probabilities. A
            mixture's decisions are those of the member that it drew, so its regret is the weighted mean of theirs.
        opponent: The AGENT that fills the other seat. A solo game takes none.
        games: Rounded up to whole rotations of the seats, at least two. Default: 1,000, or with a text agent 10.
        seed: Fixes the deals and the agents' draws. None draws one.

    Returns:
        The regret, where it comes from, and the costliest positions.

    Raises:
        InputError: The game has more than two seats or is too large to solve exactly, an argument cannot be used, or
            an agent fails.
    """
    game = resolve_game(game)
    seed = seed_or_drawn(seed)
    check_games(games)
    spec_of(game).require("solver", "scene")
    is_solo = game.n_seats == 1
    if is_solo and opponent not in (None, "optimal"):
        raise InputError(f"{game.name} has one seat, so it takes no opponent")
    if opponent is None:
        opponent = "optimal"

    player = make_player(agent, game)
    other_player = None if is_solo else make_player(opponent, game)
    players = [player, other_player]
    n_deals = count_deals(game, games_to_play(games, _USUAL_GAMES, players))
    oracle = solver_of(game).oracle()
    tally = play_for_regret(game, oracle, player, other_player, n_deals, seed)

    kinds = oracle.mistake_kinds
    regret_per_game = (tally.regret_by_kind / tally.games).tolist()
    mistakes_per_game = (tally.mistakes_by_kind / tally.games).tolist()
    costliest_first = sorted(range(len(kinds)), key=lambda index: -regret_per_game[index])
    mean_return = float(tally.returns.mean())
    return Analysis(
        game=game.name,
        agent=player.name,
        opponent=other_player.name if other_player else None,
        seed=seed,
        games=tally.games,
        regret=float(tally.regrets.mean()),
        ci95=tally.ci95,
        decisions=tally.decisions / tally.games,
        mistake_rate=float(tally.mistakes_by_kind.sum()) / max(tally.decisions, 1),
        by_kind={kinds[index]: regret_per_game[index] for index in costliest_first},
        mistakes_by_kind={kinds[index]: mistakes_per_game[index] for index in costliest_first},
        worst=[position_of(game, decision, kinds) for decision in tally.costliest],
        mean_return=mean_return,
        return_ci95=interval(tally.returns),
        stalled=tally.stalled,
        mean_turns=game.mean_turns(tally.points / tally.games, mean_return),
        larger_views=larger_views(game, players),
        text_agents=text_counts(players),
    )
