"""Exact values for either reward, and the sizes up to which they are found.

The margin is solved by dynamic programming, since what is still to come does not depend on the pairings so far. Level
k holds the value of each position in which both sides have k members left, one of them active, for its owner. It is
indexed by the owner's set, the active member's place in that set, and the other side's set.

The win needs an alpha-beta search, since there the pairings so far decide what a later chance is worth. They enter as
*payoffs*: the owner's return for each number of wins in the matches that are left.
"""

from functools import cache, lru_cache
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row
from throwdown_env.core.solving import Solution, TooLargeError
from throwdown_env.games.matchup.game import Matchup
from throwdown_env.games.teams.sampling import MOST_TABLES, drawn_tables, only_table, solution_from, usual_count
from throwdown_env.support.progress import listening, report

_ENTRIES_AT_ONCE = 2**17  # of a level, so that it stays in the processor's cache
# The search keeps a frame for each number of members left, in place of recursion.
_FRAME = np.dtype(
    [(name, int) for name in ("own", "other", "active", "first", "second", "is_at_second")]  # two sets as bits
    + [(name, float) for name in ("alpha", "best", "value_of_first")]
)
_BEYOND = 2.0  # any value
_TABLES_AT_ONCE = 256
MOST_MEMBERS = {"margin": 12, "win": 9}
METHODS = {"margin": "dynamic programming", "win": "alpha-beta search"}
_REMEMBERED_FROM = {"margin": 7, "win": 6}  # members. Games often share a position, and three moves in a row do.


