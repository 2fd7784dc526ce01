import pytest

from tests.manual import examples_of


@pytest.mark.parametrize(
    "code", [code for _, code in examples_of("docs/pipelines.md", "PettingZoo")], ids=["wrapped", "parallel"]
)
def test_each_example_runs_alone(code, capsys):
    exec(code, {})
    assert "player_1" in capsys.readouterr().out
