"""This module tells Memory to a language model. Faces are read from the seat's observations, and named by letters."""

import re
from string import ascii_uppercase

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.scene import spaced, who
from throwdown_env.games.memory.game import STALL, Memory

_NUMBER = r"\d{1,9}"
_WITH_WORDS = rf"\br(?:ow)? ?{_NUMBER}\W{{0,3}}(?:and )?c(?:ol(?:umn)?)? ?{_NUMBER}"  # as in "row 2, column 3"
# A run of three or more numbers is one match, which is no cell: any two of them might be meant.
_NUMBERS_ALONE = rf"(?<!\w)(?<!\d\.){_NUMBER}(?:(?: *[,;] *| +){_NUMBER})+(?!\w|\.\d)"
MOVE = re.compile(f"{_WITH_WORDS}|{_NUMBERS_ALONE}", re.ASCII | re.IGNORECASE)


def spelled(move: str) -> str:
    """Spell a move that `MOVE` has found as its numbers, with commas between them."""
    numbers = [int(digits) for digits in re.findall(_NUMBER, move)]
    return ",".join(map(str, numbers))


def example(game: Memory) -> str:
    return "1,1"


def _cell_name(game: Memory, cell: int) -> str:
    row, column = divmod(cell, game.n_cols)
    return f"{row + 1},{column + 1}"


def _letters(pair: int) -> str:
    """Name a pair number as a spreadsheet names a column: A to Z, then AA, AB and so on."""
    n_alphabets, last_letter = divmod(pair, 26)
    if n_alphabets == 0:
        return ascii_uppercase[last_letter]
    return _letters(n_alphabets - 1) + ascii_uppercase[last_letter]


def _goal(game: Memory) -> str:
    if game.n_players == 1:
        return "You get +1 for each pair, and -1 for each turn without one."
    if game.reward == "win":
        return "Who has most pairs at the end wins."
    if game.n_players == 2:
        return "Your return is your pairs minus the other's."
    return "Your return is your pairs minus the mean of the others'."


def rules(game: Memory, seat: int) -> list[str]:
    """Return the paragraphs that explain the game to a seat."""
    if game.n_players == 1:
        role = "You are playing Memory alone."
        after_miss = "both go face down again"
    else:
        role = f"You are player_{seat} of {game.n_players} in Memory."
        after_miss = "both go face down again, and it is the next player's turn"
    how_to_move = "A move is a row and a column, both counted from 1."
    if not game.recall:
        how_to_move = f"You are told a card's face only as it is turned, so you must remember it. {how_to_move}"
    return [
        f"{role} {game.n_cells} cards lie face down in {game.n_rows} rows and {game.n_cols} columns. "
        f"Each face, a letter, is on two of them.",
        f"A turn is two moves, and each turns one card. If the faces are equal, the player takes the pair "
        f"and goes again. If not, {after_miss}.",
        f"The game ends when all pairs are taken, or after {game.stall_limit} turns in a row that show no new card "
        f"and take no pair. {_goal(game)}",
        how_to_move,
    ]


def _observed_parts(game: Memory, state: np.ndarray, seat: int) -> dict[str, np.ndarray]:
    view = game.board_view
    return view.layout.split(observation_of(view, state, seat))


def _face_name(parts: dict[str, np.ndarray], cell: int) -> str:
    """Name the face of a card that is in view."""
    return _letters(int(parts["faces"][cell].argmax()))


def news(game: Memory, before: np.ndarray, action: int, after: np.ndarray, seat: int) -> list[str]:
    """Say which card was turned, what it showed, and how the turn has ended if it has."""
    parts = _observed_parts(game, after, seat)
    somebody_turns = who(int(before[MOVER]), seat, "turn")
    flip = f"{somebody_turns} {_cell_name(game, action)}: {_face_name(parts, action)}."
    if parts["taken"][action]:
        return [f"{flip} A pair."]
    if parts["face_up"].any():
        return [flip]
    if after[OVER]:
        return [f"{flip} No pair.", "Nothing new has been turned for too long."]
    return [f"{flip} No pair."]


def _score(parts: dict[str, np.ndarray], observer: int) -> str:
    points_by_seat = np.roll(parts["points"].argmax(1), observer)  # An observation counts seats from its own on.
    scores = [f"{who(seat, observer).lower()} {points}" for seat, points in enumerate(points_by_seat)]
    return f"Pairs: {', '.join(scores)}."


def _known_cards(game: Memory, parts: dict[str, np.ndarray]) -> str:
    is_face_down = (parts["taken"] == 0) & (parts["face_up"] == 0)
    known_cells = np.flatnonzero(parts["faces"].any(1) & is_face_down).tolist()
    cards = [f"{_cell_name(game, cell)}={_face_name(parts, cell)}" for cell in known_cells]
    return f"Known and face down: {spaced(cards)}."


def situation(game: Memory, state: np.ndarray, seat: int) -> list[str]:
    """Describe the board to the seat that is to move, and ask for its flip."""
    parts = _observed_parts(game, state, seat)
    lines = [_score(parts, seat)]
    if game.recall:
        lines.append(_known_cards(game, parts))
        if state[STALL]:
            lines.append(f"Turns in a row with nothing new: {state[STALL]}.")
    taken_cells = np.flatnonzero(parts["taken"]).tolist()
    if taken_cells:
        lines.append(f"Taken: {spaced(_cell_name(game, cell) for cell in taken_cells)}.")
    if parts["face_up"].any():
        first_cell = int(parts["face_up"].argmax())
        lines.append(f"{_cell_name(game, first_cell)} is face up. Turn a second card.")
    else:
        lines.append("Turn a first card.")
    return lines
