"""Memory as a seat sees it: its frame in text, and its moves as people type and read them."""

import random
import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rich.text import Text

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.scene import BEST, Notes, Scene, framed
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import FACE_SEED, FIRST_CELL, FLIPS, LAST_CELL, STALL, Memory, style_indexes

_CELL = re.compile(
    r"[(\[]?\s*(?:r(?:ow)?\s*)?(-?\d{1,9})(?:\s*[,;.:/x×*-]\s*|\s+|(?=c))"
    r"(?:and )?(?:c(?:ol(?:umn)?)?\s*)?(-?\d{1,9})\s*[)\]]?",
    re.IGNORECASE,
)
_DARK_COLORS = ("blue", "black")


class Symbol(NamedTuple):
    name: str
    glyph: str
    plain: str  # for a terminal that has only ASCII


class Color(NamedTuple):
    name: str
    letter: str  # It stands beside every symbol, so that nobody has to tell colours apart.
    code: str


SYMBOLS = (
    Symbol("circle", "●", "@"),
    Symbol("square", "■", "#"),
    Symbol("triangle", "▲", "^"),
    Symbol("star", "★", "*"),
    Symbol("heart", "♥", "<"),
    Symbol("diamond", "◆", "%"),
    Symbol("club", "♣", "&"),
    Symbol("spade", "♠", "$"),
    Symbol("plus", "+", "+"),
    Symbol("cross", "×", "X"),
    Symbol("ring", "○", "O"),
    Symbol("moon", "☾", "C"),
    Symbol("bars", "≡", "="),
)
# Okabe and Ito's palette for colour-blind readers, named so that no two letters look alike.
COLORS = (
    Color("red", "r", "#d55e00"),
    Color("blue", "b", "#0072b2"),
    Color("green", "g", "#009e73"),
    Color("yellow", "y", "#f0e442"),
    Color("mauve", "m", "#cc79a7"),
    Color("amber", "a", "#e69f00"),
    Color("sky", "s", "#56b4e9"),
    Color("black", "k", "#000000"),
)


class Face(NamedTuple):
    """A symbol in a colour. One that is past those lists has neither, and is drawn as its pair number."""

    pair: int
    symbol: Symbol | None = None
    color: Color | None = None

    @property
    def name(self) -> str:
        return f"{self.color.name} {self.symbol.name}" if self.symbol and self.color else f"number {self.pair}"


