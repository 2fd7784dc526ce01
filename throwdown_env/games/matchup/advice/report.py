"""What `throwdown advise` prints."""

from collections.abc import Iterator
from dataclasses import dataclass

from throwdown_env.support.display import Block, Result, Table, signed

_MOST_CHOICES_SHOWN = 12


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
    """Every figure is ours, for the whole match, under perfect play. The manual's page on this game has the fields."""

    reward: str
    unit: str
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
        meaning = (
            "our chance of winning more matches, minus that of winning fewer"
            if self.reward == "win"
            else "sums of our ratings"
        )
        yield f"{len(self.ours)} members a side. Figures are {meaning}, if both captains play perfectly."
        yield ""
        if self.moves:
            yield f"So far: {'; '.join(self.moves)}"
            yield f"{self.task}:" if self.task else "All members are paired."
        else:
            yield from self._start()
        if self.choices:
            yield from (*self._choices(), "", "The best line:")
            yield from (f"  {step}" for step in self.line)
        rows = [[each.ours, each.theirs, f"{each.rating:.12g}{self.unit}"] for each in self.pairings]
        yield from ("", Table(["ours", "theirs", "rating"], rows, (2,)), f"We get {self._text(self.outcome)}.")
