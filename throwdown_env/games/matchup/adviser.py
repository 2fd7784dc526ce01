"""This module advises a captain who takes turns with the other one.

The captain enters members' names in the order of play: the opening member, and then in each round the two that are
offered and the one of them that is met. Each is played at once in the match-up game. A captain *slips* if it makes its
next choice at random. A *figure* is our result in the units of the captain's file, as `teams/advice.py` computes it.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from throwdown_env.core.engine.states import States, rows_of
from throwdown_env.errors import InputError
from throwdown_env.games.matchup.game import UNREVEALED, Matchup
from throwdown_env.games.matchup.scene import MatchupScene, scene
from throwdown_env.games.matchup.solvers.positions import MOVES_IN_A_ROUND
from throwdown_env.games.matchup.solvers.ranking import Choice, ranked_choices
from throwdown_env.games.matchup.solvers.values import require_solvable
from throwdown_env.games.teams.advice import (
    DIGITS,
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
from throwdown_env.games.teams.scene import Member
from throwdown_env.support.display import Block, Table, listed

_TASK_BY_MEMBERS_OFFERED = ("offer two members against", "offer a second member against", "choose an opponent for")


@dataclass(frozen=True)
class Option:
    """The captain who is to move can choose these members. Both figures are ours, whoever chooses."""

    members: list[str]  # An offer has two.
    value: float
    if_they_slip: float  # if the chooser's opponent slips, so in an option of theirs it is we who do


@dataclass(frozen=True)
class Advice(TableAdvice):
    """This advice ranks the choices at hand, and shows how the pairing ends if both captains play perfectly.

    Attributes:
        openings: What we get if we open with each of our members.
        value: Two figures: what we get if we open, and if they do.
        opener: The side that opened, or before the first move the one whose opening is better for us.
        moves: The members' names so far.
        to_move: The side whose choice is next, or `None` once all members are paired.
        task: That choice in words, while a member is active.
        choices: Its options, the best for that side first. Before the first move they are our openings.
        outcome: What we get at the end of the best line.
        line: The best line of play from here, a sentence for each choice.
        pairings: Those in which it ends.
    """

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
    pairings: list[RatedPairing]

    def _who_should_open(self) -> str:
        if_we_open, if_they_open = self.value
        verdict = "Open" if self.opener == "us" else "Let them open"
        text = f"{verdict}. We get {self._text(if_we_open)} if we open, and {self._text(if_they_open)} if they do."
        if if_we_open == if_they_open:
            text += " Both are equal, and this gains at least as much if they slip."
        return text

    def _moves_so_far(self) -> str:
        opener = SIDES.index(self.opener)
        named = []
        for index, name in enumerate(self.moves):
            # After the opening, each round names two of one team's members, and then the one that was chosen.
            round_number = 0 if index == 0 else 1 + (index - 1) // MOVES_IN_A_ROUND
            team = (opener + round_number) % 2
            named.append(f"{WHOSE[team]} {name}")
        return f"So far: {'; '.join(named)}"

    def _table_of_choices(self) -> Table:
        is_our_choice = self.to_move == "us" or not self.moves
        header = ["our choice", "we get", "if they slip"] if is_our_choice else ["their choice", "we get"]
        rows = []
        for option in self.choices:
            cells = [" and ".join(option.members), self._text(option.value)]
            if is_our_choice:
                cells.append(self._text(option.if_they_slip))
            rows.append(cells)
        return Table(header, rows, numbers=range(1, len(header)))

    def _blocks(self, width: int) -> Iterator[Block]:
        yield from self._heading()
        if self.moves:
            yield self._moves_so_far()
            yield f"{self.task}:" if self.task else "All members are paired."
        else:
            yield self._who_should_open()
            yield ""
            yield "If we open:"
        if self.choices:
            yield from first_choices(self._table_of_choices())
            yield ""
            lets_them_open = not self.moves and self.opener == "them"
            yield "The best line, in which they open:" if lets_them_open else "The best line:"
            for sentence in self.line:
                yield f"  {sentence}"
        yield ""
        yield "That line ends in these pairings:" if self.choices else "The pairings:"
        yield self._table_of(self.pairings)
        yield f"We get {self._text(self.outcome)}."


@dataclass(frozen=True)
class _Position:
    """A position joins a state with its game, whose settings tell who opened."""

    game: Matchup
    state: States

    @property
    def scene(self) -> MatchupScene:
        rows, _ = rows_of(self.state, self.game)
        return scene(self.game, rows[0], US)

    def ranked_choices(self) -> list[Choice]:
        """Return the mover's choices, the best first."""
        return ranked_choices(self.game, self.state)

    def after(self, *actions: int) -> "_Position":
        state = self.state
        for action in actions:
            state, _ = state.step([action])
        return _Position(self.game, state)


class _BestLine(NamedTuple):
    sentences: list[str]  # one for each choice
    pairings: list[RatedPairing]  # in which it ends


