"""Leading people and agents through a game."""

from dataclasses import replace

import numpy as np

from throwdown_env.core.rendering.scene import Notes, Scene, listed
from throwdown_env.core.solving import Oracle, regrets
from throwdown_env.play.screen import KEEP_PASSING, Prompter
from throwdown_env.play.seating import Seats
from throwdown_env.play.session import GameSession
from throwdown_env.play.watching import closing_lines

_MOST_HINTS_NAMED = 4
_MOST_LINES = 4


class Host:
    def __init__(self, session: GameSession, seats: Seats, screen: Prompter, oracle: Oracle | None) -> None:
        self._session, self._seats, self._screen, self._oracle = session, seats, screen, oracle
        self._words = session.game.part("words")
        self._people = {seat for seat, agent in enumerate(seats) if agent is None}
        self._viewer = min(self._people)
        self._hides_hands = len(self._people) > 1 and session.game.has_private_information
        self._news: list[str] = []  # what has happened since a person last had to look
        self._passing: set[int] = set()  # the people who repeat their last turn until something new happens

    def _scene(self) -> Scene:
        return self._session.scene(self._viewer, in_person=True)

    def _notes(self, *more: str, best: frozenset[int] = frozenset()) -> Notes:
        return Notes(self._session.players, [*self._news[-_MOST_LINES:], *more], best=best)

    def run(self) -> None:
        session = self._session
        while (mover := session.mover) is not None:
            action, verdict = self._next_move(mover)
            before = self._scene()
            session.play(action)
            after = self._scene()
            if not after.passes:
                self._passing.clear()
            self._news += [*self._words.narrate(before, action, after), *verdict]
            if after.is_fleeting:
                if self._passing != self._people:
                    self._screen.hold(after, self._notes())
                self._news = []
        self._screen.finish(self._scene(), self._notes(*closing_lines(session)))

    def _next_move(self, seat: int) -> tuple[int, list[str]]:
        """The move, and with hints what it cost."""
        if agent := self._seats[seat]:
            if self._passing != self._people:
                self._screen.show(self._scene().cleared(), self._notes())
            return self._session.ask(agent)[0], []
        if seat not in self._passing:
            action, verdict = self._ask_person(seat)
            if action != KEEP_PASSING:
                return action, verdict
            self._passing.add(seat)
        return self._session.actions[-self._session.game.moves_in_a_turn * len(self._seats)], []

    def _ask(self, scene: Scene, *hint: str, best: frozenset[int] = frozenset()) -> int:
        starts_turn = len(self._session.actions) % self._session.game.moves_in_a_turn == 0
        all_have_passed = scene.passes >= len(self._seats) > 1
        notes = replace(self._notes(*hint, best=best), may_keep_passing=starts_turn and all_have_passed)
        action, self._news = self._screen.ask(scene, notes), []
        return action

    def _ask_person(self, seat: int) -> tuple[int, list[str]]:
        if self._hides_hands and (seat != self._viewer or not self._session.actions):
            self._screen.hold(self._scene().public(), self._notes(f"Hand the screen to player_{seat}."))
        self._viewer = seat
        scene, session, oracle = self._scene().cleared(), self._session, self._oracle
        if oracle is None:
            return self._ask(scene), []
        cost = regrets(oracle.hint_values(session.state[None], session.mask[None])[0], oracle.tolerance)
        best = np.flatnonzero(cost == 0).tolist()
        if len(best) == session.mask.sum():
            return self._ask(scene, "Hint: all moves are equally good."), []
        action = self._ask(scene, f"Hint: {self._named(scene, best)}.", best=frozenset(best))
        if action == KEEP_PASSING:
            return action, []
        move = self._words.move_name(scene, action)
        if not cost[action]:
            return action, [f"{move} was a best move."]
        # With two people at hidden hands, the better move would give away a piece.
        better = "" if self._hides_hands else f"; best was {self._words.move_name(scene, best[0])}"
        amount = f"{cost[action]:.3g}"
        return action, [f"{move} cost {oracle.unit.format(amount, '' if amount == '1' else 's')}{better}."]

    def _named(self, scene: Scene, best: list[int]) -> str:
        names = list(dict.fromkeys(self._words.move_name(scene, action) for action in best))
        if len(names) > _MOST_HINTS_NAMED:
            return f"best is any of the {len(best)} marked, such as {names[0]}"
        return f"best is {listed(names, 'or')}"
