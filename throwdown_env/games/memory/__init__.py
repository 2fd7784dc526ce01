"""Memory."""

from throwdown_env.core.spec import RANDOM, AgentSetting, AgentSpec, GameSpec, Preset
from throwdown_env.games.memory.state import MAX_AGE

SPEC = GameSpec(
    "memory",
    __name__,
    presets={
        "memory": Preset("the original game; good play needs passing"),
        "memory-solo": Preset("clear the board in few turns", {"n_players": 1}),
        "memory-no-recall": Preset("the agent must do its own remembering", {"recall": False}),
        "memory-solo-no-recall": Preset("the same, alone", {"n_players": 1, "recall": False}),
        "memory-large": Preset("many seats", {"n_rows": 6, "n_cols": 6, "n_players": 4}),
    },
    parts={
        "game": ".game:Memory",
        "rules": ".rules",
        "observation": ".observation",
        "resampling": ".resampling",
        "global_state": ".global_state",
        "opponents": ".opponents:choose",
        "solve": ".solvers.induction:solve",
        "optimal": ".solvers.optimal:OptimalMemory",
        "oracle": ".solvers.oracle:MemoryOracle",
        "mistakes": ".mistakes",
        "best_response": ".solvers.best_response:best_response",
        "best_response_policy": ".solvers.best_response:best_response_policy",
        "assumption": ".solvers.probing:assumption",
        "estimate": ".solvers.estimate",
        "quick_optimum": ".solvers.best_response:quick_optimum",
        "networks": ".network:NETWORKS",
        "recipe": ".recipes:recipe_for",
        "weights": ".weights",
        "jax": ".jax_rules",
        "openspiel": ".openspiel:MemoryState",
        **{name: f".rendering.{name}" for name in ("scene", "text", "picture", "words", "prose")},
    },
    agents={
        "random": RANDOM,
        "greedy": AgentSpec(".greedy:Greedy", "perfect recall; takes known pairs, else turns unseen cards"),
        "forgetful": AgentSpec(
            ".greedy:Greedy", "as greedy, but remembers only the last span flips", {"span": AgentSetting(6, MAX_AGE)}
        ),
    },
    sb3_policies={
        "BoardPolicy": ".board_policy:BoardPolicy",
        "EquivariantPolicy": ".equivariant_policy:EquivariantPolicy",
    },
)
