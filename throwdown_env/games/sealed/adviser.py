"""Advice for a captain who chooses at the same time as the other, and in secret.

The names of a round come as they are shown, ours and then theirs: the defenders, the pairs of attackers, and whom each
defender meets. Once both teams' names for a choice are in, they are played in the sealed game.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from throwdown_env.core.engine.states import States, rows_of
from throwdown_env.errors import InputError
from throwdown_env.games.sealed.game import DEFENDER, DEFENDING, FEWEST_MEMBERS, FIRST_ATTACKING, MEETING, Sealed
from throwdown_env.games.sealed.scene import SealedScene, scene
from throwdown_env.games.sealed.solvers.matrix_games import equilibria
from throwdown_env.games.sealed.solvers.oracle import exact_positions
from throwdown_env.games.sealed.solvers.stages import stage_games
from throwdown_env.games.sealed.solvers.values import EQUILIBRIUM, require_solvable
from throwdown_env.games.teams.advice import (
    DIGITS,
    MOST_CHOICES_SHOWN,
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

_US, _THEM = range(2)


@dataclass(frozen=True)
class Option:
    members: list[str]  # Attackers are two.
    probability: float  # with which perfect play chooses it
    value: float  # Ours: what it gets against perfect play. Theirs: what our choice gets against it.


@dataclass(frozen=True)
class SealedAdvice(TableAdvice):
    assumption = "The captains choose at the same time, in secret. If you take turns, give --order turns."

    value: float  # from here on, with the pairings so far
    moves: list[str]
    this_round: list[str]  # its choices so far, in words
    to_move: str | None  # whose name comes next
    task: str | None
    choices: list[Option]
    drawn: list[str] | None  # the members of the choice that was drawn, if a draw was asked for
    pairings: list[Pairing]  # so far

    def _choices(self) -> Iterator[Block]:
        rows = [
            [" and ".join(each.members), f"{each.probability:.1%}", self._text(each.value)] for each in self.choices
        ]
        n_in_the_mix = sum(each.probability > 0 for each in self.choices)
        header = ["our choice" if self.to_move == "us" else "their choice", "chance", "we get"]
        yield from first_choices(Table(header, rows, (1, 2)), max(MOST_CHOICES_SHOWN, n_in_the_mix))
        if self.to_move == "them":
            yield "Those are the chances of a perfect captain."
        elif self.drawn:
            yield f"The draw says: {listed(self.drawn)}. Keep that secret until both choices are shown."
        elif n_in_the_mix == 1:
            yield f"Choose {listed(self.choices[0].members)}. This choice needs no draw."
        else:
            yield "Draw your choice by these chances: a captain who can predict it may get more from you."
            yield "To have it drawn for you, give --draw."

    def _blocks(self, width: int) -> Iterator[Block]:
        yield from self._heading()
        if self.pairings:
            yield "The pairings so far:" if self.task else "All members are paired:"
            yield self._table_of(self.pairings)
            yield ""
        if self.this_round:
            yield f"This round: {'; '.join(self.this_round)}"
        if self.task is None:
            yield f"We get {self._text(self.value)}."
            return
        yield f"We get {self._text(self.value)} on average."
        yield ""
        yield f"{self.task}:"
        yield from self._choices()


class _Stage(NamedTuple):
    """The matrix game between both teams' options for the choice at hand."""

    options: tuple[np.ndarray, np.ndarray]  # by team: (options, 1 or 2) members
    payoffs: np.ndarray  # our return still to come, with our options as the rows

    def payoffs_of(self, team: int) -> np.ndarray:
        return self.payoffs if team == _US else -self.payoffs.T

    def mix_of(self, team: int) -> np.ndarray:
        return equilibria(self.payoffs_of(team)[None]).row_mixes[0]

    def having(self, team: int, members: list[int]) -> np.ndarray:
        """Tell which of a team's options have all of these members."""
        return np.isin(self.options[team], members).sum(1) == len(members)

    def mix_given(self, team: int, members: list[int]) -> np.ndarray:
        """Return a team's mix once these members are named. If it never names them, it goes on as best it can."""
        is_open = self.having(team, members)
        weights = self.mix_of(team) * is_open
        if not weights.any():
            values = self.payoffs_of(team) @ self.mix_of(1 - team)
            weights[np.where(is_open, values.round(DIGITS), -np.inf).argmax()] = 1
        return weights / weights.sum()


@dataclass(frozen=True)
class _Position:
    """A state in which neither team has sealed anything, and the members named since: ours and then theirs."""

    game: Sealed
    states: States
    named: tuple[int, ...] = ()

    @property
    def scene(self) -> SealedScene:
        rows, _ = rows_of(self.states, self.game)
        return scene(self.game, rows[0], _US)

    @property
    def _names_a_team(self) -> int:
        return 2 if self.scene.phase == FIRST_ATTACKING else 1

    @property
    def chooser(self) -> int:
        """The team whose choice the next name belongs to."""
        return len(self.named) // self._names_a_team

    def team_named_by(self, chooser: int) -> int:
        return 1 - chooser if self.scene.phase == MEETING else chooser

    def named_by(self, chooser: int) -> list[int]:
        count = self._names_a_team
        return list(self.named[chooser * count : (chooser + 1) * count])

    def legal_members(self) -> list[int]:
        states = self.states
        if self.chooser == _THEM:
            states, _ = states.step(self.named[:1])
        legal = np.flatnonzero(states.action_mask[0]).tolist()
        return [member for member in legal if member not in self.named_by(self.chooser)]

    def after(self, member: int) -> "_Position":
        position = replace(self, named=(*self.named, member))
        if position.chooser <= _THEM:
            return position
        states = self.states
        for ours, theirs in zip(position.named_by(_US), position.named_by(_THEM), strict=True):
            states, _ = states.step([ours])
            states, _ = states.step([theirs])
        return _Position(self.game, states)

    def stage(self) -> _Stage:
        (positions,) = exact_positions(self.game, *rows_of(self.states, self.game))
        options = (positions.options()[0], positions.from_other_side().options()[0])
        return _Stage(options, stage_games(positions, EQUILIBRIUM)[0])


