"""Showing a game that no person plays in: between agents, or from a record."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from throwdown_env.core.rendering.scene import Notes, Scene
from throwdown_env.evaluation.matches import text_counts, text_notes
from throwdown_env.play.screen import Screen
from throwdown_env.play.seating import Seats
from throwdown_env.play.session import GameSession

Move = tuple[int, Sequence[float]]  # an action, and the agent's probabilities if they are known
_ROUNDS_OF_PASSES_SHOWN = 2
_MOST_FRAMES_HELD_BACK = 10_000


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
    return [f"That took {turns} turns."] * (session.game.n_seats == 1) + text_notes(text_counts(session.text_agents))


def watch(session: GameSession, moves: Iterable[Move], screen: Screen) -> None:
    """Show a game to a spectator. Of the passes that end a game, only the first rounds are shown."""
    words, scene = session.game.part("words"), session.scene()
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
        news = words.narrate(before, action, scene)
    if held_back and scene.mover is None and scene.passes:
        news.append("The last passes are not shown.")
    else:
        for frame in held_back:
            screen.show(*frame)
    screen.finish(scene, Notes(session.players, [*news, *closing_lines(session)]))
