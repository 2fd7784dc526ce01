"""What a frame of the pairing game shows. It is read from observations, so it holds nothing that they do not."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import MOVER
from throwdown_env.core.rendering.scene import Scene
from throwdown_env.core.reveal_columns import PAIRING
from throwdown_env.games.pairing.decoding import Decoded, decode
from throwdown_env.games.pairing.game import Pairing

_TASKS = ("reveal the opening piece", "offer a first piece", "offer a second piece", "choose a pairing")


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
    view = game.in_view({"history": True})
    observations = {each: view.observation(state, each) for each in (range(2) if seat is None else [seat])}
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
