"""What the wrappers of a Stable-Baselines3 model's environment did to its observations."""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import wrappers
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecNormalize

from throwdown_env.envs.factories import make_sb3_env
from throwdown_env.envs.sb3 import LearnerVecEnv
from throwdown_env.envs.single import SingleAgentEnv
from throwdown_env.errors import InputError

# These are not tried out: what they do to observations is known, and some would write files.
_KNOWN = (
    *(VecNormalize, vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder, Monitor, ActionMasker),
    *(wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.RecordVideo, wrappers.HumanRendering),
    *(wrappers.TimeLimit, wrappers.RecordEpisodeStatistics),
)
_TRIAL_STEPS = 8
_AS_FUNCTION = (
    "pass as_policy a function from the game's observations (N, D) to the model's, as preprocess=. "
    "What depends on earlier steps, as stacked frames do, needs a policy of your own with initial_state and step"
)


class Preprocessing(NamedTuple):
    function: Any  # from the game's observations to the model's, or None
    last_seen: Any = None  # by the model, before `function`. They must be the game's own.


def unknown_change(clue: str) -> InputError:
    return InputError(
        f"{clue}. If it was trained under VecNormalize, pass as_policy preprocess=VecNormalize.load(path, env). Only "
        f"if nothing changed its observations, pass preprocess=lambda x: x. For another wrapper, {_AS_FUNCTION}"
    )


def preprocessing(model: Any, given: Any) -> Preprocessing:
    """What stood between the game and the model. Refuses where that is not known."""
    if not (given is None or isinstance(given, VecNormalize)):
        return Preprocessing(given)
    layers = list(_layers(model.env))
    found = [each for each in reversed(layers) if isinstance(each, VecNormalize)]
    normalizers: list[Any] = [each for each in (found if given is None else [given]) if each.norm_obs]
    # A saved model keeps its last observations, but `load` with an environment drops them.
    last, original = model._last_obs, model._last_original_obs
    seen = original if last is None or normalizers else last
    for change in _changes(layers, seen):
        raise InputError(f"{change} this model's observations: {_AS_FUNCTION}")
    has_statistics = any(each.obs_rms.count >= each.num_envs + 1 for each in normalizers)
    if given is None and last is None and model.num_timesteps and not has_statistics:
        raise unknown_change("this model was loaded with an environment or given a new one, which hides its past")
    if seen is not None and (isinstance(seen, dict) or not ((seen >= 0) & (seen <= 1)).all()):
        raise unknown_change("this model was trained on changed observations")
    # Not the wrapper itself: it holds the environment, and cannot be pickled twice.
    statistics = [(each.obs_rms, each.epsilon, each.clip_obs) for each in normalizers]
    return Preprocessing(partial(_normalized, statistics) if statistics else None, deepcopy(seen))


def _normalized(statistics: list[tuple[Any, float, float]], observations: np.ndarray) -> np.ndarray:
    for moments, epsilon, clip in statistics:
        if observations.shape[1:] == moments.mean.shape:  # Otherwise the policy raises a clearer error.
            observations = np.clip((observations - moments.mean) / np.sqrt(moments.var + epsilon), -clip, clip)
    return observations


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment."""
    while env is not None:
        yield env
        if isinstance(env, VecEnvWrapper):
            env = env.venv
        else:
            env = (
                env.envs[0] if isinstance(env, DummyVecEnv) else env.env if isinstance(env, gymnasium.Wrapper) else None
            )


def _unknown_in_workers(env: vec_env.SubprocVecEnv, seen: Any) -> Iterator[str]:
    """Wrappers in other processes cannot be tried. They pass if the model last saw just what the games show."""
    with suppress(OSError, EOFError):  # The workers have ended.
        if env.closed or not env.has_attr("set_opponent"):
            return
        names = {name for text in env.env_method("__str__") for name in re.findall(r"<(\w+)", text)}
        unknown = sorted(names - {kind.__name__ for kind in (*_KNOWN, SingleAgentEnv)} - {"throwdown"})
        if seen is None or not np.array_equal(seen, [each["observation"] for each in env.env_method("observe")]):
            yield from unknown


def _changes(layers: list[Any], seen: Any) -> Iterator[str]:
    """The wrappers, other than VecNormalize, that change observations or may do so, each with its verb."""
    core = layers[-1] if layers else None
    for layer in layers:
        name = type(layer).__name__
        if isinstance(layer, vec_env.VecFrameStack):
            if layer.stacked_obs.n_stack > 1:
                yield f"{name} changes"
        elif isinstance(layer, vec_env.SubprocVecEnv):
            yield from (f"{each}, in a worker, may change" for each in _unknown_in_workers(layer, seen))
        elif isinstance(layer, VecEnvWrapper | gymnasium.Wrapper) and type(layer) not in _KNOWN:
            try:
                if isinstance(core, LearnerVecEnv | SingleAgentEnv) and _changes_in_a_trial(layer, core):
                    yield f"{name} changes"
            except Exception as error:
                yield f"{name}, which cannot be tried ({error!r}), may change"


def _changes_in_a_trial(wrapper: Any, core: Any) -> bool:
    """Plays a copy of the wrapper on a new environment, since its class does not tell what it changes."""
    is_vector, game = isinstance(wrapper, VecEnvWrapper), core._learner.game.name
    inner = wrapper.venv if is_vector else wrapper.env
    bare: Any = make_sb3_env(game, wrapper.num_envs, seed=0) if is_vector else SingleAgentEnv(game)
    copy = object.__new__(type(wrapper))  # deepcopy fails on a VecEnvWrapper, and on its `class_attributes`.
    shared = vars(wrapper).get("class_attributes")
    vars(copy).update(deepcopy(vars(wrapper), {id(wrapper): copy, id(inner): bare, id(core): bare, id(shared): shared}))
    env: Any = copy if is_vector else DummyVecEnv([lambda: copy])
    env.seed(0)
    observations = env.reset()
    for _ in range(_TRIAL_STEPS):
        if not np.array_equal(observations, bare._learner.observations()):
            return True
        observations = env.step(bare._learner.action_masks().argmax(1))[0]
    return False
