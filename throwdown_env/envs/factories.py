"""`make_sb3_env` lies apart from its class, so that importing it loads no torch."""

from typing import TYPE_CHECKING, Any

from throwdown_env.agents.agent_like import OneOrMoreAgents
from throwdown_env.core.engine.seeds import checked_seed
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import require_extra

if TYPE_CHECKING:
    from throwdown_env.envs.sb3 import LearnerVecEnv


def make_sb3_env(
    game: str,
    n_envs: int = 1,
    opponent: OneOrMoreAgents | None = None,
    seed: int | None = None,
    *,
    seat: int | str | None = None,
    illegal_action: str = "random",
    render_mode: str | None = None,
    n_threads: int = 1,
    **settings: Any,
) -> "LearnerVecEnv":
    """Make a Stable-Baselines3 VecEnv with one learner in each of many games, and masks for MaskablePPO.

    Args:
        game: A GAME, such as `"pairing-hidden"`.
        n_envs: How many games.
        opponent: An AGENT, such as `"random"` or your own policy; a list to draw one from for each game; or `None` for
            the game's usual ones.
        seed: For the first `reset`. Each game gets a stream of its own from it.
        seat: The learner's, as a number or a name. `None` draws it for each game.
        illegal_action: `"random"` to play a random legal action in its place, or `"raise"`.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or `None`.
        n_threads: How many threads share the engine's work. The games are the same with any number.
        **settings: The game's settings. They win over those in `game`.

    Returns:
        The VecEnv. Its observations are float32 (N, D).

    Raises:
        ValueError: An argument is invalid, the opponent cannot play this game, or the games would not fit into RAM.
        ImportError: The `train` extra is missing.
    """
    resolved = resolve_game(game, **settings)
    seed = checked_seed(seed)
    require_extra("train", "make_sb3_env", "stable_baselines3")
    from throwdown_env.envs.sb3 import LearnerVecEnv

    return LearnerVecEnv(resolved, n_envs, opponent, seed, seat, illegal_action, render_mode, n_threads)