def _better_opener(our_openings: list[Choice], their_openings: list[Choice]) -> int:
    """Return the team whose opening is better for us, given each team's ranked openings."""
    if_we_open = our_openings[0].value
    if_they_open = -their_openings[0].value
    gain = round(if_we_open - if_they_open, DIGITS)
    if gain == 0:
        # Where it is all the same, what counts is what a slip of theirs gives us.
        if_they_offer_at_random = our_openings[0].if_they_slip
        if_they_open_at_random = -float(np.mean([opening.value for opening in their_openings]))
        gain = round(if_they_offer_at_random - if_they_open_at_random, DIGITS)
    return US if gain >= 0 else THEM


class TurnsAdviser(Adviser):
    """This adviser follows captains who take turns. The first name tells which of them opened."""

    def __init__(self, table: CaptainsTable) -> None:
        super().__init__(table)
        require_solvable(table.size, table.reward, table.source)
        matrix = table.chances()
        self._starts = []  # by the team that opens
        for opener in (US, THEM):
            game = Matchup(name="matchup", matrix=matrix, first_player=opener, reward=table.reward)
            self._starts.append(_Position(game, first_state(game)))
        self._positions: list[_Position] = []  # after each move

    @property
    def wanted(self) -> str | None:
        if not self._positions:
            return "the opening member of either team"
        if self._positions[-1].scene.mover is None:
            return None
        return "one name"

    def _play(self, typed: str) -> str:
        if self._positions:
            position = self._positions[-1]
            due_team = position.scene.choices[0].seat
            team, number = self._table.find_member(typed, due_team)
        else:
            team, number = self._table.find_member(typed, None)
            position = self._starts[team]

        shown = position.scene
        teammates = shown.rows if team == US else shown.columns
        member = teammates[number]
        if member.action is None:
            raise self._refusal(member, shown)
        self._positions.append(position.after(member.action))
        return self._name(member)

    def undo(self) -> None:
        if self.moves:
            self.moves.pop()
            self._positions.pop()

    def advice(self) -> Advice:
        we_open, they_open = self._starts
        our_openings = we_open.ranked_choices()
        their_openings = they_open.ranked_choices()
        if self._positions:
            position = self._positions[-1]
            options = self._options(position)
        else:
            position = self._starts[_better_opener(our_openings, their_openings)]
            options = self._options(we_open)

        shown = position.scene
        best_line = self._best_line(position)
        still_to_come = 0 if shown.mover is None else position.ranked_choices()[0].value
        openings_by_member = sorted(our_openings, key=lambda opening: opening.actions)
        return Advice(
            **asdict(self._table.common_fields("turns")),
            openings=[self._figure(we_open, opening.value) for opening in openings_by_member],
            value=[self._figure(we_open, our_openings[0].value), self._figure(they_open, their_openings[0].value)],
            opener=SIDES[position.game.first_player],
            moves=self.moves.copy(),
            to_move=None if shown.mover is None else SIDES[shown.mover],
            task=self._task(shown) if shown.active else None,
            choices=options,
            outcome=self._figure(position, still_to_come),
            line=best_line.sentences,
            pairings=best_line.pairings,
        )

    def _name(self, member: Member) -> str:
        return self._table.names[member.seat][member.number]

    def _task(self, shown: MatchupScene) -> str:
        """Say what the mover is to do, in a position with an active member."""
        assert shown.active and shown.mover is not None
        task = _TASK_BY_MEMBERS_OFFERED[len(shown.offer)]
        return f"{WHO[shown.mover]} {task} {self._name(shown.active)}"

    def _refusal(self, member: Member, shown: MatchupScene) -> InputError:
        """Say why a member cannot come next, and who can."""
        is_spent = member.status != UNREVEALED and not shown.is_pairing
        cause = "has already been put up" if is_spent else "cannot come next"
        legal_names = listed([self._name(choice) for choice in shown.choices], "or")
        return InputError(f"{self._name(member)} {cause}. {self._task(shown)}: {legal_names}")

    def _figure(self, position: _Position, movers_value: float) -> float:
        """Return our result over the whole match in the file's units, given the mover's return still to come."""
        shown = position.scene
        our_value = -movers_value if shown.mover == THEM else movers_value
        return self._table.figure(shown.returns[US] + our_value)

    def _names_in(self, choice: Choice, shown: MatchupScene) -> list[str]:
        return [self._name(shown.chosen_by(action)) for action in choice.actions]

    def _options(self, position: _Position) -> list[Option]:
        """Return the mover's options, the best first. A finished game has none."""
        shown = position.scene
        if shown.mover is None:
            return []
        options = []
        for choice in position.ranked_choices():
            value = self._figure(position, choice.value)
            if_they_slip = self._figure(position, choice.if_they_slip)
            options.append(Option(self._names_in(choice, shown), value, if_they_slip))
        return options

    def _best_line(self, position: _Position) -> _BestLine:
        """Make the best choice for both captains, until all members are paired."""
        sentences = []
        shown = position.scene
        while shown.mover is not None:
            best = position.ranked_choices()[0]
            who = WHO[shown.mover]
            names = listed(self._names_in(best, shown))
            if shown.active is None:
                sentences.append(f"{who} open with {names}.")
            elif shown.is_pairing:
                sentences.append(f"{who} pair {self._name(shown.active)} with {names}.")
            else:
                sentences.append(f"{who} offer {names}.")
            position = position.after(*best.actions)
            shown = position.scene
        return _BestLine(sentences, self._table.pairings(shown))
