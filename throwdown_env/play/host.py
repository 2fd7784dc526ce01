"""`take_seats` decides who plays. `watch` shows a game to a spectator, and a `Host` runs one in which people play."""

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
_MOST_FRAMES_HELD_BACK = 10_000  # This bounds their RAM, since the passing may last a million turns.
_MOST_LINES_OF_NEWS = 4


def take_seats(game: Game, names: Sequence[str], wants_person: bool) -> Seats:
    """Give the seats to the named players, in order.

    The last agent named also fills the seats that are left. If no agent is named, the strongest does.
    With `wants_person`, a person takes the first seat, unless `human` is named or the agents fill all seats.
    """
    _require_enough_seats(game, len(names))
    is_person_named = any(is_human(name) for name in names)
    if wants_person and len(names) < game.n_seats and not is_person_named:
        names = [HUMAN, *names]

    agent_names = [name for name in names if not is_human(name)]
    found = {name: find_player(name, game) for name in dict.fromkeys(agent_names)}
    chosen = [None if is_human(name) else found[name] for name in names]
    n_free_seats = game.n_seats - len(chosen)
    if n_free_seats:
        filler = found[agent_names[-1]] if agent_names else _strongest(game)
        chosen += [filler] * n_free_seats

    # Seats may share a policy, but each needs a player of its own, which holds its hidden state.
    seats: Seats = [player.with_policy(player.policy, game) if player else None for player in chosen]
    for player in seats:
        if player is not None:
            player.start(n_slots=1)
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
    """Return `optimal` if the game has it, else `ppo`, and else the strongest of its usual opponents, the last."""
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
        turns = "1 turn" if n_turns == 1 else f"{n_turns} turns"
        lines.append(f"That took {turns}.")
    unreadable_replies = text_notes(text_counts(session.agents))  # how often a language model named no move
    return lines + unreadable_replies


def watch(session: GameSession, moves: Iterable[Move], screen: Screen) -> None:
    """Show a game to a spectator.

    After the first rounds of passes, frames are held back. If the passing ends the game they are dropped, and if it
    stops they are shown after all. Past `_MOST_FRAMES_HELD_BACK`, the oldest are shown in any case.
    """
    scene = session.scene()
    news: list[str] = []
    unshown: deque[tuple[Scene, Notes]] = deque()
    n_passes_shown = _ROUNDS_OF_PASSES_SHOWN * session.game.n_seats
    for action, probabilities in moves:
        if scene.is_fleeting:  # Such a scene gets a frame of its own, which tells the news.
            unshown.append((scene, Notes(session.players, news)))
            news = []
        unshown.append((scene.cleared(), Notes(session.players, news, probabilities)))
        is_long_passing = scene.passes > n_passes_shown
        most_held_back = _MOST_FRAMES_HELD_BACK if is_long_passing else 0
        while len(unshown) > most_held_back:
            screen.show(*unshown.popleft())

        session.play(action)
        next_scene = session.scene()
        news = scene.narrate(action, next_scene)
        scene = next_scene

    ended_by_passing = scene.mover is None and scene.passes > 0
    if unshown and ended_by_passing:
        news.append("The last passes are not shown.")
    else:
        for frame in unshown:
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
        self._news: list[str] = []  # what has happened since a person last had to look; frames show its end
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

        # In a simultaneous game, the verdict would tell the next person what was chosen.
        if verdict and self._hides_hands and spec_of(self._session.game).is_simultaneous:
            self._screen.hold(after, self._notes(*verdict, f"Only player_{mover} may see this."))
            verdict = []
        self._news += [*before.narrate(action, after), *verdict]  # A narration tells only what all seats may know.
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
        return self._repeated_move(), []

    def _repeated_move(self) -> int:
        """Return the mover's action of one round ago.

        Every turn since was a pass, so the seats have moved in strict rotation, and the action is still legal.
        """
        moves_in_a_round = self._session.game.moves_in_a_turn * len(self._seats)
        return self._session.actions[-moves_in_a_round]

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
        # With hidden hands, naming the best move would show the next person what this one holds.
        return action, hint.verdict(action, may_name_best=not self._hides_hands)

    def _prompt(self, scene: Scene, notes: Notes) -> int:
        """Ask at the screen. Once every seat has passed, offer to keep passing."""
        n_seats = len(self._seats)
        starts_turn = len(self._session.actions) % self._session.game.moves_in_a_turn == 0
        all_have_passed = n_seats > 1 and scene.passes >= n_seats
        action = self._screen.ask(scene, replace(notes, may_keep_passing=starts_turn and all_have_passed))
        self._news = []
        return action
