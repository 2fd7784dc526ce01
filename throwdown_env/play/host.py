"""This module seats people and agents, and leads them through a game on any screen.

`watch` shows a game to a spectator. A `Host` runs one in which people hold seats.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from throwdown_env.agents.lookup import find_player
from throwdown_env.agents.names import HUMAN, is_human
from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.core.registry import spec_of
from throwdown_env.core.scene import Notes, Scene
from throwdown_env.core.solving import RowOracle
from throwdown_env.errors import InputError
from throwdown_env.evaluation.caveats import text_counts, text_notes
from throwdown_env.play.hints import Hint
from throwdown_env.play.screen import KEEP_PASSING, Prompter, Screen
from throwdown_env.play.session import GameSession

Seats = list[Player | None]  # `None` stands for a person.
Move = tuple[int, Sequence[float]]  # an action, and the agent's probabilities if they are known
_ROUNDS_OF_PASSES_SHOWN = 2
_MOST_FRAMES_HELD_BACK = 10_000
_MOST_LINES_OF_NEWS = 4


def take_seats(game: Game, names: Sequence[str], wants_person: bool) -> Seats:
    """Fill the seats with the named, in order, and the rest with the last agent named, or else the strongest.

    With `wants_person`, a person takes the first seat, unless `human` is named or the agents fill all seats.
    """
    _require_enough_seats(game, len(names))
    is_person_named = any(is_human(name) for name in names)
    if wants_person and len(names) < game.n_seats and not is_person_named:
        names = [HUMAN, *names]

    agent_names = [name for name in names if not is_human(name)]
    found = {name: find_player(name, game) for name in dict.fromkeys(agent_names)}
    chosen = [found.get(name) for name in names]
    n_free_seats = game.n_seats - len(chosen)
    if n_free_seats:
        filler = found[agent_names[-1]] if agent_names else _strongest(game)
        chosen += [filler] * n_free_seats

    # Seats may share a policy, but each has a player of its own.
    seats: Seats = [player.with_policy(player.policy, game) if player else None for player in chosen]
    for player in seats:
        if player is not None:
            player.start(1)
    return seats


def _require_enough_seats(game: Game, n_names: int) -> None:
    if n_names <= game.n_seats:
        return
    seats = "1 seat" if game.n_seats == 1 else f"{game.n_seats} seats"
    message = f"{game.name} has {seats}, but {n_names} players are named"
    if game.seats_setting:
        message += f". For more, add the setting {game.seats_setting}={n_names}"
    raise InputError(message)


def _strongest(game: Game) -> Player:
    """Return the strongest agent that exists for this game."""
    for name in ("optimal", "ppo"):
        try:
            return find_player(name, game)
        except InputError:  # The game is too large to solve, or no trained agent is shipped for it.
            continue
    return find_player(game.usual_opponents[-1], game)


def agents_moves(session: GameSession, seats: Seats) -> Iterator[Move]:
    """Yield the moves of a game between agents. The caller must play each before it asks for the next."""
    while session.mover is not None:
        agent = seats[session.mover]
        assert agent is not None
        action, probabilities = session.ask(agent)
        yield action, probabilities.tolist()


def _closing_lines(session: GameSession) -> list[str]:
    """Return what the last frame says besides the result."""
    if session.mover is not None:
        return ["The game was left here."]
    lines = []
    if session.game.n_seats == 1:
        n_turns = len(session.actions) // session.game.moves_in_a_turn
        lines.append(f"That took {n_turns} turns.")
    return lines + text_notes(text_counts(session.agents))


def watch(session: GameSession, moves: Iterable[Move], screen: Screen) -> None:
    """Show a game to a spectator. Of the passes that end a game, only the first rounds are shown."""
    scene = session.scene()
    news: list[str] = []
    held_back: deque[tuple[Scene, Notes]] = deque()  # until it is known whether the passing ends the game
    n_passes_shown = _ROUNDS_OF_PASSES_SHOWN * session.game.n_seats
    for action, probabilities in moves:
        if scene.is_fleeting:  # Such a scene gets a frame of its own, which tells the news.
            held_back.append((scene, Notes(session.players, news)))
            news = []
        held_back.append((scene.cleared(), Notes(session.players, news, probabilities)))
        most_held_back = _MOST_FRAMES_HELD_BACK if scene.passes > n_passes_shown else 0
        while len(held_back) > most_held_back:
            screen.show(*held_back.popleft())

        session.play(action)
        next_scene = session.scene()
        news = scene.narrate(action, next_scene)
        scene = next_scene

    ended_by_passing = scene.mover is None and scene.passes > 0
    if held_back and ended_by_passing:
        news.append("The last passes are not shown.")
    else:
        for frame in held_back:
            screen.show(*frame)
    screen.finish(scene, Notes(session.players, [*news, *_closing_lines(session)]))


class Host:
    """A host runs a game with at least one person: it asks each mover in turn, and tells the people what happened.

    People share one screen, which shows what the latest of them to move may see. With an oracle, they get hints.
    """

    def __init__(self, session: GameSession, seats: Seats, screen: Prompter, oracle: RowOracle | None) -> None:
        self._session = session
        self._seats = seats
        self._screen = screen
        self._oracle = oracle
        self._people = {seat for seat, agent in enumerate(seats) if agent is None}
        self._viewer = min(self._people)
        self._hides_hands = len(self._people) > 1 and session.game.has_private_information
        self._news: list[str] = []  # what has happened since a person last had to look
        self._passing: set[int] = set()  # the people who repeat their last turn until something new happens

    def run(self) -> None:
        """Play the game to its end."""
        session = self._session
        while session.mover is not None:
            self._play_one_move(session.mover)
        self._screen.finish(self._scene(), self._notes(*_closing_lines(session)))

    def _scene(self) -> Scene:
        return self._session.scene(self._viewer, in_person=True)

    def _notes(self, *more_lines: str) -> Notes:
        latest_news = self._news[-_MOST_LINES_OF_NEWS:]
        return Notes(self._session.players, [*latest_news, *more_lines])

    def _is_anyone_looking(self) -> bool:
        """Tell whether frames are worth showing, which they are not while all people keep passing."""
        return self._passing != self._people

    def _play_one_move(self, mover: int) -> None:
        action, verdict = self._next_move(mover)
        before = self._scene()
        self._session.play(action)
        after = self._scene()
        if not after.passes:
            self._passing.clear()

        # Where choices are sealed, the verdict would tell the next person what was chosen.
        if verdict and self._hides_hands and spec_of(self._session.game).is_simultaneous:
            self._screen.hold(after, self._notes(*verdict, f"Only player_{mover} may see this."))
            verdict = []
        self._news += [*before.narrate(action, after), *verdict]
        if after.is_fleeting:
            if self._is_anyone_looking():
                self._screen.hold(after, self._notes())
            self._news = []

    def _next_move(self, seat: int) -> tuple[int, list[str]]:
        """Return a seat's action, and the hint's verdict on it if there is one."""
        agent = self._seats[seat]
        if agent is not None:
            if self._is_anyone_looking():
                self._screen.show(self._scene().cleared(), self._notes())
            action, _ = self._session.ask(agent)
            return action, []

        if seat not in self._passing:
            action, verdict = self._ask_person(seat)
            if action != KEEP_PASSING:
                return action, verdict
            self._passing.add(seat)
        moves_in_a_round = self._session.game.moves_in_a_turn * len(self._seats)
        return self._session.actions[-moves_in_a_round], []

    def _ask_person(self, seat: int) -> tuple[int, list[str]]:
        """Return a person's action or `KEEP_PASSING`, and the hint's verdict on it if there is one."""
        is_first_move = not self._session.actions
        if self._hides_hands and (seat != self._viewer or is_first_move):
            self._screen.hold(self._scene().public(), self._notes(f"Hand the screen to player_{seat}."))
        self._viewer = seat
        scene = self._scene().cleared()
        if self._oracle is None:
            return self._prompt(scene, self._notes()), []

        hint = Hint(self._oracle, self._session, scene)
        notes = replace(self._notes(*hint.advice()), best=hint.marked_actions())
        action = self._prompt(scene, notes)
        if action == KEEP_PASSING:
            return action, []
        # With two people at hidden hands, the better move would give away a piece.
        return action, hint.verdict(action, may_name_best=not self._hides_hands)

    def _prompt(self, scene: Scene, notes: Notes) -> int:
        """Ask at the screen. Once every seat has passed, offer to keep passing."""
        n_seats = len(self._seats)
        starts_turn = len(self._session.actions) % self._session.game.moves_in_a_turn == 0
        all_have_passed = n_seats > 1 and scene.passes >= n_seats
        action = self._screen.ask(scene, replace(notes, may_keep_passing=starts_turn and all_have_passed))
        self._news = []
        return action
