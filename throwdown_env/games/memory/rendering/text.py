"""Memory as text. `[♥r]` is face up, `(♥r)` is face down but known, and `p1` was won by player_1."""

from rich.text import Text

from throwdown_env.core.rendering.scene import Notes
from throwdown_env.core.rendering.text import BEST, framed
from throwdown_env.games.memory.rendering.faces import Face
from throwdown_env.games.memory.rendering.scene import Card, MemoryScene

_DARK_COLORS = ("blue", "black")


def _face(face: Face, is_plain: bool) -> Text:
    if not (face.symbol and face.color):
        return Text(f"{face.pair:02}")
    ink = "#ffffff" if face.color.name in _DARK_COLORS else "#000000"
    glyph = face.symbol.plain if is_plain else face.symbol.glyph
    return Text.assemble((glyph + face.color.letter, f"{ink} on {face.color.code}"))


def _card(card: Card, is_best: bool, is_plain: bool) -> Text:
    if card.taken_by is not None:
        return Text.assemble((f"p{card.taken_by}", "dim"))
    if card.face:
        if is_best:
            return Text.assemble((">", BEST), _face(card.face, is_plain), ("<", BEST))
        opening, closing = "[]" if card.is_up else "()"
        return Text.assemble((opening, "bold" if card.is_up else "dim"), _face(card.face, is_plain), closing)
    back = "::" if is_plain else "░░"
    return Text.assemble((f">{back}<", BEST)) if is_best else Text(back)


def _line(label: str, entries: list[Text], label_width: int, cell_width: int) -> Text:
    for entry in entries:
        entry.align("center", cell_width)
    return Text(" ").join([Text.assemble((label.rjust(label_width), "dim")), *entries])


def draw(scene: MemoryScene, notes: Notes, width: int, is_plain: bool) -> Text:
    """A board that is wider than `width` is cut into blocks of columns."""
    game = scene.game
    label_width, cell_width = len(str(game.n_rows)), 2 + max(2, len(str(game.n_pairs - 1)))
    in_a_block = max(1, (width - label_width) // (cell_width + 1))
    lines: list[Text] = []
    for start in range(0, game.n_cols, in_a_block):
        columns = range(start, min(start + in_a_block, game.n_cols))
        numbers = [Text.assemble((f"{column + 1:>2}", "dim")) for column in columns]
        lines += [Text()] * bool(start) + [_line("", numbers, label_width, cell_width)]
        for row in range(game.n_rows):
            cells = [row * game.n_cols + column for column in columns]
            cards = [_card(scene.cards[cell], cell in notes.best, is_plain) for cell in cells]
            lines.append(_line(str(row + 1), cards, label_width, cell_width))
            if len(notes.probabilities):
                lines.append(_line("", [Text(notes.probability_text(cell)) for cell in cells], label_width, cell_width))
    return framed(lines, scene, notes, width)
