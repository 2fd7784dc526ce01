"""`reward=win`, by alpha-beta search: here the pairings so far decide what a later chance is worth.

They enter as *payoffs*: the owner's return for each number of wins in the matches that are left.
"""

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel, row

# The search keeps a frame for each number of members left, in place of recursion.
_OWN, _OTHER, _ACTIVE, _FIRST, _SECOND, _IS_AT_SECOND = range(6)  # whole numbers; two sets as bits
_ALPHA, _BEST, _VALUE_OF_FIRST = range(3)
_BEYOND = 2.0  # any value


@inlined
def _descend(tables: np.ndarray, k: int, met: int, staying: int, frames: np.ndarray, payoffs: np.ndarray) -> None:
    """Pair the active member of frame k with `met`, and set up frame k − 1, which is the other side's."""
    frame, child, own, others = row(frames, k), row(frames, k - 1), row(payoffs, k), row(payoffs, k - 1)
    chance = tables[k % 2, frame[_ACTIVE], met]
    for wins in range(k):
        others[k - 1 - wins] = -own[wins] - chance * (own[wins + 1] - own[wins])
    child[_OWN], child[_OTHER] = frame[_OTHER] ^ (1 << met), frame[_OWN] ^ (1 << frame[_ACTIVE])
    child[_ACTIVE] = staying


@inlined
def _list_others(tables: np.ndarray, k: int, frame: np.ndarray, order: np.ndarray) -> None:
    """The hardest for the active member first, as those are likeliest to be offered."""
    chances, count = row(tables[k % 2], frame[_ACTIVE]), 0
    for member in range(tables.shape[2]):
        if frame[_OTHER] >> member & 1:
            place = count
            while place and chances[order[place - 1]] > chances[member]:
                order[place] = order[place - 1]
                place -= 1
            order[place], count = member, count + 1


@inlined
def _last_round(tables: np.ndarray, k: int, frame: np.ndarray, payoff: np.ndarray, order: np.ndarray) -> float:
    chances, active = tables[k % 2], frame[_ACTIVE]
    if k == 1:
        return payoff[0] + chances[active, order[0]] * (payoff[1] - payoff[0])
    last, best = 0, -_BEYOND
    while (frame[_OWN] ^ (1 << active)) >> last != 1:
        last += 1
    for choice in range(2):
        p, q = chances[active, order[choice]], chances[last, order[1 - choice]]
        best = max(best, payoff[0] * (1 - p) * (1 - q) + payoff[1] * (p + q - 2 * p * q) + payoff[2] * p * q)
    return best


@inlined
def _search(
    tables: np.ndarray, top: int, frames: np.ndarray, bounds: np.ndarray, payoffs: np.ndarray, orders: np.ndarray
) -> float:
    """The value of frame `top` for its owner. The other side offers the pair whose better pairing is worst."""
    k, is_new, value = top, True, 0.0
    bounds[k, _ALPHA], bounds[k, _BEST] = -_BEYOND, _BEYOND
    while k <= top:
        frame, bound, order = row(frames, k), row(bounds, k), row(orders, k)
        if is_new:
            _list_others(tables, k, frame, order)
            if k <= 2:
                k, is_new, value = k + 1, False, _last_round(tables, k, frame, row(payoffs, k), order)
                continue
            frame[_FIRST], frame[_SECOND], frame[_IS_AT_SECOND] = 0, 1, 0
        elif not frame[_IS_AT_SECOND] and -value < bound[_BEST]:
            bound[_VALUE_OF_FIRST], frame[_IS_AT_SECOND] = -value, 1
        else:
            if frame[_IS_AT_SECOND]:
                bound[_BEST] = min(bound[_BEST], max(bound[_VALUE_OF_FIRST], -value))
            frame[_FIRST], frame[_IS_AT_SECOND] = frame[_FIRST] + 1, 0
            if frame[_FIRST] == frame[_SECOND]:
                frame[_FIRST], frame[_SECOND] = 0, frame[_SECOND] + 1
            if frame[_SECOND] == k or bound[_BEST] <= bound[_ALPHA]:
                k, value = k + 1, bound[_BEST]
                continue
        harder, easier, alpha = order[frame[_FIRST]], order[frame[_SECOND]], bound[_ALPHA]
        if frame[_IS_AT_SECOND]:
            harder, easier, alpha = easier, harder, max(alpha, bound[_VALUE_OF_FIRST])
        _descend(tables, k, easier, harder, frames, payoffs)
        k, is_new = k - 1, True
        bounds[k, _ALPHA], bounds[k, _BEST] = -bound[_BEST], -alpha
    return value


@kernel
def _search_all(
    tables: np.ndarray,
    first_payoffs: np.ndarray,
    frames: np.ndarray,
    bounds: np.ndarray,
    payoffs: np.ndarray,
    orders: np.ndarray,
    out: np.ndarray,
) -> None:
    m = tables.shape[2]
    for index in range(len(tables)):
        for wins in range(m + 1):
            payoffs[m, wins] = first_payoffs[index, wins]
        for active in range(out.shape[1]):
            frames[m, _OWN], frames[m, _OTHER], frames[m, _ACTIVE] = (1 << m) - 1, (1 << m) - 1, active
            for pair in range(m * m):
                met, staying = divmod(pair, m)
                if met != staying:
                    _descend(tables[index], m, met, staying, frames, payoffs)
                    out[index, active, met, staying] = -_search(tables[index], m - 1, frames, bounds, payoffs, orders)


def pairing_values(chances: np.ndarray, n_active: int, payoffs: np.ndarray) -> np.ndarray:
    """As `margin.pairing_values`. `payoffs` is (N, m + 1)."""
    m, out = chances.shape[1], np.zeros((len(chances), n_active, *chances.shape[1:]))
    tables = np.stack([chances, 1 - chances.swapaxes(1, 2)][:: -1 if m % 2 else 1], 1)  # by the parity of a frame
    frames, bounds, rest, orders = (
        np.zeros((m + 1, width), kind) for width, kind in ((6, int), (3, float), (m + 1, float), (m, int))
    )
    _search_all(np.ascontiguousarray(tables), np.ascontiguousarray(payoffs), frames, bounds, rest, orders, out)
    return out
