"""Lay the site out as the repository is, so that one relative link works both there and on GitHub.

The site holds the README, docs/, and every file that these link to. A linked text file gets a page, and a notebook is
run so that its page shows today's results.
"""

import posixpath
import re
from pathlib import Path

import nbformat
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
_LINK = re.compile(r"\[(?P<label>[^\]]*)\]\((?!\w+:)(?P<target>[^)#]+)(?P<anchor>[^)]*)\)")
_AS_THEY_ARE = (".md", ".png", ".gif", ".css")


def _linked(page: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), target))


def _notebook_page(path: Path) -> str:
    parts = []
    for cell in NotebookClient(nbformat.read(path, as_version=4)).execute().cells:
        parts.append(cell.source if cell.cell_type == "markdown" else f"```python\n{cell.source}\n```")
        for output in cell.get("outputs", []):
            shown = output.get("data", {"text/plain": output.get("text")})
            if "text/html" in shown:
                parts.append(f'<div class="output">{shown["text/html"]}</div>')
            elif output.get("name") != "stderr":
                plain = re.sub(r"\x1b\[[\d;]*m", "", shown["text/plain"].rstrip())
                parts.append(f"```{{.text .output .no-copy}}\n{plain}\n```")
    return "\n\n".join([*parts, f'<a href="{path.name}" download>Download this notebook</a>'])


def on_files(files: Files, config: MkDocsConfig) -> Files:
    own = [file for file in files if file.src_dir == config.docs_dir]
    for file in own:
        files.remove(file)
    waiting = ["README.md", *(f"docs/{file.src_uri}" for file in own if file.src_uri.endswith(_AS_THEY_ARE))]
    added = set()
    while waiting:
        name = waiting.pop()
        path = ROOT / name
        if name in added or not path.is_file():
            continue
        added.add(name)
        file = File(name, str(ROOT), config.site_dir, config.use_directory_urls)
        if path.suffix == ".ipynb":
            files.append(file)
            file = File.generated(config, f"{name}.md", content=_notebook_page(path))
        elif path.suffix not in _AS_THEY_ARE:
            text = f"# `{name}`\n\n````{path.suffix[1:]}\n{path.read_text(encoding='utf-8')}````"
            file = File.generated(config, f"{name}.md", content=text, inclusion=InclusionLevel.NOT_IN_NAV)
        elif "/" in name and not name.startswith("docs/"):
            file.inclusion = InclusionLevel.NOT_IN_NAV
        files.append(file)
        if path.suffix in (".md", ".ipynb"):
            waiting += [_linked(name, link["target"]) for link in _LINK.finditer(file.content_string)]
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    def relink(link: re.Match[str]) -> str:
        name = _linked(page.file.src_uri, link["target"])
        if files.get_file_from_path(f"{name}.md"):
            return f"[{link['label']}]({link['target']}.md)"
        return link["label"] if (ROOT / name).is_dir() else link[0]  # A folder has no page.

    return _LINK.sub(relink, markdown)
