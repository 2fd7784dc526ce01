"""This module shows Memory as a seat sees it: its frame in text, and its moves as people type and read them."""

import re
import unicodedata
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from rich.text import Text

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.scene import BEST, Notes, Scene, framed_text
from throwdown_env.errors import InputError
from throwdown_env.games.memory.faces import Face, faces_of
from throwdown_env.games.memory.game import FACE_SEED, FIRST_CELL, FLIPS, LAST_CELL, STALL, Memory
from throwdown_env.games.memory.state import fields_of

# People type a cell in many ways, such as "2,3", "(2 3)", "r2c3" and "row 2 and column 3".
_TYPED_CELL = re.compile(
    r"[(\[]?\s*"
    r"(?:r(?:ow)?\s*)?(?P<row>-?\d{1,9})"
    r"(?:\s*[,;.:/x×*-]\s*|\s+|(?=c))(?:and )?"
    r"(?:c(?:ol(?:umn)?)?\s*)?(?P<column>-?\d{1,9})"
    r"\s*[)\]]?",
    re.IGNORECASE,
)
_DARK_COLORS = ("blue", "black")


class Card(NamedTuple):
    """This is what a frame shows at one cell."""

    face: Face | None = None  # None: not known
    is_up: bool = False
    taken_by: int | None = None


@dataclass(frozen=True, kw_only=True)
class MemoryScene(Scene):
    """This scene holds the board's cards, row by row, as far as one seat or a spectator knows them."""

    game: Memory
    cards: tuple[Card, ...]
    in_person: bool  # No card that lies face down is shown.

    @property
    def n_cards_up(self) -> int:
        return sum(card.is_up for card in self.cards)

    @property
    def is_fleeting(self) -> bool:
        """Tell whether the scene shows the two cards of a miss, which are about to go face down."""
        return self.mover is not None and self.n_cards_up == 2

    def cleared(self) -> "MemoryScene":
        """Return the scene after the two cards of a miss have gone face down."""
        if not self.is_fleeting:
            return self
        cards = list(self.cards)
        for cell, card in enumerate(self.cards):
            if card.is_up:
                cards[cell] = Card() if self.in_person else Card(card.face)
        return replace(self, cards=tuple(cards))

    def question(self) -> str:
        free_cells = [cell for cell, card in enumerate(self.cards) if card.taken_by is None and not card.is_up]
        return f"Enter a row and a column, such as {self.move_name(free_cells[0])}"

    def what_to_click(self) -> str:
        return "Click a card."

    def move_name(self, action: int) -> str:
        row, column = divmod(action, self.game.n_cols)
        return f"{row + 1},{column + 1}"

    def read_move(self, typed: str) -> int:
        game = self.game
        normalized = unicodedata.normalize("NFKC", typed).strip()
        match = _TYPED_CELL.fullmatch(normalized)
        if not match:
            raise InputError(f"{typed.strip()[:30]!r} is not a row and a column: enter two numbers, such as 1,2 or 1 2")
        row = int(match["row"])
        column = int(match["column"])
        if not (1 <= row <= game.n_rows and 1 <= column <= game.n_cols):
            raise InputError(
                f"{row},{column} is off the board: rows run from 1 to {game.n_rows}, "
                f"and columns from 1 to {game.n_cols}"
            )
        cell = (row - 1) * game.n_cols + (column - 1)
        return self.checked_move(cell)

    def checked_move(self, action: int) -> int:
        card = self.cards[action]
        if card.taken_by is not None:
            raise InputError(f"{self.move_name(action)} is taken: player_{card.taken_by} has won it")
        if card.is_up:
            raise InputError(f"{self.move_name(action)} is already face up: choose another card")
        return action

    def narrate(self, action: int, after: "MemoryScene") -> list[str]:
        """Say how a turn has ended. The words name no face of a miss, since they may outlast the cards."""
        card = after.cards[action]
        mover = f"player_{self.mover}"
        is_over = after.mover is None
        if card.taken_by is not None:
            face = f" ({card.face.name})" if card.face else ""
            ending = "." if is_over else " and goes again."
            return [f"{mover} takes a pair{face}{ending}"]
        if after.n_cards_up == 1:  # The turn goes on.
            return []
        if is_over:
            return [f"No pair. After {after.game.stall_limit} turns with nothing new, the stall rule ends the game."]
        if after.passes and after.game.n_players > 1:
            count = f"{after.passes} of the {after.game.stall_limit} in a row that end the game"
            return [f"No pair for {mover}, and no new card.", f"That is pass {count}."]
        return [f"No pair for {mover}."]

    def draw(self, notes: Notes, width: int, is_plain: bool) -> Text:
        """Return the frame in text. A board that is wider than `width` is cut into blocks of columns."""
        all_columns = range(self.game.n_cols)
        columns_that_fit = (width - self._label_width) // (self._cell_width + 1)
        block_size = max(1, columns_that_fit)
        lines: list[Text] = []
        for start in all_columns[::block_size]:
            if start > 0:
                lines.append(Text())
            lines += self._draw_block(all_columns[start : start + block_size], notes, is_plain)
        return framed_text(lines, self, notes, width)

    @property
    def _label_width(self) -> int:
        return len(str(self.game.n_rows))

    @property
    def _cell_width(self) -> int:
        """A cell has room for two brackets around a face, which may be written as its pair number."""
        n_digits = len(str(self.game.n_pairs - 1))
        return 2 + max(2, n_digits)

    def _draw_block(self, columns: range, notes: Notes, is_plain: bool) -> list[Text]:
        """Return the lines that show these columns of the board, under their numbers."""
        numbers = [Text.assemble((f"{column + 1:>2}", "dim")) for column in columns]
        lines = [self._draw_line("", numbers)]
        for row in range(self.game.n_rows):
            cells = [row * self.game.n_cols + column for column in columns]
            cards = [_card_text(self.cards[cell], cell in notes.best, is_plain) for cell in cells]
            lines.append(self._draw_line(str(row + 1), cards))
            if len(notes.probabilities):
                probabilities = [Text(notes.probability_text(cell)) for cell in cells]
                lines.append(self._draw_line("", probabilities))
        return lines

    def _draw_line(self, label: str, entries: list[Text]) -> Text:
        """Return one line of the board: a label, and then each entry in the middle of its cell."""
        cell_width = self._cell_width
        for entry in entries:
            entry.align("center", cell_width)
        label_text = Text.assemble((label.rjust(self._label_width), "dim"))
        return Text(" ").join([label_text, *entries])


