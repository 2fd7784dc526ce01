"""Leading people and agents through a game."""

from dataclasses import replace

import numpy as np

from throwdown_env.agents.advisers import Adviser, costs
from throwdown_env.games.scene import Notes, Scene, listed
from throwdown_env.play.screen import KEEP_PASSING, Seat
from throwdown_env.play.seating import Seats
from throwdown_env.play.sitting import Sitting
from throwdown_env.play.watching import closing_lines

_MOST_HINTS_NAMED = 4
_MOST_LINES = 4
_FLIPS_IN_A_TURN = 2  # Only Memory has passes.


class Host:
    def __init__(self, sitting: Sitting, seats: Seats, screen: Seat, adviser: Adviser | None) -> None:
        self._sitting, self._seats, self._screen, self._adviser = sitting, seats, screen, adviser
        self._words = sitting.game.module("words")
        self._people = {seat for seat, agent in enumerate(seats) if agent is None}
        self._viewer = min(self._people)
        self._has_secrets = len(self._people) > 1 and not getattr(sitting.game, "open_hands", True)
        self._news: list[str] = []  # what has happened since a person last had to look
        self._passing: set[int] = set()  # the people who repeat their last turn until something new happens

    def _scene(self) -> Scene:
        return self._sitting.scene(self._viewer, in_person=True)

    def _notes(self, *more: str, best: frozenset[int] = frozenset()) -> Notes:
        return Notes(self._sitting.players, [*self._news[-_MOST_LINES:], *more], best=best)

    def run(self) -> None:
        sitting = self._sitting
        while (mover := sitting.mover) is not None:
            action, verdict = self._next_move(mover)
            before = self._scene()
            sitting.play(action)
            after = self._scene()
            if not after.passes:
                self._passing.clear()
            self._news += [*self._words.narrate(before, action, after), *verdict]
            if after.is_fleeting:
                if self._passing != self._people:
                    self._screen.hold(after, self._notes())
                self._news = []
        self._screen.finish(self._scene(), self._notes(*closing_lines(sitting)))

    def _next_move(self, seat: int) -> tuple[int, list[str]]:
        """The move, and with hints what it cost."""
        if agent := self._seats[seat]:
            if self._passing != self._people:
                self._screen.show(self._scene().cleared(), self._notes())
            return self._sitting.ask(agent)[0], []
        if seat not in self._passing:
            action, verdict = self._ask_person(seat)
            if action != KEEP_PASSING:
                return action, verdict
            self._passing.add(seat)
        return self._sitting.actions[-_FLIPS_IN_A_TURN * len(self._seats)], []

    def _ask(self, scene: Scene, *hint: str, best: frozenset[int] = frozenset()) -> int:
        starts_turn = len(self._sitting.actions) % _FLIPS_IN_A_TURN == 0
        all_have_passed = scene.passes >= len(self._seats) > 1
        notes = replace(self._notes(*hint, best=best), may_keep_passing=starts_turn and all_have_passed)
        action, self._news = self._screen.ask(scene, notes), []
        return action

    def _ask_person(self, seat: int) -> tuple[int, list[str]]:
        if self._has_secrets and (seat != self._viewer or not self._sitting.actions):
            self._screen.hold(self._scene().cleared_of_secrets(), self._notes(f"Hand the screen to player_{seat}."))
        self._viewer = seat
        scene, sitting, adviser = self._scene().cleared(), self._sitting, self._adviser
        if adviser is None:
            return self._ask(scene), []
        cost = costs(adviser, sitting.observation(sitting.game.in_view(adviser.view)), sitting.mask)
        best = np.flatnonzero(cost == 0).tolist()
        if len(best) == sitting.mask.sum():
            return self._ask(scene, "Hint: all moves are equally good."), []
        action = self._ask(scene, f"Hint: {self._named(scene, best)}.", best=frozenset(best))
        if action == KEEP_PASSING:
            return action, []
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
