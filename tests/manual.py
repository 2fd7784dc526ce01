"""Running the manual's examples."""

import re
import shlex
import shutil
from pathlib import Path

from tests.cli.running import text_of

ROOT = Path(__file__).parents[1]


def examples_of(page, section=None):
    """The language and the code of each block of a page, or of one of its sections."""
    text = (ROOT / page).read_text(encoding="utf-8")
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL)


def run_examples(examples, folder, monkeypatch):
    """In order and in one folder, as a reader would. Returns how many ran.

    Training is cut to one rollout, and a person leaves at once. The window has tests of its own.
    """
    shutil.copytree(ROOT / "agents", folder / "agents")
    monkeypatch.chdir(folder)
    names, n_run = {"__name__": "__main__"}, 0
    for language, code in examples:
        if language == "python":
            exec(code, names)
            n_run += 1
            continue
        for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
            if program == "throwdown" and "--window" not in arguments:
                assert text_of(*arguments, *["--steps", 1] * (arguments[0] == "train"))
                n_run += 1
    return n_run
