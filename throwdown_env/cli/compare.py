"""`throwdown compare`."""

from pathlib import Path
from typing import Annotated

import typer

from throwdown_env.cli.terminal import AsJson, expanded, print_result, say

Runs = Annotated[list[str], typer.Argument(metavar="RUN...", help="A run's folder, or a folder that holds runs.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", callback=expanded, help="Write the curves, CSV, JSON and an HTML report here."),
]


def command(runs: Runs, out: Out = None, as_json: AsJson = False) -> None:
    """Compare training runs, with intervals over seeds."""
    from throwdown_env.experiments.comparison import compare

    print_result(compare(runs, out), as_json)
    if out and not as_json:
        say(f"Report: {out / 'report.html'}")
