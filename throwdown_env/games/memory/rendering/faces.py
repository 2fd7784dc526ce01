"""Which symbol and colour each pair is drawn with."""

import random
from functools import lru_cache
from typing import NamedTuple

from throwdown_env.games.memory.game import Memory, style_indexes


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
