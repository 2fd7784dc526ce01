"""What a language model is told of two teams and their table. Members go by their labels alone."""

import re

from throwdown_env.games.teams.members import label
from throwdown_env.games.teams.scene import TableScene
from throwdown_env.games.teams.table import TableGame

MOVE = re.compile(r"\b[AB]\d{1,2}\b", re.ASCII | re.IGNORECASE)
MARGIN_AS_THE_GOAL = "Your return is the expected number of matches that you win, minus that of those that you lose."
FORM_OF_A_MOVE = "A move is the label of a member."


def spelled(move: str) -> str:
    return move.upper()


def example(game: TableGame) -> str:
    return label(0, 0)


def introduction(game: TableGame, seat: int, title: str) -> str:
    """Tell a seat which game it plays, and who its members are."""
    n = game.n_pieces
    teams = [f"{label(team, 0)} to {label(team, n - 1)}" for team in (seat, 1 - seat)]
    return (
        f"You are player_{seat} in {title}, in which two captains pair their teams for {n} independent "
        f"matches. Your members are {teams[0]}, and the other's {teams[1]}. "
        f"Both captains know every member's chance against every other."
    )


def new_pairings(earlier: TableScene, now: TableScene) -> list[str]:
    return [
        f"Your {own.label} is paired with {other.label}, and has a chance of {now.percent_of(own, other)}%."
        for own, other in now.paired_since(earlier)
    ]


def chances_left(shown: TableScene) -> list[str]:
    """List the part of the table that still matters."""
    columns = [each for each in shown.columns if not each.is_paired]
    lines = ["Your members' chances in the pairings that are still possible:"]
    for row in shown.rows:
        if not row.is_paired:
            chances = shown.chances[row.number]
            entries = [f"{round(100 * chances[each.number], 4):g}% against {each.label}" for each in columns]
            lines.append(f"{row.label}: {', '.join(entries)}")
    return lines
