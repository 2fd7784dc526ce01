"""Run each example that the manual shows with its output, and store what it prints."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import machine

ROOT = Path(__file__).parents[1]
_SHOWN = re.compile(r"```(python|sh)\n((?:(?!```).)*)```\s*<!--figure (output_\w+)-->", re.DOTALL)
_PARAGRAPHS = {"output_analyze": 2, "output_advise": 3}  # of those that are cut short


def examples() -> dict[str, tuple[str, str]]:
    """By figure: the language and the code of the block before it."""
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    return {name: (language, code) for language, code, name in _SHOWN.findall(text)}


def output_of(name: str, language: str, code: str) -> str:
    arguments = ["-c", code] if language == "python" else ["-m", "throwdown_env", *shlex.split(code, comments=True)[1:]]
    with tempfile.TemporaryDirectory() as folder:
        for each in ("agents", "docs"):
            shutil.copytree(ROOT / each, Path(folder, each))
        variables = os.environ | {"COLUMNS": "100", "PYTHONPATH": str(ROOT)}
        printed = subprocess.check_output(
            [sys.executable, *arguments], cwd=folder, env=variables, stdin=subprocess.DEVNULL, encoding="utf-8"
        )
    paragraphs = "\n".join(line.rstrip() for line in printed.splitlines()).strip("\n").split("\n\n")
    return "\n\n".join([*paragraphs[: _PARAGRAPHS[name]], "…"] if name in _PARAGRAPHS else paragraphs)


def main() -> None:
    stored = {name: {"code": each[1], "output": output_of(name, *each)} for name, each in examples().items()}
    machine.save(machine.RESULTS / "outputs.json", {"machine": machine.describe(), "examples": stored})


if __name__ == "__main__":
    main()
