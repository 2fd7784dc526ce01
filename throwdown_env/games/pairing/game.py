"""This module holds the pairing game's settings, and the layout of its observations.

The state row is uint8, with the columns of `games/reveals`. A piece is stored as its *rank*: its index in the sorted
deck. People see its *value*, which is the number on it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import REWARDS, Arrangement, Game, Layout, setting
from throwdown_env.core.settings import finite_number, is_unset, listed_items, true_or_false, whole_number
from throwdown_env.errors import InputError, known_name
from throwdown_env.games.reveals import HANDS, N_PHASES
from throwdown_env.games.reveals.rows import POINTS_COLUMNS, hands_of, shared_width

USUAL_PIECES = 5
MAX_PIECES = 64
MAX_DECK = 256
Hands = tuple[tuple[float, ...], ...]  # the values, by seat and slot


class Setup(NamedTuple):
    """The kernels that deal and move take the settings in this form. A flag is 0 or 1."""

    n_pieces: int
    deck_size: int
    shuffle: int
    fixed_hands: int
    pays_margin: int
    open_hands: int
    outcomes: np.ndarray  # see `Pairing.outcomes`


class Offsets(NamedTuple):
    """Kernels take the observation's layout in this form: three sizes, and then where each part starts.

    A part that the view lacks starts at `ABSENT`.
    """

    n_pieces: int
    deck_size: int
    copies: int  # how often a hand can hold one value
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


def _read_hand(hand: object) -> tuple[float, ...]:
    return tuple(finite_number("hands", piece) for piece in listed_items("a hand", hand))


def read_hands(value: object) -> Hands:
    """Read two hands from lists of numbers, or from text such as `1 2 3/3 2 1`."""
    hands = value.split("/") if isinstance(value, str) else listed_items("hands", value)
    if len(hands) != 2:
        raise InputError(f"hands must be two lists of numbers, as in hands=1 2 3/3 2 1, not {value!r}")
    first = _read_hand(hands[0])
    second = _read_hand(hands[1])
    if len(first) != len(second):
        raise InputError(f"the hands must be of equal length, but have {len(first)} and {len(second)} pieces")
    whole_number("the length of the hands", len(first), 1, MAX_PIECES)
    return first, second


@dataclass(frozen=True, kw_only=True)
class Pairing(Game):
    """Two seats pair off their hands of n numbered pieces, and in each pairing the higher number wins a point.

    `player_0` reveals a piece, which becomes the active one. The other seat offers two pieces, one move each, and the
    active piece's owner chooses which of them it meets. The other one becomes the active piece, so the roles swap. The
    last two pieces meet without a choice.

    Actions:
        `Discrete(n + 2)`: an action below n reveals the own piece in that slot. The actions n and n + 1 pair the
        active piece with the first and with the second offered piece.

    Observations:
        Every entry is 0 or 1, and a piece is a one-hot row over the sorted deck of d values. The parts are:

        - `hand` (n, d): the own pieces by slot, spent ones too. `unrevealed` (n,) marks the slots that are left, and
          `first_offered` (n,) the slot of the first piece of an own offer that is on the table.
        - `opponent_revealed` (copies, d), and with `open_hands` also `opponent_unrevealed`: the opponent's pieces by
          value. `copies` is 1, or n with fixed `hands`.
        - `active` (d,) and `offer` (2, d): the pieces on the table.
        - `points` (2, n + 1): the own points and then the opponent's, one-hot.
        - `phase` (4,): the opening, an offer's first reveal, its second, or the pairing; zeros once the game is over.
        - `seat` (2,) and `to_move` (1,).
        - With `history`, in the order of play: all `reveals` (2n, d), the own `revealed_slots` (n, n), and which
          offered piece each of the `pairings` (n − 1, 2) chose.

    Rewards:
        With `reward="win"`, the end of the game pays 1 to the seat with more points and −1 to the other, or 0 to both.
        With `reward="margin"`, each pairing pays 1 to its winner and −1 to its loser.
    """

    view_settings = ("history",)  # It changes only what a seat observes.
    essential_settings = ("n_pieces", "deck_size", "open_hands", "hands")  # A trained agent needs its own values.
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
    def inherited(cls, preset: Mapping[str, object], given: Mapping[str, object]) -> dict[str, object]:
        """Return the preset's settings that still hold. Fixed hands bring their own size and deck."""
        if is_unset(given.get("hands")):
            return dict(preset)
        return {name: value for name, value in preset.items() if name not in ("n_pieces", "deck_size")}

    def __post_init__(self) -> None:
        self._settle(
            hands=None if is_unset(self.hands) else read_hands(self.hands),
            shuffle=true_or_false("shuffle", self.shuffle),
            open_hands=true_or_false("open_hands", self.open_hands),
            history=true_or_false("history", self.history),
            reward=known_name(self.reward, REWARDS, "reward"),
        )
        if self.hands:
            self._settle_sizes_of_fixed_hands(self.hands)
        else:
            self._settle_sizes_of_drawn_hands()

    def _settle_sizes_of_fixed_hands(self, hands: Hands) -> None:
        sizes = {"n_pieces": len(hands[0]), "deck_size": len(self.deck)}
        given_sizes = {"n_pieces": self.n_pieces, "deck_size": self.deck_size}
        for name, given in given_sizes.items():
            if not is_unset(given) and whole_number(name, given, 1) != sizes[name]:
                raise InputError(f"{name}={given} contradicts the hands, which make it {sizes[name]}")
        self._settle(shuffle=False, **sizes)

    def _settle_sizes_of_drawn_hands(self) -> None:
        n_pieces = USUAL_PIECES if is_unset(self.n_pieces) else self.n_pieces
        n_pieces = whole_number("n_pieces", n_pieces, 1, MAX_PIECES)
        deck_size = n_pieces if is_unset(self.deck_size) else self.deck_size
        deck_size = whole_number("deck_size", deck_size, 1, MAX_DECK)
        if deck_size < n_pieces:
            raise InputError(f"deck_size={deck_size} is too small to draw n_pieces={n_pieces} from")
        self._settle(n_pieces=n_pieces, deck_size=deck_size)

    @cached_property
    def deck(self) -> tuple[float, ...]:
        """Return the value of each rank."""
        if self.hands:
            return tuple(sorted({*self.hands[0], *self.hands[1]}))
        return tuple(range(1, self.deck_size + 1))

    def outcome_table(self) -> np.ndarray:
        """Return who wins a pairing, by the rank of `player_0` and the rank of `player_1`.

        An entry is 1 if `player_0` wins, −1 if it loses, and else 0. The higher number wins.
        """
        ranks = np.arange(self.deck_size)
        return np.sign(ranks[:, None] - ranks)

    @cached_property
    def outcomes(self) -> np.ndarray:
        """Return `outcome_table` from each seat's side, as int8 (seat, its rank, the other's rank).

        The kernels and solvers read it. The plain pickers, the network and the JAX rules compare the pieces themselves.
        """
        table = self.outcome_table()
        return np.array([table, -table.T], np.int8)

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
        return shared_width(self.n_pieces)

    @property
    def points_columns(self) -> slice:
        return POINTS_COLUMNS

    @cached_property
    def setup(self) -> Setup:
        return Setup(
            n_pieces=self.n_pieces,
            deck_size=self.deck_size,
            shuffle=int(self.shuffle),
            fixed_hands=int(self.hands is not None),
            pays_margin=int(self.reward == "margin"),
            open_hands=int(self.open_hands),
            outcomes=self.outcomes,
        )

    @cached_property
    def layout(self) -> Layout:
        n = self.n_pieces
        deck_size = self.deck_size
        copies = n if self.hands else 1  # Only fixed hands can hold a value more than once.
        # `rules.update` and the encoder in `rank_network.py` rely on the order of these parts.
        shapes: dict[str, tuple[int, ...]] = {
            "hand": (n, deck_size),
            "unrevealed": (n,),
            "first_offered": (n,),
            "opponent_revealed": (copies, deck_size),
        }
        if self.open_hands:
            shapes["opponent_unrevealed"] = (copies, deck_size)
        shapes |= {
            "active": (deck_size,),
            "offer": (2, deck_size),
            "points": (2, n + 1),
            "phase": (N_PHASES,),
            "seat": (2,),
            "to_move": (1,),
        }
        if self.history:
            shapes |= {"reveals": (2 * n, deck_size), "revealed_slots": (n, n), "pairings": (n - 1, 2)}
        return Layout(shapes)

    @cached_property
    def offsets(self) -> Offsets:
        copies, _ = self.layout.shapes["opponent_revealed"]
        return self.layout.offsets(Offsets, n_pieces=self.n_pieces, deck_size=self.deck_size, copies=copies)

    def deal_of(self, state: np.ndarray) -> dict[str, object]:
        hands = []
        for ranks in hands_of(self.n_pieces, state):
            hands.append([self.deck[rank] for rank in ranks])
        return {"hands": hands}

    def arrangement(self, options: Mapping[str, object]) -> Arrangement:
        """Check the hands that the options of `reset` or the settings fix, and return their ranks by first column."""
        given = options.get("hands")
        hands = self.hands if given is None else read_hands(given)
        if hands is None:
            return {}
        if len(hands[0]) != self.n_pieces:
            raise InputError(f"the hands have {len(hands[0])} pieces each, but this game has {self.n_pieces}")
        rank_of = {value: rank for rank, value in enumerate(self.deck)}
        ranks = []
        for hand in hands:
            for piece in hand:
                if piece not in rank_of:
                    deck = " ".join(map(str, self.deck)) if self.hands else f"1..{self.deck_size}"
                    raise InputError(f"the hands hold {piece}, which is not in the deck ({deck})")
                if not self.hands and hand.count(piece) > 1:
                    raise InputError(
                        f"a hand holds {piece} more than once, but the deck has each piece once; "
                        "the hands setting allows repeats"
                    )
                ranks.append(rank_of[piece])
        return {HANDS: np.array(ranks)}

    def arranged_ranks(self, options: Mapping[str, object]) -> np.ndarray:
        """Return the ranks (seat, slot) of the `hands` among these options of `reset`."""
        return self.arrangement(options)[HANDS].reshape(2, self.n_pieces)

    @property
    def fixed_ranks(self) -> np.ndarray:
        """Return the ranks (seat, slot) of the setting `hands`, which must be set."""
        return self.arranged_ranks({"hands": self.hands})


