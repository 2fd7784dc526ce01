from pathlib import Path

import pytest

from throwdown_env.core.registry import resolve_game
from throwdown_env.training.config import make_config

GAME = resolve_game("pairing")
OPPONENTS = ["max", "somewhere.py:picker"]


def test_a_run_folder_cannot_name_code_to_run():
    plan = make_config(GAME, opponent=OPPONENTS)
    with pytest.raises(ValueError, match="name each again with --opponent"):
        make_config(GAME, plan)
    make_config(GAME, plan, opponent=OPPONENTS)
    assert "--opponent max --opponent somewhere.py:picker" in plan.resume_command(Path("run"))


def test_nor_can_it_name_code_to_respond_to():
    plan = make_config(GAME, opponent=["Best_Response: best_response:somewhere.py:picker"])
    assert plan.opponents == ("best_response:best_response:somewhere.py:picker",)
    with pytest.raises(ValueError, match="name each again with --opponent"):
        make_config(GAME, plan)


def test_built_in_opponents_come_from_the_run():
    plan = make_config(GAME, opponent=["max"])
    make_config(GAME, plan)
    assert plan.resume_command(Path("run")) == "throwdown train pairing --out run --resume"
