"""Dealing Memory's unseen cards again, and state rows that fit observations."""

import numpy as np
from numpy.random import Generator

from throwdown_env.core.game import OVER
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import FIRST_CELL, FLIPS, LAST_CELL, PAIRS_LEFT, POINTS, SAW_UNSEEN, STALL, Memory

Array = np.ndarray


def resample(game: Memory, rows: Array, masks: Array, seats: Array, generator: Generator) -> None:
    """In place. Every seat has been shown the same cards."""
    at = game.columns
    cards, is_unseen = rows[:, at.layout : at.shown_at], rows[:, at.shown_at : at.taken_by] == 0
    unseen_cards = np.sort(np.where(is_unseen, cards, game.n_pairs), 1)  # Sorted, so their true places have no say.
    cells = np.where(is_unseen, generator.random(cards.shape), 2).argsort(1)
    dealt = np.empty_like(cards)
    np.put_along_axis(dealt, cells, unseen_cards, 1)
    np.copyto(cards, dealt, where=is_unseen)


def _number(bits: Array) -> Array:
    return bits @ (1 << np.arange(bits.shape[-1]))


def _repeated(counts: Array, places: Array) -> Array:
    """What stands at `places` in each row's list of `counts[0]` zeros, then `counts[1]` ones, and so on."""
    return (places >= counts.cumsum(1).T[:, :, None]).sum(0)


def _copies(cards: Array, is_counted: Array) -> Array:
    """(N, pairs): how many cards of each pair are counted."""
    count, n_pairs = len(cards), cards.shape[1] // 2
    pairs = cards + n_pairs * np.arange(count)[:, None]
    return np.bincount(pairs[is_counted], minlength=count * n_pairs).reshape(count, n_pairs)


def _write_past(game: Memory, rows: Array, parts: dict[str, Array], is_shown: Array, generator: Generator) -> None:
    """When each card was last shown. Without `history`, that is made up: taken cards first, the face-up one last."""
    at, is_up = game.columns, parts["face_up"].any(1)
    if game.history:
        ages = _number(parts["age"])
    else:
        oldness = 2 * ~is_shown + parts["taken"] - 2 * parts["face_up"] + generator.random(is_shown.shape)
        ages = oldness.argsort(1).argsort(1)
    flips = np.where(is_shown, ages + 1, 0).max(1)
    flips += (flips + is_up) % 2
    rows[:, at.shown_at : at.taken_by] = shown_at = (flips[:, None] - ages) * is_shown
    last_but_one, last = shown_at.argsort(1)[:, -2:].T
    rows[:, FLIPS], rows[:, LAST_CELL] = flips, last
    rows[:, FIRST_CELL] = np.where(is_up, parts["face_up"].argmax(1), last_but_one)
    rows[:, at.flipped_at : at.layout] = (flips - is_up)[:, None]
    rows[:, at.flipped_at] = np.where(is_up | (game.n_seats == 1), flips, np.maximum(flips - 2, 0))
    # No view tells whether the face-up card was new, though the stall rule asks.
    rows[:, SAW_UNSEEN] = is_up & ((flips == 1) | (generator.random(len(rows)) < 0.5))


def from_observations(game: Memory, observations: Array, generator: Generator) -> tuple[Array, Array, Array]:
    """State rows with seat 0 to move, their masks, and which rows are positions. The unseen cards lie in order."""
    if not game.recall:
        raise InputError(
            "sample_states needs observations with recall, since others do not tell which cards have been shown. "
            "Give the policy view = {'recall': True}"
        )
    at, parts = game.columns, game.layout.split(observations != 0)
    faces, is_taken, is_up = parts["faces"], parts["taken"], parts["face_up"]
    cards, points, stall = faces.argmax(2), parts["points"].argmax(2), _number(parts["stall"])
    is_shown = (cards > 0) | faces[:, :, 0]
    copies_unseen, copies_taken = 2 - _copies(cards, is_shown), _copies(cards, is_taken)
    cards = np.where(is_shown, cards, _repeated(copies_unseen, (~is_shown).cumsum(1) - 1))
    takers = _repeated(points, (copies_taken > 0).cumsum(1) - 1) + 1
    pairs_left = (copies_taken == 0).sum(1)
    is_over = (pairs_left == 0) | (stall == game.stall_limit)

    rows = np.zeros((len(observations), game.state_width), game.state_dtype)
    rows[:, OVER], rows[:, STALL], rows[:, PAIRS_LEFT] = is_over, stall, pairs_left
    rows[:, POINTS : at.flipped_at], rows[:, at.layout : at.shown_at] = points, cards
    rows[:, at.taken_by :] = np.take_along_axis(takers, np.minimum(cards, game.n_pairs - 1), 1) * is_taken
    _write_past(game, rows, parts, is_shown, generator)
    masks = ~(is_taken | is_up | is_over[:, None])
    conditions = [
        ((copies_unseen >= 0) & (copies_taken % 2 == 0)).all(1),
        ((is_shown >= (is_taken | is_up)) & ~(is_taken & is_up)).all(1),
        points.sum(1) + pairs_left == game.n_pairs,
        stall <= game.stall_limit,
        ~(is_over & is_up.any(1)),
    ]
    return rows, masks.astype(np.int8, order="C"), np.all(conditions, 0)


def _last_flip_conditions(parts: dict[str, Array]) -> list[Array]:
    n_turned = parts["turned"].sum(1)
    n_taken = parts["taken"].sum(1)
    return [
        n_turned <= 1,
        parts["face"].sum(1) == n_turned,
        parts["face_up"] <= parts["turned"] * (1 - parts["taken"]),
        n_taken % 2 == 0,
        (n_taken == 0) | (n_turned == 1),
    ]


def _board_conditions(parts: dict[str, Array]) -> list[Array]:
    copies_in_view = parts["faces"].sum(1)
    faces_of_a_cell = parts["faces"].sum(2)
    return [
        copies_in_view <= 2,
        faces_of_a_cell <= 1,
        parts["face_up"].sum(1) <= 1,
        parts["face_up"] <= faces_of_a_cell * (1 - parts["taken"]),
        parts["points"].sum(2) == 1,
        2 * parts["points"].argmax(2).sum(1) == parts["taken"].sum(1),
        parts["to_move"][:, 1:] == 0,
    ]


def could_observe(game: Memory, observations: Array) -> bool | None:
    """Tell whether all of these observations can occur in a view without recall, from which no state follows."""
    if game.recall:
        return None
    if not np.isin(observations, (0, 1)).all():
        return False
    parts = game.layout.split(observations)
    conditions = _last_flip_conditions(parts) if game.last_flip else _board_conditions(parts)
    return all(each.all() for each in conditions)
