"""Tables to test on, and a search of the plain rules."""

from copy import deepcopy

import numpy as np
from hypothesis import strategies as st

RATINGS = np.array([[6, 3, 5, 8, 4], [2, 7, 5, 4, 6], [5, 5, 9, 3, 3], [7, 4, 2, 6, 5], [4, 6, 4, 5, 8]])
TABLE = RATINGS / 10


def game_of(table, reward="margin", first_player=0):
    text = "/".join(" ".join(map(repr, row)) for row in np.array(table, float).tolist())
    return f"matchup:matrix={text},reward={reward},first_player={first_player}"


@st.composite
def cases(draw, largest):
    """A table, who opens, and the reward. Few values make ties."""
    n = draw(st.integers(1, largest))
    chance = draw(st.sampled_from([st.sampled_from([0, 0.5, 1]), st.integers(0, 1000).map(lambda each: each / 1000)]))
    table = [[draw(chance) for _ in range(n)] for _ in range(n)]
    return table, draw(st.integers(0, 1)), draw(st.sampled_from(["margin", "win"]))


def after(rules, action, seat):
    """The game after a move, and what that pays the seat."""
    rules = deepcopy(rules)
    return rules, rules.play(action)[seat]


def search(rules, seat, policy=None):
    """The seat's best return from here: against a `policy` from rules to probabilities, or a perfect player."""
    if rules.over:
        return 0
    values = action_values(rules, seat, policy)
    if rules.mover == seat:
        return max(values.values())
    return sum(policy(rules)[action] * value for action, value in values.items()) if policy else min(values.values())


def action_values(rules, seat, policy=None):
    children = {action: after(rules, action, seat) for action in rules.legal()}
    return {action: paid + search(child, seat, policy) for action, (child, paid) in children.items()}
