"""Writing a result's report into a folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from throwdown_env.errors import InputError, InputTypeError, require_extra
from throwdown_env.evaluation import analysis_report, tournament_report
from throwdown_env.evaluation.analyze import Analysis
from throwdown_env.evaluation.tournament import Tournament
from throwdown_env.support.files import require_writable_folder, user_path, write_atomically

_REPORTS: dict[type, ModuleType] = {Tournament: tournament_report, Analysis: analysis_report}


def _taken(path: Path) -> InputError:
    return InputError(f"{path} already exists: choose another folder")


def require_free(folder: Path, names: Sequence[str]) -> None:
    require_writable_folder(folder)
    for name in names:
        if (folder / name).exists():
            raise _taken(folder / name)


def require_writable(folder: Path, kind: type = Tournament) -> None:
    """Refuse before the games are played, not after."""
    require_extra("render", f"The {kind.__name__.lower()} report", _REPORTS[kind].NEEDS)
    require_free(folder, _REPORTS[kind].FILES)


def write_new_files(folder: Path, names: Sequence[str], contents: Sequence[str | bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in zip(names, contents, strict=True):
        try:
            write_atomically(folder / name, content, replace=False)
        except FileExistsError:  # Another report got here first.
            raise _taken(folder / name) from None


def write_report(result: Tournament | Analysis, folder: str | os.PathLike[str]) -> Path:
    """Write a self-contained `report.html`, and the figures beside it.

    Those are `ranking.csv`, `matches.csv` and `tournament.json`, or else `analysis.json`.

    Args:
        result: What `tournament` or `analyze` returned.
        folder: It is made if need be. A leading `~` is expanded.

    Returns:
        The path of `report.html`.

    Raises:
        InputError: The folder cannot be written to, or holds one of these files. Nothing is overwritten.
    """
    kind = next((kind for kind in _REPORTS if isinstance(result, kind)), None)
    if kind is None:
        raise InputTypeError(f"a report is of what tournament or analyze returns, not of a {type(result).__name__}")
    folder, report = user_path(folder), _REPORTS[kind]
    require_writable(folder, kind)
    write_new_files(folder, report.FILES, report.contents(result))
    return folder / "report.html"
