"""The pairing game's settings, state row and observation layout.

The state row is uint8, with the columns of `games/reveals`. A piece is stored as its index in the sorted deck.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from throwdown_env.core.game import REWARDS, Arrangement, Game, Layout, setting
from throwdown_env.core.settings import finite_number, is_unset, items, truth, whole_number
from throwdown_env.errors import InputError, known_name
from throwdown_env.games.reveals import HANDS, N_PHASES, POINTS

USUAL_PIECES = 5
MAX_PIECES = 64
MAX_DECK = 256
Hands = tuple[tuple[float, ...], ...]


class Setup(NamedTuple):
    n_pieces: int
    deck_size: int
    shuffle: int
    fixed_hands: int
    pays_margin: int
    open_hands: int
    outcomes: np.ndarray


class Offsets(NamedTuple):
    n_pieces: int
    deck_size: int
    copies: int
    hand: int
    unrevealed: int
    first_offered: int
    opponent_revealed: int
    opponent_unrevealed: int
    active: int
    offer: int
    points: int
    phase: int
    seat: int
    to_move: int
    reveals: int
    revealed_slots: int
    pairings: int


def read_hands(value: Any) -> Hands:
    hands = value.split("/") if isinstance(value, str) else items("hands", value)
    if len(hands) != 2:
        raise InputError(f"hands must be two lists of numbers, as in hands=1 2 3/3 2 1, not {value!r}")
    a, b = (tuple(finite_number("hands", piece) for piece in items("a hand", hand)) for hand in hands)
    if len(a) != len(b):
        raise InputError(f"the hands must be of equal length, but have {len(a)} and {len(b)} pieces")
    whole_number("the length of the hands", len(a), 1, MAX_PIECES)
    return a, b


@dataclass(frozen=True, kw_only=True)
class Pairing(Game):
    view_settings = ("history",)
    essential_settings = ("n_pieces", "deck_size", "open_hands", "hands")
    state_dtype = np.uint8
    usual_opponents = ("first", "random", "max", "just_max", "thrifty")

    n_pieces: int = setting(None, f"pieces in each hand, 1 to {MAX_PIECES}")
    deck_size: int = setting(None, f"each hand is drawn from 1..deck_size: n_pieces (default) to {MAX_DECK}")
    shuffle: bool = setting(False, "a dealt hand lies in random order, not rising")
    open_hands: bool = setting(True, "a seat sees the opponent's unrevealed pieces")
    hands: Hands | None = setting(None, "fixed hands, as in hands=1 2 3/3 2 1")
    history: bool = setting(False, "adds the ordered record of reveals and pairings")
    reward: str = setting("win", "win or margin")

    @classmethod
    def inherited(cls, preset: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Fixed hands bring their own size and deck."""
        replaced = () if is_unset(given.get("hands")) else ("n_pieces", "deck_size")
        return {name: value for name, value in preset.items() if name not in replaced}

    def __post_init__(self) -> None:
        self._settle(
            hands=None if is_unset(self.hands) else read_hands(self.hands),
            shuffle=truth("shuffle", self.shuffle),
            open_hands=truth("open_hands", self.open_hands),
            history=truth("history", self.history),
            reward=known_name(self.reward, REWARDS, "reward"),
        )
        if self.hands:
            self._settle_fixed_sizes(n_pieces=len(self.hands[0]), deck_size=len(self.deck))
            return
        n_pieces = USUAL_PIECES if is_unset(self.n_pieces) else self.n_pieces
        n_pieces = whole_number("n_pieces", n_pieces, 1, MAX_PIECES)
        deck_size = n_pieces if is_unset(self.deck_size) else self.deck_size
        deck_size = whole_number("deck_size", deck_size, 1, MAX_DECK)
        if deck_size < n_pieces:
            raise InputError(f"deck_size={deck_size} is too small to draw n_pieces={n_pieces} from")
        self._settle(n_pieces=n_pieces, deck_size=deck_size)

    def _settle_fixed_sizes(self, **sizes: int) -> None:
        for name, size in sizes.items():
            given = getattr(self, name)
            if not is_unset(given) and whole_number(name, given, 1) != size:
                raise InputError(f"{name}={given} contradicts the hands, which make it {size}")
        self._settle(shuffle=False, **sizes)

    @cached_property
    def deck(self) -> tuple[float, ...]:
        """The value of each rank."""
        if self.hands:
            return tuple(sorted({*self.hands[0], *self.hands[1]}))
        return tuple(range(1, self.deck_size + 1))

    def outcome_table(self) -> np.ndarray:
        """(rank of `player_0`, rank of `player_1`): 1 if the first wins, −1 if it loses. The higher number wins."""
        return np.sign(np.subtract.outer(*[np.arange(self.deck_size)] * 2))

    @cached_property
    def outcomes(self) -> np.ndarray:
        """int8 (seat, its rank, the other's rank): the table from each seat's side. Rules and solvers read it."""
        return np.array([table := self.outcome_table(), -table.T], np.int8)

    @property
    def has_private_information(self) -> bool:
        return not self.open_hands

    @property
    def labels(self) -> tuple[float, ...]:
        return self.deck

    @property
    def n_seats(self) -> int:
        return 2

    @property
    def n_actions(self) -> int:
        return self.n_pieces + 2

    @property
    def state_width(self) -> int:
        return HANDS + 5 * self.n_pieces

    @property
    def points_columns(self) -> slice:
        return slice(POINTS, POINTS + 2)

    @cached_property
    def setup(self) -> Setup:
        shuffle, fixed, margin = map(int, (self.shuffle, self.hands is not None, self.reward == "margin"))
        return Setup(self.n_pieces, self.deck_size, shuffle, fixed, margin, int(self.open_hands), self.outcomes)

    @cached_property
    def layout(self) -> Layout:
        n, deck = self.n_pieces, self.deck_size
        copies = n if self.hands else 1  # Only fixed hands can hold a value more than once.
        shapes: dict[str, tuple[int, ...]] = {
            "hand": (n, deck),
            "unrevealed": (n,),
            "first_offered": (n,),
            "opponent_revealed": (copies, deck),
        }
        if self.open_hands:
            shapes["opponent_unrevealed"] = (copies, deck)
        shapes |= {
            "active": (deck,),
            "offer": (2, deck),
            "points": (2, n + 1),
            "phase": (N_PHASES,),
            "seat": (2,),
            "to_move": (1,),
        }
        if self.history:
            shapes |= {"reveals": (2 * n, deck), "revealed_slots": (n, n), "pairings": (n - 1, 2)}
        return Layout(shapes)

    @cached_property
    def offsets(self) -> Offsets:
        copies, _ = self.layout.shapes["opponent_revealed"]
        return self.layout.offsets(Offsets, n_pieces=self.n_pieces, deck_size=self.deck_size, copies=copies)

    def deal_of(self, state: np.ndarray) -> dict[str, Any]:
        ranks = state[HANDS : HANDS + 2 * self.n_pieces].reshape(2, -1)
        return {"hands": [[self.deck[rank] for rank in hand] for hand in ranks]}

    def arrangement(self, options: Mapping[str, Any]) -> Arrangement:
        given = options.get("hands")
        hands = self.hands if given is None else read_hands(given)
        if hands is None:
            return {}
        if len(hands[0]) != self.n_pieces:
            raise InputError(f"the hands have {len(hands[0])} pieces each, but this game has {self.n_pieces}")
        ranks = {value: rank for rank, value in enumerate(self.deck)}
        for hand in hands:
            for piece in hand:
                if piece not in ranks:
                    deck = " ".join(map(str, self.deck)) if self.hands else f"1..{self.deck_size}"
                    raise InputError(f"the hands hold {piece}, which is not in the deck ({deck})")
                if not self.hands and hand.count(piece) > 1:
                    raise InputError(
                        f"a hand holds {piece} more than once, but the deck has each piece once; "
                        "the hands setting allows repeats"
                    )
        return {HANDS: np.array([ranks[piece] for hand in hands for piece in hand])}


