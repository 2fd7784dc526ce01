"""This module writes commands that a user can paste into this system's shell."""

import re
import shlex
import subprocess
import sys

_PLAIN_ON_WINDOWS = re.compile(r"[\w+=:./\\-]+")


def shell_words(*words: object) -> str:
    """Join the words of a command, and quote those that the shell would split or act on."""
    texts = [str(word) for word in words]
    if sys.platform == "win32":
        return " ".join(map(_quoted_for_windows, texts))
    return shlex.join(texts)


def _quoted_for_windows(word: str) -> str:
    """Quote a word for cmd.exe, which takes a single quote for a letter."""
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # `list2cmdline` quotes only a word with a space, but `&` and its like need quotes too.
    with_a_space = subprocess.list2cmdline([" " + word])
    return with_a_space.replace(" ", "", 1)
