"""Showing a game that no person plays in: between agents, or from a record."""

from collections.abc import Iterable, Iterator, Sequence

from throwdown_env.games.scene import Notes
from throwdown_env.play.screen import Screen
from throwdown_env.play.seating import Seats
from throwdown_env.play.sitting import Sitting

Move = tuple[int, Sequence[float]]  # an action, and the chances that it was drawn from if those are known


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
    """An onlooker sees both hands, and every card that has been turned."""
    words, scene = sitting.game.module("words"), sitting.scene()
    news: list[str] = []
    for action, chances in moves:
        if scene.is_fleeting:
            screen.show(scene, Notes(sitting.players, news))
        screen.show(scene.cleared(), Notes(sitting.players, [] if scene.is_fleeting else news, chances))
        sitting.play(action)
        before, scene = scene, sitting.scene()
        news = words.narrate(before, action, scene)
    screen.finish(scene, Notes(sitting.players, [*news, *closing_lines(sitting)]))
