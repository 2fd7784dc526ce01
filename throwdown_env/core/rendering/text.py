"""What the text frames of all games share."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from throwdown_env.core.rendering.scene import Notes, Scene, headline, standings

BEST = "bold reverse"
_MOST_SEATS_IN_ONE_COLUMN = 6
_WIDTH_OF_A_PIPE = 200
_LABEL_WIDTH = 10


def wrapped_row(label: str, entries: Sequence[Text], width: int) -> list[Text]:
    lines = [Text(label.ljust(_LABEL_WIDTH))]
    for entry in entries or [Text(" -")]:
        if lines[-1].cell_len > _LABEL_WIDTH and lines[-1].cell_len + entry.cell_len > width:
            lines.append(Text(" " * _LABEL_WIDTH))
        lines[-1].append(entry)
    return lines


def leaderboard(scene: Scene, notes: Notes, width: int) -> list[Text]:
    """An arrow marks the seat to move."""
    name_width = max(cell_len(notes.name(seat)) for seat in range(len(scene.points)))
    place_width, points_width = len(str(len(scene.points))), max(len(each.points) for each in standings(scene))
    entries = []
    for place, seat, points in standings(scene):
        name = notes.name(seat) + " " * (name_width - cell_len(notes.name(seat)))
        arrow, style = (">", "bold") if seat == scene.mover else (" ", "")
        entries.append(Text(f"{arrow} {place:>{place_width}}. {name}  {points:>{points_width}}", style))
    in_a_line = 1 if len(entries) <= _MOST_SEATS_IN_ONE_COLUMN else max(1, (width + 3) // (entries[0].cell_len + 3))
    return [Text("   ").join(entries[start : start + in_a_line]) for start in range(0, len(entries), in_a_line)]


def framed(board: list[Text], scene: Scene, notes: Notes, width: int) -> Text:
    """The board, with the leaderboard, the notes and the headline under it."""
    lines = [*board, Text(), *leaderboard(scene, notes, width), Text(), *map(Text, notes.lines)]
    if not (scene.is_fleeting and notes.lines):  # Nobody is to move until those have been read.
        lines.append(Text(headline(scene, notes), "bold"))
    for line in lines:
        line.rstrip()
    return Text("\n").join(lines)


def frame_for(console: Console, scene: Scene, notes: Notes) -> Text:
    """No wider than the console, and in ASCII if it can show nothing else."""
    width = console.width if console.is_terminal else _WIDTH_OF_A_PIPE
    return scene.game.part("text").draw(scene, notes, width, is_plain=not console.encoding.startswith("utf"))


def as_string(text: Text, console: Console) -> str:
    """With colour codes only if the console is a terminal that wants them."""
    with console.capture() as captured:
        console.print(text, soft_wrap=True, end="")
    return captured.get()
