"""This module tells a language model of two teams and their table. Members go by their labels alone.

Both games' `text.py` pass on `MOVE`, `spelled` and `example`, as parts of `Text` in `core/spec.py`.
"""

import re

from throwdown_env.games.teams.members import label
from throwdown_env.games.teams.scene import TableScene
from throwdown_env.games.teams.table import TableGame

MOVE = re.compile(r"\b[AB]\d{1,2}\b", re.ASCII | re.IGNORECASE)
MARGIN_AS_THE_GOAL = "Your return is the expected number of matches that you win, minus that of those that you lose."
FORM_OF_A_MOVE = "A move is the label of a member."


def spelled(move: str) -> str:
    """Return a label in capitals, so that its case makes no difference."""
    return move.upper()


def example(game: TableGame) -> str:
    """Return a move, to show the form of an answer."""
    return label(0, 0)


def introduction(game: TableGame, seat: int, title: str) -> str:
    """Tell a seat which game it plays, and who its members are."""
    n = game.n_pieces
    own_team = f"{label(seat, 0)} to {label(seat, n - 1)}"
    other_team = f"{label(1 - seat, 0)} to {label(1 - seat, n - 1)}"
    return (
        f"You are player_{seat} in {title}, in which two captains pair their teams for {n} independent "
        f"matches. Your members are {own_team}, and the other's {other_team}. "
        f"Both captains know every member's chance against every other."
    )


def new_pairings(earlier: TableScene, now: TableScene) -> list[str]:
    """Tell a seat of each pairing that was made between two of its scenes."""
    lines = []
    for member, opponent in now.paired_since(earlier):
        chance = now.percent_of(member, opponent)
        lines.append(f"Your {member.label} is paired with {opponent.label}, and has a chance of {chance}%.")
    return lines


def chances_left(shown: TableScene) -> list[str]:
    """List the part of the table that still matters."""
    members = [member for member in shown.rows if not member.is_paired]
    opponents = [opponent for opponent in shown.columns if not opponent.is_paired]
    lines = ["Your members' chances in the pairings that are still possible:"]
    for member in members:
        entries = []
        for opponent in opponents:
            percentage = round(100 * shown.chances[member.number][opponent.number], 4)
            entries.append(f"{percentage:g}% against {opponent.label}")
        lines.append(f"{member.label}: {', '.join(entries)}")
    return lines
