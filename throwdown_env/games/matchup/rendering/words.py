"""The match-up game's moves as people type and read them: a member by its label, such as A3, or by its name."""

from throwdown_env.core.rendering.scene import listed
from throwdown_env.errors import InputError
from throwdown_env.games.matchup.members import find_member
from throwdown_env.games.matchup.rendering.scene import MatchupScene, percent
from throwdown_env.games.matchup.state import UNREVEALED
from throwdown_env.support.display import signed


def _is_pairing(scene: MatchupScene) -> bool:
    return len(scene.offer) == 2


def question(scene: MatchupScene) -> str:
    options = listed([member.label for member in scene.choices], "or")
    if scene.active and _is_pairing(scene):
        return f"Enter the member that your {scene.active.label} is to meet ({options})"
    return f"Enter a member of yours ({options})"


def what_to_click(scene: MatchupScene) -> str:
    return "Click one of the two members on offer." if _is_pairing(scene) else "Click a member of yours."


def move_name(scene: MatchupScene, action: int) -> str:
    return next(member.label for member in scene.choices if member.action == action)


def read_move(scene: MatchupScene, typed: str) -> int:
    seat, everyone = scene.choices[0].seat, (*scene.rows, *scene.columns)
    team = {each: (each.title, each.label, each.name, str(each.number + 1)) for each in everyone if each.seat == seat}
    member = find_member(typed, team) or find_member(
        typed, {each: (each.title, each.label, each.name) for each in everyone}
    )
    if member is None:
        raise InputError(f"{typed.strip()[:30]!r} is not a member: enter a label such as {scene.choices[0].label}")
    if member.action is not None:
        return member.action
    if _is_pairing(scene):
        raise InputError(f"{member.title} is not on offer")
    is_own = member.seat == seat and member.status != UNREVEALED
    raise InputError(f"{member.title} has already been put up" if is_own else f"{member.title} is not one of yours")


def checked_move(scene: MatchupScene, action: int) -> int:
    """Only legal moves can be clicked."""
    return action


def narrate(before: MatchupScene, action: int, after: MatchupScene) -> list[str]:
    """What the move did."""
    events = []
    if not _is_pairing(before):
        member = next(each for each in before.choices if each.action == action)
        events.append(f"player_{before.mover} {'offers' if before.active else 'opens with'} {member.title}.")
    chosen = [each for each in before.choices if each.action == action]
    new = [
        (after.rows[row], after.columns[column])
        for row, column in after.pairings
        if (row, column) not in before.pairings
    ]
    for row, column in sorted(new, key=lambda pair: chosen[0].label not in (pair[0].label, pair[1].label)):
        chance = percent(after.chances[row.number][column.number])
        events.append(f"{row.title} meets {column.title}, and wins with a chance of {chance}%.")
    if after.mover is None:
        events.append(f"player_{after.rows[0].seat} has a return of {signed(after.returns[after.rows[0].seat])}.")
    return events
