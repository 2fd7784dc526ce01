"""This module shows the pairing game as a seat sees it, in text, and reads the moves that people type."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rich.text import Text

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.scene import BEST, Notes, Scene, framed_text, wrapped_row
from throwdown_env.core.settings import finite_number
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.game import Decoded, Pairing, decode
from throwdown_env.games.reveals import PAIRING
from throwdown_env.support.display import listed

_NEXT_MOVE_BY_PHASE = ("reveal the opening piece", "offer a first piece", "offer a second piece", "choose a pairing")
_MOST_LISTED_CHOICES = 9
_SEAT_STYLES = ("bold cyan", "bold yellow")
_SIGN_BY_WINNER = {0: ">", 1: "<", None: "="}


class Piece(NamedTuple):
    """This is a piece in a hand or on the table, as far as the viewer knows it."""

    owner: int
    value: float | None  # None: hidden
    is_spent: bool = False
    action: int | None = None  # the mover's action that chooses it

    @property
    def label(self) -> str:
        return "?" if self.value is None else str(self.value)


class Meeting(NamedTuple):
    """A meeting holds the two pieces of a past pairing."""

    values: tuple[float, ...]  # by seat
    winner: int | None  # None: a tie


@dataclass(frozen=True, kw_only=True)
class PairingScene(Scene):
    """This scene holds both hands, the table and the past pairings, as far as its viewer knows them."""

    game: Pairing
    hands: tuple[tuple[Piece, ...], ...]  # by seat
    active: Piece | None
    offer: tuple[Piece, ...]
    meetings: tuple[Meeting, ...]  # the pairings so far

    @property
    def choices(self) -> list[Piece]:
        """Return the pieces that the mover can choose."""
        pieces = (*self.hands[0], *self.hands[1], *self.offer)
        return [piece for piece in pieces if piece.action is not None]

    @property
    def is_pairing(self) -> bool:
        """Tell whether the mover is to choose a pairing."""
        return len(self.offer) == 2

    def public(self) -> "PairingScene":
        if self.game.open_hands:
            return self
        hands = []
        for seat, hand in enumerate(self.hands):
            spent = [piece for piece in hand if piece.is_spent]
            hands.append(_known_then_hidden(seat, spent, self.game.n_pieces))
        return replace(self, hands=tuple(hands))

    def _listed_choices(self) -> str:
        labels = list(dict.fromkeys(piece.label for piece in self.choices))  # Equal pieces are listed once.
        if len(labels) > _MOST_LISTED_CHOICES:
            return f"such as {labels[0]}"
        return listed(labels, "or")

    def question(self) -> str:
        if self.active and self.is_pairing:
            return f"Enter the piece that your {self.active.label} is to meet ({self._listed_choices()})"
        return f"Enter a piece of yours ({self._listed_choices()})"

    def what_to_click(self) -> str:
        return "Click one of the two pieces on offer." if self.is_pairing else "Click a piece in your hand."

    def move_name(self, action: int) -> str:
        return next(piece.label for piece in self.choices if piece.action == action)

    def read_move(self, typed: str) -> int:
        try:
            value = finite_number("a piece", unicodedata.normalize("NFKC", typed).strip())
        except InputError:
            raise InputError(f"{typed.strip()[:30]!r} is not the number of a piece") from None
        for piece in self.choices:
            if piece.value == value and piece.action is not None:
                return piece.action

        assert self.mover is not None
        if self.is_pairing:
            raise InputError(f"{value} is not on offer")
        if any(piece.value == value for piece in self.hands[self.mover]):
            raise InputError(f"{value} has already been revealed")
        raise InputError(f"you hold no {value}")

    def piece_revealed_since(self, earlier: "PairingScene") -> Piece | None:
        """Return the piece that the move after the earlier scene has put on the table, if it has put one there.

        The action would not tell, since the scenes may be the other seat's, which knows no slots.
        """
        if earlier.is_pairing or self.active is None:
            return None
        return self.offer[-1] if self.offer else self.active

    def meetings_since(self, earlier: "PairingScene") -> tuple[Meeting, ...]:
        return self.meetings[len(earlier.meetings) :]

    def narrate(self, action: int, after: "PairingScene") -> list[str]:
        events = []
        piece = after.piece_revealed_since(self)
        if piece is not None:
            verb = "offers" if after.offer else "opens with"
            events.append(f"player_{self.mover} {verb} {piece.label}.")
        for values, winner in after.meetings_since(self):
            if winner is None:
                events.append(f"{values[0]} meets {values[1]}: no point.")
            else:
                events.append(f"player_{winner}'s {values[winner]} beats {values[1 - winner]}.")
        return events

    def draw(self, notes: Notes, width: int, is_plain: bool) -> Text:
        lines = []
        for seat, hand in enumerate(self.hands):
            lines += wrapped_row(f"player_{seat}", [_piece_text(piece, notes) for piece in hand], width)
        lines.append(Text())
        active = [self.active] if self.active else []
        lines += wrapped_row("active", _texts_with_owner(active, notes), width)
        lines += wrapped_row("offer", _texts_with_owner(self.offer, notes), width)
        lines += wrapped_row("pairings", [_meeting_text(meeting) for meeting in self.meetings], width)
        return framed_text(lines, self, notes, width)


def _piece_text(piece: Piece, notes: Notes) -> Text:
    if piece.is_spent:
        return Text(f"({piece.label})", "dim")
    is_best = piece.action in notes.best
    text = Text(f">{piece.label}<", BEST) if is_best else Text(f" {piece.label} ")
    text.stylize(_SEAT_STYLES[piece.owner])
    probability = notes.probability_text(piece.action)
    if probability:
        text.append(f"[{probability}] ")
    return text


def _texts_with_owner(pieces: Sequence[Piece], notes: Notes) -> list[Text]:
    """Return the texts of one seat's pieces on the table, and then whose they are."""
    texts = [_piece_text(piece, notes) for piece in pieces]
    if pieces:
        texts.append(Text(f" from player_{pieces[0].owner}", "dim"))
    return texts


