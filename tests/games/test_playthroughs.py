"""A seed's deals and observations are fixed for good: a change to them is a new env version."""

import pytest

from tests.playthrough import GAMES, path_of, record


@pytest.mark.parametrize("name", GAMES)
def test_the_recorded_playthrough_repeats(name):
    assert record(GAMES[name]).splitlines() == path_of(name).read_text().splitlines()
