"""Results print as the command line shows them, and are tables in a notebook."""

import io
from contextlib import redirect_stdout

import pytest

import throwdown_env as td
from tests.cli.running import text_of

TINY = "pairing:n_pieces=3"


@pytest.mark.parametrize(
    ("command", "arguments"),
    [("evaluate", [TINY, "max"]), ("tournament", [TINY]), ("exploit", [TINY, "max"]), ("solve", ["memory-solo"])],
)
def test_print_gives_the_commands_text(command, arguments):
    assert f"{getattr(td, command)(*arguments)}\n" == text_of(command, *arguments)


def test_a_notebook_gets_tables_in_which_names_stay_text():
    result = td.tournament(TINY, {"<b>mine</b>": "thrifty", "max": "max"}, games=10)
    page = result._repr_html_()
    assert page.count("<table>") == 2
    assert "<td>&lt;b&gt;mine&lt;/b&gt;</td>" in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    "make",
    [
        lambda: td.evaluate(TINY, "max", games=10),
        lambda: td.tournament(TINY, {"Łukasz": "max", "first": "first"}, games=10),
        lambda: td.analyze("memory:n_rows=2", "random", games=10),
        lambda: td.analyze(TINY, "random", games=10),
        lambda: td.analyze("matchup:n_pieces=3", "random", games=10),
        lambda: td.exploit(TINY, "max"),
        lambda: td.solve("memory-solo"),
    ],
)
def test_a_result_prints_where_the_output_is_cp1252(make):
    result, output = make(), io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\n", write_through=True)
    with redirect_stdout(output):
        print(result)
    assert output.buffer.getvalue().decode("cp1252") == str(result).replace("Ł", "\\u0141") + "\n"
