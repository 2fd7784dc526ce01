"""This module finds and words what a result must own up to: a text agent's unusable replies, and larger views."""

from collections import Counter

from throwdown_env.core.game import Game
from throwdown_env.core.player import Player
from throwdown_env.evaluation.matches import Players, text_players_among

TextCounts = dict[str, dict[str, int]]  # by a text agent's name, and then by what is counted


def text_counts(players: Players) -> TextCounts:
    """Count each text agent's replies and moves so far. Players of one name are added up."""
    totals: dict[str, Counter[str]] = {}
    for player in text_players_among(players):
        total = totals.setdefault(player.name, Counter())
        total.update(player.counts)
    return {name: dict(total) for name, total in totals.items()}


def text_notes(counts_by_agent: TextCounts) -> list[str]:
    """Say of each text agent how often it failed to name a move."""
    return [
        f"{name}: {counts['random_moves']:,} of its {counts['moves']:,} moves were made at random, and "
        f"{counts['invalid_replies']:,} of its {counts['replies']:,} replies named no legal move."
        for name, counts in counts_by_agent.items()
    ]


def larger_view(game: Game, player: Player) -> list[str]:
    """Name the flags by which the player's view is larger than the game's own."""
    flags_of_game = game.enlarging_flags
    flags_of_player = player.observed.enlarging_flags
    return [name for name, is_on in flags_of_player.items() if is_on and not flags_of_game[name]]


def larger_views(game: Game, players: Players) -> dict[str, list[str]]:
    """Return the `larger_view` of each player that has one, by its name."""
    flags_by_agent = {}
    for player in players:
        if player is None:
            continue
        flags = larger_view(game, player)
        if flags:
            flags_by_agent[player.name] = flags
    return flags_by_agent


def larger_view_notes(flags_by_agent: dict[str, list[str]]) -> list[str]:
    """Say of each of these agents what it was handed beyond the game's own view."""
    return [
        f"{name} was handed a larger view than the game's own: {', '.join(flags)}."
        for name, flags in flags_by_agent.items()
    ]
