"""This module tells the match-up game to a language model. Members go by their labels alone.

The public names are those of `Text` in `core/spec.py`.
"""

from collections.abc import Sequence

import numpy as np

from throwdown_env.core.scene import spaced, who
from throwdown_env.games.matchup.game import UNREVEALED, Matchup
from throwdown_env.games.matchup.scene import scene
from throwdown_env.games.reveals.text import ORDER_OF_PLAY, request_to_mover
from throwdown_env.games.teams.members import label
from throwdown_env.games.teams.scene import Member
from throwdown_env.games.teams.text import FORM_OF_A_MOVE, MARGIN_AS_THE_GOAL, chances_left, introduction, new_pairings
from throwdown_env.games.teams.text import MOVE as MOVE
from throwdown_env.games.teams.text import example as example
from throwdown_env.games.teams.text import spelled as spelled


def rules(game: Matchup, seat: int) -> list[str]:
    """Return the rules as they are told to a seat, in paragraphs."""
    if game.reward == "margin":
        goal = MARGIN_AS_THE_GOAL
    else:
        goal = "Your return is your chance of winning more matches than the other team, minus that of winning fewer."
    return [
        introduction(game, seat, "the match-up game"),
        ORDER_OF_PLAY.format(opener=f"player_{game.first_player}", piece="member"),
        goal,
        FORM_OF_A_MOVE,
    ]


def news(game: Matchup, before: np.ndarray, action: int, after: np.ndarray, seat: int) -> list[str]:
    """Return what a seat sees of the move between two state rows."""
    earlier = scene(game, before, seat)
    now = scene(game, after, seat)
    assert earlier.mover is not None
    lines = []
    if not earlier.is_pairing:
        verb = "offer" if earlier.active else "put up"
        lines.append(f"{who(earlier.mover, seat, verb)} {label(earlier.mover, action)}.")
    return lines + new_pairings(earlier, now)


def _listed_unrevealed(team: Sequence[Member]) -> str:
    return spaced(member.label for member in team if member.status == UNREVEALED)


def situation(game: Matchup, state: np.ndarray, seat: int) -> list[str]:
    """Return what a seat is told before its move: the chances and the members that are left, and what it is to do."""
    shown = scene(game, state, seat)
    return [
        *chances_left(shown),
        f"Not yet put up: yours {_listed_unrevealed(shown.rows)}; the other's {_listed_unrevealed(shown.columns)}.",
        request_to_mover(shown, piece="member"),
    ]
