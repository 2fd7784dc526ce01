"""Advice for a captain at the table. Our team is `player_0`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.engine.states import States, states_of
from throwdown_env.core.game import REWARDS
from throwdown_env.errors import InputError, known_name
from throwdown_env.games.matchup.game import UNREVEALED, Matchup
from throwdown_env.games.matchup.scene import MatchupScene, scene
from throwdown_env.games.matchup.solvers.oracle import Round, exact_observations, read_round
from throwdown_env.games.matchup.solvers.values import offer_values, pairing_values, payoffs_after, require_solvable
from throwdown_env.games.reveals import FIRST_REVEAL, OPENING, PAIRING, PHASE
from throwdown_env.games.teams.files.ratings import read_ratings
from throwdown_env.games.teams.files.sheets import read_rating
from throwdown_env.games.teams.members import find_member, label
from throwdown_env.support.display import Block, Result, Table, listed, signed

_DIGITS = 9  # Values that agree to these are equal.
_MOST_CHOICES_SHOWN = 12
_SIDES = ("us", "them")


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
    return sorted(choices, key=lambda each: (-round(each.value, _DIGITS), -round(each.if_they_slip, _DIGITS)))


@dataclass(frozen=True)
class Option:
    members: list[str]  # An offer has two.
    value: float
    if_they_slip: float  # the mean over the other side's next choices


@dataclass(frozen=True)
class Pairing:
    ours: str
    theirs: str
    rating: float


@dataclass(frozen=True)
class Advice(Result):
    """Every figure is ours, for the whole match, under perfect play."""

    reward: str
    unit: str
    less_is_better: bool
    cell_range: str  # the cells that were read, as `--range` takes them
    ours: list[str]
    theirs: list[str]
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

    def _text(self, figure: float) -> str:
        return signed(figure) if self.reward == "win" else f"{round(figure, 3) + 0:.12g}{self.unit}"

    def _what_was_read(self) -> Iterator[Block]:
        """A row and a column of counts look like any member's, so only the captain can tell that they are none."""
        yield f"Read {self.cell_range}, with {len(self.ours)} members a side. To read other cells, give --range."
        yield f"Ours: {'; '.join(self.ours)}"
        yield f"Theirs: {'; '.join(self.theirs)}"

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
        yield Table(header, rows[:_MOST_CHOICES_SHOWN], (1, 2))
        if rows[_MOST_CHOICES_SHOWN:]:
            yield f"--json has the other {len(rows) - _MOST_CHOICES_SHOWN}."

    def _blocks(self, width: int) -> Iterator[Block]:
        yield from self._what_was_read()
        if self.reward == "win":
            meaning = "our chance of winning more matches, minus that of winning fewer"
        elif self.less_is_better:
            meaning = "sums of our ratings, where less is better"
        else:
            meaning = "sums of our ratings"
        yield f"Figures are {meaning}, if both captains play perfectly."
        yield ""
        if self.moves:
            # After the opening, each round names two of one side's members, and then the one that was chosen.
            sides = (("our", "their")[(_SIDES.index(self.opener) + (n + 2) // 3) % 2] for n in range(len(self.moves)))
            yield "So far: " + "; ".join(map("{} {}".format, sides, self.moves))
            yield f"{self.task}:" if self.task else "All members are paired."
        else:
            yield from self._start()
        if self.choices:
            yield from (*self._choices(), "", "The best line:")
            yield from (f"  {step}" for step in self.line)
        rows = [[each.ours, each.theirs, f"{each.rating:.12g}{self.unit}"] for each in self.pairings]
        yield from ("", "That line ends in these pairings:" if self.choices else "The pairings:")
        yield from (Table(["ours", "theirs", "rating"], rows, (2,)), f"We get {self._text(self.outcome)}.")


def _read_scale(text: str) -> tuple[float, float]:
    try:
        low, high = (read_rating(part.strip()).value for part in text.split(":"))
    except ValueError:
        low = high = 0
    if low == high:
        raise InputError(f"--scale takes the ratings of a sure loss and of a sure win, as in 0:10, not {text!r}")
    return low, high


@dataclass(frozen=True)
class _Position:
    game: Matchup
    states: States

    @property
    def scene(self) -> MatchupScene:
        return scene(self.game, self.states._rows[0], 0)

    def after(self, *actions: int) -> "_Position":
        return _Position(self.game, self.states.step(actions[:1])[0]).after(*actions[1:]) if actions else self


class Adviser:
    """A table from a file, and the moves so far.

    Attributes:
        moves: By their members' full names.
    """

    def __init__(
        self, file: str | os.PathLike[str], reward: str, scale: str | None, table: int | None, cell_range: str | None
    ) -> None:
        self._reward, ends = known_name(reward, REWARDS, "reward"), None if scale is None else _read_scale(scale)
        self._ratings = ratings = read_ratings(file, table, cell_range)
        self._n = n = len(ratings.values)
        require_solvable(n, self._reward, f"the table in {file}")
        if self._reward == "margin":  # Any scale gives the same sums, but a falling one says that less is better.
            low, high = ratings.values.min(), ratings.values.max()
            ends = (low, high + (high == low))[:: -1 if ends and ends[0] > ends[1] else 1]
            chances = ((ratings.values - ends[0]) / (ends[1] - ends[0])).round(12)
        else:
            chances = ratings.chances(ends, "for --reward win, add --scale LOW:HIGH")
        self._ends = ends
        self._names = ratings.names or tuple(tuple(label(team, member) for member in range(n)) for team in range(2))
        self._starts = [
            self._start(Matchup(name="matchup", matrix=chances.tolist(), first_player=seat, reward=reward))
            for seat in range(2)
        ]
        self._past: list[_Position] = []  # after each move
        self.moves: list[str] = []

    @staticmethod
    def _start(game: Matchup) -> _Position:
        (batch := BatchState(game, 1)).deal(batch.all_games)
        return _Position(game, states_of(batch))

    @property
    def is_over(self) -> bool:
        return bool(self._past) and self._past[-1].scene.mover is None

    def _member(self, typed: str) -> tuple[int, int]:
        """Its team and its number. A name that both teams have goes to the one whose member is due."""
        side, colon, rest = typed.partition(":")
        is_sided = bool(colon) and side.strip().lower() in _SIDES
        teams = [_SIDES.index(side.strip().lower())] if is_sided else [0, 1]
        due = [[self._past[-1].scene.choices[0].seat]] if self._past and not is_sided else []
        for among in (*due, teams):
            names = {
                (team, number): (f"{('our', 'their')[team]} {name}", name, label(team, number))
                for team in among
                for number, name in enumerate(self._names[team])
            }
            advice = ". Write more of it" + ", or put us: or them: in front" * (len(among) > 1)
            if found := find_member(rest if is_sided else typed, names, advice):
                return found
        ours, theirs = (listed(each) for each in self._names)
        raise InputError(
            f"no member is called {typed.strip()[:40]!r}. Name one of ours ({ours}), or one of theirs ({theirs})"
        )

    def play(self, typed: str) -> None:
        """One member, in the order of play. The first tells who opened."""
        if self.is_over:
            raise InputError(f"all members are paired before the move {typed[:40]!r}")
        team, number = self._member(typed)
        position, name = self._past[-1] if self._past else self._starts[team], self._names[team][number]
        shown = position.scene
        if (member := (shown.rows, shown.columns)[team][number]).action is None:
            is_spent = member.status != UNREVEALED and len(shown.offer) < 2
            options = listed([self._names[each.seat][each.number] for each in shown.choices], "or")
            cause = "has already been put up" if is_spent else "cannot come next"
            raise InputError(f"{name} {cause}. {self._task(shown)}: {options}")
        self._past.append(position.after(member.action))
        self.moves.append(name)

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
        if self._reward == "margin":
            assert self._ends
            total = self._n * self._ends[0] + (self._ends[1] - self._ends[0]) * (self._n + total) / 2
        return round(float(total), _DIGITS - max(0, int(np.log10(abs(self._ratings.values).max() + 1)))) + 0

    def _option(self, position: _Position, choice: Choice) -> Option:
        by_action = {each.action: self._names[each.seat][each.number] for each in position.scene.choices}
        figures = (self._figure(position, each) for each in (choice.value, choice.if_they_slip))
        return Option([by_action[action] for action in choice.actions], *figures)

    def _pairings(self, shown: MatchupScene) -> list[Pairing]:
        ours, theirs = self._names
        return [Pairing(ours[i], theirs[j], float(self._ratings.values[i, j])) for i, j in shown.pairings]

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
        yield self._pairings(shown)

    def advice(self) -> Advice:
        (ours, we_open), (theirs, they_open) = ((each, ranked(each.game, each.states)) for each in self._starts)
        value = [self._figure(ours, we_open[0].value), self._figure(theirs, they_open[0].value)]
        # Where it is all the same, what counts is what a slip of theirs gives us.
        slips = we_open[0].if_they_slip, -float(np.mean([each.value for each in they_open]))
        gain = round(we_open[0].value + they_open[0].value, _DIGITS) or round(slips[0] - slips[1], _DIGITS)
        position = self._past[-1] if self._past else ours if gain >= 0 else theirs
        shown, asked = position.scene, position if self._past else ours
        choices = [] if self.is_over else ranked(asked.game, asked.states)
        *line, pairings = self._best_line(position)
        return Advice(
            reward=self._reward,
            unit=self._ratings.unit.rstrip("/") * (self._reward == "margin"),
            less_is_better=bool(self._reward == "margin" and self._ends and self._ends[0] > self._ends[1]),
            cell_range=self._ratings.cell_range,
            ours=list(self._names[0]),
            theirs=list(self._names[1]),
            openings=[self._figure(ours, each.value) for each in sorted(we_open)],
            value=value,
            opener=_SIDES[position.game.first_player],
            moves=self.moves.copy(),
            to_move=None if shown.mover is None else _SIDES[shown.mover],
            task=self._task(shown) if shown.active else None,
            choices=[self._option(asked, each) for each in choices],
            outcome=self._figure(position, ranked(position.game, position.states)[0].value if choices else 0),
            line=line,
            pairings=pairings,
        )
