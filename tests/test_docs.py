"""The manual's examples run, and its tables and links are true."""

import re
from pathlib import Path

import pytest

from throwdown_env.games.presets import resolve_game

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("agents/*.md"))]
# The examples of this page need other environments, and the scripts in train/ cover them.
RUNNABLE = [page for page in PAGES if page.name != "pipelines.md"]
EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in RUNNABLE
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[name], {"__name__": "example"})


@pytest.mark.parametrize("kind", ["pairing", "memory"])
def test_the_index_table_is_the_layout(kind):
    text = (ROOT / f"docs/{kind}.md").read_text(encoding="utf-8")
    table = re.findall(r"^\| `(\w+)` \| \(.*?\) \| (\d+)–(\d+) \|", text, re.MULTILINE)
    layout = resolve_game(kind, history=True).layout
    assert [(name, slice(int(first), int(last) + 1)) for name, first, last in table] == [
        (name, layout.span(name)) for name in layout.shapes
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
