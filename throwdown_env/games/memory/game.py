"""This module defines Memory's settings, the columns of its state row, and the layout of its observations.

The state row is uint32. A *time* in it is the number of a flip. Flips are counted from 1, so a card is face up when
`FLIPS` is odd, and a time of 0 means never. `state.py` has the row's accessors.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from throwdown_env.core.game import MOVER, REWARDS, Arrangement, Game, Layout, setting
from throwdown_env.core.settings import is_unset, listed_items, true_or_false, whole_number
from throwdown_env.errors import InputError, known_name

if TYPE_CHECKING:
    import torch

# These are the state row's columns. 0 and 1 are MOVER and OVER.
FLIPS = 2  # how many flips have been made
FIRST_CELL = 3  # the first flip of this turn, or of the one just ended
LAST_CELL = 4  # the latest flip
SAW_UNSEEN = 5  # whether this turn has shown an unseen card
STALL = 6  # the turns in a row that have shown no unseen card and taken no pair
PAIRS_LEFT = 7
FACE_SEED = 8  # decides which symbol and colour each pair number is drawn with
POINTS = 9  # one column for each seat; the `Columns` follow

AGE_BITS = 8  # A card's age is the number of flips since it was last shown.
MAX_AGE = 2**AGE_BITS - 1
FOR_EVER = 2**32  # a span that no age reaches
DRAWN = -1  # in place of the first player, if each deal draws one
MAX_CELLS = 1024
MAX_PLAYERS = 64
MAX_STALL_LIMIT = 1_000_000  # This keeps the count of flips within 32 bits.
MAX_STYLES = 1_000_000
STALL_TURNS_PER_PAIR = 20

Styles = int | tuple[int, ...]  # how many symbols or colours to use, or which ones
ArrayOrTensor = TypeVar("ArrayOrTensor", np.ndarray, "torch.Tensor")


class Columns(NamedTuple):
    """These are the first columns of the state row's fields whose place depends on the settings."""

    flipped_at: int  # for each seat, the time of its last flip
    pair_numbers: int  # for each cell, that of its card
    shown_at: int  # for each cell, the time that it was last shown
    taken_by: int  # for each cell, the seat that took it plus 1, or 0


class Setup(NamedTuple):
    """The kernels that deal and move take the settings in this form."""

    n_cells: int
    n_seats: int
    first_player: int  # a seat, or `DRAWN`
    stall_limit: int
    pays_margin: int
    # the state row's `Columns`
    flipped_at: int
    pair_numbers: int
    shown_at: int
    taken_by: int


class Offsets(NamedTuple):
    """These tell a kernel where each field lies in a state row, and each part in an observation.

    A kernel tells the view by the parts that it has: `stall` with recall, `age` with history, `turned` in `last_flip`.
    """

    n_cells: int
    n_seats: int
    stall_bits: int
    # These index a state row. They are its `Columns`.
    flipped_at: int
    pair_numbers: int
    shown_at: int
    taken_by: int
    # These index an observation: each is where a part starts, or `ABSENT` if this view lacks it.
    taken: int
    face_up: int
    points: int
    to_move: int
    faces: int
    stall: int
    age: int
    turned: int  # only in `last_flip`: the cell of the latest flip
    face: int  # only in `last_flip`: what that flip showed


def faces_at_cells(turned: ArrayOrTensor, face: ArrayOrTensor) -> ArrayOrTensor:
    """Turn two parts of the view `last_flip` into the other views' part `faces`."""
    return turned[..., :, None] * face[..., None, :]


def style_indexes(styles: Styles) -> range | tuple[int, ...]:
    """Return the indexes of the symbols or colours in use."""
    return range(styles) if isinstance(styles, int) else styles


def _is_count(value: object) -> bool:
    """Tell whether a setting is one number, and not a list."""
    if isinstance(value, str):
        return value.strip().lstrip("+-").isdigit()
    return isinstance(value, Number)


def _read_styles(name: str, value: object) -> Styles:
    """Read the setting `symbols` or `colors`."""
    if _is_count(value):
        return whole_number(name, value, 1, MAX_STYLES)
    indexes = tuple(whole_number(f"an index in {name}", item, 0, MAX_STYLES) for item in listed_items(name, value))
    has_repeats = len(set(indexes)) < len(indexes)
    if not indexes or has_repeats:
        raise InputError(f"{name} must be a count, or a list of indexes without repeats, not {value!r}")
    return indexes


