"""This module has `train`, which makes a run for one seed or for each of several."""

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from throwdown_env.agents.agent_like import OneOrMoreAgents
from throwdown_env.core.game import Game
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.settings import true_or_false
from throwdown_env.errors import InputError, InputTypeError
from throwdown_env.support.files import user_path
from throwdown_env.training.config import make_config
from throwdown_env.training.results import Progress, TrainingRun
from throwdown_env.training.seeds import train_seeds
from throwdown_env.training.single import train_once

if TYPE_CHECKING:
    import torch


@overload
def train(game: str | Game, *, seeds: None = None, **arguments: Any) -> TrainingRun: ...


@overload
def train(game: str | Game, *, seeds: int, **arguments: Any) -> list[TrainingRun]: ...


def train(
    game: str | Game,
    *,
    opponent: OneOrMoreAgents | None = None,
    self_play: bool = False,
    past_copies: int | None = None,
    network: str | type | None = None,
    steps: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    jobs: int | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    snapshots: bool = False,
    device: "str | torch.device" = "cpu",
    callback: Callable[[Progress], object] | None = None,
    **recipe: Any,
) -> TrainingRun | list[TrainingRun]:
    """Train an agent with masked PPO, as `throwdown train` does. It needs the `train` extra.

    It computes on one thread, and leaves the caller's thread counts and global random generators as they were. Ctrl-C,
    SIGTERM and SIGHUP first save the run, and then take their usual course.

    Args:
        game: A GAME. Its settings go here, and not into keywords.
        opponent: An AGENT, or a list from which each game draws one. Default: the game's usual opponents, such as
            `greedy` in Memory, and the five handcrafted agents in the pairing game.
        self_play: The network plays all seats; with opponents or past copies, in half of the games. A recurrent one
            learns from only one of them.
        past_copies: With `self_play`, also play this many earlier copies of the learner, up to 16.
        network: A built-in name, or your own: a `torch.nn.Module` class that is called as `(n_inputs, n_actions)` and
            maps observations to logits and values, a subclass of `MaskableRecurrentPolicy`, or either as
            `file.py:name`. Default: the game's own network.
        steps: Stop after this many more learner steps. Default: the recipe's, unless `seconds` is given.
        seconds: Stop after this many more seconds, which include the measurements on the way.
        seed: With `steps`, it fixes the agent. Default: drawn, and recorded.
        seeds: Make this many runs, with the seeds from `seed` on, in `out/seed-N`. Each has a process of its own.
        jobs: With `seeds`, how many run at once. Default: 1.
        out: The run folder, which must be new or empty. Default: a new one in `runs/`.
        resume: Go on with the run in `out`. What is left out comes from that run, except `device`. More `steps` or
            `seconds` stretch the schedules over the larger budget, so the learning rate rises again.
        snapshots: Keep the agent of every measurement in the folder `snapshots`.
        device: The torch device that the network learns on. The games stay on the CPU.
        callback: It gets a `Progress` at every measurement, and ends the run by returning `False`.
        **recipe: Fields of the recipe, such as `entropy=(0.2, 0.05)`. `throwdown list` shows them all.

    Returns:
        The run, with its policy, metrics and folder. With `seeds`, a list of them.

    Raises:
        InputError: An argument is invalid, and nothing was written; or training failed, and the run is saved as of
            its last whole update. A seed that fails stops no other: the error comes last, with the others as `runs`.
    """
    game = resolve_game(game)
    resume = true_or_false("resume", resume)
    if not isinstance(out, str | os.PathLike | None):
        raise InputTypeError(f"out must be the path of a folder, not {out!r}")
    if callback is not None and not callable(callback):
        raise InputTypeError(f"callback must be a function, not {callback!r}")
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to go on with")

    configure = partial(
        make_config,
        game,
        opponent=opponent,
        self_play=true_or_false("self_play", self_play),
        past_copies=past_copies,
        seed=seed,
        network=network,
        recipe=recipe,
        steps=steps,
        seconds=seconds,
        device=str(device),
        snapshots=true_or_false("snapshots", snapshots),
        callback=callback,
    )
    folder = None if out is None else user_path(out)
    if seeds is not None:
        return train_seeds(configure, folder, resume, seeds, jobs)
    if jobs is not None:
        raise InputError("--jobs goes with --seeds")
    return train_once(configure, folder, resume)
