"""The env ids."""

import gymnasium
import pettingzoo


def register_games() -> None:
    for kind in ("pairing", "memory"):
        env_id = f"throwdown/{kind.title()}-v0"
        if env_id in gymnasium.registry:
            continue
        gymnasium.register(
            env_id,
            entry_point="throwdown_env.envs.single:SingleAgentEnv",
            vector_entry_point="throwdown_env.envs.vector:VectorEnv",
            kwargs={"game": kind},
            # Gymnasium's wrappers would hide `action_masks()`; the env does their checks itself.
            order_enforce=False,
            disable_env_checker=True,
        )
        if hasattr(pettingzoo, "register"):  # From PettingZoo 1.27.
            pettingzoo.register("aec", env_id, entry_point=f"throwdown_env.{kind}_v0:env")
