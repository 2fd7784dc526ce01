"""Memory as text. It is drawn from an observation, so it shows only what that seat knows."""

import numpy as np

from throwdown_env.games.memory.game import Memory


def draw(game: Memory, observation: np.ndarray, seat: int) -> str:
    """Cards in view show their pair number; `[n]` is face up, `#` unknown and `.` taken."""
    parts = game.layout.split(observation)
    cards = np.where(parts["faces"].any(1), parts["faces"].argmax(1).astype(str), "#").astype(object)
    cards[parts["face_up"] > 0] = "[" + cards[parts["face_up"] > 0] + "]"
    cards[parts["taken"] > 0] = "."
    width = len(str(game.n_pairs)) + 3
    lines = ["".join(card.center(width) for card in row) for row in cards.reshape(game.n_rows, game.n_cols)]
    points = np.roll(parts["points"].argmax(1), seat)
    lines.append("  ".join(f"player_{other}: {count}" for other, count in enumerate(points)))
    mover = np.roll(parts["to_move"], seat)
    lines.append(f"player_{mover.argmax()} turns a card" if mover.any() else "game over")
    return "\n".join(line.rstrip() for line in lines)
