"""The manual's examples run, and its tables and links are true."""

import re
import shlex
import shutil
from dataclasses import replace

import pytest

import throwdown_env as td
from tests.cli.running import json_of
from tests.manual import ROOT, cells_of, examples_of, run_examples
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.spec import GameSpec
from throwdown_env.experiments.suites import SUITES

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = sorted({*MANUAL, *ROOT.glob("*.md"), *ROOT.glob("agents/*.md")})
WITH_EXAMPLES = [page for page in MANUAL if examples_of(page) and page.name != "jax.md"]
WITH_LONG_EXAMPLES = [page for page in MANUAL if examples_of(page, languages="console")]
NOTEBOOK = "docs/quickstart.ipynb"
# These sections need a library that only tests/pipelines has.
NEED_ANOTHER_VENV = {
    "pipelines.md": ("RLlib", "TorchRL", "Tianshou", "OpenSpiel"),
    "language-models.md": ("TextArena",),
}


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    left_out = [example for section in NEED_ANOTHER_VENV.get(page.name, ()) for example in examples_of(page, section)]
    examples = [example for example in examples_of(page) if example not in left_out]
    assert run_examples(examples, tmp_path, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_LONG_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_that_benchmark_a_copied_script_run(page, tmp_path, monkeypatch):
    """They take minutes, so each budget is cut to one batch of the script."""
    budgets = {"equilibrium": 10_000, "mixing": 16_000, "memory": 6144}
    short = [
        suite._replace(tasks=tuple(replace(task, budget=budgets[suite.name]) for task in suite.tasks))
        for suite in SUITES
    ]
    monkeypatch.setattr("throwdown_env.experiments.suites.SUITES", short)
    shutil.copytree(ROOT / "train", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    lines = [line for _, code in examples_of(page, languages="console") for line in code.splitlines()]
    for program, *arguments in map(shlex.split, lines):
        if program == "cp":
            shutil.copy(ROOT / arguments[0], arguments[1])
        elif arguments[0] == "analyze":
            assert json_of(*arguments)["regret"] > 0
        else:
            own = [entry for entry in json_of(*arguments)["tasks"][0]["entries"] if not entry["baseline"]]
            assert len(own) == (2 if "--runs" in arguments else 1)
            assert all(entry["name"] in ("mine", "second") and entry["mean"] > 0 for entry in own)


@pytest.mark.slow
def test_the_notebook_runs_and_stores_no_results(tmp_path, monkeypatch):
    cells = cells_of(NOTEBOOK, "code")
    assert cells
    assert not any(cell["outputs"] for cell in cells)
    assert run_examples([("python", "\n".join(cell["source"] for cell in cells))], tmp_path, monkeypatch)


def test_the_api_reference_has_every_public_name():
    text = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*.md"))
    documented = set(re.findall(r"^::: throwdown_env\.(\S+)", text, re.MULTILINE))
    adapters = {
        f"adapters.{path.stem}"
        for path in ROOT.glob("throwdown_env/adapters/*.py")
        if "\n__all__ = " in path.read_text(encoding="utf-8")
    }
    assert adapters
    assert {*td.__all__, "LearnerVecEnv", "MaskableRecurrentPPO", *adapters} - documented == {
        "__version__",
        "adapters",
        "errors",
    }


def test_the_guide_for_contributors_has_every_chore_and_part():
    guide, makefile = ((ROOT / name).read_text(encoding="utf-8") for name in ("CONTRIBUTING.md", "Makefile"))
    assert set(re.findall(r"`make ([\w-]+)`", guide)) == set(re.findall(r"^\.PHONY:(.*)", makefile, re.M)[0].split())
    parts = {name for name, each in vars(GameSpec).items() if callable(each) and name[0] != "_"} - {"has", "require"}
    assert {name for name in parts if f"`{name}`" not in guide} == set()
    assert guide.split("```python\n")[1].split("```")[0] in (ROOT / "tests/toy_game/__init__.py").read_text()


def test_an_example_cannot_lean_on_an_earlier_import(tmp_path, monkeypatch):
    make = 'import gymnasium\ngymnasium.spec("throwdown/Memory-v0")'
    with pytest.raises(AssertionError, match="NamespaceNotFound"):
        run_examples([("python", f"import throwdown_env\n{make}"), ("python", make)], tmp_path, monkeypatch)


@pytest.mark.parametrize("kind", ["pairing", "memory", "matchup", "sealed"])
def test_the_index_table_is_the_layout(kind):
    text = (ROOT / f"docs/{kind}.md").read_text(encoding="utf-8")
    table = re.findall(r"^\| `(\w+)` \| \(.*?\) \| (\d+)–(\d+) \|", text, re.MULTILINE)
    layout = list(resolve_game(kind).views.values())[-1].layout
    assert [(name, slice(int(first), int(last) + 1)) for name, first, last in table] == [
        (name, layout.span(name)) for name in layout.shapes
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for target, heading in re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)', text):
        path = page.parent / target if target else page
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_changelog_and_the_citation_name_this_version():
    assert (
        re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.MULTILINE)[1] == td.__version__
    )
    assert f"\nversion: {td.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
