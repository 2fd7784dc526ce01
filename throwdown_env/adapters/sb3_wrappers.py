"""What the wrappers of a Stable-Baselines3 model's environment did to its observations."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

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
)
_TRIAL_STEPS = 8
_AS_FUNCTION = (
    "pass as_policy a function from the game's observations (N, D) to the model's, as preprocess=. "
    "What depends on earlier steps, as stacked frames do, needs a policy of your own with initial_state and step"
)


def preprocessing(model: Any, given: Any) -> Any:
    """The function from the game's observations to the model's, or `None`. Refuses where that is not known."""
    if not (given is None or isinstance(given, VecNormalize)):
        return given
    layers = list(_layers(model.env))
    for name in _changing_wrappers(layers):
        raise InputError(f"{name} changes this model's observations: {_AS_FUNCTION}")
    found = [each for each in reversed(layers) if isinstance(each, VecNormalize)]
    normalizers = [each for each in (found if given is None else [given]) if each.norm_obs]
    if given is None and _lacks_statistics(model, found):
        raise InputError(
            "this model seems to have been trained on changed observations. Pass as_policy its saved statistics, as "
            "preprocess=VecNormalize.load(path, env), or preprocess=lambda x: x if nothing changed them. "
            f"For another wrapper, {_AS_FUNCTION}"
        )
    if normalizers and not _looks_unchanged(vars(normalizers[0]).get("old_obs", 0)):
        raise InputError(f"a wrapper inside VecNormalize changes this model's observations: {_AS_FUNCTION}")
    # Not the wrapper itself: it holds the environment, and cannot be pickled twice.
    statistics = [(each.obs_rms, each.epsilon, each.clip_obs) for each in normalizers]
    return partial(_normalized, statistics) if statistics else None


def _normalized(statistics: list[tuple[Any, float, float]], observations: np.ndarray) -> np.ndarray:
    for moments, epsilon, clip in statistics:
        if observations.shape[1:] == moments.mean.shape:  # Otherwise the policy raises a clearer error.
            observations = np.clip((observations - moments.mean) / np.sqrt(moments.var + epsilon), -clip, clip)
    return observations


def _looks_unchanged(observations: Any) -> bool:
    """A game's own observations lie from 0 to 1. Other values show that a wrapper changed them."""
    if isinstance(observations, dict):
        return False
    values = np.asarray(observations)
    is_fraction = (values > 0) & (values < 1)
    # Only the table of `matchup` has fractions: less than half of its entries, at the start.
    return bool(((values >= 0) & (values <= 1)).all()) and not is_fraction[..., values.shape[-1] // 2 :].any()


def _lacks_statistics(model: Any, found: list[Any]) -> bool:
    """Judged by the last observations, which a saved model keeps. `load` with an environment clears `_last_obs`."""
    last, original = model._last_obs, model._last_original_obs
    if active := [each for each in found if each.norm_obs]:
        is_new = any(each.obs_rms.count < each.num_envs + 1 for each in active)
        return is_new and last is None and model.num_timesteps > 0
    if last is not None or original is None:
        return last is not None and not _looks_unchanged(last)
    # Only VecNormalize makes an on-policy model keep the original observation.
    return not _looks_unchanged(original) or not (found or hasattr(model, "replay_buffer"))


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


def _changing_wrappers(layers: list[Any]) -> Iterator[str]:
    """The names of the wrappers, other than VecNormalize, that change observations."""
    core = layers[-1] if layers else None
    for layer in layers:
        name = type(layer).__name__
        if isinstance(layer, vec_env.VecFrameStack):
            if layer.stacked_obs.n_stack > 1:
                yield name
        elif isinstance(layer, vec_env.SubprocVecEnv):
            with suppress(OSError, EOFError):  # Its workers have ended.
                kinds = gymnasium.ObservationWrapper, wrappers.FrameStackObservation
                if not layer.closed and not any(layer.env_is_wrapped(wrappers.FlattenObservation)):
                    yield from (kind.__name__ for kind in kinds if any(layer.env_is_wrapped(kind)))
        elif isinstance(layer, VecEnvWrapper | gymnasium.Wrapper) and type(layer) not in _KNOWN:
            try:
                if isinstance(core, LearnerVecEnv | SingleAgentEnv) and _changes_in_a_trial(layer, core):
                    yield name
            except Exception as error:
                warnings.warn(f"as_policy assumes that {name} changes no observation: {error!r}", stacklevel=4)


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
