"""The pairing game as a picture: a hand above and below, and between them the table and the past pairings."""

from PIL import Image

from throwdown_env.core import canvas
from throwdown_env.core.canvas import (
    BACK,
    FAINT,
    INK,
    PAPER,
    SPENT,
    WHITE,
    Box,
    Picture,
    lay,
    seat_tint,
    tile,
    write,
)
from throwdown_env.core.scene import Notes
from throwdown_env.games.pairing.scene import Meeting, PairingScene, Piece

_IN_A_ROW = 16
_PITCH, _WIDTH, _HEIGHT, _GAP = 62, 54, 66, 8
_LABELS = 84
_PAST = 28  # the height of a piece in a past pairing


def _draw_piece(image: Image.Image, piece: Piece, left: int, top: int, notes: Notes) -> Box:
    if piece.is_spent:
        fill, edge, ink = SPENT, None, "#8b8f96"
    else:
        fill, edge, ink = (BACK, None, WHITE) if piece.value is None else (seat_tint(piece.owner), INK, INK)
    lay(image, tile(_WIDTH, _HEIGHT, fill, edge), left, top)
    write(image, (left + _WIDTH / 2, top + _HEIGHT / 2 - 2), piece.label, 28, ink, room=_WIDTH - 8)
    box = (left, top, left + _WIDTH, top + _HEIGHT)
    canvas.annotate(image, box, piece.action, notes)
    return box


def _draw_meeting(image: Image.Image, meeting: Meeting, left: int, top: int) -> None:
    """The winning piece keeps its colour and its rim."""
    for seat, value in enumerate(meeting.values):
        has_won, upper = seat == meeting.winner, top + seat * (_PAST + 2)
        lay(image, tile(_WIDTH, _PAST, seat_tint(seat), INK) if has_won else tile(_WIDTH, _PAST, SPENT), left, upper)
        write(image, (left + _WIDTH / 2, upper + _PAST / 2), str(value), 17, INK if has_won else FAINT, room=_WIDTH - 8)


def paint(scene: PairingScene, notes: Notes) -> Picture:
    n_pieces, line = scene.game.n_pieces, _HEIGHT + _GAP
    band = -(-n_pieces // _IN_A_ROW) * line + 2 * _GAP
    tops = {"player_0": _GAP, "active": _GAP + band, "player_1": 3 * _GAP + band + line}
    tops["pairings"] = tops["player_1"] + band
    width = _LABELS + max(5, min(n_pieces, _IN_A_ROW)) * _PITCH
    image = Image.new("RGB", (width, tops["pairings"] + band - 3 * _GAP), PAPER)

    def corner(row: str, index: int) -> tuple[int, int]:
        return _LABELS + index % _IN_A_ROW * _PITCH, tops[row] + index // _IN_A_ROW * line

    for label, top in tops.items():
        write(image, (_LABELS - 14, top + _HEIGHT / 2), label, 15, FAINT, "rm")
    write(image, (corner("active", 3)[0] - 14, tops["active"] + _HEIGHT / 2), "offer", 15, FAINT, "rm")
    for index in (0, 3, 4):
        lay(image, tile(_WIDTH, _HEIGHT, None, "#cfcabd"), *corner("active", index))
    placed = [(piece, f"player_{piece.owner}", index) for hand in scene.hands for index, piece in enumerate(hand)]
    placed += [(piece, "active", 3 + index) for index, piece in enumerate(scene.offer)]
    placed += [(scene.active, "active", 0)] if scene.active else []
    targets = {}
    for piece, row, index in placed:
        box = _draw_piece(image, piece, *corner(row, index), notes)
        if piece.action is not None:
            targets[piece.action] = box
    for index, meeting in enumerate(scene.meetings):
        _draw_meeting(image, meeting, *corner("pairings", index))
    return canvas.framed(Picture(image, targets), scene, notes)
