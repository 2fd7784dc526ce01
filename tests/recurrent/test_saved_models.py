"""The zip files of MaskableRecurrentPPO."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.save_util import load_from_zip_file

import throwdown_env as td
from throwdown_env.adapters.sb3 import as_policy

FORMATS = Path(__file__).parents[1] / "data" / "formats"
RECORDED = json.loads((FORMATS / "recurrent-ppo.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", RECORDED)
def test_a_stored_model_plays_as_it_did_and_learns_on(name):
    env = td.make_sb3_env(RECORDED[name]["game"], 4, seed=0)
    env.reset()
    # These files hold their clip range as bytecode of Python 3.11.
    replaced = None if sys.version_info[:2] == (3, 11) else {"clip_range": 0.2}
    model = td.MaskableRecurrentPPO.load(FORMATS / name, env, force_reset=False, custom_objects=replaced)
    policy = as_policy(model)
    state = policy.initial_state(1)
    for step in RECORDED[name]["steps"]:
        probabilities, state = policy.step(np.array([step["observation"]]), np.array([step["mask"]]), state)
        assert probabilities[0] == pytest.approx(step["probabilities"], abs=1e-5)
    before = model.policy.parameters_to_vector()
    after = model.learn(28, reset_num_timesteps=False).policy.parameters_to_vector()
    assert model.num_timesteps == 308
    assert np.isfinite(after).all()
    assert (after != before).any()


def test_the_hidden_state_is_saved_without_a_device_and_is_taken_up_again(tmp_path):
    env = td.make_sb3_env("memory-solo-no-recall", 2, seed=0)
    model = td.MaskableRecurrentPPO("BoardPolicy", env, n_steps=4, n_epochs=1, seed=0).learn(8)
    expected = model._last_state[0].cpu().numpy().copy()
    model.save(tmp_path / "model")
    assert [type(part) for part in load_from_zip_file(tmp_path / "model")[0]["_last_state"]] == [np.ndarray]
    loaded = td.MaskableRecurrentPPO.load(tmp_path / "model", env, force_reset=False)
    loaded.learn(8, reset_num_timesteps=False)
    assert expected.any()
    np.testing.assert_array_equal(loaded.rollout_buffer.first_states[0][0].cpu(), expected)
