"""The pairing game."""

from throwdown_env.core.spec import RANDOM, AgentSpec, GameSpec, Preset

_HIDDEN = {"open_hands": False}
_PICKER = ".batched_pickers:BatchedPicker"

SPEC = GameSpec(
    "pairing",
    __name__,
    presets={
        "pairing": Preset("the original game"),
        "pairing-open": Preset("many deals, perfect information", {"deck_size": 8}),
        "pairing-hidden": Preset("imperfect information, still solvable", {"deck_size": 8, **_HIDDEN}),
        "pairing-large": Preset("too large to solve", {"n_pieces": 9, "deck_size": 15, **_HIDDEN}),
    },
    parts={
        "game": ".game:Pairing",
        "rules": ".rules",
        "observation": ".observation",
        "resampling": ".resampling",
        "opponents": ".batched_pickers:choose",
        "solve": ".solvers.minimax:solve",
        "optimal": ".solvers.optimal:optimal_policy",
        "oracle": ".solvers.oracle:make_oracle",
        "best_response": ".solvers.best_response:best_response",
        "best_response_policy": ".solvers.best_response:best_response_policy",
        "mistakes": "throwdown_env.core.reveal_mistakes",
        "quick_optimum": ".solvers.best_response:quick_optimum",
        "picker": ".own_picker:picker_policy",
        "networks": ".network:NETWORKS",
        "recipe": ".recipes:recipe_for",
        "weights": ".weights",
        "jax": ".jax_rules",
        "openspiel": ".openspiel:PairingState",
        **{name: f".rendering.{name}" for name in ("scene", "text", "picture", "words", "prose")},
    },
    agents={
        "first": AgentSpec(_PICKER, "reveals its first piece; pairs with the first offered"),
        "random": RANDOM,
        "max": AgentSpec(_PICKER, "reveals its highest piece; pairs with the lower"),
        "just_max": AgentSpec(_PICKER, "reveals its lowest winning piece; loses a pairing if it can"),
        "thrifty": AgentSpec(_PICKER, "reveals as just_max; pairs for its best result"),
    },
)
