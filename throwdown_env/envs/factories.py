"""`make_sb3_env`, apart from its class, so that naming it loads no torch."""

from typing import TYPE_CHECKING, Any

from throwdown_env.core.engine.seeds import checked_seed
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import require_extra

if TYPE_CHECKING:
    from throwdown_env.envs.sb3 import LearnerVecEnv


def make_sb3_env(
    game: str,
    n_envs: int = 1,
    opponent: Any = None,
    seed: int | None = None,
    *,
    seat: int | str | None = None,
    illegal_action: str = "random",
    render_mode: str | None = None,
    **settings: Any,
) -> "LearnerVecEnv":
    """`n_envs` games of GAME as a Stable-Baselines3 VecEnv, with masks for MaskablePPO."""
    resolved, seed = resolve_game(game, **settings), checked_seed(seed)
    require_extra("train", "make_sb3_env", "stable_baselines3")
    from throwdown_env.envs.sb3 import LearnerVecEnv

    return LearnerVecEnv(resolved, n_envs, opponent, seed, seat, illegal_action, render_mode)
