"""How far an agent is from perfect play, and where it loses."""

import io
from collections.abc import Iterator
from dataclasses import InitVar, dataclass, field
from typing import Any

import numpy as np

from throwdown_env.agents.agent import make_player
from throwdown_env.core.engine.seeds import seed_or_drawn
from throwdown_env.core.engine.states import States
from throwdown_env.core.game import MOVER, Game
from throwdown_env.core.registry import resolve_game, solver_of, spec_of
from throwdown_env.core.scene import Notes, Scene
from throwdown_env.core.solving import regrets
from throwdown_env.errors import InputError
from throwdown_env.evaluation.matches import (
    count_deals,
    larger_view_notes,
    larger_views,
    text_counts,
    text_notes,
    usual_games,
)
from throwdown_env.evaluation.regret import Decision, play_for_regret
from throwdown_env.reports.page import PAGE, Heading, Image, Reportable, Section, as_json, page
from throwdown_env.support.display import Block, Preformatted, Result, Table, signed
from throwdown_env.support.statistics import Interval, interval

_POSITIONS_PRINTED = 3
_MOST_MOVES_NAMED = 3
_FRAME_WIDTH = 80


def _figure(value: float) -> str:
    """Regrets near perfect play are tiny, and must not read as 0."""
    return f"{value:.4f}" if value >= 0.001 else f"{value:.2g}"


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else f"{100 * share:.2g}%"


def _scene(states: States) -> Scene:
    """With all that the mover has been shown, as the values are."""
    game = states._game
    row = states._rows[0]
    return spec_of(game).scene(game.largest_view, row, int(row[MOVER])).cleared()


@dataclass(frozen=True)
class Position(Result):
    """One costly decision.

    Attributes:
        regret: The best action value, minus the policy's expected one.
        kind: The kind of mistake.
        seat: The agent's.
        action: The action that adds most to the regret.
        move: Its name, as in `throwdown play`.
        better_actions: The best actions.
        better_move: The name of the first of them.
        probabilities: The agent's, for each action. For a mixture, those of the member that played.
        action_values: The oracle's, and `None` where masked.
        frame: The position as text, with the agent's probabilities and the best moves marked.
        state: The position as one row of `States`, for `set_state`. `--json` leaves it out.
    """

    regret: float
    kind: str
    seat: int
    action: int
    move: str
    better_actions: list[int]
    better_move: str
    probabilities: list[float]
    action_values: list[float | None]
    frame: str
    state: InitVar[States]

    def __post_init__(self, state: States) -> None:
        vars(self)["state"] = state

    def _drawing(self) -> tuple[Scene, Notes]:
        return _scene(vars(self)["state"]), Notes(probabilities=self.probabilities, best=frozenset(self.better_actions))

    def _cost(self) -> str:
        return f"Regret {_figure(self.regret)}"

    def _advice(self) -> str:
        scene, _ = self._drawing()
        names = list(dict.fromkeys(scene.move_name(each) for each in self.better_actions))
        if len(names) > _MOST_MOVES_NAMED:
            names[_MOST_MOVES_NAMED - 1 :] = [f"{len(names) - _MOST_MOVES_NAMED + 1} more"]
        played, best = (signed(self.action_values[each] or 0) for each in (self.action, self.better_actions[0]))
        return (
            f"It plays {self.move} with probability {_percent(self.probabilities[self.action])}, worth {played}. "
            f"Better: {' or '.join(names)}, worth {best}."
        )

    def _blocks(self, width: int) -> list[Block]:
        return [f"{self._cost()}: {self.kind}", self._advice(), "", Preformatted(self.frame)]

    def _image(self) -> Image:
        scene, notes = self._drawing()
        spec_of(scene.game).paint(scene, notes).image.save(png := io.BytesIO(), "png")
        return Image(png.getvalue(), self.frame, f"{self._cost()}. {self._advice()}")


def _position(game: Game, decision: Decision, kinds: tuple[str, ...]) -> Position:
    states = States(game, decision.row[None], decision.mask[None])
    scene, shortfalls = _scene(states), regrets(decision.values, 1e-9)
    action, best = int(np.nanargmax(shortfalls * decision.probabilities)), np.flatnonzero(shortfalls == 0).tolist()
    notes = Notes(probabilities=decision.probabilities.tolist(), best=frozenset(best))
    return Position(
        regret=decision.regret,
        kind=kinds[decision.kind],
        seat=int(decision.row[MOVER]),
        action=action,
        move=scene.move_name(action),
        better_actions=best,
        better_move=scene.move_name(best[0]),
        probabilities=list(notes.probabilities),
        action_values=[None if np.isnan(value) else value for value in decision.values.tolist()],
        frame=scene.draw(notes, _FRAME_WIDTH, is_plain=True).plain,
        state=states,
    )