class Decoded(NamedTuple):
    """This is one observation in plain numbers, with each piece as its value."""

    seat: int
    phase: int | None  # None: the game is over
    to_move: bool
    hand: tuple[float, ...]  # by slot, with the spent pieces
    unrevealed_slots: tuple[int, ...]
    first_offered_slot: int | None
    opponent_revealed: tuple[float, ...]
    opponent_unrevealed: tuple[float, ...] | None  # None: hidden
    active: tuple[float, ...]  # empty if no piece is active
    offer: tuple[float, ...]


def decode(game: Pairing, observation: np.ndarray) -> Decoded:
    """Read one observation, in any view of the game."""
    parts = game.view_of_size(len(observation)).layout.split(observation)

    def ones_in(part: str) -> list[int]:
        """Return the column of each 1 in a part, row by row."""
        return parts[part].nonzero()[-1].tolist()

    def values_in(part: str) -> tuple[float, ...]:
        return tuple(game.deck[rank] for rank in ones_in(part))

    phases = ones_in("phase")
    first_offered_slots = ones_in("first_offered")
    opponent_unrevealed = None
    if game.open_hands:
        opponent_unrevealed = tuple(sorted(values_in("opponent_unrevealed")))
    return Decoded(
        seat=ones_in("seat")[0],
        phase=phases[0] if phases else None,
        to_move=bool(ones_in("to_move")),
        hand=values_in("hand"),
        unrevealed_slots=tuple(ones_in("unrevealed")),
        first_offered_slot=first_offered_slots[0] if first_offered_slots else None,
        opponent_revealed=tuple(sorted(values_in("opponent_revealed"))),
        opponent_unrevealed=opponent_unrevealed,
        active=values_in("active"),
        offer=values_in("offer"),
    )
