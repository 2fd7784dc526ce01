"""The match-up game: the pairing game's order of moves, on a table of who beats whom."""

from throwdown_env.core.spec import RANDOM, AgentSpec, GameSpec, Preset

SPEC = GameSpec(
    "matchup",
    __name__,
    presets={
        "matchup": Preset("a new table in every game, so a policy must generalise"),
        "matchup-large": Preset("the same, harder", {"n_pieces": 8}),
    },
    parts={
        "game": ".game:Matchup",
        "rules": ".rules",
        "observation": ".observation",
        "resampling": ".resampling",
        "opponents": ".captains:choose",
        "solve": ".solvers.values:solve",
        "optimal": ".solvers.oracle:OptimalMatchup",
        "oracle": ".solvers.oracle:MatchupOracle",
        "mistakes": "throwdown_env.core.reveal_mistakes",
        "best_response": ".solvers.best_response:best_response",
        "best_response_policy": ".solvers.best_response:Responder",
        "quick_optimum": ".solvers.best_response:quick_optimum",
        "sampling": ".solvers.sampling",
        "networks": ".network:NETWORKS",
        "recipe": ".recipes:recipe_for",
        "weights": ".weights",
        "jax": ".jax_rules",
        "advice": ".advice.adviser:Adviser",
        **{name: f".rendering.{name}" for name in ("scene", "text", "picture", "words", "prose")},
    },
    agents={
        "first": AgentSpec(".captains:Captain", "reveals its first piece; pairs with the first offered"),
        "random": RANDOM,
        "greedy": AgentSpec(".captains:Captain", "takes the best chance in the pairing at hand"),
    },
)
