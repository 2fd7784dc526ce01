"""This module tells the sealed game to a language model, from the scenes that its seat sees."""

import numpy as np

from throwdown_env.core.scene import spaced
from throwdown_env.games.sealed.game import (
    ATTACKER,
    DEFENDER,
    DEFENDING,
    FIRST_ATTACKING,
    FREE,
    MEETING,
    SECOND_ATTACKING,
    Sealed,
)
from throwdown_env.games.sealed.scene import SealedScene, scene
from throwdown_env.games.teams.members import label
from throwdown_env.games.teams.text import FORM_OF_A_MOVE, MARGIN_AS_THE_GOAL, chances_left, introduction, new_pairings
from throwdown_env.games.teams.text import MOVE as MOVE
from throwdown_env.games.teams.text import example as example
from throwdown_env.games.teams.text import spelled as spelled

_ORDER_OF_PLAY = (
    "They play in rounds, and make each choice at the same time and in secret. First each chooses one of its free "
    "members as its defender, and both defenders are shown. Then each chooses two more as attackers, one move each, "
    "and both pairs are shown. Then each chooses which of the other's two attackers its own defender is paired with. "
    "The two refused attackers are free again in the next round. But a round that began with three or four members a "
    "side is the last: its refused attackers are paired with each other, and so are the two members left out, if any."
)
_CHOSEN_AS = ("your defender", "your first attacker", "your second attacker", "the opponent of your defender")


def rules(game: Sealed, seat: int) -> list[str]:
    return [introduction(game, seat, "the sealed game"), _ORDER_OF_PLAY, MARGIN_AS_THE_GOAL, FORM_OF_A_MOVE]


def _labels(shown: SealedScene, seat: int, status: int) -> str:
    return spaced(member.label for member in shown.team(seat, status))


def news(game: Sealed, before: np.ndarray, action: int, after: np.ndarray, seat: int) -> list[str]:
    """Say what the seat has sealed, what the other has shown, and who has been paired."""
    earlier = scene(game, before, seat)
    now = scene(game, after, seat)
    lines = []
    if earlier.mover == seat:
        team = 1 - seat if earlier.phase == MEETING else seat
        lines.append(f"You seal {label(team, action)} as {_CHOSEN_AS[earlier.phase]}.")
    if earlier.mover == 1 and earlier.phase == DEFENDING:
        lines.append(f"The other's defender is {_labels(now, 1 - seat, DEFENDER)}.")
    if earlier.mover == 1 and earlier.phase == SECOND_ATTACKING:
        lines.append(f"The other's attackers are {_labels(now, 1 - seat, ATTACKER)}.")
    return lines + new_pairings(earlier, now)


def situation(game: Sealed, state: np.ndarray, seat: int) -> list[str]:
    """Describe the table and the round to the seat that is to move, and ask for its choice."""
    shown = scene(game, state, seat)
    lines = chances_left(shown)
    if shown.phase == DEFENDING:
        return [*lines, "Choose your defender."]
    defender = _labels(shown, seat, DEFENDER)
    other_defender = _labels(shown, 1 - seat, DEFENDER)
    lines.append(f"Defenders: yours {defender}; the other's {other_defender}.")
    attackers = _labels(shown, seat, ATTACKER)
    if shown.phase == MEETING:
        lines.append(f"Attackers: yours {attackers}; the other's {_labels(shown, 1 - seat, ATTACKER)}.")
        return [*lines, f"Choose which of the other's attackers your {defender} is paired with."]
    lines.append(f"Your free members: {_labels(shown, seat, FREE)}.")
    if shown.phase == FIRST_ATTACKING:
        return [*lines, f"Choose a first attacker against {other_defender}."]
    return [*lines, f"Choose a second attacker against {other_defender}, beside your {attackers}."]
