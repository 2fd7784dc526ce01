"""Printed commands can be pasted into the system's shell."""

import json
import subprocess
import sys

import pytest

from throwdown_env.support.shell import shell_words

WORDS = ["plain", "my runs", "R&D", "it's", "a^b(c)", "memory:n_rows=2,n_cols=3", "Sheet 1!B2:F6", "ends in\\", ""]


def test_the_shell_hands_on_each_word_as_it_was():
    command = shell_words(sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))", *WORDS)
    assert json.loads(subprocess.check_output(command, shell=True)) == WORDS


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\runs\a", r"C:\runs\a"),
        (r"C:\my runs", r'"C:\my runs"'),
        ("R&D", '"R&D"'),
        ("my runs\\", r'"my runs\\"'),
    ],
)
def test_windows_gets_double_quotes_where_it_needs_any(word, quoted, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        command = shell_words("--out", word)
    assert command == f"--out {quoted}"
