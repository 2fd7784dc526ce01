"""`make` refuses a Python that is too old, before it installs anything."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(not shutil.which("make") or os.name == "nt", reason="it needs make and a POSIX shell")


def write_old_python(path):
    """Write a program that runs `-c CODE` as Python 3.9 would answer it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "import sys; sys.version_info = (3, 9); $2"\n')
    path.chmod(0o755)


def make_demo(venv, python):
    command = ["make", "demo", f"VENV={venv}", f"PYTHON={python}"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def test_an_old_python_makes_no_venv(tmp_path):
    write_old_python(tmp_path / "python")
    done = make_demo(tmp_path / "venv", tmp_path / "python")
    assert done.returncode != 0
    assert "make demo PYTHON=" in done.stderr
    assert not (tmp_path / "venv").exists()


def test_the_venv_of_an_old_python_is_refused_even_with_a_new_one(tmp_path):
    write_old_python(tmp_path / "venv/bin/python")
    done = make_demo(tmp_path / "venv", sys.executable)
    assert done.returncode != 0
    assert f"Delete {tmp_path / 'venv'}" in done.stderr
