"""How version 0 writes a seat's facts as zeros and ones. The parts come in their order in the observation."""

import numpy as np

PHASES = ["opening", "first", "second", "pairing"]


def marks(size, indexes):
    row = np.zeros(size)
    row[[index for index in indexes if index is not None]] = 1
    return row


def one_hot_rows(n_rows, size, indexes):
    rows = np.zeros((n_rows, size))
    for row, index in enumerate(indexes):
        rows[row, index] = 1
    return rows


def bits(size, number):
    return np.array([number // 2**bit % 2 for bit in range(size)])


def pairing_parts(facts, deck, has_fixed_hands):
    n = len(facts["hand"])

    def in_order(n_rows, name):
        return one_hot_rows(n_rows, len(deck), [deck.index(value) for value in facts[name]])

    def counted(name):
        counts = [facts[name].count(value) for value in deck]
        return np.array([[count > copy for count in counts] for copy in range(n if has_fixed_hands else 1)])

    parts = {
        "hand": in_order(n, "hand"),
        "unrevealed": marks(n, facts["unrevealed"]),
        "first_offered": marks(n, facts["first_offered"]),
        "opponent_revealed": counted("opponent_revealed"),
    }
    if "opponent_unrevealed" in facts:
        parts["opponent_unrevealed"] = counted("opponent_unrevealed")
    parts["active"] = in_order(1, "active")[0]
    parts["offer"] = in_order(2, "offer")
    parts["points"] = one_hot_rows(2, n + 1, facts["points"])
    parts["phase"] = np.array([phase == facts["phase"] for phase in PHASES])
    parts["seat"] = marks(2, [facts["seat"]])
    parts["to_move"] = np.array([facts["to_move"]])
    if "reveals" in facts:
        parts["reveals"] = in_order(2 * n, "reveals")
        parts["revealed_slots"] = one_hot_rows(n, n, facts["revealed_slots"])
        parts["pairings"] = one_hot_rows(n - 1, 2, facts["pairings"])
    return parts


def last_flip_parts(facts, n_cells):
    return {
        "turned": marks(n_cells, [facts["turned"]]),
        "face": marks(n_cells // 2, [facts["face"]]),
        "taken": marks(n_cells, facts["taken"]),
        "face_up": marks(n_cells, [facts["face_up"]]),
    }


def memory_parts(facts, n_cells, stall_limit):
    if "turned" in facts:
        return last_flip_parts(facts, n_cells)
    n_pairs, n_seats = n_cells // 2, len(facts["points"])
    faces = np.zeros((n_cells, n_pairs))
    for cell, face in facts["faces"].items():
        faces[cell, face] = 1
    parts = {
        "faces": faces,
        "taken": marks(n_cells, facts["taken"]),
        "face_up": marks(n_cells, [facts["face_up"]]),
        "points": one_hot_rows(n_seats, n_pairs + 1, facts["points"]),
        "to_move": marks(n_seats, [facts["to_move"]]),
    }
    if "stall" in facts:
        size = stall_limit.bit_length()
        # One spare bit where the recall view would otherwise be as long as the history view.
        parts["stall"] = bits(size + (size == 8 * n_cells), facts["stall"])
    if "age" in facts:
        parts["age"] = np.zeros((n_cells, 8))
        for cell, age in facts["age"].items():
            parts["age"][cell] = bits(8, age)
    return parts


def flat(parts):
    return np.concatenate([part.ravel() for part in parts.values()])
