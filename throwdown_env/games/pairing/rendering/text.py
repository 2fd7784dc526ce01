"""The pairing game as text. A piece in round brackets has been revealed, and `?` is hidden."""

from collections.abc import Sequence

from rich.text import Text

from throwdown_env.core.rendering.scene import Notes
from throwdown_env.core.rendering.text import BEST, framed, wrapped_row
from throwdown_env.games.pairing.rendering.scene import Meeting, PairingScene, Piece

_SEAT_STYLES = ("bold cyan", "bold yellow")


def _piece(piece: Piece, notes: Notes) -> Text:
    if piece.is_spent:
        return Text(f"({piece.label})", "dim")
    text = Text(f">{piece.label}<", BEST) if piece.action in notes.best else Text(f" {piece.label} ")
    text.stylize(_SEAT_STYLES[piece.owner])
    probability = notes.probability_text(piece.action)
    return text.append(f"[{probability}] ") if probability else text


def _meeting(meeting: Meeting) -> Text:
    sign = {0: ">", 1: "<", None: "="}[meeting.winner]
    first, second = ((str(value), style) for value, style in zip(meeting.values, _SEAT_STYLES, strict=True))
    return Text.assemble(" ", first, sign, second, " ")


def draw(scene: PairingScene, notes: Notes, width: int, is_plain: bool) -> Text:
    def on_table(pieces: Sequence[Piece]) -> list[Text]:
        owner = [Text(f" from player_{piece.owner}", "dim") for piece in pieces[:1]]
        return [*(_piece(piece, notes) for piece in pieces), *owner]

    rows = {f"player_{seat}": [_piece(piece, notes) for piece in hand] for seat, hand in enumerate(scene.hands)}
    rows["active"] = on_table([scene.active] if scene.active else [])
    rows["offer"] = on_table(scene.offer)
    rows["pairings"] = list(map(_meeting, scene.meetings))
    lines = [wrapped_row(label, entries, width) for label, entries in rows.items()]
    return framed([*lines[0], *lines[1], Text(), *lines[2], *lines[3], *lines[4]], scene, notes, width)
