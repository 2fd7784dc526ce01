"""A recipe refuses a wrong setting for its true reason."""

import pytest

from throwdown_env.core.recipe import Recipe
from throwdown_env.errors import InputError


@pytest.mark.parametrize(
    ("settings", "reason"), [({"value_weight": 1e31}, r"at most 1e\+30"), ({"colour": 1}, "no setting colour")]
)
def test_a_refusal_gives_its_reason(settings, reason):
    with pytest.raises(InputError, match=reason):
        Recipe("plain", 1000).changed(settings)
