"""Who sits where, from the names on the command line."""

from collections.abc import Sequence

from throwdown_env.agents.lookup import NamedPolicy, find_policy
from throwdown_env.agents.names import HUMAN, is_human
from throwdown_env.agents.player import Player
from throwdown_env.core.game import Game
from throwdown_env.errors import InputError

Seats = list[Player | None]  # None: a person


def _strongest(game: Game) -> NamedPolicy:
    for name in ("optimal", "ppo"):
        try:
            return find_policy(name, game)
        except InputError:  # The game is too large to solve, or no trained agent is shipped for it.
            continue
    return find_policy(game.usual_opponents[-1], game)


def take_seats(game: Game, names: Sequence[str], wants_person: bool) -> Seats:
    """Names fill the seats in order. The last agent named, or else the strongest, fills the rest.

    With `wants_person`, a person takes the first seat, unless `human` is named or the agents fill all seats.
    """
    if len(names) > game.n_seats:
        advice = f". For more, add the setting {game.seats_setting}={len(names)}" if game.seats_setting else ""
        seats = "1 seat" if game.n_seats == 1 else f"{game.n_seats} seats"
        raise InputError(f"{game.name} has {seats}, but {len(names)} players are named{advice}")
    if wants_person and len(names) < game.n_seats and not any(map(is_human, names)):
        names = [HUMAN, *names]
    policies = {name: find_policy(name, game) for name in dict.fromkeys(names) if not is_human(name)}
    chosen = [policies.get(name) for name in names]
    if len(chosen) < game.n_seats:
        named = [policy for policy in chosen if policy]
        filler = named[-1] if named else _strongest(game)
        chosen += [filler] * (game.n_seats - len(chosen))
    players: Seats = [policy and Player(policy, game) for policy in chosen]
    for player in filter(None, players):
        player.start(1)
    return players
