"""The pairing game as a seat sees it: its frame in text, and its moves as people type and read them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rich.text import Text

from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.scene import BEST, Notes, Scene, framed, wrapped_row
from throwdown_env.core.settings import finite_number
from throwdown_env.errors import InputError
from throwdown_env.games.pairing.game import Decoded, Pairing, decode
from throwdown_env.games.reveals import PAIRING
from throwdown_env.support.display import listed

_TASKS = ("reveal the opening piece", "offer a first piece", "offer a second piece", "choose a pairing")
_MOST_LISTED = 9
_SEAT_STYLES = ("bold cyan", "bold yellow")


class Piece(NamedTuple):
    owner: int
    value: float | None  # None: hidden
    is_spent: bool = False
    action: int | None = None  # the mover's action that chooses it

    @property
    def label(self) -> str:
        return "?" if self.value is None else str(self.value)


class Meeting(NamedTuple):
    """The two pieces of a past pairing."""

    values: tuple[float, ...]  # by seat
    winner: int | None


@dataclass(frozen=True, kw_only=True)
class PairingScene(Scene):
    game: Pairing
    hands: tuple[tuple[Piece, ...], ...]  # by seat
    active: Piece | None
    offer: tuple[Piece, ...]
    meetings: tuple[Meeting, ...]  # the pairings so far

    @property
    def choices(self) -> list[Piece]:
        return [piece for piece in (*self.hands[0], *self.hands[1], *self.offer) if piece.action is not None]

    def public(self) -> "PairingScene":
        if self.game.open_hands:
            return self
        spent = [sorted(piece for piece in hand if piece.is_spent) for hand in self.hands]
        hidden = [[Piece(seat, None)] * (self.game.n_pieces - len(spent[seat])) for seat in range(2)]
        return replace(self, hands=tuple((*spent[seat], *hidden[seat]) for seat in range(2)))

    def _is_pairing(self) -> bool:
        return len(self.offer) == 2

    def _options(self) -> str:
        labels = list(dict.fromkeys(piece.label for piece in self.choices))
        return listed(labels, "or") if len(labels) <= _MOST_LISTED else f"such as {labels[0]}"

    def question(self) -> str:
        if self.active and self._is_pairing():
            return f"Enter the piece that your {self.active.label} is to meet ({self._options()})"
        return f"Enter a piece of yours ({self._options()})"

    def what_to_click(self) -> str:
        return "Click one of the two pieces on offer." if self._is_pairing() else "Click a piece in your hand."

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
        if self._is_pairing():
            raise InputError(f"{value} is not on offer")
        is_spent = any(piece.value == value for piece in self.hands[self.mover])
        raise InputError(f"{value} has already been revealed" if is_spent else f"you hold no {value}")

    def narrate(self, action: int, after: "PairingScene") -> list[str]:
        """The scenes may be the other seat's, which knows no slots."""
        events = []
        if not self._is_pairing() and after.active:
            piece = after.offer[-1] if after.offer else after.active
            events.append(f"player_{self.mover} {'offers' if after.offer else 'opens with'} {piece.label}.")
        for meeting in after.meetings[len(self.meetings) :]:
            seat = meeting.winner or 0
            own, other = meeting.values[seat], meeting.values[1 - seat]
            won = f"player_{seat}'s {own} beats {other}."
            events.append(f"{own} meets {other}: no point." if meeting.winner is None else won)
        return events

    def draw(self, notes: Notes, width: int, is_plain: bool) -> Text:
        def on_table(pieces: Sequence[Piece]) -> list[Text]:
            owner = [Text(f" from player_{piece.owner}", "dim") for piece in pieces[:1]]
            return [*(_piece(piece, notes) for piece in pieces), *owner]

        rows = {f"player_{seat}": [_piece(piece, notes) for piece in hand] for seat, hand in enumerate(self.hands)}
        rows["active"] = on_table([self.active] if self.active else [])
        rows["offer"] = on_table(self.offer)
        rows["pairings"] = list(map(_meeting, self.meetings))
        lines = [wrapped_row(label, entries, width) for label, entries in rows.items()]
        return framed([*lines[0], *lines[1], Text(), *lines[2], *lines[3], *lines[4]], self, notes, width)


