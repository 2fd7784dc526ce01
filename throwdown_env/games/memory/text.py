"""Memory for a language model. Faces are read from the seat's observations, and named by letters."""

import re
from string import ascii_uppercase

import numpy as np

from throwdown_env.core.game import MOVER, OVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.scene import spaced, who
from throwdown_env.games.memory.game import STALL, Memory

_NUMBER = r"\d{1,9}"
# A run of three or more numbers is one match, which is no cell: any two of them might be meant.
MOVE = re.compile(
    rf"\br(?:ow)? ?{_NUMBER}\W{{0,3}}(?:and )?c(?:ol(?:umn)?)? ?{_NUMBER}"
    rf"|(?<!\w)(?<!\d\.){_NUMBER}(?:(?: *[,;] *| +){_NUMBER})+(?!\w|\.\d)",
    re.ASCII | re.IGNORECASE,
)


def spelled(move: str) -> str:
    return ",".join(str(int(number)) for number in re.findall(_NUMBER, move))


def example(game: Memory) -> str:
    return "1,1"


def _cell(game: Memory, cell: int) -> str:
    return f"{cell // game.n_cols + 1},{cell % game.n_cols + 1}"


def _face(pair: int) -> str:
    return (_face(pair // 26 - 1) if pair >= 26 else "") + ascii_uppercase[pair % 26]


def _goal(game: Memory) -> str:
    if game.n_players == 1:
        return "You get +1 for each pair, and -1 for each turn without one."
    if game.reward == "win":
        return "Who has most pairs at the end wins."
    return "Your return is your pairs minus " + ("the other's." if game.n_players == 2 else "the mean of the others'.")


def rules(game: Memory, seat: int) -> list[str]:
    is_solo = game.n_players == 1
    role = "You are playing Memory alone." if is_solo else f"You are player_{seat} of {game.n_players} in Memory."
    after_miss = "both go face down again" + ", and it is the next player's turn" * (not is_solo)
    return [
        f"{role} {game.n_cells} cards lie face down in {game.n_rows} rows and {game.n_cols} columns. "
        f"Each face, a letter, is on two of them.",
        f"A turn is two moves, and each turns one card. If the faces are equal, the player takes the pair "
        f"and goes again. If not, {after_miss}.",
        f"The game ends when all pairs are taken, or after {game.stall_limit} turns in a row that show no new card "
        f"and take no pair. {_goal(game)}",
        ("" if game.recall else "You are told a card's face only as it is turned, so you must remember it. ")
        + "A move is a row and a column, both counted from 1.",
    ]


def _seen(game: Memory, state: np.ndarray, seat: int) -> dict[str, np.ndarray]:
    view = game.board_view
    return view.layout.split(observation_of(view, state, seat))


def news(game: Memory, before: np.ndarray, action: int, after: np.ndarray, seat: int) -> list[str]:
    seen = _seen(game, after, seat)
    face = _face(int(seen["faces"][action].argmax()))
    line = f"{who(int(before[MOVER]), seat, 'turn')} {_cell(game, action)}: {face}."
    if seen["taken"][action]:
        return [f"{line} A pair."]
    if seen["face_up"].any():
        return [line]
    if after[OVER]:
        return [f"{line} No pair.", "Nothing new has been turned for too long."]
    return [f"{line} No pair."]


def situation(game: Memory, state: np.ndarray, seat: int) -> list[str]:
    seen = _seen(game, state, seat)
    points = np.roll(seen["points"].argmax(1), seat)
    lines = [f"Pairs: {', '.join(f'{who(each, seat).lower()} {count}' for each, count in enumerate(points))}."]
    if game.recall:
        known = np.flatnonzero(seen["faces"].any(1) & (seen["taken"] == 0) & (seen["face_up"] == 0)).tolist()
        faces = (f"{_cell(game, cell)}={_face(int(seen['faces'][cell].argmax()))}" for cell in known)
        lines.append(f"Known and face down: {spaced(faces)}.")
        if state[STALL]:
            lines.append(f"Turns in a row with nothing new: {state[STALL]}.")
    if seen["taken"].any():
        lines.append(f"Taken: {spaced(_cell(game, cell) for cell in np.flatnonzero(seen['taken']).tolist())}.")
    if seen["face_up"].any():
        lines.append(f"{_cell(game, int(seen['face_up'].argmax()))} is face up. Turn a second card.")
    else:
        lines.append("Turn a first card.")
    return lines
