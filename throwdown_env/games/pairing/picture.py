"""This module paints the pairing game: a hand above and one below, the table between them, and then past pairings."""

from math import ceil

from throwdown_env.core.canvas import BACK, FAINT, INK, SPENT, WHITE, Canvas, Picture, seat_tint
from throwdown_env.core.scene import Notes
from throwdown_env.core.sprites import tile
from throwdown_env.games.pairing.scene import Meeting, PairingScene, Piece

# Sizes are in pixels.
_PIECE_WIDTH = 54
_PIECE_HEIGHT = 66
_PAST_PIECE_HEIGHT = 28  # in a past pairing
_GAP = 8
_COLUMN_PITCH = _PIECE_WIDTH + _GAP
_LINE_PITCH = _PIECE_HEIGHT + _GAP
_ROOM_FOR_LABELS = 84
_ROOM_FOR_A_VALUE = _PIECE_WIDTH - 8

_PIECES_IN_A_LINE = 16
# The table has five places: the active piece, two that are empty, and the offer.
_ACTIVE_PLACE = 0
_OFFER_PLACE = 3
_PLACES_ON_THE_TABLE = 5

_SPENT_INK = "#8b8f96"
_EMPTY_PLACE_EDGE = "#cfcabd"


def _corner(section_top: int, place: int) -> tuple[int, int]:
    """Return the left and the top of a place in a section, which wraps into lines."""
    line, column = divmod(place, _PIECES_IN_A_LINE)
    return _ROOM_FOR_LABELS + column * _COLUMN_PITCH, section_top + line * _LINE_PITCH


def _write_label(canvas: Canvas, label: str, left: int, top: int) -> None:
    """Write a label to the left of the place with this corner."""
    canvas.write((left - 14, top + _PIECE_HEIGHT / 2), label, 15, FAINT, "rm")


def _draw_empty_table(canvas: Canvas, top: int) -> None:
    _write_label(canvas, "offer", *_corner(top, _OFFER_PLACE))
    outline = tile(_PIECE_WIDTH, _PIECE_HEIGHT, None, _EMPTY_PLACE_EDGE)
    for place in (_ACTIVE_PLACE, _OFFER_PLACE, _OFFER_PLACE + 1):
        canvas.paste(outline, *_corner(top, place))


def _draw_piece(canvas: Canvas, piece: Piece, left: int, top: int) -> None:
    if piece.is_spent:
        face = tile(_PIECE_WIDTH, _PIECE_HEIGHT, SPENT)
        ink = _SPENT_INK
    elif piece.value is None:
        face = tile(_PIECE_WIDTH, _PIECE_HEIGHT, BACK)
        ink = WHITE
    else:
        face = tile(_PIECE_WIDTH, _PIECE_HEIGHT, seat_tint(piece.owner), INK)
        ink = INK
    canvas.paste(face, left, top)
    centre = (left + _PIECE_WIDTH / 2, top + _PIECE_HEIGHT / 2 - 2)
    canvas.write(centre, piece.label, 28, ink, room=_ROOM_FOR_A_VALUE)
    box = (left, top, left + _PIECE_WIDTH, top + _PIECE_HEIGHT)
    canvas.add_target(box, piece.action)


def _draw_meeting(canvas: Canvas, meeting: Meeting, left: int, top: int) -> None:
    """Draw a past pairing as one piece above the other. The winning piece keeps its colour and its rim."""
    for seat, value in enumerate(meeting.values):
        if seat == meeting.winner:
            face = tile(_PIECE_WIDTH, _PAST_PIECE_HEIGHT, seat_tint(seat), INK)
            ink = INK
        else:
            face = tile(_PIECE_WIDTH, _PAST_PIECE_HEIGHT, SPENT)
            ink = FAINT
        piece_top = top + seat * (_PAST_PIECE_HEIGHT + 2)
        canvas.paste(face, left, piece_top)
        centre = (left + _PIECE_WIDTH / 2, piece_top + _PAST_PIECE_HEIGHT / 2)
        canvas.write(centre, str(value), 17, ink, room=_ROOM_FOR_A_VALUE)


def _placed_pieces(scene: PairingScene, tops: dict[str, int]) -> list[tuple[Piece, tuple[int, int]]]:
    """Return each piece in the hands and on the table, with its corner."""
    placed = []
    for hand in scene.hands:
        for place, piece in enumerate(hand):
            placed.append((piece, _corner(tops[f"player_{piece.owner}"], place)))
    for place, piece in enumerate(scene.offer, _OFFER_PLACE):
        placed.append((piece, _corner(tops["active"], place)))
    if scene.active:
        placed.append((scene.active, _corner(tops["active"], _ACTIVE_PLACE)))
    return placed


def paint(scene: PairingScene, notes: Notes) -> Picture:
    """Return the picture of a scene, with the box in which each legal action is clicked."""
    n = scene.game.n_pieces
    hand_height = ceil(n / _PIECES_IN_A_LINE) * _LINE_PITCH + 2 * _GAP
    table_height = _LINE_PITCH + 2 * _GAP
    tops = {"player_0": _GAP}  # of each section, by its label
    tops["active"] = tops["player_0"] + hand_height
    tops["player_1"] = tops["active"] + table_height
    tops["pairings"] = tops["player_1"] + hand_height

    n_columns = max(_PLACES_ON_THE_TABLE, min(n, _PIECES_IN_A_LINE))
    width = _ROOM_FOR_LABELS + n_columns * _COLUMN_PITCH
    height = tops["pairings"] + hand_height - 3 * _GAP
    canvas = Canvas(width, height, scene, notes)

    for label, top in tops.items():
        _write_label(canvas, label, _ROOM_FOR_LABELS, top)
    _draw_empty_table(canvas, tops["active"])
    for piece, (left, top) in _placed_pieces(scene, tops):
        _draw_piece(canvas, piece, left, top)
    for place, meeting in enumerate(scene.meetings):
        _draw_meeting(canvas, meeting, *_corner(tops["pairings"], place))
    return canvas.finish()
