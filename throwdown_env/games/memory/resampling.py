"""This module deals Memory's unseen cards again, and makes up state rows that fit observations."""

import numpy as np
from numpy.random import Generator

from throwdown_env.core.game import OVER
from throwdown_env.core.spec import FittingStates
from throwdown_env.errors import InputError
from throwdown_env.games.memory.game import FIRST_CELL, FLIPS, LAST_CELL, PAIRS_LEFT, SAW_UNSEEN, STALL, Memory
from throwdown_env.games.memory.state import fields_of

Array = np.ndarray
Parts = dict[str, Array]  # the parts of N observations, by name


def resample(game: Memory, rows: Array, masks: Array, seats: Array, generator: Generator) -> None:
    """Shuffle the unseen cards of each row, in place. Every seat has been shown the same cards."""
    fields = fields_of(game, rows)
    is_unseen = fields.shown_at == 0
    # Both lists start with what is unseen: its faces in order, so that their true places have no say, and its cells
    # shuffled. The fillers `n_pairs` and 2 sort after any face and any random number.
    sorted_faces = np.sort(np.where(is_unseen, fields.faces, game.n_pairs), 1)
    sort_keys = np.where(is_unseen, generator.random(is_unseen.shape), 2)
    shuffled_cells = sort_keys.argsort(1)
    dealt_faces = np.empty_like(fields.faces)
    np.put_along_axis(dealt_faces, shuffled_cells, sorted_faces, 1)
    np.copyto(fields.faces, dealt_faces, where=is_unseen)


def from_observations(game: Memory, observations: Array, generator: Generator) -> FittingStates:
    """Return state rows with seat 0 to move, their masks, and which rows are positions of the game.

    The unseen cards lie in the order of their pair numbers. The checks here only make a row safe for the kernels:
    `sample_states` then observes each row, and refuses an observation that does not come back the same.
    """
    if not game.recall:
        raise InputError(
            "sample_states needs observations with recall, since others do not tell which cards have been shown. "
            "Give the policy view = {'recall': True}"
        )
    parts = game.layout.split(observations != 0)
    is_taken = parts["taken"]
    is_up = parts["face_up"]
    points = parts["points"].argmax(2)
    stall = _from_binary(parts["stall"])
    shown_faces = parts["faces"].argmax(2)
    # This is `parts["faces"].any(2)` without a second pass: `argmax` gives 0 both for face 0 and for no face.
    is_shown = (shown_faces > 0) | parts["faces"][:, :, 0]

    copies_unseen = 2 - _count_copies(shown_faces, is_shown)
    copies_taken = _count_copies(shown_faces, is_taken)
    faces = np.where(is_shown, shown_faces, _hand_out(copies_unseen, ~is_shown))
    pairs_left = (copies_taken == 0).sum(1)
    is_over = (pairs_left == 0) | (stall == game.stall_limit)

    # No observation tells who took which pair, so the seats get the taken pairs in order.
    taker_of_pair = _hand_out(points, copies_taken > 0)
    valid_faces = np.minimum(faces, game.n_pairs - 1)  # An impossible observation can run out of faces.
    taker_of_cell = np.take_along_axis(taker_of_pair, valid_faces, 1)

    rows = np.zeros((len(observations), game.state_width), game.state_dtype)
    rows[:, OVER] = is_over
    rows[:, STALL] = stall
    rows[:, PAIRS_LEFT] = pairs_left
    fields = fields_of(game, rows)
    fields.points[:] = points
    fields.faces[:] = faces
    fields.taken_by[:] = np.where(is_taken, taker_of_cell + 1, 0)
    _write_past(game, rows, parts, is_shown, generator)

    masks = ~(is_taken | is_up | is_over[:, None])
    is_impossible_card = ((is_taken | is_up) & ~is_shown) | (is_taken & is_up)
    conditions = [
        (copies_unseen >= 0).all(1),
        (copies_taken % 2 == 0).all(1),
        ~is_impossible_card.any(1),
        points.sum(1) + pairs_left == game.n_pairs,
        stall <= game.stall_limit,
        ~(is_over & is_up.any(1)),
    ]
    return FittingStates(rows, masks.astype(np.int8, order="C"), np.all(conditions, 0))


def _from_binary(bits: Array) -> Array:
    """Return the numbers whose bits lie along the last axis, with the lowest first."""
    place_values = 1 << np.arange(bits.shape[-1])
    return bits @ place_values