class Decoded(NamedTuple):
    seat: int
    phase: int | None  # None: the game is over
    to_move: bool
    hand: tuple[float, ...]
    unrevealed_slots: tuple[int, ...]
    first_offered_slot: int | None
    opponent_revealed: tuple[float, ...]
    opponent_unrevealed: tuple[float, ...] | None  # None: hidden
    active: tuple[float, ...]
    offer: tuple[float, ...]


def decode(game: Pairing, observation: np.ndarray) -> Decoded:
    parts = game.view_of_size(len(observation)).layout.split(observation)

    def marked(name: str) -> list[int]:
        return parts[name].nonzero()[-1].tolist()

    def values(name: str) -> tuple[float, ...]:
        return tuple(game.deck[rank] for rank in marked(name))

    return Decoded(
        seat=marked("seat")[0],
        phase=next(iter(marked("phase")), None),
        to_move=bool(marked("to_move")),
        hand=values("hand"),
        unrevealed_slots=tuple(marked("unrevealed")),
        first_offered_slot=next(iter(marked("first_offered")), None),
        opponent_revealed=tuple(sorted(values("opponent_revealed"))),
        opponent_unrevealed=tuple(sorted(values("opponent_unrevealed"))) if game.open_hands else None,
        active=values("active"),
        offer=values("offer"),
    )
