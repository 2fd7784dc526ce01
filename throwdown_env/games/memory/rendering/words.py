"""Memory's moves as people type and read them. Rows and columns count from 1."""

import re
import unicodedata

from throwdown_env.errors import InputError
from throwdown_env.games.memory.rendering.scene import MemoryScene

_CELL = re.compile(
    r"[(\[]?\s*(?:r(?:ow)?\s*)?(-?\d{1,9})(?:\s*[,;.:/x×*-]\s*|\s+|(?=c))"
    r"(?:and )?(?:c(?:ol(?:umn)?)?\s*)?(-?\d{1,9})\s*[)\]]?",
    re.IGNORECASE,
)


def question(scene: MemoryScene) -> str:
    free = next(cell for cell, card in enumerate(scene.cards) if card.taken_by is None and not card.is_up)
    return f"Enter a row and a column, such as {move_name(scene, free)}"


def what_to_click(scene: MemoryScene) -> str:
    return "Click a card."


def move_name(scene: MemoryScene, action: int) -> str:
    row, column = divmod(action, scene.game.n_cols)
    return f"{row + 1},{column + 1}"


def read_move(scene: MemoryScene, typed: str) -> int:
    game, found = scene.game, _CELL.fullmatch(unicodedata.normalize("NFKC", typed).strip())
    if not found:
        raise InputError(f"{typed.strip()[:30]!r} is not a row and a column: enter two numbers, such as 1,2 or 1 2")
    row, column = map(int, found.groups())
    if not (1 <= row <= game.n_rows and 1 <= column <= game.n_cols):
        raise InputError(
            f"{row},{column} is off the board: rows run from 1 to {game.n_rows}, and columns from 1 to {game.n_cols}"
        )
    return checked_move(scene, (row - 1) * game.n_cols + column - 1)


def checked_move(scene: MemoryScene, action: int) -> int:
    card = scene.cards[action]
    if card.taken_by is not None:
        raise InputError(f"{move_name(scene, action)} is taken: player_{card.taken_by} has won it")
    if card.is_up:
        raise InputError(f"{move_name(scene, action)} is already face up: choose another card")
    return action


def narrate(before: MemoryScene, action: int, after: MemoryScene) -> list[str]:
    """What the move did. It names no face of a miss, since the words may outlast the cards."""
    card, mover = after.cards[action], f"player_{before.mover}"
    if card.taken_by is not None:
        taken = f"{mover} takes a pair" + (f" ({card.face.name})" if card.face else "")
        return [taken + ("." if after.mover is None else " and goes again.")]
    if sum(card.is_up for card in after.cards) == 1:
        return []
    if after.mover is None:
        return [f"No pair. After {after.game.stall_limit} turns with nothing new, the stall rule ends the game."]
    if after.passes and after.game.n_players > 1:
        count = f"{after.passes} of the {after.game.stall_limit} in a row that end the game"
        return [f"No pair for {mover}, and no new card.", f"That is pass {count}."]
    return [f"No pair for {mover}."]