@dataclass(frozen=True, kw_only=True)
class Memory(Game):
    """The seats take turns to flip two cards of a face-down board, and a seat that finds a pair takes it.

    After a pair the same seat goes again. The game ends with the last pair, or by the stall rule: after `stall_limit`
    turns in a row that show no unseen card and take no pair. Such a turn is a *pass*.

    Actions:
        `Discrete(cells)`: the cell to flip, row by row. Taken cells and the card that is up are masked.

    Observations:
        Every entry is 0 or 1. Seats are counted from the observer on, and binary numbers start with the lowest bit.

        - `faces` (cells, pairs): the pair number of each card in view. With `recall` those are all that have been
          shown, and without it those of the seat's own last flip and of every flip since.
        - `taken` (cells,): the taken cells.
        - `face_up` (cells,): the first card of this turn.
        - `points` (seats, pairs + 1): each seat's pairs, one-hot.
        - `to_move` (seats,): the mover, or zeros once the game is over.
        - `stall` (bits,), with `recall`: the turns that count towards the stall rule, in binary.
        - `age` (cells, 8), with `history`: the flips since each card in view was shown, in binary, at most 255.

        The view `last_flip` has only `turned` (cells,) and `face` (pairs,) of the latest flip, `taken` and `face_up`.

    Rewards:
        With `margin`, a pair pays its taker 1, and each of the N − 1 other seats −1 / (N − 1). With `win`, a share s
        of first place pays (N·s − 1) / (N − 1) at the end. A lone seat always gets 1 for a pair and −1 for a miss.
    """

    view_settings = ("recall", "history", "last_flip")
    smaller_views = ("last_flip",)  # So `in_view` turns it off when it turns on another flag.
    essential_settings = ("n_rows", "n_cols", "n_players")
    state_dtype = np.uint32
    usual_opponents = ("greedy",)
    seats_setting = "n_players"
    moves_in_a_turn = 2

    n_rows: int = setting(4, f"rows; n_rows × n_cols must be even, and at most {MAX_CELLS}")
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
            recall=true_or_false("recall", self.recall),
            history=true_or_false("history", self.history),
            last_flip=true_or_false("last_flip", self.last_flip),
            reward=known_name(self.reward, REWARDS, "reward"),
        )
        self._check_board()
        self._check_view()
        first_player = None
        if not is_unset(self.first_player):
            first_player = self._read_first_player(self.first_player)
        stall_limit = self.stall_limit
        if is_unset(stall_limit):
            stall_limit = STALL_TURNS_PER_PAIR * self.n_pairs
        stall_limit = whole_number("stall_limit", stall_limit, 2, MAX_STALL_LIMIT)
        self._settle(first_player=first_player, stall_limit=stall_limit)

    def _check_board(self) -> None:
        board = f"a board of {self.n_rows} × {self.n_cols} has {self.n_cells} cards"
        if self.n_cells > MAX_CELLS:
            raise InputError(f"{board}; the limit is {MAX_CELLS}")
        if self.n_cells % 2:
            raise InputError(f"{board}, an odd number; n_rows × n_cols must be even")
        n_symbols = len(style_indexes(self.symbols))
        n_colors = len(style_indexes(self.colors))
        n_faces = n_symbols * n_colors
        if n_faces < self.n_pairs:
            raise InputError(
                f"too few faces: {n_symbols} symbols in {n_colors} colors make {n_faces} "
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
        for name, is_on in self.enlarging_flags.items():
            if is_on:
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

    def _read_first_player(self, first_player: object) -> int:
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
        flipped_at = POINTS + self.n_players
        pair_numbers = flipped_at + self.n_players
        shown_at = pair_numbers + self.n_cells
        taken_by = shown_at + self.n_cells
        return Columns(flipped_at, pair_numbers, shown_at, taken_by)

    @property
    def state_width(self) -> int:
        return self.columns.taken_by + self.n_cells

    @property
    def points_columns(self) -> slice:
        return slice(POINTS, POINTS + self.n_players)

    @property
    def face_columns(self) -> slice:
        """A state row keeps each cell's pair number in these columns."""
        return slice(self.columns.pair_numbers, self.columns.shown_at)

    @cached_property
    def setup(self) -> Setup:
        return Setup(
            n_cells=self.n_cells,
            n_seats=self.n_players,
            first_player=DRAWN if self.first_player is None else self.first_player,
            stall_limit=self.stall_limit,
            pays_margin=int(self.reward == "margin"),
            **self.columns._asdict(),
        )

    @property
    def stall_bits(self) -> int:
        """The observation's part `stall` has this many entries."""
        n_bits = self.stall_limit.bit_length()
        # `view_of_size` tells views apart by their length, so `stall` must never be as long as `age`. Only on a board
        # of two cards could it be.
        if n_bits == AGE_BITS * self.n_cells:
            return n_bits + 1
        return n_bits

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
        """This is the game in the nearest view that shows each card at its cell, which is any but `last_flip`."""
        return self.in_view({"last_flip": False})

    def is_to_move(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if not self.last_flip:
            return super().is_to_move(observations, masks)
        # This view does not show the end. But the envs allow only action 0 in a finished game, so that no mask is
        # empty, and a first flip has at least two cells to choose from.
        card_is_up = self.layout.part(observations, "face_up").any(1)
        allows_other_actions = masks[:, 1:].any(1)
        return card_is_up | allows_other_actions

    def arrangement(self, options: Mapping[str, Any]) -> Arrangement:
        """Return the parts of the deal that the options `layout`, `first_player` and `face_seed` fix."""
        arrangement = {}
        if options.get("layout") is not None:
            arrangement[self.columns.pair_numbers] = self._read_pair_numbers(options["layout"])
        if options.get("first_player") is not None:
            first_player = self._read_first_player(options["first_player"])
            arrangement[MOVER] = np.array([first_player])
        if options.get("face_seed") is not None:
            face_seed = whole_number("face_seed", options["face_seed"], 0, 2**32 - 1)
            arrangement[FACE_SEED] = np.array([face_seed])
        return arrangement

    def deal_of(self, state: np.ndarray) -> dict[str, Any]:
        return {
            "layout": state[self.face_columns].tolist(),
            "first_player": int(state[MOVER]),
            "face_seed": int(state[FACE_SEED]),
        }

    def _read_pair_numbers(self, given: object) -> np.ndarray:
        """Return each cell's pair number, from the option `layout`."""
        cards = np.array(listed_items("layout", given), object).ravel()
        if len(cards) != self.n_cells:
            raise InputError(f"the layout has {len(cards)} cards, but the board has {self.n_cells}")
        faces = np.array([whole_number("a card of the layout", card, 0, self.n_pairs - 1) for card in cards])
        counts = np.bincount(faces, minlength=self.n_pairs)
        if (counts != 2).any():
            commonest = counts.argmax()
            raise InputError(f"the layout must hold each pair number twice, not {commonest} {counts[commonest]} times")
        return faces

    def is_cut_short(self, states: np.ndarray) -> np.ndarray:
        """Tell which of these finished games the stall rule has ended."""
        return states[:, PAIRS_LEFT] > 0

    @property
    def global_state_size(self) -> int:
        return self.in_view({"recall": True}).layout.size + self.n_cells * self.n_pairs + 1

    def global_state(
        self, state: np.ndarray, observe: Callable[[Game, np.ndarray, int], np.ndarray]
    ) -> list[np.ndarray]:
        """Return what seat 0 sees with recall, every card's face, and whether the card that is up was unseen before."""
        observation = observe(self.in_view({"recall": True}), state, 0)
        one_hot_faces = state[self.face_columns, None] == np.arange(self.n_pairs)
        card_is_up = state[FLIPS] % 2 == 1
        is_new_card_up = card_is_up and state[SAW_UNSEEN] != 0
        return [observation, one_hot_faces.ravel(), np.array([is_new_card_up])]

    def mean_turns(self, mean_points: float, mean_return: float) -> float | None:
        if self.n_players > 1:
            return None
        # A lone seat's return is its pairs minus its misses, and each turn is one or the other.
        return 2 * mean_points - mean_return
