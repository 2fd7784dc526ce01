"""This adapter has two tasks for Inspect: `inspect eval throwdown_env/play`, and `throwdown_env/positions`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from throwdown_env.errors import InputError, require_extra

require_extra("inspect", "The Inspect tasks", "inspect_ai")

from inspect_ai import Task, task  # noqa: E402
from inspect_ai.dataset import Sample  # noqa: E402
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser, ModelOutput  # noqa: E402
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr  # noqa: E402
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver  # noqa: E402

# The games load only when a task is made, since Inspect imports this module at every start.
if TYPE_CHECKING:
    from throwdown_env.text.env import TextEnv

__all__ = ["play", "positions"]

_MOVE_METRICS = {"regret": [mean(), stderr()], "invalid_replies": [mean()]}
_GAME_METRICS = _MOVE_METRICS | {"return": [mean(), stderr()], "cut_short": [mean()]}
_PROVIDERS_WITHOUT_A_STOP_REASON = ("nnterp", "transformer_lens")
_MOST_GAMES = 10**6  # The task's seed s deals its games with the seeds from s * _MOST_GAMES on.

# Inspect's `-T` cuts a value at its commas, and reads one with ": " as a dict.
_GameArgument = str | list[object] | Mapping[str, object]


def _game_text(game: _GameArgument) -> str:
    """Join a GAME again that Inspect has taken apart."""
    if isinstance(game, Mapping):
        return ",".join(f"{key}:{value}" for key, value in game.items())
    if isinstance(game, list):
        return ",".join(map(str, game))
    return game


def _reply(output: ModelOutput) -> str:
    """Take the reply's text if it ended by itself. In any other, a move may be one that the model was only considering.

    Inspect's providers call that end "stop". Their "unknown" is an abort, an error, or a server that gave no reason.
    """
    if output.choices and output.stop_reason == "stop":
        return output.completion
    return ""


@solver
def _require_stop_reasons() -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if state.model.api in _PROVIDERS_WITHOUT_A_STOP_REASON:
            raise InputError(
                f"the provider {state.model.api} does not say whether a reply ended by itself or was cut off, so none "
                "would count. Run the model through another, such as hf or vllm"
            )
        return state

    return solve


class _ModelsGame:
    """This is the model's side of one game.

    Attributes:
        message: What the model is to read next.
        is_over: Whether the game has ended.
        figures: The task's metrics so far.
    """

    def __init__(self, env: "TextEnv") -> None:
        self._env = env
        self.figures = dict.fromkeys(_GAME_METRICS, 0.0)
        self._observe()

    def _observe(self) -> None:
        self.message, reward, self.is_over, _, info = self._env.last()
        self.figures["return"] += reward
        self.figures["regret"] += info["regret"]  # It is that of the last reply.
        self.figures["invalid_replies"] = info["invalid_replies"]  # It is a running total.

    def reply(self, text: str) -> None:
        self._env.step(text)
        self._observe()

    def finish_without_the_model(self) -> None:
        """Count each reply that is still due as invalid.

        Leaving the game out would keep only the short ones, which in Memory are the good ones. Random moves at their
        own regret would flatter a model that plays worse than those.
        """
        self.figures["cut_short"] = float(not self.is_over)
        while not self.is_over:
            self.reply("")


async def _converse(game: _ModelsGame, state: TaskState, generate: Generate) -> TaskState:
    """Let the model play until the game is over, or its context is full."""
    from throwdown_env.text.agent import NO_REPLY

    state.messages = [ChatMessageUser(content=game.message)]
    while not game.is_over:
        state = await generate(state)
        if state.output.choices and state.output.stop_reason == "model_length":
            state.messages.pop()  # Inspect has added the server's error as the model's message.
            break
        reply = _reply(state.output)
        if not reply.strip():  # Some servers refuse an empty message, and this one too may be a server's error.
            state.messages[-1] = ChatMessageAssistant(content=NO_REPLY)
        game.reply(reply)
        state.messages.append(ChatMessageUser(content=game.message))
    return state


@solver
def _play_a_game(game: str, opponent: str | None, retries: int) -> Solver:
    from throwdown_env.text.env import make_text

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        env = make_text(game, opponent=opponent, seat=state.metadata["seat"], regret=True, retries=retries)
        env.reset(seed=state.metadata["seed"])
        played = _ModelsGame(env)
        try:
            return await _converse(played, state, generate)
        finally:  # At a limit, Inspect raises inside `generate` or cancels it, and then scores the sample.
            played.finish_without_the_model()
            state.store.set("figures", played.figures)

    return solve


@scorer(metrics=_GAME_METRICS, name="game_regret")
def _game_regret() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        figures = state.store.get("figures")
        if figures is None:
            raise InputError("this sample ended before its game was dealt, so it has no score")
        return Score(value=figures)

    return score


@task
def play(
    game: _GameArgument = "pairing-open", opponent: str = "optimal", n: int = 20, seed: int = 0, retries: int = 1
) -> Task:
    """Have the model play whole games. Their regret is the sum over the model's replies, invalid ones included.

    Where a limit or a full context ends a game, each reply that is still due counts as invalid. The metric `cut_short`
    is the share of such games.

    Args:
        game: A GAME that can be solved.
        opponent: The AGENT in the other seat, if there is one.
        n: How many games. The model takes each seat in turn.
        seed: Fixes the deals and the opponent's draws.
        retries: How often a reply with no legal move gets another try.

    Returns:
        A task with one sample for each game, scored by `regret`, `return`, `invalid_replies` and `cut_short`.
    """
    from throwdown_env.core.registry import resolve_game
    from throwdown_env.core.settings import whole_number
    from throwdown_env.text.env import make_text

    resolved = resolve_game(_game_text(game))
    n = whole_number("n", n, 1, _MOST_GAMES)
    seed = whole_number("seed", seed, 0)
    opponent_if_any = opponent if resolved.n_seats > 1 else None
    # This shows a mistake before any call of the model.
    make_text(resolved, opponent=opponent_if_any, regret=True, retries=retries)
    samples = []
    for index in range(n):
        seat = None if opponent_if_any is None else index % resolved.n_seats
        metadata = {"seed": seed * _MOST_GAMES + index, "seat": seat}
        samples.append(Sample(input=resolved.name, id=index + 1, metadata=metadata))
    solvers = [_require_stop_reasons(), _play_a_game(resolved.name, opponent_if_any, retries)]
    return Task(samples, solver=solvers, scorer=_game_regret())


@scorer(metrics=_MOVE_METRICS, name="move_regret")
def _move_regret() -> Scorer:
    from throwdown_env.text.reward import regret_of

    async def score(state: TaskState, target: Target) -> Score:
        row = state.metadata
        regret, is_legal = regret_of(_reply(state.output), row["game"], row["moves"], row["regrets"])
        return Score(value={"regret": regret, "invalid_replies": int(not is_legal)})

    return score


@task
def positions(game: _GameArgument = "pairing-open", n: int = 200, seed: int = 0, split: str | None = None) -> Task:
    """Ask the model for single decisions, from `text_positions`.

    Args:
        game: A GAME that can be solved.
        n: How many decisions.
        seed: Fixes which decisions they are.
        split: `"test"` keeps to the deals and prompts that training rows never have.

    Returns:
        A task with one sample for each decision, scored by `regret` and `invalid_replies`.
    """
    from throwdown_env.text.positions import text_positions

    rows = text_positions(_game_text(game), n, seed, split=split)
    class_for_role = {"user": ChatMessageUser, "assistant": ChatMessageAssistant}
    samples = []
    for number, row in enumerate(rows, 1):
        prompt = row.pop("prompt")
        messages = [class_for_role[message["role"]](content=message["content"]) for message in prompt]
        samples.append(Sample(input=messages, target=row["best"], id=number, metadata=row))
    return Task(samples, solver=[_require_stop_reasons(), generate()], scorer=_move_regret())