def _count_copies(faces: Array, is_counted: Array) -> Array:
    """Return how many cards of each pair (N, pairs) lie at the counted cells."""
    n_games, n_cells = faces.shape
    n_pairs = n_cells // 2
    bins = faces + n_pairs * np.arange(n_games)[:, None]  # Each game has bins of its own.
    counts = np.bincount(bins[is_counted], minlength=n_games * n_pairs)
    return counts.reshape(n_games, n_pairs)


def _hand_out(counts: Array, is_receiver: Array) -> Array:
    """Give each row's receivers numbers, from left to right: `counts[0]` zeros, then `counts[1]` ones, and so on.

    The result has the shape of `is_receiver`, and means nothing where that is false.
    """
    places_in_line = is_receiver.cumsum(1) - 1
    ends_of_numbers = counts.cumsum(1).T[:, :, None]  # (numbers, N, 1)
    return (places_in_line >= ends_of_numbers).sum(0)


def _made_up_ages(parts: Parts, is_shown: Array, generator: Generator) -> Array:
    """Draw an age for each card: least for the one that is up, then for those face down, taken, and unseen."""
    # Those groups get -2, 0, 1 and 2. Noise below 1 shuffles each, and a card's age is then its rank.
    groups = 2 * ~is_shown + parts["taken"] - 2 * parts["face_up"]
    sort_keys = groups + generator.random(is_shown.shape)
    cells_by_age = sort_keys.argsort(1)
    return cells_by_age.argsort(1)


def _write_past(game: Memory, rows: Array, parts: Parts, is_shown: Array, generator: Generator) -> None:
    """Write when each card was last shown, and what follows from that.

    Without `history` the times are made up, and need not be those of any real game.
    """
    fields = fields_of(game, rows)
    card_is_up = parts["face_up"].any(1)
    ages = _from_binary(parts["age"]) if game.history else _made_up_ages(parts, is_shown, generator)
    n_flips = np.where(is_shown, ages + 1, 0).max(1)
    n_flips += (n_flips + card_is_up) % 2  # The count must be odd just when a card is up.
    shown_at = np.where(is_shown, n_flips[:, None] - ages, 0)
    cells_by_time = shown_at.argsort(1)

    rows[:, FLIPS] = n_flips
    rows[:, LAST_CELL] = cells_by_time[:, -1]
    rows[:, FIRST_CELL] = np.where(card_is_up, parts["face_up"].argmax(1), cells_by_time[:, -2])
    fields.shown_at[:] = shown_at

    # These times are a guess, which matters only if the row is observed without recall: the other seats last flipped
    # just before this turn, and seat 0 made the latest flip, or one a whole turn before it.
    fields.flipped_at[:] = (n_flips - card_is_up)[:, None]
    made_latest_flip = card_is_up | (game.n_seats == 1)
    fields.flipped_at[:, 0] = np.where(made_latest_flip, n_flips, np.maximum(n_flips - 2, 0))

    # No view tells whether the face-up card was new, though the stall rule asks.
    is_guessed_new = generator.random(len(rows)) < 0.5
    rows[:, SAW_UNSEEN] = card_is_up & ((n_flips == 1) | is_guessed_new)


def could_observe(game: Memory, observations: Array) -> bool | None:
    """Tell whether all of these observations can occur. With recall return `None`: `from_observations` can tell."""
    if game.recall:
        return None
    if not np.isin(observations, (0, 1)).all():
        return False
    parts = game.layout.split(observations)
    conditions = _last_flip_conditions(parts) if game.last_flip else _board_conditions(parts)
    return all(condition.all() for condition in conditions)


def _last_flip_conditions(parts: Parts) -> list[Array]:
    """List what holds for every observation in the view `last_flip`."""
    n_turned = parts["turned"].sum(1)
    n_taken = parts["taken"].sum(1)
    may_be_up = parts["turned"] * (1 - parts["taken"])
    return [
        n_turned <= 1,
        parts["face"].sum(1) == n_turned,
        parts["face_up"] <= may_be_up,
        n_taken % 2 == 0,
        (n_taken == 0) | (n_turned == 1),
    ]


def _board_conditions(parts: Parts) -> list[Array]:
    """List what holds for every observation of the mover in the other views."""
    copies_in_view = parts["faces"].sum(1)
    faces_of_a_cell = parts["faces"].sum(2)
    may_be_up = faces_of_a_cell * (1 - parts["taken"])
    total_points = parts["points"].argmax(2).sum(1)
    return [
        copies_in_view <= 2,
        faces_of_a_cell <= 1,
        parts["face_up"].sum(1) <= 1,
        parts["face_up"] <= may_be_up,
        parts["points"].sum(2) == 1,
        2 * total_points == parts["taken"].sum(1),
        parts["to_move"][:, 1:] == 0,
    ]
