"""Memory's settings, state row and observation layout.

The state row is uint32. Flips are counted from 1, so a card is face up when `FLIPS` is odd, and a time of 0
means never.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER, REWARDS, Arrangement, Game, Layout, setting
from throwdown_env.core.settings import is_unset, items, truth, whole_number
from throwdown_env.errors import InputError, known_name

# Columns 0 and 1 are MOVER and OVER.
FLIPS = 2
FIRST_CELL = 3  # the first flip of this turn, or of the one just ended
LAST_CELL = 4
SAW_UNSEEN = 5  # whether this turn has shown an unseen card
STALL = 6
PAIRS_LEFT = 7
FACE_SEED = 8  # decides which symbol and colour each pair number is drawn with
POINTS = 9  # one column for each seat; the `Columns` follow

AGE_BITS = 8
MAX_AGE = 2**AGE_BITS - 1
FOR_EVER = 2**32  # a span that no age reaches
MAX_CELLS = 1024
MAX_PLAYERS = 64
MAX_STALL_LIMIT = 1_000_000  # Keeps the count of flips within 32 bits.
MAX_STYLES = 1_000_000
STALL_TURNS_PER_PAIR = 20
Styles = int | tuple[int, ...]


class Columns(NamedTuple):
    flipped_at: int  # for each seat, the time of its last flip
    layout: int  # for each cell, its pair number
    shown_at: int  # for each cell, the time that it was last shown
    taken_by: int  # for each cell, the seat that took it plus 1, or 0


class Setup(NamedTuple):
    n_cells: int
    n_seats: int
    first_player: int  # negative: drawn
    stall_limit: int
    pays_margin: int
    flipped_at: int
    layout: int
    shown_at: int
    taken_by: int


class Offsets(NamedTuple):
    n_cells: int
    n_seats: int
    stall_bits: int
    flipped_at: int
    layout: int
    shown_at: int
    taken_by: int
    taken: int
    face_up: int
    points: int
    to_move: int
    faces: int
    stall: int
    age: int
    turned: int
    face: int


def _read_styles(name: str, value: Any) -> Styles:
    """How many symbols or colours to use, or which ones."""
    is_count = value.strip().lstrip("+-").isdigit() if isinstance(value, str) else isinstance(value, Number)
    if is_count:
        return whole_number(name, value, 1, MAX_STYLES)
    indexes = tuple(whole_number(f"an index in {name}", item, 0, MAX_STYLES) for item in items(name, value))
    if not indexes or len(set(indexes)) < len(indexes):
        raise InputError(f"{name} must be a count, or a list of indexes without repeats, not {value!r}")
    return indexes


def faces_at_cells(turned: Any, face: Any) -> Any:
    """Turn two parts of the view `last_flip` into the other views' `faces`. It takes arrays or torch tensors."""
    return turned[..., :, None] * face[..., None, :]


def style_indexes(styles: Styles) -> range | tuple[int, ...]:
    return range(styles) if isinstance(styles, int) else styles


