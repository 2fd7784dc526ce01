"""This module finds minimax values for the reward `win`, by alpha-beta search in its negamax form.

The pairings so far decide what a later chance is worth, so positions with the same members left do not share a value,
and the dynamic programming of `margin_search.py` does not apply. The earlier pairings enter the search as *payoffs*:
the owner's expected return for each number of wins in the matches that are left.

A node is one round. The opponent offers two members and minimises, and the owner meets one of them and maximises:

    def value(position, alpha, beta):
        for harder, easier in offers:  # for the active member to beat
            of_easier = -value(after_meeting(easier), -beta, -alpha)
            if of_easier < beta:
                of_harder = -value(after_meeting(harder), -beta, -max(alpha, of_easier))
                beta = min(beta, max(of_easier, of_harder))
            if beta <= alpha:
                break
        return beta  # exact between the given alpha and beta, and otherwise a bound

An inlined function cannot call itself, so the search keeps a *frame* for each number k of members left in a team. Its
`tables` (2, n, n) hold the chances from both sides, and those of the owner of frame k are `tables[k % 2]`.
"""

from typing import NamedTuple, get_type_hints

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, row

_BEYOND_ANY_VALUE = 2.0


class _Frame:
    """A frame is a NumPy record with these fields. Its values are the owner's."""

    own_set: int  # a bit for each member that is left, the active one included
    opponent_set: int
    active: int
    # The offer that is being searched, as two places in the frame's row of `Room.opponents`.
    harder_place: int
    easier_place: int
    meets_harder: int  # 0 while the pairing with the easier one is searched, and then 1
    alpha: float  # what the owner is sure of by an earlier choice
    beta: float  # what the opponent can hold it to, by an offer here or by an earlier choice
    value_of_easier: float


_FRAME_DTYPE = np.dtype(list(get_type_hints(_Frame).items()))


class Room(NamedTuple):
    """A search works in this room. In the last three arrays, row k belongs to the round with k members left."""

    tables: np.ndarray
    frames: np.ndarray
    payoffs: np.ndarray  # by the owner's number of wins, from 0 to k
    opponents: np.ndarray  # the opponent's members, the hardest for the active member first


@inlined
def _pair(room: Room, k: int, met: int, next_active: int) -> None:
    """Pair the active member of frame k with `met`, and set up the position of frame k − 1, where the roles swap."""
    frame = room.frames[k]
    chance = room.tables[k % 2, frame.active, met]
    payoffs = row(room.payoffs, k)
    next_payoffs = row(room.payoffs, k - 1)
    for n_wins in range(k):
        if_lost = payoffs[n_wins]
        if_won = payoffs[n_wins + 1]
        # Take the expectation over this match. The next owner is the opponent, so negate it and count its wins.
        opponents_wins = k - 1 - n_wins
        next_payoffs[opponents_wins] = -if_lost - chance * (if_won - if_lost)

    next_frame = room.frames[k - 1]
    next_frame.own_set = frame.opponent_set ^ (1 << met)
    next_frame.opponent_set = frame.own_set ^ (1 << frame.active)
    next_frame.active = next_active


@inlined
def _sort_opponents(tables: np.ndarray, k: int, frame: _Frame, opponents: np.ndarray) -> None:
    """List the opponent's members by insertion sort. The hardest come first, as those are likeliest to be offered."""
    chances = row(tables[k % 2], frame.active)
    n_listed = 0
    for member in range(tables.shape[2]):
        is_left = (frame.opponent_set >> member) & 1
        if is_left:
            place = n_listed
            while place > 0 and chances[opponents[place - 1]] > chances[member]:
                opponents[place] = opponents[place - 1]
                place -= 1
            opponents[place] = member
            n_listed += 1


@inlined
def _last_round_value(tables: np.ndarray, k: int, frame: _Frame, payoffs: np.ndarray, opponents: np.ndarray) -> float:
    """Return the value of a frame with one or two members left, where the opponent has no choice."""
    chances = tables[k % 2]
    active = frame.active
    if k == 1:
        return payoffs[0] + chances[active, opponents[0]] * (payoffs[1] - payoffs[0])

    teammates_bit = frame.own_set ^ (1 << active)
    teammate = 0
    while (teammates_bit >> teammate) != 1:  # Find the one bit that is set.
        teammate += 1
    best = -_BEYOND_ANY_VALUE
    for place in range(2):
        p = chances[active, opponents[place]]
        q = chances[teammate, opponents[1 - place]]
        from_no_win = payoffs[0] * (1 - p) * (1 - q)
        from_one_win = payoffs[1] * (p + q - 2 * p * q)
        from_two_wins = payoffs[2] * p * q
        best = max(best, from_no_win + from_one_win + from_two_wins)
    return best


