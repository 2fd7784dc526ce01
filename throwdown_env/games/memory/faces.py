"""This module gives each pair number a symbol and a colour. Only frames show them, and no observation does."""

import random
from functools import lru_cache
from typing import NamedTuple

from throwdown_env.games.memory.game import Memory, style_indexes


class Symbol(NamedTuple):
    """A symbol is the shape on a card, which together with a colour makes a face."""

    name: str
    glyph: str
    plain: str  # for a terminal that has only ASCII


class Color(NamedTuple):
    """A colour has a letter that stands beside every symbol, so that nobody has to tell colours apart."""

    name: str
    letter: str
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
    """A face is a symbol in a colour. One that is past those lists has neither, and is drawn as its pair number."""

    pair: int
    symbol: Symbol | None = None
    color: Color | None = None

    @property
    def name(self) -> str:
        if self.symbol and self.color:
            return f"{self.color.name} {self.symbol.name}"
        return f"number {self.pair}"


@lru_cache(maxsize=64)
def faces_of(game: Memory, face_seed: int) -> tuple[Face, ...]:
    """Draw a face for each pair number, without repeats."""
    symbols = style_indexes(game.symbols)
    colors = style_indexes(game.colors)
    generator = random.Random(face_seed)  # Its random() alone is promised to stay the same, which records need.
    faces: dict[int, Face] = {}  # by the number of their combination of a symbol and a colour
    while len(faces) < game.n_pairs:
        combination = int(generator.random() * len(symbols) * len(colors))
        if combination in faces:
            continue
        pair = len(faces)
        symbol = symbols[combination // len(colors)]
        color = colors[combination % len(colors)]
        if symbol < len(SYMBOLS) and color < len(COLORS):
            faces[combination] = Face(pair, SYMBOLS[symbol], COLORS[color])
        else:
            faces[combination] = Face(pair)
    return tuple(faces.values())
