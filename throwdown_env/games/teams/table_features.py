"""The network `table` gets these features. Each game's encoder adds a few of its own to each member's.

They are the centred chances (n, n) with the seat's own members as the rows, a flag for each member that is paired, and
then a row for each member. That row starts with the member's status. For an unpaired member, its chances follow:
sorted, and then summed by the status of the other member. Wherever members are listed, the seat's own come first.
"""

from typing import NamedTuple

import numpy as np

from throwdown_env.core.game import Layout
from throwdown_env.core.kernels.compiling import after, inlined, scratch

OWN, OPPONENT = range(2)  # the sides
_CHANCE_SCALE = 4  # Drawn chances then have a variance of about 1.


class FeatureLayout(NamedTuple):
    """This says where the features lie, and what they are made from."""

    n_members: int  # in a team
    n_statuses: int  # The last of them is that of a paired member.
    sorted_statuses: int  # a bit for each status. Only the chances against such members are sorted.
    # These are places in an observation.
    observed_chances: int
    observed_statuses: int  # The opponent's follow the seat's own.
    # These are places in the features, which start with the chances.
    is_paired: int
    members: int
    size: int
    # These are places in a member's row.
    games_own: int
    row_size: int


def feature_layout(observed: Layout, sorted_statuses: tuple[int, ...], n_games_own: int) -> FeatureLayout:
    """Lay out the features of a game that adds `n_games_own` to each member's row."""
    n_members, n_statuses = observed.shapes["own"]
    games_own = n_statuses + n_members + n_statuses
    row_size = games_own + n_games_own
    is_paired = n_members * n_members
    members = is_paired + 2 * n_members
    return FeatureLayout(
        n_members=n_members,
        n_statuses=n_statuses,
        sorted_statuses=sum(1 << status for status in sorted_statuses),
        observed_chances=observed.starts["chances"],
        observed_statuses=observed.starts["own"],
        is_paired=is_paired,
        members=members,
        size=members + 2 * n_members * row_size,
        games_own=games_own,
        row_size=row_size,
    )


@inlined
def status_of(layout: FeatureLayout, observation: np.ndarray, side: int, member: int) -> int:
    """Return a member's status. Even nonsense gives one that the game has."""
    start = layout.observed_statuses + (side * layout.n_members + member) * layout.n_statuses
    found = 0
    for status in range(layout.n_statuses):
        found = max(found, status * (observation[start + status] != 0))
    return found


@inlined
def member_row(layout: FeatureLayout, features: np.ndarray, side: int, member: int) -> np.ndarray:
    return after(features, layout.members + (side * layout.n_members + member) * layout.row_size)


@inlined
def _chance_of(n: int, features: np.ndarray, side: int, member: int, other: int) -> np.float32:
    """Return a member's centred chance against one of the other team."""
    if side == OWN:
        return features[member * n + other]
    return -features[other * n + member]


@inlined
def _insert_in_order(rising: np.ndarray, count: int, value: np.float32) -> None:
    """Insert a value among `count` rising ones. For the processor, no branch depends on the values."""
    for place in range(count):
        lower = min(rising[place], value)
        value = max(rising[place], value)
        rising[place] = lower
    rising[count] = value


@inlined
def encode_members(layout: FeatureLayout, observation: np.ndarray, features: np.ndarray) -> None:
    """Write all features but the game's own. They must start as zeros."""
    n = layout.n_members
    paired = layout.n_statuses - 1
    for entry in range(n * n):
        features[entry] = (observation[layout.observed_chances + entry] - 0.5) * _CHANCE_SCALE
    statuses = scratch(2 * n, np.int64)
    for side in range(2):
        for member in range(n):
            statuses[side * n + member] = status_of(layout, observation, side, member)

    for side in range(2):
        others_statuses = after(statuses, (1 - side) * n)
        for member in range(n):
            status = statuses[side * n + member]
            own_row = member_row(layout, features, side, member)
            own_row[status] = 1
            if status == paired:
                features[layout.is_paired + side * n + member] = 1
                continue
            sorted_chances = after(own_row, layout.n_statuses)
            chances_by_status = after(sorted_chances, n)
            n_sorted = 0
            for other in range(n):
                chance = _chance_of(n, features, side, member, other)
                chances_by_status[others_statuses[other]] += chance
                if (layout.sorted_statuses >> others_statuses[other]) & 1:
                    _insert_in_order(sorted_chances, n_sorted, chance)
                    n_sorted += 1
