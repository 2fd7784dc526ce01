"""Advice for a captain who takes turns with the other."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.engine.states import States
from throwdown_env.errors import InputError
from throwdown_env.games.matchup.game import UNREVEALED, Matchup
from throwdown_env.games.matchup.scene import MatchupScene, scene
from throwdown_env.games.matchup.solvers.oracle import Round, exact_observations, read_round
from throwdown_env.games.matchup.solvers.values import offer_values, pairing_values, payoffs_after, require_solvable
from throwdown_env.games.reveals import FIRST_REVEAL, OPENING, PAIRING, PHASE
from throwdown_env.games.teams.advice import (
    DIGITS,
    SIDES,
    WHOSE,
    Adviser,
    CaptainsTable,
    Pairing,
    TableAdvice,
    first_choices,
    first_state,
)
from throwdown_env.support.display import Block, Table, listed


class Choice(NamedTuple):
    """The values are the mover's return still to come."""

    actions: tuple[int, ...]  # An offer has two.
    value: float
    if_they_slip: float  # the mean over the other side's next choices, with perfect play after that


def _mean_offer(offers: np.ndarray) -> float:
    return float(offers[np.isfinite(offers)].mean())


def _openings(game: Matchup, chances: np.ndarray) -> list[Choice]:
    if (n := game.n_pieces) == 1:
        return [Choice((0,), value := 2 * chances.item() - 1, value)]
    offers = offer_values(pairing_values(chances, n, payoffs_after(chances[:, 0, :0], n, game.reward), game.reward)[0])
    return [Choice((member,), float(each.min()), _mean_offer(each)) for member, each in enumerate(offers)]


def _offers(round_: Round, is_begun: bool) -> list[Choice]:
    met, members = round_.values[0], round_.columns[0].tolist()
    pairs = [
        (x, y)
        for x in range(len(members))
        for y in range(len(members))
        if (x == round_.first[0] != y if is_begun else x < y)
    ]
    return [
        Choice(
            (members[x], members[y])[is_begun:], -float(max(met[x, y], met[y, x])), -float(met[x, y] + met[y, x]) / 2
        )
        for x, y in pairs
    ]


def _pairings(game: Matchup, states: States) -> list[Choice]:
    """The other side chooses next after the mover's own offer."""
    found = []
    for action in (game.n_pieces, game.n_pieces + 1):
        after, rewards = states.step([action])
        paid, then = (
            float(rewards[0, states.player[0]]),
            Choice((), 0, 0) if after.terminated[0] else ranked(game, after)[0],
        )
        found.append(Choice((action,), paid + then.value, paid + then.if_they_slip))
    return found


def ranked(game: Matchup, states: States) -> list[Choice]:
    """The mover's choices in one state, the best first. Of equal ones, that which gains most from a slip."""
    row, phase = states._rows[0], states._rows[0, PHASE]
    seen = game.layout.split(exact_observations(game, row[None]))
    if phase == OPENING:
        choices = _openings(game, seen["chances"])
    elif phase == PAIRING:
        choices = _pairings(game, states)
    else:
        choices = _offers(read_round(game, seen, int(phase)), bool(phase != FIRST_REVEAL))
    return sorted(choices, key=lambda each: (-round(each.value, DIGITS), -round(each.if_they_slip, DIGITS)))


@dataclass(frozen=True)
class Option:
    members: list[str]  # An offer has two.
    value: float
    if_they_slip: float  # the mean over the other side's next choices