def _meeting_text(meeting: Meeting) -> Text:
    first = (str(meeting.values[0]), _SEAT_STYLES[0])
    second = (str(meeting.values[1]), _SEAT_STYLES[1])
    return Text.assemble(" ", first, _SIGN_BY_WINNER[meeting.winner], second, " ")


def _known_then_hidden(owner: int, known: list[Piece], n_pieces: int) -> tuple[Piece, ...]:
    """Return a hand by value, with its hidden pieces last: a slot would reveal their rank."""
    hidden = [Piece(owner, value=None)] * (n_pieces - len(known))
    return (*sorted(known), *hidden)


def _own_hand(decoded: Decoded) -> tuple[Piece, ...]:
    may_reveal = decoded.to_move and decoded.phase != PAIRING
    hand = []
    for slot, value in enumerate(decoded.hand):
        if slot in decoded.unrevealed_slots:
            hand.append(Piece(decoded.seat, value, action=slot if may_reveal else None))
        else:
            hand.append(Piece(decoded.seat, value, is_spent=True))
    return tuple(hand)


def _opponents_hand(decoded: Decoded) -> tuple[Piece, ...]:
    owner = 1 - decoded.seat
    known = [Piece(owner, value, is_spent=True) for value in decoded.opponent_revealed]
    if decoded.opponent_unrevealed is not None:
        known += [Piece(owner, value) for value in decoded.opponent_unrevealed]
    return _known_then_hidden(owner, known, len(decoded.hand))


def _meeting_of(game: Pairing, first_seats_rank: int, second_seats_rank: int) -> Meeting:
    values = (game.deck[first_seats_rank], game.deck[second_seats_rank])
    outcome = game.outcomes[0, first_seats_rank, second_seats_rank]
    if outcome == 0:
        return Meeting(values, winner=None)
    return Meeting(values, winner=0 if outcome > 0 else 1)


def _past_meetings(game: Pairing, observation: np.ndarray) -> tuple[Meeting, ...]:
    """Return the pairings so far, from an observation with the history."""
    reveals = game.layout.part(observation, "reveals").nonzero()[1].tolist()
    choices = game.layout.part(observation, "pairings").nonzero()[1].tolist()
    if not reveals:
        return ()
    if len(reveals) == 2 * game.n_pieces:
        choices.append(0)  # The last piece of all counts as an offer of one.

    meetings = []
    active = reveals[0]
    for pairing, chosen in enumerate(choices):
        offer = reveals[2 * pairing + 1 : 2 * pairing + 3]
        challenger = offer.pop(chosen)
        if pairing % 2 == 0:  # The active piece is `player_0`'s.
            meetings.append(_meeting_of(game, active, challenger))
        else:
            meetings.append(_meeting_of(game, challenger, active))
        if offer:
            active = offer[0]
    return tuple(meetings)


def scene(game: Pairing, state: np.ndarray, seat: int | None, in_person: bool = False) -> PairingScene:
    """Return the scene for a seat, or for a spectator who sees both hands.

    It shows what the `history` view does, whatever the game's own view. `in_person` changes nothing in this game.
    """
    return _scene(game, state.tobytes(), seat)


@lru_cache(maxsize=64)  # A text asks for the same one several times.
def _scene(game: Pairing, row: bytes, viewer: int | None) -> PairingScene:
    state = np.frombuffer(row, game.state_dtype).copy()
    view = game.in_view({"history": True})
    seat = 0 if viewer is None else viewer
    observation = observation_of(view, state, seat)
    decoded = decode(view, observation)

    hands = {seat: _own_hand(decoded)}
    if viewer is None:  # A spectator also has the observation of `player_1`.
        hands[1] = _own_hand(decode(view, observation_of(view, state, 1)))
    else:
        hands[1 - seat] = _opponents_hand(decoded)

    meetings = _past_meetings(view, observation)
    active_owner = len(meetings) % 2
    offer = []
    for place, value in enumerate(decoded.offer):
        action = game.n_pieces + place if decoded.phase == PAIRING else None
        offer.append(Piece(1 - active_owner, value, action=action))

    return PairingScene(
        game=game,
        points=tuple(state[game.points_columns].tolist()),
        mover=None if decoded.phase is None else int(state[MOVER]),
        next_move="" if decoded.phase is None else _NEXT_MOVE_BY_PHASE[decoded.phase],
        hands=(hands[0], hands[1]),
        active=Piece(active_owner, decoded.active[0]) if decoded.active else None,
        offer=tuple(offer),
        meetings=meetings,
    )