@dataclass(frozen=True)
class Analysis(Reportable):
    """An agent's regret: the sum over its decisions of the best action value minus its expected action value.

    Attributes:
        game: The GAME.
        agent: The agent's name.
        opponent: The opponent's name; `None` in a solo game.
        seed: The one that repeats this result.
        games: How many were played.
        regret: Per game. Against `optimal`, or alone, it estimates perfect play's return minus the agent's.
        ci95: Its 95% interval, over deals. The upper end allows for mistakes too rare to have come up.
        decisions: The agent's moves per game.
        mistake_rate: The expected share of those that are worse than the best move.
        by_kind: The regret per game from each kind of mistake, the largest first. They sum to `regret`.
        mistakes_by_kind: The expected number of each kind per game.
        worst: The costliest positions, the worst first: up to three of each kind, and no two alike.
        mean_return: The agent's, in the same games.
        return_ci95: Student's 95% interval for that.
        stalled: Games that the stall rule ended.
        mean_turns: In a solo game.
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

    def _title(self) -> str:
        return f"{self.agent} on {self.game}" + (f" against {self.opponent}" if self.opponent else "")

    def _summary(self) -> Iterator[str]:
        low, high = map(_figure, self.ci95)
        yield f"Regret: {_figure(self.regret)} a game (95% interval {low} to {high}; perfect play has 0)"
        yield f"Mistakes: {_percent(self.mistake_rate)} of its {self.decisions:.1f} moves a game"
        yield f"Return: {signed(self.mean_return)} ±{self.return_ci95[1] - self.mean_return:.3f}"
        if self.opponent not in (None, "optimal"):
            yield "Moves are priced as if perfect play followed, so here the regret is not the lost return."
        game = resolve_game(self.game)
        if game.has_private_information:
            yield f"With {game.secrets}, values are those against optimal, so no regret does not mean unexploitable."
        yield from larger_view_notes(self.larger_views) + text_notes(self.text_agents)

    def _kinds_table(self) -> Table:
        rows = [
            [kind, _figure(regret), f"{regret / self.regret:.0%}", _figure(self.mistakes_by_kind[kind])]
            for kind, regret in self.by_kind.items()
            if regret
        ]
        return Table(["kind of mistake", "regret", "share", "times a game"], rows, (1, 2, 3))

    def _blocks(self, width: int) -> Iterator[Block]:
        yield f"{self._title()}, {self.games:,} games"
        yield from self._summary()
        if self.regret:
            yield from ("", self._kinds_table())
        of_each_kind = {position.kind: position for position in reversed(self.worst)}
        for kind in [kind for kind in self.by_kind if kind in of_each_kind][:_POSITIONS_PRINTED]:
            yield from ("", *of_each_kind[kind]._blocks(width))

    _FILES, _DRAWS_WITH = ("analysis.json", PAGE), "PIL"

    def _sections(self) -> Iterator[Section]:
        yield from self._summary()
        yield (
            f"{self.games:,} games, seed {self.seed}. A decision's regret is the best action value minus the agent's "
            "expected action value, and a game's is the sum over the agent's decisions."
        )
        if self.regret:
            yield from (Heading("Where it loses"), self._kinds_table())
        if self.worst:
            yield Heading("The costliest positions")
            yield "Each shows all that the agent had been shown, with its probabilities. The best moves are outlined."
        for kind in self.by_kind:
            if images := [position._image() for position in self.worst if position.kind == kind]:
                yield from (Heading(kind.capitalize(), 3), images)

    def _contents(self) -> list[str]:
        return [as_json(self, format_version=1), page(f"Analysis: {self._title()}", self._sections())]


def analyze(
    game: str | Game, agent: Any, opponent: Any = "optimal", games: int | None = None, seed: int | None = 0
) -> Analysis:
    """Play an agent, with seats rotating over equal deals, and price each of its decisions with the oracle.

    Args:
        game: A GAME that `solve` takes.
        agent: Any AGENT. It may have a hidden state, and may return its draw in place of its probabilities. A
            mixture's decisions are those of the member that it drew, so its regret is the weighted mean of theirs.
        opponent: The AGENT that fills the other seat. A solo game takes none.
        games: Rounded up to whole rotations of the seats. Default: 1,000, or with a text agent 10.
        seed: Fixes the deals and the agents' draws. None draws one.

    Returns:
        The regret, where it comes from, and the costliest positions.

    Raises:
        InputError: The game has more than two seats or is too large to solve exactly, an argument cannot be used, or
            an agent fails.
    """
    resolved, seed = resolve_game(game), seed_or_drawn(seed)
    count_deals(resolved, 1 if games is None else games)  # Before any agent is loaded.
    is_solo = resolved.n_seats == 1
    spec_of(resolved).require("solver", "scene")
    if is_solo and opponent not in (None, "optimal"):
        raise InputError(f"{resolved.name} has one seat, so it takes no opponent")
    player = make_player(agent, resolved)
    other = None if is_solo else make_player("optimal" if opponent is None else opponent, resolved)
    n_deals = count_deals(resolved, usual_games(games, 1000, [player, other]))
    oracle = solver_of(resolved).oracle()
    tally = play_for_regret(resolved, oracle, player, other, n_deals, seed)
    kinds = zip(oracle.mistake_kinds, *(tally.by_kind.T / tally.games).tolist(), strict=True)
    ranked, mean_return = sorted(kinds, key=lambda kind: -kind[1]), float(tally.returns.mean())
    return Analysis(
        game=resolved.name,
        agent=player.name,
        opponent=other.name if other else None,
        seed=seed,
        games=tally.games,
        regret=float(tally.regrets.mean()),
        ci95=tally.ci95,
        decisions=tally.decisions / tally.games,
        mistake_rate=float(tally.by_kind[:, 1].sum()) / max(tally.decisions, 1),
        by_kind={kind: regret for kind, regret, _ in ranked},
        mistakes_by_kind={kind: count for kind, _, count in ranked},
        worst=[_position(resolved, decision, oracle.mistake_kinds) for decision in tally.costliest],
        mean_return=mean_return,
        return_ci95=interval(tally.returns),
        stalled=tally.stalled,
        mean_turns=resolved.mean_turns(tally.points / tally.games, mean_return),
        larger_views=larger_views(resolved, [player, other] if other else [player]),
        text_agents=text_counts([player, other]),
    )