class SealedAdviser(Adviser):
    def __init__(self, table: CaptainsTable) -> None:
        super().__init__(table)
        if table.reward != "margin":
            raise InputError(f"--order sealed plays for the sum of the ratings, so it takes no --reward {table.reward}")
        if table.size < FEWEST_MEMBERS:
            raise InputError(
                f"--order sealed needs at least {FEWEST_MEMBERS} members in a team, a defender and two attackers, but "
                f"{table.source} has {table.size}"
            )
        require_solvable(table.size, table.source)
        game = Sealed(name="sealed", matrix=table.chances())
        self._positions = [_Position(game, first_state(game))]  # at the start, and after each move

    @property
    def _position(self) -> _Position:
        return self._positions[-1]

    def _defender_of(self, team: int) -> str:
        (defender,) = self._position.scene.team(team, DEFENDER)
        return self._table.names[team][defender.number]

    @property
    def wanted(self) -> str | None:
        position = self._position
        if position.scene.mover is None:
            return None
        chooser = position.chooser
        if position.scene.phase == DEFENDING:
            return f"{WHOSE[chooser]} defender"
        if position.scene.phase == MEETING:
            return f"the attacker that {WHOSE[chooser]} {self._defender_of(chooser)} meets"
        return f"{WHOSE[chooser]} {'second' if position.named_by(chooser) else 'first'} attacker"

    def _task(self) -> str:
        position = self._position
        chooser = position.chooser
        who = ("We", "They")[chooser]
        if position.scene.phase == DEFENDING:
            return f"{who} choose a defender"
        if position.scene.phase == MEETING:
            return f"{who} choose whom {self._defender_of(chooser)} meets"
        attackers = "a second attacker" if position.named_by(chooser) else "two attackers"
        return f"{who} choose {attackers} against {self._defender_of(1 - chooser)}"

    def _play(self, typed: str) -> str:
        position = self._position
        due_team = position.team_named_by(position.chooser)
        team, number = self._table.member(typed, due_team)
        name = self._table.names[team][number]
        legal = position.legal_members()
        if team != due_team or number not in legal:
            options = listed([self._table.names[due_team][member] for member in legal], "or")
            raise InputError(f"{WHOSE[team]} {name} cannot come next. Name {self.wanted}: {options}")
        self._positions.append(position.after(number))
        return name

    def undo(self) -> None:
        if self.moves:
            self.moves.pop()
            self._positions.pop()

    def _this_round(self) -> list[str]:
        """Say what has been named since the last pairings."""
        lines = []
        for position, name in reversed(list(zip(self._positions, self.moves, strict=False))):
            if position.scene.pairings != self._position.scene.pairings:
                break
            whose = WHOSE[position.chooser]
            if position.scene.phase == MEETING:
                lines.append(f"{whose} defender meets {name}")
            else:
                lines.append(f"{whose} {'defender' if position.scene.phase == DEFENDING else 'attacker'} {name}")
        return lines[::-1]

    def _ranked_options(self) -> tuple[list[Option], float]:
        """Return the options for the choice at hand, the likeliest first, and our expected return still to come."""
        position = self._position
        chooser = position.chooser
        stage = position.stage()
        mix = stage.mix_given(chooser, position.named_by(chooser))
        if chooser == _US:
            values = stage.payoffs @ stage.mix_of(_THEM)
        else:
            values = stage.payoffs[stage.having(_US, position.named_by(_US)).argmax()]
        worth = values if chooser == _US else -values
        ranking = np.lexsort((-worth.round(DIGITS), -mix.round(DIGITS)))
        is_open = stage.having(chooser, position.named_by(chooser))
        names = self._table.names[position.team_named_by(chooser)]
        options = [
            Option(
                members=[names[member] for member in stage.options[chooser][index]],
                probability=round(float(mix[index]), DIGITS),
                value=self._table.figure(position.scene.returns[_US] + values[index]),
            )
            for index in ranking[is_open[ranking]]
        ]
        return options, float(mix @ values)

    def advice(self) -> SealedAdvice:
        shown = self._position.scene
        is_over = shown.mover is None
        choices, still_to_come = ([], 0.0) if is_over else self._ranked_options()
        return SealedAdvice(
            **vars(self._table.heading("sealed")),
            value=self._table.figure(shown.returns[_US] + still_to_come),
            moves=self.moves.copy(),
            this_round=self._this_round(),
            to_move=None if is_over else SIDES[self._position.chooser],
            task=None if is_over else self._task(),
            choices=choices,
            drawn=None,
            pairings=self._table.pairings(shown),
        )

    @property
    def can_draw(self) -> bool:
        return self.wanted is not None and self._position.chooser == _US

    def advice_with_a_draw(self, generator: np.random.Generator) -> SealedAdvice:
        if not self.can_draw:
            reason = f"the next name is {self.wanted}" if self.wanted else "all members are paired"
            raise InputError(f"we have no choice to draw: {reason}")
        advice = self.advice()
        weights = np.array([each.probability for each in advice.choices])
        drawn = generator.choice(len(weights), p=weights / weights.sum())
        return replace(advice, drawn=advice.choices[drawn].members)