@inlined
def _advance(frame: _Frame, k: int, pairing_value: float) -> bool:
    """Take in the value of the pairing just searched, and move to the next one. Tell whether the frame is finished.

    The easier pairing comes first, since it is likelier to give the owner so much that the offer is refuted.
    """
    if frame.meets_harder:
        offer_value = max(frame.value_of_easier, pairing_value)
        frame.beta = min(frame.beta, offer_value)
    elif pairing_value < frame.beta:  # Otherwise the easier pairing alone refutes this offer.
        frame.value_of_easier = pairing_value
        frame.meets_harder = 1
        return False

    # The offers come in the order (0, 1), (0, 2), (1, 2), (0, 3), …
    frame.meets_harder = 0
    frame.harder_place += 1
    if frame.harder_place == frame.easier_place:
        frame.harder_place = 0
        frame.easier_place += 1
    return frame.easier_place == k or frame.beta <= frame.alpha


@inlined
def _search_from(room: Room, top: int) -> float:
    """Return the owner's value of the position in frame `top`."""
    room.frames[top].alpha = -_BEYOND_ANY_VALUE
    room.frames[top].beta = _BEYOND_ANY_VALUE
    k = top
    is_new_frame = True
    value = 0.0  # of the frame that was finished last, for its owner
    while k <= top:
        frame = room.frames[k]
        opponents = row(room.opponents, k)
        if is_new_frame:
            _sort_opponents(room.tables, k, frame, opponents)
            if k <= 2:
                value = _last_round_value(room.tables, k, frame, row(room.payoffs, k), opponents)
                is_new_frame = False
                k += 1  # Return to the caller's frame.
                continue
            frame.harder_place = 0
            frame.easier_place = 1
            frame.meets_harder = 0
        else:
            is_finished = _advance(frame, k, -value)
            if is_finished:
                value = frame.beta
                k += 1  # Return to the caller's frame.
                continue

        # Go down into the frame's next pairing.
        met = opponents[frame.easier_place]
        next_active = opponents[frame.harder_place]
        alpha = frame.alpha
        if frame.meets_harder:
            met, next_active = next_active, met
            alpha = max(alpha, frame.value_of_easier)
        _pair(room, k, met, next_active)
        k -= 1
        is_new_frame = True
        room.frames[k].alpha = -frame.beta
        room.frames[k].beta = -alpha
    return value


def new_room(n: int) -> Room:
    """Make room to search tables of up to n members."""
    return Room(
        tables=np.zeros((2, n, n)),
        frames=np.zeros(n + 1, _FRAME_DTYPE).view(np.recarray),
        payoffs=np.zeros((n + 1, n + 1)),
        opponents=np.zeros((n + 1, n), int),
    )


@inlined
def search(room: Room, chances: np.ndarray, m: int, n_active: int, payoffs: np.ndarray, values: np.ndarray) -> None:
    """Write the owner's expected return after each pairing on one table. `values.Search` has the arguments."""
    # The owner changes from each frame to the next, and frame m is that of the rows' team.
    for member in range(m):
        for opponent in range(m):
            chance = chances[member * m + opponent]
            room.tables[m % 2, member, opponent] = chance
            room.tables[1 - m % 2, opponent, member] = 1 - chance
    for n_wins in range(m + 1):
        room.payoffs[m, n_wins] = payoffs[n_wins]

    whole_team = (1 << m) - 1
    root = room.frames[m]
    root.own_set = whole_team
    root.opponent_set = whole_team
    for active in range(n_active):
        root.active = active
        for met in range(m):
            for next_active in range(m):
                value = 0.0
                if met != next_active:
                    _pair(room, m, met, next_active)
                    value = -_search_from(room, m - 1)
                values[(active * m + met) * m + next_active] = value
