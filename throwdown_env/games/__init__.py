"""Each game has a folder here. Everything else reaches a game through the registry."""

from throwdown_env.core.registry import register
from throwdown_env.games import matchup, memory, pairing, sealed

register(pairing.SPEC)
register(memory.SPEC)
register(matchup.SPEC)
register(sealed.SPEC)
