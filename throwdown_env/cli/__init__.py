"""This package is the program `throwdown`.

A command's docstring is its help text. Slow imports stand inside the commands, after the check of the names of the
game and the agents, so that `--help` and a misspelt name are answered at once.
"""

import atexit
import gc
import sys

import typer

from throwdown_env.cli import advise, benchmark, listing, measure, play, train
from throwdown_env.cli.terminal import EXIT_INTERRUPTED, EXIT_MISTAKE
from throwdown_env.errors import ThrowdownError
from throwdown_env.support.display import printable
from throwdown_env.version import __version__

app = typer.Typer(
    help="Train agents for the pairing, match-up, sealed and Memory games, measure them against perfect play, "
    "or play yourself.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"throwdown-env {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    pass  # Typer needs a function to declare the program's own options on.


app.command("list")(listing.list_command)
app.command("train")(train.train_command)
app.command("compare")(train.compare_command)
app.command("benchmark")(benchmark.benchmark_command)
app.command("evaluate")(measure.evaluate_command)
app.command("tournament")(measure.tournament_command)
app.command("analyze")(measure.analyze_command)
app.command("solve")(measure.solve_command)
app.command("exploit")(measure.exploit_command)
app.command("advise")(advise.advise_command)
app.command("play")(play.play_command)
app.command("watch")(play.watch_command)
app.command("replay")(play.replay_command)


def main() -> None:
    """Run the program. A user's mistake ends it with a message, and not with a traceback."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A terminal without Unicode gets a ?, not a traceback.
            stream.reconfigure(errors="replace")
    atexit.register(gc.freeze)  # Python's last search for garbage would take a tenth of a short command's time.
    try:
        app(prog_name="throwdown")
    except (ThrowdownError, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(EXIT_MISTAKE)
    except KeyboardInterrupt:  # Typer handles Ctrl-C only once it has built the commands.
        sys.exit(EXIT_INTERRUPTED)
