"""The pairing game for a language model. It is all read from the seat's scenes."""

import re

import numpy as np

from throwdown_env.core.scene import spaced, who
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.scene import scene
from throwdown_env.games.reveals import ORDER_OF_PLAY

MOVE = re.compile(
    r"(?<!\w)-?(?:\d{1,20}(?:\.\d{1,20})?|(?<!\.)\.\d+)(?:e[+-]?\d{1,3})?(?!\w|\.\d)", re.ASCII | re.IGNORECASE
)


def spelled(move: str) -> str:
    value = float(move)
    return str(int(value) if value.is_integer() else value)


def example(game: Pairing) -> str:
    return str(game.deck[0])


def rules(game: Pairing, seat: int) -> list[str]:
    if game.hands:
        deal = f"The values in this game are: {spaced(game.deck)}."
    else:
        deal = f"Each player has drawn them from a deck of their own, which holds 1 to {game.deck_size} once each."
    seen = "Both hands are open." if game.open_hands else "You see the other's pieces only once they are put up."
    goal = (
        "Who has more points at the end wins."
        if game.reward == "win"
        else "Your return is your points minus the other's."
    )
    return [
        f"You are player_{seat} in the pairing game, for two players. Each holds {game.n_pieces} numbered pieces. "
        f"{deal} {seen}",
        ORDER_OF_PLAY.format(opener="player_0", piece="piece"),
        f"In a pairing the higher number wins a point, and equal numbers win nothing. {goal}",
        "A move is the number of a piece.",
    ]


def news(game: Pairing, before: np.ndarray, action: int, after: np.ndarray, seat: int) -> list[str]:
    earlier, now, lines = scene(game, before, seat), scene(game, after, seat), []
    assert earlier.mover is not None
    if len(earlier.offer) < 2 and now.active:
        piece = now.offer[-1] if now.offer else now.active
        lines.append(f"{who(earlier.mover, seat, 'offer' if now.offer else 'put up')} {piece.label}.")
    for meeting in now.meetings[len(earlier.meetings) :]:
        result = "no point" if meeting.winner is None else f"a point for {who(meeting.winner, seat).lower()}"
        lines.append(f"Your {meeting.values[seat]} is paired with {meeting.values[1 - seat]}: {result}.")
    return lines


def situation(game: Pairing, state: np.ndarray, seat: int) -> list[str]:
    shown, other = scene(game, state, seat), f"player_{1 - seat}"
    own, theirs = ([piece.label for piece in shown.hands[each] if not piece.is_spent] for each in (seat, 1 - seat))
    spent = [piece.label for piece in shown.hands[1 - seat] if piece.is_spent]
    lines = [
        f"Points: you {shown.points[seat]}, {other} {shown.points[1 - seat]}.",
        f"You hold: {spaced(own)}.",
        f"{other} holds: {spaced(theirs)}." if game.open_hands else f"{other} has put up: {spaced(spent)}.",
    ]
    if shown.active is None:
        return [*lines, "Put up your opening piece."]
    if len(shown.offer) == 2:
        return [*lines, f"Choose which offered piece your active {shown.active.label} is paired with."]
    return [*lines, f"Offer a {'second' if shown.offer else 'first'} piece against the active {shown.active.label}."]