@dataclass(frozen=True)
class Advice(TableAdvice):
    assumption = "The captains take turns. If you choose at the same time, in secret, give --order sealed."

    openings: list[float]
    value: list[float]
    opener: str
    moves: list[str]
    to_move: str | None
    task: str | None
    choices: list[Option]
    outcome: float
    line: list[str]
    pairings: list[Pairing]

    def _start(self) -> Iterator[Block]:
        we, they = map(self._text, self.value)
        verdict = "Open" if self.opener == "us" else "Let them open"
        tie = " Both are equal, and this gains more if they slip." if self.value[0] == self.value[1] else ""
        yield from (f"{verdict}. We get {we} if we open, and {they} if they do.{tie}", "", "If we open:")

    def _choices(self) -> Iterator[Block]:
        is_ours = self.to_move == "us" or not self.moves
        header = ["our choice" if is_ours else "their choice", "we get", "if they slip"][: 2 + is_ours]
        rows = [
            [" and ".join(each.members), self._text(each.value), self._text(each.if_they_slip)][: len(header)]
            for each in self.choices
        ]
        yield from first_choices(Table(header, rows, (1, 2)))

    def _blocks(self, width: int) -> Iterator[Block]:
        yield from self._heading()
        if self.moves:
            # After the opening, each round names two of one side's members, and then the one that was chosen.
            sides = (WHOSE[(SIDES.index(self.opener) + (n + 2) // 3) % 2] for n in range(len(self.moves)))
            yield "So far: " + "; ".join(map("{} {}".format, sides, self.moves))
            yield f"{self.task}:" if self.task else "All members are paired."
        else:
            yield from self._start()
        if self.choices:
            yield from (*self._choices(), "", "The best line:")
            yield from (f"  {step}" for step in self.line)
        yield from ("", "That line ends in these pairings:" if self.choices else "The pairings:")
        yield from (self._table_of(self.pairings), f"We get {self._text(self.outcome)}.")


@dataclass(frozen=True)
class _Position:
    game: Matchup
    states: States

    @property
    def scene(self) -> MatchupScene:
        return scene(self.game, self.states._rows[0], 0)

    def after(self, *actions: int) -> "_Position":
        return _Position(self.game, self.states.step(actions[:1])[0]).after(*actions[1:]) if actions else self


class TurnsAdviser(Adviser):
    """The first name tells who opened."""

    def __init__(self, table: CaptainsTable) -> None:
        super().__init__(table)
        require_solvable(table.size, table.reward, table.source)
        self._names = table.names
        matrix = table.chances()
        games = [Matchup(name="matchup", matrix=matrix, first_player=seat, reward=table.reward) for seat in range(2)]
        self._starts = [_Position(game, first_state(game)) for game in games]
        self._past: list[_Position] = []  # after each move

    @property
    def wanted(self) -> str | None:
        if not self._past:
            return "the opening member of either team"
        return None if self._past[-1].scene.mover is None else "one name"

    def _play(self, typed: str) -> str:
        due_team = self._past[-1].scene.choices[0].seat if self._past else None
        team, number = self._table.member(typed, due_team)
        position, name = self._past[-1] if self._past else self._starts[team], self._names[team][number]
        shown = position.scene
        if (member := (shown.rows, shown.columns)[team][number]).action is None:
            is_spent = member.status != UNREVEALED and len(shown.offer) < 2
            options = listed([self._names[each.seat][each.number] for each in shown.choices], "or")
            cause = "has already been put up" if is_spent else "cannot come next"
            raise InputError(f"{name} {cause}. {self._task(shown)}: {options}")
        self._past.append(position.after(member.action))
        return name

    def undo(self) -> None:
        del self._past[-1:], self.moves[-1:]

    def _task(self, shown: MatchupScene) -> str:
        assert shown.active and shown.mover is not None
        who, active = ("We", "They")[shown.mover], self._names[shown.active.seat][shown.active.number]
        what = ("offer two members against", "offer a second member against", "choose an opponent for")[
            len(shown.offer)
        ]
        return f"{who} {what} {active}"

    def _figure(self, position: _Position, value: float) -> float:
        """Our result in the file's units, from the mover's return still to come."""
        total = position.scene.returns[0] + (-value if position.scene.mover else value)
        return self._table.figure(total)

    def _option(self, position: _Position, choice: Choice) -> Option:
        by_action = {each.action: self._names[each.seat][each.number] for each in position.scene.choices}
        figures = (self._figure(position, each) for each in (choice.value, choice.if_they_slip))
        return Option([by_action[action] for action in choice.actions], *figures)

    def _best_line(self, position: _Position) -> Iterator[Any]:
        """Its steps in words, and last the pairings that it ends in."""
        while (shown := position.scene).mover is not None:
            best = ranked(position.game, position.states)[0]
            who, members = ("We", "They")[shown.mover], listed(self._option(position, best).members)
            if shown.active and len(shown.offer) == 2:
                yield f"{who} pair {self._names[shown.active.seat][shown.active.number]} with {members}."
            else:
                yield f"{who} {'offer' if shown.active else 'open with'} {members}."
            position = position.after(*best.actions)
        yield self._table.pairings(shown)

    def advice(self) -> Advice:
        (ours, we_open), (theirs, they_open) = ((each, ranked(each.game, each.states)) for each in self._starts)
        value = [self._figure(ours, we_open[0].value), self._figure(theirs, they_open[0].value)]
        # Where it is all the same, what counts is what a slip of theirs gives us.
        slips = we_open[0].if_they_slip, -float(np.mean([each.value for each in they_open]))
        gain = round(we_open[0].value + they_open[0].value, DIGITS) or round(slips[0] - slips[1], DIGITS)
        position = self._past[-1] if self._past else ours if gain >= 0 else theirs
        shown, asked = position.scene, position if self._past else ours
        choices = [] if self.wanted is None else ranked(asked.game, asked.states)
        *line, pairings = self._best_line(position)
        return Advice(
            **vars(self._table.heading("turns")),
            openings=[self._figure(ours, each.value) for each in sorted(we_open)],
            value=value,
            opener=SIDES[position.game.first_player],
            moves=self.moves.copy(),
            to_move=None if shown.mover is None else SIDES[shown.mover],
            task=self._task(shown) if shown.active else None,
            choices=[self._option(asked, each) for each in choices],
            outcome=self._figure(position, ranked(position.game, position.states)[0].value if choices else 0),
            line=line,
            pairings=pairings,
        )
