"""An analysis as JSON and one self-contained HTML page."""

import io
import json
from dataclasses import asdict
from html import escape

from throwdown_env.core.registry import spec_of
from throwdown_env.evaluation.analyze import Analysis, Position
from throwdown_env.evaluation.page import image, page, paragraphs

FORMAT_VERSION = 1
FILES = ("analysis.json", "report.html")
NEEDS = "PIL"
_STYLE = """.positions { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); gap: 1rem; }
figure { margin: 0; }
figcaption { font-size: .9rem; }
"""


def _figure(position: Position) -> str:
    scene, notes = position._drawing()
    spec_of(scene.game).paint(scene, notes).image.save(png := io.BytesIO(), "png")
    caption = f"<b>{position._cost()}.</b> {escape(position._advice())}"
    return f"<figure>{image(png.getvalue(), position.frame)}<figcaption>{caption}</figcaption></figure>"


def _page(result: Analysis) -> str:
    method = (
        f"{result.games:,} games, seed {result.seed}. A decision's regret is the best action value minus the agent's "
        "expected action value, and a game's is the sum over the agent's decisions."
    )
    parts = [paragraphs([*result._summary(), method])]
    if result.regret:
        parts += ["<h2>Where it loses</h2>", result._kinds_table().html()]
    if result.worst:
        legend = "Each shows all that the agent had been shown, with its probabilities. The best moves are outlined."
        parts += ["<h2>The costliest positions</h2>", paragraphs([legend])]
    for kind in result.by_kind:
        if figures := [_figure(position) for position in result.worst if position.kind == kind]:
            parts += [f"<h3>{escape(kind.capitalize())}</h3>", '<div class="positions">', *figures, "</div>"]
    return page(f"Analysis: {result._title()}", "\n".join(parts), _STYLE)


def contents(result: Analysis) -> list[str]:
    return [json.dumps({"format_version": FORMAT_VERSION, **asdict(result)}, indent=2) + "\n", _page(result)]
