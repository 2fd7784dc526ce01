"""This module tells the pairing game to a language model. All that it says is read from the seat's scenes.

The public names are those of `Text` in `core/spec.py`.
"""

import re

import numpy as np

from throwdown_env.core.scene import spaced, who
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.scene import PairingScene, scene
from throwdown_env.games.reveals.text import ORDER_OF_PLAY, request_to_mover

MOVE = re.compile(
    r"(?<!\w)-?"  # Not within a word, as the 1 of player_1 is, comes perhaps a sign,
    r"(?:\d{1,20}(?:\.\d{1,20})?|(?<!\.)\.\d+)"  # then 3, 3.5 or .5, but not the .5 of ...5,
    r"(?:e[+-]?\d{1,3})?"  # perhaps with an exponent,
    r"(?!\w|\.\d)",  # and then the number's end, so not the 2 of 2nd.
    re.ASCII | re.IGNORECASE,
)


def spelled(move: str) -> str:
    """Return one spelling for all ways to write a number, such as 3 for 3.0."""
    value = float(move)
    return str(int(value) if value.is_integer() else value)


def example(game: Pairing) -> str:
    """Return a move, to show the form of an answer."""
    return str(game.deck[0])


def rules(game: Pairing, seat: int) -> list[str]:
    """Return the rules as they are told to a seat, in paragraphs."""
    if game.hands:
        deal = f"The values in this game are: {spaced(game.deck)}."
    else:
        deal = f"Each player has drawn them from a deck of their own, which holds 1 to {game.deck_size} once each."
    seen = "Both hands are open." if game.open_hands else "You see the other's pieces only once they are put up."
    if game.reward == "win":
        goal = "Who has more points at the end wins."
    else:
        goal = "Your return is your points minus the other's."
    return [
        f"You are player_{seat} in the pairing game, for two players. Each holds {game.n_pieces} numbered pieces. "
        f"{deal} {seen}",
        ORDER_OF_PLAY.format(opener="player_0", piece="piece"),
        f"In a pairing the higher number wins a point, and equal numbers win nothing. {goal}",
        "A move is the number of a piece.",
    ]


def news(game: Pairing, before: np.ndarray, action: int, after: np.ndarray, seat: int) -> list[str]:
    """Return what a seat sees of the move between two state rows."""
    earlier = scene(game, before, seat)
    now = scene(game, after, seat)
    assert earlier.mover is not None
    lines = []
    piece = now.piece_revealed_since(earlier)
    if piece is not None:
        verb = "offer" if now.offer else "put up"
        lines.append(f"{who(earlier.mover, seat, verb)} {piece.label}.")
    for values, winner in now.meetings_since(earlier):
        result = "no point" if winner is None else f"a point for {who(winner, seat).lower()}"
        lines.append(f"Your {values[seat]} is paired with {values[1 - seat]}: {result}.")
    return lines


def _listed_pieces(shown: PairingScene, seat: int, *, spent: bool) -> str:
    return spaced(piece.label for piece in shown.hands[seat] if piece.is_spent == spent)


def situation(game: Pairing, state: np.ndarray, seat: int) -> list[str]:
    """Return what a seat is told before its move: the points, the hands, and what it is to do."""
    shown = scene(game, state, seat)
    opponent = 1 - seat
    if game.open_hands:
        opponents_hand = f"player_{opponent} holds: {_listed_pieces(shown, opponent, spent=False)}."
    else:
        opponents_hand = f"player_{opponent} has put up: {_listed_pieces(shown, opponent, spent=True)}."
    return [
        f"Points: you {shown.points[seat]}, player_{opponent} {shown.points[opponent]}.",
        f"You hold: {_listed_pieces(shown, seat, spent=False)}.",
        opponents_hand,
        request_to_mover(shown, piece="piece"),
    ]
