"""This module advises a captain who chooses at the same time as the other one, and in secret.

The names of a round come as they are shown, ours and then theirs: the defenders, the pairs of attackers, and whom each
defender meets. Once both teams' names for a choice are in, they are played in the sealed game.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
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
    THEM,
    US,
    WHO,
    WHOSE,
    Adviser,
    CaptainsTable,
    RatedPairing,
    TableAdvice,
    first_choices,
    first_state,
)
from throwdown_env.support.display import Block, Table, listed


@dataclass(frozen=True)
class Option:
    """The captain whose name comes next can choose these members."""

    members: list[str]  # Attackers are two.
    probability: float  # with which perfect play chooses it
    value: float  # our figure: for an option of ours against their perfect play, and for theirs given our choice


@dataclass(frozen=True)
class SealedAdvice(TableAdvice):
    """This advice gives the equilibrium's probabilities for the choice at hand, and what each option is worth."""

    assumption = "The captains choose at the same time, in secret. If you take turns, give --order turns."

    value: float  # from here on, with the pairings so far
    moves: list[str]
    this_round: list[str]  # its choices so far, in words
    to_move: str | None  # whose name comes next
    task: str | None  # the choice at hand, in words
    choices: list[Option]  # the likeliest first
    drawn: list[str] | None  # the members of the choice that was drawn, if a draw was asked for
    pairings: list[RatedPairing]  # so far

    def _choices(self) -> Iterator[Block]:
        """Yield the table of choices, and say what to do with it."""
        rows = []
        for option in self.choices:
            rows.append([" and ".join(option.members), f"{option.probability:.1%}", self._text(option.value)])
        n_in_the_mix = sum(option.probability > 0 for option in self.choices)
        header = ["our choice" if self.to_move == "us" else "their choice", "how often", "we get"]
        yield from first_choices(Table(header, rows, numbers=(1, 2)), max(MOST_CHOICES_SHOWN, n_in_the_mix))
        if self.to_move == "them":
            yield "That is how a perfect captain draws, who has not seen our choice."
        elif self.drawn:
            yield f"The draw says: {listed(self.drawn)}. Keep that secret until both choices are shown."
        elif n_in_the_mix == 1:
            yield f"Choose {listed(self.choices[0].members)}. This choice needs no draw."
        else:
            yield "Draw your choice by these chances: a captain who can predict it may get more from you."
            yield "To have it drawn for you, give --draw, or enter d in a terminal."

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
    """A stage is the matrix game between both teams' options for the choice at hand."""

    options: tuple[np.ndarray, np.ndarray]  # by team: (options, 1 or 2) members
    payoffs: np.ndarray  # our return still to come, with our options as the rows

    def payoffs_of(self, team: int) -> np.ndarray:
        return self.payoffs if team == US else -self.payoffs.T

    def mix_of(self, team: int) -> np.ndarray:
        """Return the probability of each of a team's options in an equilibrium."""
        return equilibria(self.payoffs_of(team)[None]).row_mixes[0]

    def having(self, team: int, members: list[int]) -> np.ndarray:
        """Tell which of a team's options have all of these members."""
        n_shared = np.isin(self.options[team], members).sum(1)
        return n_shared == len(members)

    def mix_given(self, team: int, members: list[int]) -> np.ndarray:
        """Return a team's mix once these members are named. If it never names them, it goes on as best it can."""
        is_open = self.having(team, members)
        weights = self.mix_of(team) * is_open
        if not weights.any():
            values = self.payoffs_of(team) @ self.mix_of(1 - team)
            open_values = np.where(is_open, values.round(DIGITS), -np.inf)
            weights[open_values.argmax()] = 1
        return weights / weights.sum()


@dataclass(frozen=True)
class _Position:
    """A position is a state in which nothing is sealed, with the members named since: ours and then theirs."""

    game: Sealed
    state: States
    named: tuple[int, ...] = ()

    @property
    def scene(self) -> SealedScene:
        rows, _ = rows_of(self.state, self.game)
        return scene(self.game, rows[0], US)

    @property
    def _names_in_a_choice(self) -> int:
        return 2 if self.scene.phase == FIRST_ATTACKING else 1

    @property
    def chooser(self) -> int:
        """Return the team whose choice the next name belongs to."""
        return US if len(self.named) < self._names_in_a_choice else THEM

    def team_named_by(self, chooser: int) -> int:
        """Return the team that a captain chooses from. To meet an attacker, it names one of the other team."""
        return 1 - chooser if self.scene.phase == MEETING else chooser

    def named_by(self, chooser: int) -> list[int]:
        """Return the members named so far for a captain's choice."""
        count = self._names_in_a_choice
        return list(self.named[chooser * count : (chooser + 1) * count])

    def legal_members(self) -> list[int]:
        """Return the members that can be named next."""
        state = self.state
        if self.chooser == THEM:
            state, _ = state.step(self.named[:1])  # A state has a mask only for its mover, and they move after us.
        legal = np.flatnonzero(state.action_mask[0]).tolist()
        return [member for member in legal if member not in self.named_by(self.chooser)]

    def after(self, member: int) -> "_Position":
        """Return the position after one more name. Once both choices are complete, they are played."""
        position = replace(self, named=(*self.named, member))
        are_both_complete = len(position.named) == 2 * self._names_in_a_choice
        if not are_both_complete:
            return position
        state = self.state
        for ours, theirs in zip(position.named_by(US), position.named_by(THEM), strict=True):
            state, _ = state.step([ours])
            state, _ = state.step([theirs])
        return _Position(self.game, state)

    def stage(self) -> _Stage:
        rows, masks = rows_of(self.state, self.game)
        (positions,) = exact_positions(self.game, rows, masks)
        our_options = positions.options()[0]
        their_options = positions.from_other_side().options()[0]
        payoffs = stage_games(positions, EQUILIBRIUM)[0]
        return _Stage((our_options, their_options), payoffs)


