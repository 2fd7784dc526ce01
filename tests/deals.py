"""Finding out a seed's deals through the public interface, by playing them."""

import numpy as np

import throwdown_env as td
from throwdown_env.core.registry import resolve_game


def deals(game, n_games, seed, count=1):
    """The first `count` deals of each game of a batch, as `reset` options."""
    is_pairing = game.startswith("pairing")
    # A twin that hides nothing for long, and cannot stall.
    settings = {"open_hands": True} if is_pairing else {"recall": True, "last_flip": False, "stall_limit": 10**6}
    twin = resolve_game(game, **settings)
    batch = td.make_batch(twin.name, n_games, seed)
    agent = td.make_agent("first" if is_pairing else "greedy", twin.name, seed=0)
    found = [[] for _ in range(n_games)]
    notes = [{} for _ in range(n_games)]
    while min(map(len, found)) < count:
        parts = td.unflatten(batch.observation, twin.name)
        (_note_hands if is_pairing else _note_cards)(notes, parts, batch.player.tolist())
        _, done = batch.step(agent.act(batch.observe()))
        for index in np.flatnonzero(done):
            found[index].append(_hands(notes[index], twin.deck) if is_pairing else _layout(notes[index]))
            notes[index] = {}
    return [each[:count] for each in found]


def _note_hands(notes, parts, movers):
    hands = parts["hand"].argmax(2).tolist()
    for index, (note, mover) in enumerate(zip(notes, movers, strict=True)):
        if not note:  # With one piece the second seat never moves.
            note[1] = parts["opponent_unrevealed"][index].nonzero()[1].tolist()
        note[mover] = hands[index]


def _hands(note, deck):
    return {"hands": [[deck[rank] for rank in note[seat]] for seat in (0, 1)]}


def _note_cards(notes, parts, movers):
    cards = np.where(parts["faces"].any(2), parts["faces"].argmax(2), -1).tolist()
    for note, mover, known in zip(notes, movers, cards, strict=True):
        note.setdefault("first_player", mover)
        note["cards"] = known


def _layout(note):
    # The game's last card is never on show in a batch; it matches the face seen only once.
    cards = note["cards"]
    lone = [face for face in cards if face >= 0 and cards.count(face) == 1]
    return {"layout": [lone[0] if face < 0 else face for face in cards], "first_player": note["first_player"]}