@lru_cache(maxsize=64)
def faces_of(game: Memory, face_seed: int) -> tuple[Face, ...]:
    """A face for each pair number, drawn without repeats."""
    symbols, colors = style_indexes(game.symbols), style_indexes(game.colors)
    generator = random.Random(face_seed)  # Its random() alone is promised to stay the same, which records need.
    drawn: dict[int, None] = {}
    while len(drawn) < game.n_pairs:
        drawn[int(generator.random() * len(symbols) * len(colors))] = None
    styles = [(symbols[each // len(colors)], colors[each % len(colors)]) for each in drawn]
    return tuple(
        Face(pair, SYMBOLS[symbol], COLORS[color]) if symbol < len(SYMBOLS) and color < len(COLORS) else Face(pair)
        for pair, (symbol, color) in enumerate(styles)
    )


class Card(NamedTuple):
    face: Face | None = None  # None: not known
    is_up: bool = False
    taken_by: int | None = None


@dataclass(frozen=True, kw_only=True)
class MemoryScene(Scene):
    game: Memory
    cards: tuple[Card, ...]
    in_person: bool  # No card that lies face down is shown.

    @property
    def is_fleeting(self) -> bool:
        """The two cards of a miss."""
        return self.mover is not None and sum(card.is_up for card in self.cards) == 2

    def cleared(self) -> "MemoryScene":
        if not self.is_fleeting:
            return self
        cards = (Card(None if self.in_person else card.face) if card.is_up else card for card in self.cards)
        return replace(self, cards=tuple(cards))

    def question(self) -> str:
        free = next(cell for cell, card in enumerate(self.cards) if card.taken_by is None and not card.is_up)
        return f"Enter a row and a column, such as {self.move_name(free)}"

    def what_to_click(self) -> str:
        return "Click a card."

    def move_name(self, action: int) -> str:
        row, column = divmod(action, self.game.n_cols)
        return f"{row + 1},{column + 1}"

    def read_move(self, typed: str) -> int:
        game, found = self.game, _CELL.fullmatch(unicodedata.normalize("NFKC", typed).strip())
        if not found:
            raise InputError(f"{typed.strip()[:30]!r} is not a row and a column: enter two numbers, such as 1,2 or 1 2")
        row, column = map(int, found.groups())
        if not (1 <= row <= game.n_rows and 1 <= column <= game.n_cols):
            raise InputError(
                f"{row},{column} is off the board: rows run from 1 to {game.n_rows}, "
                f"and columns from 1 to {game.n_cols}"
            )
        return self.checked_move((row - 1) * game.n_cols + column - 1)

    def checked_move(self, action: int) -> int:
        card = self.cards[action]
        if card.taken_by is not None:
            raise InputError(f"{self.move_name(action)} is taken: player_{card.taken_by} has won it")
        if card.is_up:
            raise InputError(f"{self.move_name(action)} is already face up: choose another card")
        return action

    def narrate(self, action: int, after: "MemoryScene") -> list[str]:
        """It names no face of a miss, since the words may outlast the cards."""
        card, mover = after.cards[action], f"player_{self.mover}"
        if card.taken_by is not None:
            taken = f"{mover} takes a pair" + (f" ({card.face.name})" if card.face else "")
            return [taken + ("." if after.mover is None else " and goes again.")]
        if sum(card.is_up for card in after.cards) == 1:
            return []
        if after.mover is None:
            return [f"No pair. After {after.game.stall_limit} turns with nothing new, the stall rule ends the game."]
        if after.passes and after.game.n_players > 1:
            count = f"{after.passes} of the {after.game.stall_limit} in a row that end the game"
            return [f"No pair for {mover}, and no new card.", f"That is pass {count}."]
        return [f"No pair for {mover}."]

    def draw(self, notes: Notes, width: int, is_plain: bool) -> Text:
        """A board that is wider than `width` is cut into blocks of columns."""
        game = self.game
        label_width, cell_width = len(str(game.n_rows)), 2 + max(2, len(str(game.n_pairs - 1)))
        in_a_block = max(1, (width - label_width) // (cell_width + 1))
        lines: list[Text] = []
        for start in range(0, game.n_cols, in_a_block):
            columns = range(start, min(start + in_a_block, game.n_cols))
            numbers = [Text.assemble((f"{column + 1:>2}", "dim")) for column in columns]
            lines += [Text()] * bool(start) + [_line("", numbers, label_width, cell_width)]
            for row in range(game.n_rows):
                cells = [row * game.n_cols + column for column in columns]
                cards = [_card(self.cards[cell], cell in notes.best, is_plain) for cell in cells]
                lines.append(_line(str(row + 1), cards, label_width, cell_width))
                if len(notes.probabilities):
                    lines.append(
                        _line("", [Text(notes.probability_text(cell)) for cell in cells], label_width, cell_width)
                    )
        return framed(lines, self, notes, width)


def scene(game: Memory, state: np.ndarray, seat: int | None, in_person: bool = False) -> MemoryScene:
    """For a seat, or for a spectator with recall. `in_person` is for a human player, and hides face-down cards."""
    has_recall = game.recall or seat is None or in_person
    view = game.in_view({"recall": has_recall, "history": False, "last_flip": False})
    shown = view.layout.part(observation_of(view, state, seat or 0), "faces")
    faces, is_half_turn = faces_of(game, int(state[FACE_SEED])), bool(state[FLIPS] % 2)
    last_turn = {int(state[FIRST_CELL]), int(state[LAST_CELL])} if state[FLIPS] else set()
    takers = state[game.columns.taken_by :].tolist()
    cards = []
    for cell, (is_known, pair, taker) in enumerate(zip(shown.any(1), shown.argmax(1), takers, strict=True)):
        is_up = bool(is_known and cell in last_turn and not taker)
        is_shown = is_known and (is_up or taker or not in_person)
        cards.append(Card(faces[pair] if is_shown else None, is_up, taker - 1 if taker else None))
    return MemoryScene(
        game=game,
        points=tuple(state[game.points_columns].tolist()),
        mover=None if state[OVER] else int(state[MOVER]),
        task="turn a second card" if is_half_turn else "turn a card",
        passes=int(state[STALL]) * view.recall,
        cards=tuple(cards),
        in_person=in_person,
    )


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
