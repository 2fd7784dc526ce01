"""Two tasks for Inspect: `inspect eval throwdown_env/play`, and `throwdown_env/positions`."""

from collections.abc import Mapping
from typing import Any

from throwdown_env.errors import require_extra

require_extra("inspect", "The Inspect tasks", "inspect_ai")

from inspect_ai import Task, task  # noqa: E402
from inspect_ai.dataset import Sample  # noqa: E402
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser  # noqa: E402
from inspect_ai.scorer import Score, mean, scorer, stderr  # noqa: E402
from inspect_ai.solver import generate, solver  # noqa: E402

# The games load only when a task is made, since Inspect imports this module at every start.
__all__ = ["play", "positions"]

_METRICS = {"regret": [mean(), stderr()], "invalid_replies": [mean()]}


def _game_text(game: Any) -> str:
    """Inspect's `-T` cuts a value at its commas, and reads one with ": " as a dict."""
    if isinstance(game, Mapping):
        return ",".join(f"{key}:{value}" for key, value in game.items())
    return ",".join(map(str, game)) if isinstance(game, list) else game


def _reply(state: Any) -> str:
    """A move in a reply that was cut off may be one that the model was only considering."""
    output = state.output
    return output.completion if output.choices and output.stop_reason in ("stop", "unknown") else ""


@solver
def _play_a_game(game: str, opponent: str | None, retries: int) -> Any:
    from throwdown_env.text.agent import NO_REPLY
    from throwdown_env.text.env import make_text

    async def solve(state: Any, generate: Any) -> Any:
        env = make_text(game, opponent=opponent, seat=state.metadata["seat"], regret=True, retries=retries)
        env.reset(seed=state.metadata["seed"])
        state.messages, totals = [], {"regret": 0.0, "invalid_replies": 0, "return": 0.0, "finished": False}
        while True:
            text, reward, is_over, _, info = env.last()
            totals = totals | {"return": totals["return"] + reward, "regret": totals["regret"] + info["regret"]}
            state.store.set("totals", totals | {"invalid_replies": info["invalid_replies"], "finished": is_over})
            state.messages.append(ChatMessageUser(content=text))
            if is_over:
                return state
            state = await generate(state)
            if not state.messages[-1].text.strip():  # Some servers refuse an empty turn.
                state.messages[-1] = ChatMessageAssistant(content=NO_REPLY)
            env.step(_reply(state))

    return solve


@scorer(metrics=_METRICS | {"return": [mean(), stderr()]}, name="game_regret")
def _game_regret() -> Any:
    async def score(state: Any, target: Any) -> Any:
        totals = state.store.get("totals")
        if not (totals and totals["finished"]):  # Its regret so far would flatter the model.
            return Score.unscored(explanation="A limit ended this game early.")
        return Score(value={name: totals[name] for name in ("regret", "invalid_replies", "return")})

    return score


@task
def play(game: Any = "pairing-open", opponent: str = "optimal", n: int = 20, seed: int = 0, retries: int = 1) -> Task:
    """Whole games. Their regret is the sum over the model's replies, invalid ones included.

    Args:
        game: A GAME that can be solved.
        opponent: The AGENT in the other seat, if there is one.
        n: How many games. The model takes each seat in turn.
        seed: Fixes the deals and the opponent's draws.
        retries: How often a reply with no legal move gets another try.

    Returns:
        The task.
    """
    from throwdown_env.core.registry import resolve_game
    from throwdown_env.core.settings import whole_number
    from throwdown_env.text.env import make_text

    resolved, n, seed = resolve_game(_game_text(game)), whole_number("n", n, 1, 10**6), whole_number("seed", seed, 0)
    other = opponent if resolved.n_seats > 1 else None
    make_text(resolved, opponent=other, regret=True, retries=retries)  # A mistake shows before any call of the model.
    places = [{"seed": seed * 10**6 + index, "seat": other and index % resolved.n_seats} for index in range(n)]
    samples = [Sample(input=resolved.name, id=index, metadata=place) for index, place in enumerate(places, 1)]
    return Task(samples, solver=_play_a_game(resolved.name, other, retries), scorer=_game_regret())


@scorer(metrics=_METRICS, name="move_regret")
def _move_regret() -> Any:
    from throwdown_env.text.positions import regret_of

    async def score(state: Any, target: Any) -> Any:
        regret, is_legal = regret_of(_reply(state), *(state.metadata[name] for name in ("game", "moves", "regrets")))
        return Score(value={"regret": regret, "invalid_replies": int(not is_legal)})

    return score


@task
def positions(game: Any = "pairing-open", n: int = 200, seed: int = 0, split: str | None = None) -> Task:
    """Single decisions, from `text_positions`.

    Args:
        game: A GAME that can be solved.
        n: How many.
        seed: Fixes them.
        split: `"test"` keeps to the deals that training rows never have.

    Returns:
        The task.
    """
    from throwdown_env.text.positions import text_positions

    kinds, samples = {"user": ChatMessageUser, "assistant": ChatMessageAssistant}, []
    for index, row in enumerate(text_positions(_game_text(game), n, seed, split=split), 1):
        messages = [kinds[message["role"]](content=message["content"]) for message in row.pop("prompt")]
        samples.append(Sample(input=messages, target=row["best"], id=index, metadata=row))
    return Task(samples, solver=generate(), scorer=_move_regret())