@cache
def _sets(size: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """(sets, k) twice: each k-subset's members, and the index of the subset that is left without each."""
    sets, smaller = (
        list(combinations(range(size), k)),
        {each: i for i, each in enumerate(combinations(range(size), k - 1))},
    )
    return np.array(sets), np.array(
        [[smaller[each[:place] + each[place + 1 :]] for place in range(k)] for each in sets]
    )


@kernel
def _level(
    gains: np.ndarray,
    owner: tuple[np.ndarray, np.ndarray],
    other: tuple[np.ndarray, np.ndarray],
    below: np.ndarray,
    least: np.ndarray,
    out: np.ndarray,
) -> None:
    """The innermost loop runs over the owner's other members, where the level below is contiguous."""
    (own_sets, own_rests), (sets, rests), k = owner, other, other[0].shape[1]
    for table in range(len(gains)):
        after = below[table]
        for theirs in range(len(sets)):
            for active in range(gains.shape[1]):
                worst = row(least, active)
                for rest in range(least.shape[1]):
                    worst[rest] = np.inf
                for first in range(k):
                    for second in range(first + 1, k):
                        one, two = gains[table, active, sets[theirs, first]], gains[table, active, sets[theirs, second]]
                        if_first = row(after, rests[theirs, first] * (k - 1) + second - 1)
                        if_second = row(after, rests[theirs, second] * (k - 1) + first)
                        for rest in range(least.shape[1]):
                            a, b = one - if_first[rest], two - if_second[rest]
                            chosen = a if a > b else b
                            worst[rest] = chosen if chosen < worst[rest] else worst[rest]
            for own in range(len(own_sets)):
                for place in range(k):
                    out[table, own * k + place, theirs] = least[own_sets[own, place], own_rests[own, place]]


def _top_level(gains: np.ndarray, k: int) -> np.ndarray:
    """Level k, (N, sets × k, sets), for the side whose members are the rows of `gains`."""
    sides = gains, -gains.swapaxes(1, 2)
    values = np.ascontiguousarray(sides[(k - 1) % 2])
    for level in range(2, k + 1):
        own = np.ascontiguousarray(sides[(k - level) % 2])
        n_own, n_other = own.shape[1:]
        out = np.empty((len(gains), comb(n_own, level) * level, comb(n_other, level)))
        _level(own, _sets(n_own, level), _sets(n_other, level), values, np.empty((n_own, values.shape[2])), out)
        values = out
    return values


def margin_values(chances: np.ndarray, n_active: int) -> np.ndarray:
    """The owner's return from here, if its member a meets x, and y becomes active.

    Args:
        chances: (N, m, m), from the owner's side, with m at least 2.
        n_active: 1 if the first row is the active member, or m for each in turn.

    Returns:
        (N, n_active, m, m), indexed by a, x and y. Where x is y, it holds nothing of use.
    """
    m, gains = chances.shape[1], 2 * chances - 1
    replies = -gains[:, int(n_active == 1) :].swapaxes(1, 2)
    at_once = max(1, _ENTRIES_AT_ONCE // (m * comb(m, m // 2) ** 2 // 2))
    after = np.concatenate([_top_level(replies[at : at + at_once], m - 1) for at in range(0, len(gains), at_once)])
    # The sets of m − 1 come in the reverse order of the member that they lack.
    after = after.reshape(len(gains), m, m - 1, n_active)[:, ::-1, :, ::-1].transpose(0, 3, 1, 2)
    met, staying = np.indices((m, m))
    return gains[:, :n_active, :, None] - after[:, :, met, np.minimum(staying - (staying > met), m - 2)]


@inlined
def _descend(tables: np.ndarray, k: int, met: int, staying: int, frames: np.ndarray, payoffs: np.ndarray) -> None:
    """Pair the active member of frame k with `met`, and set up frame k − 1, which is the other side's."""
    frame, child, own, others = frames[k], frames[k - 1], row(payoffs, k), row(payoffs, k - 1)
    chance = tables[k % 2, frame.active, met]
    for wins in range(k):
        others[k - 1 - wins] = -own[wins] - chance * (own[wins + 1] - own[wins])
    child.own, child.other = frame.other ^ (1 << met), frame.own ^ (1 << frame.active)
    child.active = staying


@inlined
def _list_others(tables: np.ndarray, k: int, frame: Any, order: np.ndarray) -> None:
    """The hardest for the active member first, as those are likeliest to be offered."""
    chances, count = row(tables[k % 2], frame.active), 0
    for member in range(tables.shape[2]):
        if frame.other >> member & 1:
            place = count
            while place and chances[order[place - 1]] > chances[member]:
                order[place] = order[place - 1]
                place -= 1
            order[place], count = member, count + 1


@inlined
def _last_round(tables: np.ndarray, k: int, frame: Any, payoff: np.ndarray, order: np.ndarray) -> float:
    chances, active = tables[k % 2], frame.active
    if k == 1:
        return payoff[0] + chances[active, order[0]] * (payoff[1] - payoff[0])
    last, best = 0, -_BEYOND
    while (frame.own ^ (1 << active)) >> last != 1:
        last += 1
    for choice in range(2):
        p, q = chances[active, order[choice]], chances[last, order[1 - choice]]
        best = max(best, payoff[0] * (1 - p) * (1 - q) + payoff[1] * (p + q - 2 * p * q) + payoff[2] * p * q)
    return best


@inlined
def _search(tables: np.ndarray, top: int, frames: np.ndarray, payoffs: np.ndarray, orders: np.ndarray) -> float:
    """The value of frame `top` for its owner. The other side offers the pair whose better pairing is worst."""
    k, is_new, value = top, True, 0.0
    frames[k].alpha, frames[k].best = -_BEYOND, _BEYOND
    while k <= top:
        frame, order = frames[k], row(orders, k)
        if is_new:
            _list_others(tables, k, frame, order)
            if k <= 2:
                k, is_new, value = k + 1, False, _last_round(tables, k, frame, row(payoffs, k), order)
                continue
            frame.first, frame.second, frame.is_at_second = 0, 1, 0
        elif not frame.is_at_second and -value < frame.best:
            frame.value_of_first, frame.is_at_second = -value, 1
        else:
            if frame.is_at_second:
                frame.best = min(frame.best, max(frame.value_of_first, -value))
            frame.first, frame.is_at_second = frame.first + 1, 0
            if frame.first == frame.second:
                frame.first, frame.second = 0, frame.second + 1
            if frame.second == k or frame.best <= frame.alpha:
                k, value = k + 1, frame.best
                continue
        harder, easier, alpha = order[frame.first], order[frame.second], frame.alpha
        if frame.is_at_second:
            harder, easier, alpha = easier, harder, max(alpha, frame.value_of_first)
        _descend(tables, k, easier, harder, frames, payoffs)
        k, is_new = k - 1, True
        frames[k].alpha, frames[k].best = -frame.best, -alpha
    return value


@kernel
def _search_all(
    tables: np.ndarray,
    first_payoffs: np.ndarray,
    frames: np.ndarray,
    payoffs: np.ndarray,
    orders: np.ndarray,
    out: np.ndarray,
) -> None:
    m = tables.shape[2]
    for index in range(len(tables)):
        for wins in range(m + 1):
            payoffs[m, wins] = first_payoffs[index, wins]
        for active in range(out.shape[1]):
            frames[m].own, frames[m].other, frames[m].active = (1 << m) - 1, (1 << m) - 1, active
            for pair in range(m * m):
                met, staying = divmod(pair, m)
                if met != staying:
                    _descend(tables[index], m, met, staying, frames, payoffs)
                    out[index, active, met, staying] = -_search(tables[index], m - 1, frames, payoffs, orders)


def win_values(chances: np.ndarray, n_active: int, payoffs: np.ndarray) -> np.ndarray:
    """As `margin_values`. `payoffs` is (N, m + 1)."""
    m, out = chances.shape[1], np.zeros((len(chances), n_active, *chances.shape[1:]))
    tables = np.stack([chances, 1 - chances.swapaxes(1, 2)][:: -1 if m % 2 else 1], 1)  # by the parity of a frame
    frames = np.zeros(m + 1, _FRAME).view(np.recarray)
    rest, orders = np.zeros((m + 1, m + 1)), np.zeros((m + 1, m), int)
    _search_all(np.ascontiguousarray(tables), np.ascontiguousarray(payoffs), frames, rest, orders, out)
    return out


def require_solvable(n_members: int, reward: str, what: str) -> None:
    if n_members > MOST_MEMBERS[reward]:
        advice = (
            f"With the reward margin it is {MOST_MEMBERS['margin']}" if reward == "win" else "Pair some members first"
        )
        raise TooLargeError(
            f"{what} is too large to solve exactly: it has {n_members} members in a team, and the limit for the reward "
            f"{reward} is {MOST_MEMBERS[reward]}",
            advice,
        )


def require_small_enough(game: Matchup) -> None:
    require_solvable(game.n_pieces, game.reward, game.short_name)


def payoffs_after(past: np.ndarray, n_members: int, reward: str) -> np.ndarray:
    """(N, matches left + 1): the return to come for each number of wins, given the chances (N, matches) so far."""
    if reward == "margin":
        left = n_members - past.shape[1]
        return np.tile(2.0 * np.arange(left + 1) - left, (len(past), 1))
    payoffs = np.tile(np.sign(2.0 * np.arange(n_members + 1) - n_members), (len(past), 1))
    for chances in past.T:
        payoffs = payoffs[:, :-1] + chances[:, None] * np.diff(payoffs)
    return payoffs


def _solved(chances: np.ndarray, n_active: int, payoffs: np.ndarray, reward: str) -> np.ndarray:
    return margin_values(chances, n_active) if reward == "margin" else win_values(chances, n_active, payoffs)


@lru_cache(maxsize=8192)
def _remembered(chances: bytes, n_active: int, payoffs: bytes, reward: str) -> np.ndarray:
    size = len(own_payoffs := np.frombuffer(payoffs).copy()) - 1
    return _solved(np.frombuffer(chances).reshape(1, size, size), n_active, own_payoffs[None], reward)[0]


def pairing_values(chances: np.ndarray, n_active: int, payoffs: np.ndarray, reward: str) -> np.ndarray:
    """See `margin_values`."""
    if chances.shape[1] < _REMEMBERED_FROM[reward]:
        return _solved(chances, n_active, payoffs, reward)
    values = np.empty((len(chances), n_active, *chances.shape[1:]))
    for index, (table, own) in enumerate(zip(chances, payoffs, strict=True)):
        values[index] = _remembered(table.tobytes(), n_active, own.tobytes(), reward)
        report("solving tables", index / len(chances))
    return values


def offer_values(pairings: np.ndarray) -> np.ndarray:
    """(..., m, m): for the owner, who takes the better pairing. Offering one member twice is worth infinity."""
    return np.maximum(pairings, pairings.swapaxes(-1, -2)) + np.diag([np.inf] * pairings.shape[-1])


def opening_values(chances: np.ndarray, reward: str) -> np.ndarray:
    """(N, n): the opener's return after each opening, on tables from its side."""
    n = chances.shape[1]
    if n == 1:
        return 2 * chances[:, 0] - 1
    return offer_values(pairing_values(chances, n, payoffs_after(chances[:, 0, :0], n, reward), reward)).min((2, 3))


def table_values(game: Matchup, tables: np.ndarray) -> np.ndarray:
    """(N,), for the seat that moves first."""
    return opening_values(1 - tables.swapaxes(1, 2) if game.first_player else tables, game.reward).max(1)


def cost_of_a_table(game: Matchup) -> float:
    """As a multiple of about a tenth of a millisecond."""
    return 4.5 ** (game.n_pieces - 7) if game.reward == "margin" else 12.0 ** (game.n_pieces - 5)


def sampled_values(game: Matchup, n_deals: int | None, seed: int) -> np.ndarray:
    """The first mover's on each table of a sample."""
    require_small_enough(game)
    growth = cost_of_a_table(game)
    tables, found = drawn_tables(game, n_deals or usual_count(MOST_TABLES / growth), seed), []
    at_once = max(1, int(_TABLES_AT_ONCE / max(growth, 1)))
    for at in range(0, len(tables), at_once):
        with listening(None):
            found.append(table_values(game, tables[at : at + at_once]))
        report("solving tables", at / len(tables))
    return np.concatenate(found)


def solve(game: Matchup, n_deals: int | None, seed: int) -> Solution:
    """With drawn tables, it is exact on each table of a seeded sample."""
    require_small_enough(game)
    values = table_values(game, only_table(game)[None]) if game.matrix else sampled_values(game, n_deals, seed)
    return solution_from(game, values, METHODS[game.reward], seed)
