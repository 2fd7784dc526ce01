"""Where no exact answer can be had, none is given."""

import itertools
import random

import numpy as np
import pytest

import throwdown_env as td
from tests.own_agents import last
from throwdown_env.support.progress import listening

TINY = "pairing:n_pieces=2,deck_size=3"
TASKS = {
    "solve": td.solve,
    "exploit": lambda game: td.exploit(game, "random"),
    "optimal": lambda game: td.make_agent("optimal", game),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "game",
    [
        "pairing-large",
        "pairing:n_pieces=30",
        "pairing:n_pieces=64,deck_size=256",
        "pairing-hidden:n_pieces=64,deck_size=256,shuffle=true",
        "memory:n_players=3",
        "memory:n_rows=32,n_cols=32,colors=40,n_players=64",
    ],
)
def test_a_game_past_the_solvers_is_refused_before_any_work(game, task):
    with (
        listening(lambda *_: pytest.fail("work began")),
        pytest.raises(ValueError, match=r"about \d\.\de\+\d+ positions.*the limit is \d"),
    ):
        TASKS[task](game)


def test_a_solo_game_has_no_reply():
    with pytest.raises(ValueError, match="no opponent"):
        td.exploit("memory-solo", "greedy")


@pytest.mark.parametrize("game", [TINY, "pairing-hidden:n_pieces=3,deck_size=4", "pairing:n_pieces=2"])
def test_a_picker_that_changes_its_mind_is_refused(game):
    rng, calls = random.Random(0), itertools.count()

    def tossing(active, revealed, type="pair", exclude=None):
        return rng.randrange(2) if type == "pair" else td.picker_first(active, revealed, type, exclude)

    def alternating(active, revealed, type="pair", exclude=None):
        return next(calls) % 2 if type == "pair" else td.picker_first(active, revealed, type, exclude)

    for picker in (tossing, alternating):
        with pytest.raises(ValueError, match=f"{picker.__name__} is not deterministic"):
            td.exploit(game, picker)


@pytest.mark.parametrize("game", [TINY, "pairing-hidden:n_pieces=2,deck_size=3"])
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda masks: masks * np.nan, "NaN"),
        (lambda masks: masks[:, 1:], "shape"),
        (lambda masks: np.full(masks.shape, 1 / masks.shape[1]), "masked action"),
    ],
)
def test_bad_probabilities_name_the_agent(game, answer, cause):
    class Faulty:
        def probabilities(self, observations, masks):
            return answer(masks)

    for measure in (td.exploit, td.evaluate):
        with pytest.raises(ValueError, match=f"Faulty.*{cause}"):
            measure(game, Faulty())


@pytest.mark.parametrize("game", ["pairing", "pairing-hidden:n_pieces=3,deck_size=4", "memory"])
def test_long_work_tells_of_its_progress(game):
    shares = []
    with listening(lambda task, share: shares.append(share)):
        td.exploit(game, "greedy" if game == "memory" else last)
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)
