"""This module has the type of an AGENT, which is anything that may stand for an agent."""

import os
from collections.abc import Callable, Sequence
from typing import cast

from throwdown_env.core.player import Playable, Player

# A callable is a policy's class or a picker, and a user's `Agent` counts as a `Policy`.
AgentLike = str | os.PathLike[str] | Playable | Player | Callable[..., object]
OneOrMoreAgents = AgentLike | Sequence[AgentLike]


def listed_agents(agents: OneOrMoreAgents) -> list[AgentLike]:
    """Return the AGENTs of an argument that takes either one, or a list or tuple of them."""
    if isinstance(agents, list | tuple):
        return list(agents)
    return [cast(AgentLike, agents)]  # Any other sequence is refused later, as no AGENT.