def _own_hand(decoded: Decoded) -> tuple[Piece, ...]:
    may_reveal = decoded.to_move and decoded.phase != PAIRING
    return tuple(
        Piece(decoded.seat, value, action=slot if may_reveal else None)
        if slot in decoded.unrevealed_slots
        else Piece(decoded.seat, value, is_spent=True)
        for slot, value in enumerate(decoded.hand)
    )


def _other_hand(decoded: Decoded) -> tuple[Piece, ...]:
    """By value, and hidden pieces last: a slot would reveal their rank."""
    owner = 1 - decoded.seat
    known = [Piece(owner, value, True) for value in decoded.opponent_revealed]
    known += [Piece(owner, value) for value in decoded.opponent_unrevealed or ()]
    return (*sorted(known), *[Piece(owner, None)] * (len(decoded.hand) - len(known)))


def _meetings(game: Pairing, observation: np.ndarray) -> tuple[Meeting, ...]:
    reveals = game.layout.part(observation, "reveals").nonzero()[1].tolist()
    choices = game.layout.part(observation, "pairings").nonzero()[1].tolist()
    meetings, active = [], reveals[0] if reveals else 0
    for number, chosen in enumerate([*choices, 0] if len(reveals) == 2 * game.n_pieces else choices):
        offer = reveals[2 * number + 1 : 2 * number + 3]
        challenger = offer.pop(chosen)
        a, b = (challenger, active) if number % 2 else (active, challenger)
        meetings.append(Meeting((game.deck[a], game.deck[b]), {1: 0, -1: 1}.get(game.outcomes[0, a, b])))
        active = offer[0] if offer else active
    return tuple(meetings)


def scene(game: Pairing, state: np.ndarray, seat: int | None, in_person: bool = False) -> PairingScene:
    """For a seat, or for a spectator who sees both hands. A person sees just what an agent does."""
    return _scene(game, state.tobytes(), seat)


@lru_cache(maxsize=64)  # A text asks for the same one several times.
def _scene(game: Pairing, row: bytes, seat: int | None) -> PairingScene:
    state = np.frombuffer(row, game.state_dtype).copy()
    view = game.in_view({"history": True})
    observations = {each: observation_of(view, state, each) for each in (range(2) if seat is None else [seat])}
    known = {each: decode(view, observation) for each, observation in observations.items()}
    decoded, meetings = known[seat or 0], _meetings(view, observations[seat or 0])
    owner, is_pairing = len(meetings) % 2, decoded.phase == PAIRING
    return PairingScene(
        game=game,
        points=tuple(state[game.points_columns].tolist()),
        mover=None if decoded.phase is None else int(state[MOVER]),
        task="" if decoded.phase is None else _TASKS[decoded.phase],
        hands=tuple(_own_hand(known[each]) if each in known else _other_hand(decoded) for each in range(2)),
        active=Piece(owner, decoded.active[0]) if decoded.active else None,
        offer=tuple(
            Piece(1 - owner, value, action=game.n_pieces + place if is_pairing else None)
            for place, value in enumerate(decoded.offer)
        ),
        meetings=meetings,
    )


def _piece(piece: Piece, notes: Notes) -> Text:
    if piece.is_spent:
        return Text(f"({piece.label})", "dim")
    text = Text(f">{piece.label}<", BEST) if piece.action in notes.best else Text(f" {piece.label} ")
    text.stylize(_SEAT_STYLES[piece.owner])
    probability = notes.probability_text(piece.action)
    return text.append(f"[{probability}] ") if probability else text


def _meeting(meeting: Meeting) -> Text:
    sign = {0: ">", 1: "<", None: "="}[meeting.winner]
    first, second = ((str(value), style) for value, style in zip(meeting.values, _SEAT_STYLES, strict=True))
    return Text.assemble(" ", first, sign, second, " ")