class SealedAdviser(Adviser):
    """This adviser follows captains who choose at the same time. For each choice, our names come before theirs."""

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
        ordinal = "second" if position.named_by(chooser) else "first"
        return f"{WHOSE[chooser]} {ordinal} attacker"

    def _task(self) -> str:
        """Say which choice is at hand."""
        position = self._position
        chooser = position.chooser
        who = WHO[chooser]
        if position.scene.phase == DEFENDING:
            return f"{who} choose a defender"
        if position.scene.phase == MEETING:
            return f"{who} choose whom {self._defender_of(chooser)} meets"
        attackers = "a second attacker" if position.named_by(chooser) else "two attackers"
        return f"{who} choose {attackers} against {self._defender_of(1 - chooser)}"

    def _play(self, typed: str) -> str:
        position = self._position
        due_team = position.team_named_by(position.chooser)
        team, number = self._table.find_member(typed, due_team)
        name = self._table.names[team][number]
        legal = position.legal_members()
        if team != due_team or number not in legal:
            legal_names = listed([self._table.names[due_team][member] for member in legal], "or")
            raise InputError(f"{WHOSE[team]} {name} cannot come next. Name {self.wanted}: {legal_names}")
        self._positions.append(position.after(number))
        return name

    def undo(self) -> None:
        if self.moves:
            self.moves.pop()
            self._positions.pop()

    def _this_round(self) -> list[str]:
        """Say what has been named since the last pairings."""
        pairings_so_far = self._position.scene.pairings
        phrases = []
        for position, name in zip(self._positions[:-1], self.moves, strict=True):
            shown = position.scene
            if shown.pairings != pairings_so_far:
                continue
            whose = WHOSE[position.chooser]
            if shown.phase == DEFENDING:
                phrases.append(f"{whose} defender {name}")
            elif shown.phase == MEETING:
                phrases.append(f"{whose} defender meets {name}")
            else:
                phrases.append(f"{whose} attacker {name}")
        return phrases

    def _ranked_options(self) -> tuple[list[Option], float]:
        """Return the options for the choice at hand, the likeliest first, and our expected return still to come."""
        position = self._position
        chooser = position.chooser
        stage = position.stage()
        mix = stage.mix_given(chooser, position.named_by(chooser))
        if chooser == US:
            our_values = stage.payoffs @ stage.mix_of(THEM)
            choosers_values = our_values
        else:
            our_option = stage.having(US, position.named_by(US)).argmax()
            our_values = stage.payoffs[our_option]
            choosers_values = -our_values

        ranking = np.lexsort((-choosers_values.round(DIGITS), -mix.round(DIGITS)))  # The last key counts first.
        is_open = stage.having(chooser, position.named_by(chooser))
        names = self._table.names[position.team_named_by(chooser)]
        return_so_far = position.scene.returns[US]
        options = []
        for index in ranking:
            if is_open[index]:
                members = [names[member] for member in stage.options[chooser][index]]
                probability = round(float(mix[index]), DIGITS)
                options.append(Option(members, probability, self._table.figure(return_so_far + our_values[index])))
        return options, float(mix @ our_values)

    def advice(self) -> SealedAdvice:
        shown = self._position.scene
        is_over = shown.mover is None
        choices: list[Option] = []
        still_to_come = 0.0
        if not is_over:
            choices, still_to_come = self._ranked_options()
        return SealedAdvice(
            **asdict(self._table.common_fields("sealed")),
            value=self._table.figure(shown.returns[US] + still_to_come),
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
        return self.wanted is not None and self._position.chooser == US

    def advice_with_a_draw(self, generator: np.random.Generator) -> SealedAdvice:
        if not self.can_draw:
            reason = f"the next name is {self.wanted}" if self.wanted else "all members are paired"
            raise InputError(f"we have no choice to draw: {reason}")
        advice = self.advice()
        weights = np.array([option.probability for option in advice.choices])
        drawn = generator.choice(len(weights), p=weights / weights.sum())
        return replace(advice, drawn=advice.choices[drawn].members)
