"""The match-up game as text. A pairing is in square brackets, and paired members' other chances are dots."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from throwdown_env.core.rendering.scene import Notes
from throwdown_env.core.rendering.text import BEST, framed, wrapped_row
from throwdown_env.games.matchup.rendering.scene import MatchupScene, Member, percent
from throwdown_env.games.matchup.state import PAIRED, UNREVEALED

_SEAT_STYLES = ("bold cyan", "bold yellow")
_LONGEST_TITLE = 24


def _style(member: Member) -> str:
    return "dim" if member.status == PAIRED else _SEAT_STYLES[member.seat]


def _title(member: Member) -> str:
    return (
        member.title
        if cell_len(member.title) <= _LONGEST_TITLE
        else set_cell_size(member.title, _LONGEST_TITLE - 2) + ".."
    )


def _entry(member: Member, notes: Notes) -> Text:
    text = Text(f">{_title(member)}<", BEST) if member.action in notes.best else Text(f" {_title(member)} ")
    text.stylize(_style(member))
    probability = notes.probability_text(member.action)
    return text.append(f"[{probability}] ") if probability else text


def _table(scene: MatchupScene, width: int) -> list[Text]:
    cell = 2 + max(len(percent(chance)) for row in scene.chances for chance in row)
    cell = max(cell, 4) + (len(scene.rows) <= 12)
    first = max(4, min(max(cell_len(_title(each)) for each in scene.rows) + 1, width - cell * len(scene.rows)))
    lines = [Text.assemble(" " * first, *((f"{each.label} ".rjust(cell), _style(each)) for each in scene.columns))]
    for member, chances in zip(scene.rows, scene.chances, strict=True):
        lines.append(Text.assemble((set_cell_size(_title(member), first), _style(member))))
        for other, chance in zip(scene.columns, chances, strict=True):
            if (member.number, other.number) in scene.pairings:
                lines[-1].append(f"[{percent(chance)}]".rjust(cell), "bold")
            else:
                is_out = PAIRED in (member.status, other.status)
                lines[-1].append(f"{'.' if is_out else percent(chance)} ".rjust(cell), "dim" * is_out)
    return lines


def draw(scene: MatchupScene, notes: Notes, width: int, is_plain: bool) -> Text:
    def row(name: str, members: Sequence[Member]) -> list[Text]:
        return wrapped_row(name, [_entry(member, notes) for member in members], width)

    lines = [Text(f"Chances of player_{scene.rows[0].seat} (rows), in %", "dim"), *_table(scene, width), Text()]
    for seat in range(2):
        lines += row(f"player_{seat}", [each for each in scene.having(UNREVEALED) if each.seat == seat])
    lines += [*row("active", [scene.active] if scene.active else []), *row("offer", scene.offer)]
    return framed(lines, scene, notes, width)
