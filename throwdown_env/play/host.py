"""Leading people and agents through a game, on any screen."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from throwdown_env.agents.lookup import find_player
from throwdown_env.agents.names import HUMAN, is_human
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.registry import spec_of
from throwdown_env.core.scene import Notes, Scene
from throwdown_env.core.solving import RowOracle, regrets
from throwdown_env.errors import InputError
from throwdown_env.evaluation.matches import text_counts, text_notes
from throwdown_env.play.session import GameSession
from throwdown_env.support.display import listed

KEEP_PASSING = -1  # in place of an action
Seats = list[Player | None]  # None: a person
Move = tuple[int, Sequence[float]]  # an action, and the agent's probabilities if they are known
_ROUNDS_OF_PASSES_SHOWN = 2
_MOST_FRAMES_HELD_BACK = 10_000
_MOST_HINTS_NAMED = 4
_MOST_LINES = 4


class Left(Exception):
    """The person has quit, closed the window or ended the input."""


class Screen(Protocol):
    def show(self, scene: Scene, notes: Notes) -> None:
        """Show a frame for the time between two moves."""

    def finish(self, scene: Scene, notes: Notes) -> None:
        """Show the last frame."""


class Prompter(Screen, Protocol):
    """A screen at which a person can also move."""

    def ask(self, scene: Scene, notes: Notes) -> int:
        """A legal action, or `KEEP_PASSING` if the notes allow it. Anything else gets a reason and another try."""

    def hold(self, scene: Scene, notes: Notes) -> None:
        """Show a frame until the person moves on."""


def _strongest(game: Game) -> Player:
    for name in ("optimal", "ppo"):
        try:
            return find_player(name, game)
        except InputError:  # The game is too large to solve, or no trained agent is shipped for it.
            continue
    return find_player(game.usual_opponents[-1], game)


def take_seats(game: Game, names: Sequence[str], wants_person: bool) -> Seats:
    """Names fill the seats in order. The last agent named, or else the strongest, fills the rest.

    With `wants_person`, a person takes the first seat, unless `human` is named or the agents fill all seats.
    """
    if len(names) > game.n_seats:
        advice = f". For more, add the setting {game.seats_setting}={len(names)}" if game.seats_setting else ""
        seats = "1 seat" if game.n_seats == 1 else f"{game.n_seats} seats"
        raise InputError(f"{game.name} has {seats}, but {len(names)} players are named{advice}")
    if wants_person and len(names) < game.n_seats and not any(map(is_human, names)):
        names = [HUMAN, *names]
    found = {name: find_player(name, game) for name in dict.fromkeys(names) if not is_human(name)}
    chosen = [found.get(name) for name in names]
    if len(chosen) < game.n_seats:
        named = [player for player in chosen if player]
        filler = named[-1] if named else _strongest(game)
        chosen += [filler] * (game.n_seats - len(chosen))
    # Seats may share a policy, but each has a player of its own.
    players: Seats = [player.with_policy(player.policy, game) if player else None for player in chosen]
    for player in filter(None, players):
        player.start(1)
    return players


def agents_moves(session: GameSession, seats: Seats) -> Iterator[Move]:
    """The caller plays each move before it asks for the next."""
    while session.mover is not None:
        agent = seats[session.mover]
        assert agent
        action, probabilities = session.ask(agent)
        yield action, probabilities.tolist()


def closing_lines(session: GameSession) -> list[str]:
    if session.mover is not None:
        return ["The game was left here."]
    turns = len(session.actions) // session.game.moves_in_a_turn
    return [f"That took {turns} turns."] * (session.game.n_seats == 1) + text_notes(text_counts(session.agents))


def watch(session: GameSession, moves: Iterable[Move], screen: Screen) -> None:
    """Show a game to a spectator. Of the passes that end a game, only the first rounds are shown."""
    scene = session.scene()
    news: list[str] = []
    held_back: deque[tuple[Scene, Notes]] = deque()  # until it is known whether the passing ends the game
    n_shown = _ROUNDS_OF_PASSES_SHOWN * session.game.n_seats
    for action, probabilities in moves:
        if scene.is_fleeting:
            held_back.append((scene, Notes(session.players, news)))
        held_back.append((scene.cleared(), Notes(session.players, [] if scene.is_fleeting else news, probabilities)))
        while held_back and (scene.passes <= n_shown or len(held_back) > _MOST_FRAMES_HELD_BACK):
            screen.show(*held_back.popleft())
        session.play(action)
        before, scene = scene, session.scene()
        news = before.narrate(action, scene)
    if held_back and scene.mover is None and scene.passes:
        news.append("The last passes are not shown.")
    else:
        for frame in held_back:
            screen.show(*frame)
    screen.finish(scene, Notes(session.players, [*news, *closing_lines(session)]))


class Host:
    def __init__(self, session: GameSession, seats: Seats, screen: Prompter, oracle: RowOracle | None) -> None:
        self._session, self._seats, self._screen, self._oracle = session, seats, screen, oracle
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
            if verdict and self._hides_hands and spec_of(session.game).is_simultaneous:
                self._screen.hold(after, self._notes(*verdict, f"Only player_{mover} may see this."))
                verdict = []
            self._news += [*before.narrate(action, after), *verdict]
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
        caveat = [oracle.hint_caveat] if oracle.hint_caveat else []
        if len(best) == session.mask.sum():
            return self._ask(scene, "Hint: all moves are equally good.", *caveat), []
        action = self._ask(scene, f"Hint: {self._named(scene, best)}.", *caveat, best=frozenset(best))
        if action == KEEP_PASSING:
            return action, []
        move = scene.move_name(action)
        if not cost[action]:
            return action, [f"{move} was a best move."]
        # With two people at hidden hands, the better move would give away a piece.
        better = "" if self._hides_hands else f"; best was {scene.move_name(best[0])}"
        amount = f"{cost[action]:.3g}"
        return action, [f"{move} cost {oracle.unit.format(amount, '' if amount == '1' else 's')}{better}."]

    def _named(self, scene: Scene, best: list[int]) -> str:
        names = list(dict.fromkeys(scene.move_name(action) for action in best))
        if len(names) > _MOST_HINTS_NAMED:
            return f"best is any of the {len(best)} marked, such as {names[0]}"
        return f"best is {listed(names, 'or')}"
