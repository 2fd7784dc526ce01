"""The match-up game for a language model. Members go by their labels alone."""

import numpy as np

from throwdown_env.core.scene import spaced, who
from throwdown_env.games.matchup.game import UNREVEALED, Matchup
from throwdown_env.games.matchup.scene import scene
from throwdown_env.games.reveals import ORDER_OF_PLAY
from throwdown_env.games.teams.members import label
from throwdown_env.games.teams.text import FORM_OF_A_MOVE, MARGIN_AS_THE_GOAL, chances_left, introduction, new_pairings
from throwdown_env.games.teams.text import MOVE as MOVE
from throwdown_env.games.teams.text import example as example
from throwdown_env.games.teams.text import spelled as spelled


def rules(game: Matchup, seat: int) -> list[str]:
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
    earlier, now, lines = scene(game, before, seat), scene(game, after, seat), []
    assert earlier.mover is not None
    if len(earlier.offer) < 2:
        lines.append(
            f"{who(earlier.mover, seat, 'offer' if earlier.active else 'put up')} {label(earlier.mover, action)}."
        )
    return lines + new_pairings(earlier, now)


def situation(game: Matchup, state: np.ndarray, seat: int) -> list[str]:
    shown = scene(game, state, seat)
    lines = chances_left(shown)
    own, theirs = ([each.label for each in team if each.status == UNREVEALED] for team in (shown.rows, shown.columns))
    lines.append(f"Not yet put up: yours {spaced(own)}; the other's {spaced(theirs)}.")
    if shown.active is None:
        return [*lines, "Put up your opening member."]
    if len(shown.offer) == 2:
        return [*lines, f"Choose which offered member your active {shown.active.label} is paired with."]
    return [*lines, f"Offer a {'second' if shown.offer else 'first'} member against the active {shown.active.label}."]
