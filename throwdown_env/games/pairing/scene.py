"""What a frame of the pairing game shows. It is read from observations, so it holds nothing that they do not."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from throwdown_env.games.base import MOVER
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.reading import Seen, read
from throwdown_env.games.pairing.state import PAIRING
from throwdown_env.games.scene import Scene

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
    values: tuple[float, ...]  # by seat

    @property
    def winner(self) -> int | None:
        return None if self.values[0] == self.values[1] else int(self.values[1] > self.values[0])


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

    def cleared_of_secrets(self) -> "PairingScene":
        if self.game.open_hands:
            return self
        spent = [sorted(piece for piece in hand if piece.is_spent) for hand in self.hands]
        hidden = [[Piece(seat, None)] * (self.game.n_pieces - len(spent[seat])) for seat in range(2)]
        return replace(self, hands=tuple((*spent[seat], *hidden[seat]) for seat in range(2)))


def _own_hand(seen: Seen) -> tuple[Piece, ...]:
    may_reveal = seen.to_move and seen.phase != PAIRING
    return tuple(
        Piece(seen.seat, value, action=slot if may_reveal else None)
        if slot in seen.unrevealed_slots
        else Piece(seen.seat, value, is_spent=True)
        for slot, value in enumerate(seen.hand)
    )


def _other_hand(seen: Seen) -> tuple[Piece, ...]:
    """By value, and hidden pieces last: a slot would betray their rank."""
    owner = 1 - seen.seat
    known = [Piece(owner, value, True) for value in seen.opponent_revealed]
    known += [Piece(owner, value) for value in seen.opponent_unrevealed or ()]
    return (*sorted(known), *[Piece(owner, None)] * (len(seen.hand) - len(known)))


def _meetings(game: Pairing, observation: np.ndarray) -> tuple[Meeting, ...]:
    reveals = [game.deck[rank] for rank in game.layout.part(observation, "reveals").nonzero()[1]]
    choices = game.layout.part(observation, "pairings").nonzero()[1].tolist()
    meetings, active = [], reveals[0] if reveals else 0
    for number, chosen in enumerate([*choices, 0] if len(reveals) == 2 * game.n_pieces else choices):
        offer = reveals[2 * number + 1 : 2 * number + 3]
        challenger = offer.pop(chosen)
        meetings.append(Meeting((challenger, active) if number % 2 else (active, challenger)))
        active = offer[0] if offer else active
    return tuple(meetings)


def scene(game: Pairing, state: np.ndarray, seat: int | None, in_person: bool = False) -> PairingScene:
    """For a seat, or for an onlooker who sees both hands. A person sees just what an agent does."""
    view = game.in_view({"history": True})
    observations = {each: view.observation(state, each) for each in (range(2) if seat is None else [seat])}
    known = {each: read(view, observation) for each, observation in observations.items()}
    seen, meetings = known[seat or 0], _meetings(view, observations[seat or 0])
    owner, is_pairing = len(meetings) % 2, seen.phase == PAIRING
    return PairingScene(
        game=game,
        points=tuple(state[game.points_columns].tolist()),
        mover=None if seen.phase is None else int(state[MOVER]),
        task="" if seen.phase is None else _TASKS[seen.phase],
        hands=tuple(_own_hand(known[each]) if each in known else _other_hand(seen) for each in range(2)),
        active=Piece(owner, seen.active[0]) if seen.active else None,
        offer=tuple(
            Piece(1 - owner, value, action=game.n_pieces + place if is_pairing else None)
            for place, value in enumerate(seen.offer)
        ),
        meetings=meetings,
    )
