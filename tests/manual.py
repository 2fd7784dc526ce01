"""Running the manual's examples."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.cli.running import text_of

ROOT = Path(__file__).parents[1]


def examples_of(page, section=None, languages="python|sh"):
    """The language and the code of each block of a page, or of one of its sections."""
    text = (ROOT / page).read_text(encoding="utf-8")
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(rf"```({languages})\n(.*?)```", text, re.DOTALL)


def cells_of(notebook, kind):
    cells = json.loads((ROOT / notebook).read_text(encoding="utf-8"))["cells"]
    return [cell | {"source": "".join(cell["source"])} for cell in cells if cell["cell_type"] == kind]


def _run_alone(code, script):
    """In a fresh interpreter, where nothing that a test or an earlier example imported can hide a missing line."""
    script.write_text(code, encoding="utf-8")
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, script], env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    assert done.returncode == 0, f"{code}\n{done.stderr.decode(errors='replace')[-3000:]}"


def run_examples(examples, folder, monkeypatch):
    """In order and in one folder, as a reader would. Returns how many ran.

    Training is cut to one rollout, and a person leaves at once. The window has tests of its own.
    """
    shutil.copytree(ROOT / "agents", folder / "agents")
    shutil.copytree(ROOT / "docs", folder / "docs")
    monkeypatch.chdir(folder)
    n_run = 0
    for language, code in examples:
        if language == "python":
            _run_alone(code, folder / f"example_{n_run}.py")
            n_run += 1
            continue
        for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
            if program == "throwdown" and "--window" not in arguments:
                assert text_of(*arguments, *["--steps", 1] * (arguments[0] == "train"))
                n_run += 1
    return n_run
