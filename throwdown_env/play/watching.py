"""Showing a game that no person plays in: between agents, or from a record."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from throwdown_env.games.scene import Notes, Scene
from throwdown_env.play.screen import Screen
from throwdown_env.play.seating import Seats
from throwdown_env.play.sitting import Sitting

Move = tuple[int, Sequence[float]]  # an action, and the chances that it was drawn from if those are known
_ROUNDS_OF_PASSES_SHOWN = 2
_MOST_FRAMES_HELD_BACK = 10_000


def agents_moves(sitting: Sitting, seats: Seats) -> Iterator[Move]:
    """The caller plays each move before it asks for the next."""
    while sitting.mover is not None:
        agent = seats[sitting.mover]
        assert agent
        action, chances = sitting.ask(agent)
        yield action, chances.tolist()


def closing_lines(sitting: Sitting) -> list[str]:
    if sitting.mover is not None:
        return ["The game was left here."]
    return [f"That took {len(sitting.actions) // 2} turns."] if sitting.game.n_seats == 1 else []


def watch(sitting: Sitting, moves: Iterable[Move], screen: Screen) -> None:
    """An onlooker sees both hands and every card that has been turned, and is spared the passes that end a game."""
    words, scene = sitting.game.module("words"), sitting.scene()
    news: list[str] = []
    held_back: deque[tuple[Scene, Notes]] = deque()  # until it is known whether the passing ends the game
    n_shown = _ROUNDS_OF_PASSES_SHOWN * sitting.game.n_seats
    for action, chances in moves:
        if scene.is_fleeting:
            held_back.append((scene, Notes(sitting.players, news)))
        held_back.append((scene.cleared(), Notes(sitting.players, [] if scene.is_fleeting else news, chances)))
        while held_back and (scene.passes <= n_shown or len(held_back) > _MOST_FRAMES_HELD_BACK):
            screen.show(*held_back.popleft())
        sitting.play(action)
        before, scene = scene, sitting.scene()
        news = words.narrate(before, action, scene)
    if held_back and scene.mover is None and scene.passes:
        news.append("The last passes are not shown.")
    else:
        for frame in held_back:
            screen.show(*frame)
    screen.finish(scene, Notes(sitting.players, [*news, *closing_lines(sitting)]))
