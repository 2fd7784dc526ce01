"""The match-up game for a language model. Members go by their labels alone."""

import re

import numpy as np

from throwdown_env.core.scene import spaced, who
from throwdown_env.games.matchup.game import PAIRED, UNREVEALED, Matchup
from throwdown_env.games.matchup.members import label
from throwdown_env.games.matchup.scene import percent, scene
from throwdown_env.games.reveals import ORDER_OF_PLAY

MOVE = re.compile(r"\b[AB]\d{1,2}\b", re.ASCII | re.IGNORECASE)


def spelled(move: str) -> str:
    return move.upper()


def example(game: Matchup) -> str:
    return label(0, 0)


def rules(game: Matchup, seat: int) -> list[str]:
    n = game.n_pieces
    teams = [f"{label(team, 0)} to {label(team, n - 1)}" for team in (seat, 1 - seat)]
    if game.reward == "margin":
        goal = "Your return is the expected number of matches that you win, minus that of those that you lose."
    else:
        goal = "Your return is your chance of winning more matches than the other team, minus that of winning fewer."
    return [
        f"You are player_{seat} in the match-up game, in which two captains pair their teams for {n} independent "
        f"matches. Your members are {teams[0]}, and the other's {teams[1]}. "
        f"Both captains know every member's chance against every other.",
        ORDER_OF_PLAY.format(opener=f"player_{game.first_player}", piece="member"),
        goal,
        "A move is the label of a member.",
    ]


def news(game: Matchup, before: np.ndarray, action: int, after: np.ndarray, seat: int) -> list[str]:
    earlier, now, lines = scene(game, before, seat), scene(game, after, seat), []
    assert earlier.mover is not None
    if len(earlier.offer) < 2:
        lines.append(
            f"{who(earlier.mover, seat, 'offer' if earlier.active else 'put up')} {label(earlier.mover, action)}."
        )
    for own, other in (pair for pair in now.pairings if pair not in earlier.pairings):
        chance = percent(now.chances[own][other])
        lines.append(f"Your {label(seat, own)} is paired with {label(1 - seat, other)}, and has a chance of {chance}%.")
    return lines


def situation(game: Matchup, state: np.ndarray, seat: int) -> list[str]:
    shown = scene(game, state, seat)
    rows, columns = ([each for each in team if each.status != PAIRED] for team in (shown.rows, shown.columns))
    lines = ["Your members' chances in the pairings that are still possible:"]
    for row in rows:
        chances = (
            f"{round(100 * shown.chances[row.number][each.number], 4):g}% against {each.label}" for each in columns
        )
        lines.append(f"{row.label}: {', '.join(chances)}")
    own, theirs = ([each.label for each in team if each.status == UNREVEALED] for team in (rows, columns))
    lines.append(f"Not yet put up: yours {spaced(own)}; the other's {spaced(theirs)}.")
    if shown.active is None:
        return [*lines, "Put up your opening member."]
    if len(shown.offer) == 2:
        return [*lines, f"Choose which offered member your active {shown.active.label} is paired with."]
    return [*lines, f"Offer a {'second' if shown.offer else 'first'} member against the active {shown.active.label}."]
