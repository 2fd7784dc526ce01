"""The pairing game's moves as people type and read them: a piece is named by its number."""

import unicodedata

from throwdown_env.core.rendering.scene import listed
from throwdown_env.core.settings import finite_number
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.rendering.scene import PairingScene

_MOST_LISTED = 9


def _is_pairing(scene: PairingScene) -> bool:
    return len(scene.offer) == 2


def _options(scene: PairingScene) -> str:
    labels = list(dict.fromkeys(piece.label for piece in scene.choices))
    return listed(labels, "or") if len(labels) <= _MOST_LISTED else f"such as {labels[0]}"


def question(scene: PairingScene) -> str:
    if scene.active and _is_pairing(scene):
        return f"Enter the piece that your {scene.active.label} is to meet ({_options(scene)})"
    return f"Enter a piece of yours ({_options(scene)})"


def what_to_click(scene: PairingScene) -> str:
    return "Click one of the two pieces on offer." if _is_pairing(scene) else "Click a piece in your hand."


def move_name(scene: PairingScene, action: int) -> str:
    return next(piece.label for piece in scene.choices if piece.action == action)


def read_move(scene: PairingScene, typed: str) -> int:
    try:
        value = finite_number("a piece", unicodedata.normalize("NFKC", typed).strip())
    except InputError:
        raise InputError(f"{typed.strip()[:30]!r} is not the number of a piece") from None
    for piece in scene.choices:
        if piece.value == value and piece.action is not None:
            return piece.action
    assert scene.mover is not None
    if _is_pairing(scene):
        raise InputError(f"{value} is not on offer")
    is_spent = any(piece.value == value for piece in scene.hands[scene.mover])
    raise InputError(f"{value} has already been revealed" if is_spent else f"you hold no {value}")


def checked_move(scene: PairingScene, action: int) -> int:
    """Only legal moves can be clicked."""
    return action


def narrate(before: PairingScene, action: int, after: PairingScene) -> list[str]:
    """What the move did. The scenes may be the other seat's, which knows no slots."""
    events = []
    if not _is_pairing(before) and after.active:
        piece = after.offer[-1] if after.offer else after.active
        events.append(f"player_{before.mover} {'offers' if after.offer else 'opens with'} {piece.label}.")
    for meeting in after.meetings[len(before.meetings) :]:
        seat = meeting.winner or 0
        own, other = meeting.values[seat], meeting.values[1 - seat]
        won = f"player_{seat}'s {own} beats {other}."
        events.append(f"{own} meets {other}: no point." if meeting.winner is None else won)
    return events
