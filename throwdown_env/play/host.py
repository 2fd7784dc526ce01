"""Leading people and agents through a game."""

import numpy as np

from throwdown_env.agents.advisers import Adviser, costs
from throwdown_env.games.scene import Notes, Scene, listed
from throwdown_env.play.screen import Seat
from throwdown_env.play.seating import Seats
from throwdown_env.play.sitting import Sitting
from throwdown_env.play.watching import closing_lines

_MOST_HINTS_NAMED = 4
_MOST_LINES = 4


class Host:
    def __init__(self, sitting: Sitting, seats: Seats, screen: Seat, adviser: Adviser | None) -> None:
        self._sitting, self._seats, self._screen, self._adviser = sitting, seats, screen, adviser
        self._words = sitting.game.module("words")
        people = [seat for seat, agent in enumerate(seats) if agent is None]
        self._viewer = people[0]
        self._has_secrets = len(people) > 1 and not getattr(sitting.game, "open_hands", True)
        self._news: list[str] = []  # what has happened since a person last had to look

    def _scene(self) -> Scene:
        return self._sitting.scene(self._viewer, in_person=True)

    def _notes(self, *more: str, best: frozenset[int] = frozenset()) -> Notes:
        return Notes(self._sitting.players, [*self._news[-_MOST_LINES:], *more], best=best)

    def run(self) -> None:
        sitting = self._sitting
        while (mover := sitting.mover) is not None:
            verdict: list[str] = []
            if agent := self._seats[mover]:
                self._screen.show(self._scene().cleared(), self._notes())
                action = sitting.ask(agent)[0]
            else:
                action, verdict = self._ask_person(mover)
            before = self._scene()
            sitting.play(action)
            after = self._scene()
            self._news += [*self._words.narrate(before, action, after), *verdict]
            if after.is_fleeting:
                self._screen.hold(after, self._notes())
                self._news = []
        self._screen.finish(self._scene(), self._notes(*closing_lines(sitting)))

    def _ask_person(self, seat: int) -> tuple[int, list[str]]:
        """The move, and with hints what it cost."""
        if self._has_secrets and seat != self._viewer:
            self._screen.hold(self._scene().cleared_of_secrets(), self._notes(f"Hand the screen to player_{seat}."))
        self._viewer = seat
        scene, sitting, adviser = self._scene().cleared(), self._sitting, self._adviser
        if adviser is None:
            action, self._news = self._screen.ask(scene, self._notes()), []
            return action, []
        cost = costs(adviser, sitting.observation(sitting.game.in_view(adviser.view)), sitting.mask)
        best = np.flatnonzero(cost == 0).tolist()
        if len(best) == sitting.mask.sum():
            action, self._news = self._screen.ask(scene, self._notes("Hint: all moves are equally good.")), []
            return action, []
        hint = self._named(scene, best)
        action, self._news = self._screen.ask(scene, self._notes(f"Hint: {hint}.", best=frozenset(best))), []
        move = self._words.move_name(scene, action)
        if not cost[action]:
            return action, [f"{move} was a best move."]
        # With two people at hidden hands, the better move would give away a piece.
        better = "" if self._has_secrets else f"; best was {self._words.move_name(scene, best[0])}"
        amount = f"{cost[action]:.3g}"
        return action, [f"{move} cost {adviser.unit.format(amount, '' if amount == '1' else 's')}{better}."]

    def _named(self, scene: Scene, best: list[int]) -> str:
        names = list(dict.fromkeys(self._words.move_name(scene, action) for action in best))
        if len(names) > _MOST_HINTS_NAMED:
            return f"best is any of the {len(best)} marked, such as {names[0]}"
        return f"best is {listed(names, 'or')}"