def _face_text(face: Face, is_plain: bool) -> Text:
    """Write a face as its symbol and its colour's letter, on that colour."""
    if not (face.symbol and face.color):
        return Text(f"{face.pair:02}")
    ink = "#ffffff" if face.color.name in _DARK_COLORS else "#000000"
    glyph = face.symbol.plain if is_plain else face.symbol.glyph
    return Text.assemble((glyph + face.color.letter, f"{ink} on {face.color.code}"))


def _card_text(card: Card, is_best: bool, is_plain: bool) -> Text:
    """Write a card: in square brackets if it is up, in round ones if it is known, and between arrows if it is best."""
    if card.taken_by is not None:
        return Text.assemble((f"p{card.taken_by}", "dim"))
    if not card.face:
        back = "::" if is_plain else "░░"
        return Text.assemble((f">{back}<", BEST)) if is_best else Text(back)
    face = _face_text(card.face, is_plain)
    if is_best:
        return Text.assemble((">", BEST), face, ("<", BEST))
    if card.is_up:
        return Text.assemble(("[", "bold"), face, "]")
    return Text.assemble(("(", "dim"), face, ")")


def scene(game: Memory, state: np.ndarray, seat: int | None, in_person: bool = False) -> MemoryScene:
    """Return the scene of a seat, or with `None` that of a spectator with recall.

    `in_person` is for a human player, and hides the cards that lie face down. Without it, a seat that has no recall
    sees only the second card of its own miss, as in its observation. That scene serves to draw, but not to play from.
    """
    has_recall = game.recall or seat is None or in_person
    view = game.in_view({"recall": has_recall, "history": False, "last_flip": False})
    observer = 0 if seat is None else seat
    observed_faces = view.layout.part(observation_of(view, state, observer), "faces")
    card_is_up = state[FLIPS] % 2 == 1
    return MemoryScene(
        game=game,
        points=tuple(state[game.points_columns].tolist()),
        mover=None if state[OVER] else int(state[MOVER]),
        next_move="turn a second card" if card_is_up else "turn a card",
        passes=int(state[STALL]) if has_recall else 0,
        cards=_cards(game, state, observed_faces, in_person),
        in_person=in_person,
    )


def _cards(game: Memory, state: np.ndarray, observed_faces: np.ndarray, in_person: bool) -> tuple[Card, ...]:
    """Return each cell's card. Its face comes from an observation's part `faces`, so that none can leak."""
    faces = faces_of(game, int(state[FACE_SEED]))
    known_cells = set(np.flatnonzero(observed_faces.any(1)).tolist())
    pair_numbers = observed_faces.argmax(1).tolist()
    taken_by = fields_of(game, state).taken_by.tolist()
    latest_turn = {int(state[FIRST_CELL]), int(state[LAST_CELL])} if state[FLIPS] else set()
    cards = []
    for cell in range(game.n_cells):
        face = faces[pair_numbers[cell]] if cell in known_cells else None
        if taken_by[cell]:
            cards.append(Card(face, taken_by=taken_by[cell] - 1))
        elif face and cell in latest_turn:
            cards.append(Card(face, is_up=True))
        elif in_person:
            cards.append(Card())
        else:
            cards.append(Card(face))
    return tuple(cards)
