"""`mixture` makes one agent of a population, such as PSRO and fictitious play end with."""

from collections.abc import Sequence

import numpy as np

from throwdown_env.agents.agent import unwrapped
from throwdown_env.agents.agent_like import AgentLike
from throwdown_env.core.policy import Mixture
from throwdown_env.errors import InputError, InputTypeError


def mixture(members: Sequence[AgentLike], weights: Sequence[float] | np.ndarray | None = None) -> Mixture:
    """Make an AGENT that draws one member for each game and seat, which then makes all of that seat's moves.

    That is another policy than the mean of the members' probabilities, which draws anew at every move. The draw comes
    from the game's stream for agents, so a seed repeats it, and the deals do not change.

    Args:
        members: A list of AGENTs. They must share one view and have no hidden state, which is checked when the mixture
            is given a game. A member may be a mixture itself.
        weights: A number of 0 or more for each member, whose chance is its share of their sum. Default: all equal.

    Returns:
        The mixture, which pickles if its members do. Results call it by its attribute `name`, which you may set.

    Raises:
        ValueError: There are no members, or the weights are negative, not finite, all zero or of the wrong number.
        TypeError: The members are not a list, or the weights are not numbers.
    """
    if isinstance(members, str) or not isinstance(members, Sequence):
        raise InputTypeError(f"the members of a mixture must be a list of agents, not a {type(members).__name__}")
    if not members:
        raise InputError("a mixture needs at least one member")
    if weights is None:
        weights = [1] * len(members)
    checked_weights = _checked_weights(weights, len(members))
    return Mixture([unwrapped(member) for member in members], checked_weights)


def _checked_weights(given: Sequence[float] | np.ndarray, n_members: int) -> list[float]:
    try:
        weights = np.asarray(given, float)
    except (TypeError, ValueError):
        raise InputTypeError(f"the weights of a mixture must be a list of numbers, not {given!r}") from None
    if weights.ndim != 1:
        raise InputError(f"the weights of a mixture must be a flat list, and these have the shape {weights.shape}")
    if len(weights) != n_members:
        raise InputError(f"a mixture needs one weight for each of its {n_members} members, not {len(weights)}")
    checked: list[float] = weights.tolist()
    for index, weight in enumerate(checked):
        if weight < 0:
            raise InputError(f"a weight of a mixture cannot be negative, and weights[{index}] is {weight:g}")
    total = sum(checked)
    if not np.isfinite(total):
        raise InputError(f"the weights of a mixture must be finite, and their sum is {total}")
    if total == 0:
        raise InputError("the weights of a mixture are all zero, so no member can be drawn")
    return checked