@dataclass(frozen=True, kw_only=True)
class Memory(Game):
    view_settings = ("recall", "history", "last_flip")
    smaller_views = ("last_flip",)
    essential_settings = ("n_rows", "n_cols", "n_players")
    state_dtype = np.uint32
    usual_opponents = ("greedy",)
    seats_setting = "n_players"
    moves_in_a_turn = 2

    n_rows: int = setting(4, f"n_rows × n_cols must be even, and at most {MAX_CELLS}")
    n_cols: int = setting(4, "columns of the board")
    n_players: int = setting(2, f"1 to {MAX_PLAYERS}")
    symbols: Styles = setting(13, "how many symbols, or which, as in symbols=0 3 7")
    colors: Styles = setting(8, "how many colours, or which")
    first_player: int | None = setting(None, "the seat that starts; none: drawn for each game")
    recall: bool = setting(True, "a seat sees every card that has been turned")
    stall_limit: int = setting(None, "idle turns in a row that end the game; default 20 × pairs")
    history: bool = setting(False, "adds how many flips ago each card in view was shown")
    last_flip: bool = setting(False, "a smaller view of one flip, for one seat without recall or history")
    reward: str = setting("margin", "win or margin")

    def __post_init__(self) -> None:
        self._settle(
            n_rows=whole_number("n_rows", self.n_rows, 1, MAX_CELLS),
            n_cols=whole_number("n_cols", self.n_cols, 1, MAX_CELLS),
            n_players=whole_number("n_players", self.n_players, 1, MAX_PLAYERS),
            symbols=_read_styles("symbols", self.symbols),
            colors=_read_styles("colors", self.colors),
            recall=truth("recall", self.recall),
            history=truth("history", self.history),
            last_flip=truth("last_flip", self.last_flip),
            reward=known_name(self.reward, REWARDS, "reward"),
        )
        self._check_board()
        self._check_view()
        stall_limit = STALL_TURNS_PER_PAIR * self.n_pairs if is_unset(self.stall_limit) else self.stall_limit
        self._settle(
            first_player=None if is_unset(self.first_player) else self._seat(self.first_player),
            stall_limit=whole_number("stall_limit", stall_limit, 2, MAX_STALL_LIMIT),
        )

    def _check_board(self) -> None:
        board = f"a board of {self.n_rows} × {self.n_cols} has {self.n_cells} cards"
        if self.n_cells > MAX_CELLS:
            raise InputError(f"{board}; the limit is {MAX_CELLS}")
        if self.n_cells % 2:
            raise InputError(f"{board}, an odd number; n_rows × n_cols must be even")
        symbols, colors = len(style_indexes(self.symbols)), len(style_indexes(self.colors))
        if symbols * colors < self.n_pairs:
            raise InputError(
                f"too few faces: {symbols} symbols in {colors} colors make {symbols * colors} "
                f"combinations, but the board has {self.n_pairs} pairs; raise symbols or colors"
            )

    def _check_view(self) -> None:
        if not self.last_flip:
            return
        if self.n_players > 1:
            raise InputError(
                f"last_flip is for one seat, not {self.n_players}: it shows a single flip, so a seat would miss the "
                "cards that the others turn. Set n_players=1 and recall=false"
            )
        for name in ("recall", "history"):
            if getattr(self, name):
                raise InputError(
                    f"last_flip cannot go with {name}: it shows a single flip, and nothing of the earlier ones. "
                    f"Set {name}=false"
                )

    def settings(self) -> dict[str, Any]:
        """Return the settings, with `last_flip` only if it is on: releases that lack it can then read the file."""
        settings = super().settings()
        if not self.last_flip:
            del settings["last_flip"]
        return settings

    def _seat(self, first_player: Any) -> int:
        return whole_number("first_player", first_player, 0, self.n_players - 1)

    @property
    def n_cells(self) -> int:
        return self.n_rows * self.n_cols

    @property
    def n_pairs(self) -> int:
        return self.n_cells // 2

    @property
    def n_seats(self) -> int:
        return self.n_players

    @property
    def n_actions(self) -> int:
        return self.n_cells

    @cached_property
    def columns(self) -> Columns:
        layout = POINTS + 2 * self.n_players
        return Columns(POINTS + self.n_players, layout, layout + self.n_cells, layout + 2 * self.n_cells)

    @property
    def state_width(self) -> int:
        return self.columns.taken_by + self.n_cells

    @property
    def points_columns(self) -> slice:
        return slice(POINTS, POINTS + self.n_players)

    @cached_property
    def setup(self) -> Setup:
        first_player = -1 if self.first_player is None else self.first_player
        pays_margin = int(self.reward == "margin")
        return Setup(self.n_cells, self.n_players, first_player, self.stall_limit, pays_margin, *self.columns)

    @property
    def stall_bits(self) -> int:
        bits = self.stall_limit.bit_length()
        # Views are told apart by their length, so `stall` must never be as long as `age`.
        return bits + (bits == AGE_BITS * self.n_cells)

    @cached_property
    def layout(self) -> Layout:
        if self.last_flip:
            cells = (self.n_cells,)
            return Layout({"turned": cells, "face": (self.n_pairs,), "taken": cells, "face_up": cells})
        shapes: dict[str, tuple[int, ...]] = {
            "faces": (self.n_cells, self.n_pairs),
            "taken": (self.n_cells,),
            "face_up": (self.n_cells,),
            "points": (self.n_players, self.n_pairs + 1),
            "to_move": (self.n_players,),
        }
        if self.recall:
            shapes["stall"] = (self.stall_bits,)
        if self.history:
            shapes["age"] = (self.n_cells, AGE_BITS)
        return Layout(shapes)

    @cached_property
    def offsets(self) -> Offsets:
        sizes = {"n_cells": self.n_cells, "n_seats": self.n_players, "stall_bits": self.stall_bits}
        return self.layout.offsets(Offsets, **sizes, **self.columns._asdict())

    @cached_property
    def board_view(self) -> "Memory":
        """This game in the nearest view that shows each card at its cell, which is any but `last_flip`."""
        return self.in_view({"last_flip": False})

    def is_to_move(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if not self.last_flip:
            return super().is_to_move(observations, masks)
        # This view does not show the end. But a finished game allows only action 0, and a first flip at least two.
        card_is_up = self.layout.part(observations, "face_up").any(1)
        return card_is_up | masks[:, 1:].any(1)

    def arrangement(self, options: Mapping[str, Any]) -> Arrangement:
        arrangement = {}
        if options.get("layout") is not None:
            arrangement[self.columns.layout] = self._read_layout(options["layout"])
        if options.get("first_player") is not None:
            arrangement[MOVER] = np.array([self._seat(options["first_player"])])
        if options.get("face_seed") is not None:
            arrangement[FACE_SEED] = np.array([whole_number("face_seed", options["face_seed"], 0, 2**32 - 1)])
        return arrangement

    def deal_of(self, state: np.ndarray) -> dict[str, Any]:
        layout = state[self.columns.layout : self.columns.shown_at].tolist()
        return {"layout": layout, "first_player": int(state[MOVER]), "face_seed": int(state[FACE_SEED])}

    def _read_layout(self, given: Any) -> np.ndarray:
        cards = np.array(items("layout", given), object).ravel()
        if len(cards) != self.n_cells:
            raise InputError(f"the layout has {len(cards)} cards, but the board has {self.n_cells}")
        pairs = np.array([whole_number("a card of the layout", card, 0, self.n_pairs - 1) for card in cards])
        counts = np.bincount(pairs, minlength=self.n_pairs)
        if (counts != 2).any():
            pair = counts.argmax()
            raise InputError(f"the layout must hold each pair number twice, not {pair} {counts[pair]} times")
        return pairs

    def is_cut_short(self, states: np.ndarray) -> np.ndarray:
        """By the stall rule."""
        return states[:, PAIRS_LEFT] > 0

    @property
    def global_state_size(self) -> int:
        return self.in_view({"recall": True}).layout.size + self.n_cells * self.n_pairs + 1

    def global_state(
        self, state: np.ndarray, observe: Callable[[Game, np.ndarray, int], np.ndarray]
    ) -> list[np.ndarray]:
        """What seat 0 sees with recall, every card, and whether the card that is up was unseen before."""
        cards = state[self.columns.layout : self.columns.shown_at, None] == np.arange(self.n_pairs)
        is_new = state[[SAW_UNSEEN]] * (state[FLIPS] % 2) != 0
        return [observe(self.in_view({"recall": True}), state, 0), cards.ravel(), is_new]

    def mean_turns(self, mean_points: float, mean_return: float) -> float | None:
        return 2 * mean_points - mean_return if self.n_players == 1 else None
