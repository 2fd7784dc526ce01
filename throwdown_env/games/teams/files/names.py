"""This module reads the names of both teams' members: beside a table, above it, or in a list of pairings."""

from collections.abc import Sequence
from itertools import groupby, product

from throwdown_env.errors import InputError
from throwdown_env.games.teams.files.blocks import Block, are_players, range_flag
from throwdown_env.games.teams.files.sheets import Cell, Sheet, looks_like_a_rating
from throwdown_env.games.teams.members import Names, folded, label

Team = tuple[str, ...]


def names_of_table(block: Block) -> Names | None:
    """Return our names and theirs, if the sheet has any. A team without names gets its members' usual labels."""
    if block.names_column is None:
        names_above = _names_above(block)
        if names_above is not None:
            return names_above
        if block.header_row is None:
            return None
    ours = _our_team(block)
    return ours, _their_team(block, ours)


def _unnamed_team(seat: int, n_members: int) -> Team:
    return tuple(label(seat, member) for member in range(n_members))


def _our_team(block: Block) -> Team:
    if block.names_column is None:
        return _unnamed_team(0, len(block.rows))
    cells = [(row, block.names_column) for row in block.rows]
    players = [block.outer_name_of(row) for row in block.rows]
    return _read_team(block.sheet, cells, players)


def _their_team(block: Block, ours: Team) -> Team:
    header = block.header_row
    if header is None:
        return _unnamed_team(1, len(block.rows))
    columns = block.columns
    if _lacks_corner(block, header):
        columns = [column - 1 for column in columns]
    cells = [(header, column) for column in columns]
    players = [block.text(header - 1, column) for column in columns]
    if set(players) == set(ours):  # That line lists our team, and not their players.
        players = []
    return _read_team(block.sheet, cells, players)


def _lacks_corner(block: Block, header: int) -> bool:
    """Tell whether the header stands one cell too far left, since some programs write no cell for the corner."""
    row_lengths = block.sheet.row_lengths
    if not row_lengths:
        return False
    is_one_short = row_lengths[header] == row_lengths[block.rows[0]] - 1
    return is_one_short and block.name_of(header) != ""


def _read_team(sheet: Sheet, cells: Sequence[Cell], players: Sequence[str]) -> Team:
    """Read a team's names from these cells, and refuse empty and repeated ones.

    `players` are the outer names. If they are those of players, a member is called as in "Ann (Orks)".
    """
    has_players = are_players(players)
    cell_of_name: dict[str, Cell] = {}
    names = []
    for member, cell in enumerate(cells):
        name = sheet.cell(*cell)
        if not name:
            raise InputError(
                f"{sheet.place(*cell)} is empty, where a member's name belongs. If that is no member, leave it out "
                "with --range"
            )
        if has_players and players[member] != name:
            name = f"{players[member]} ({name})"
        earlier_cell = cell_of_name.get(folded(name))
        if earlier_cell is not None:
            raise InputError(
                f"{sheet.place(*earlier_cell)} and {sheet.place(*cell)} both name {name[:40]!r}. Tell the two apart"
            )
        cell_of_name[folded(name)] = cell
        names.append(name)
    return tuple(names)


def _lines_above(block: Block) -> list[list[str]]:
    """Return the filled cells' texts of each row above the block's ratings."""
    lines: list[list[str]] = [[] for _ in range(block.rows[0])]
    for (row, _), text in block.sheet.cells.items():
        if row < len(lines):
            lines[row].append(text)
    return lines


def _paragraphs(lines: list[list[str]]) -> list[Team]:
    """Group the lines between empty ones, and take each line as one name, whose commas the file has split it at."""
    paragraphs = []
    for is_filled, paragraph in groupby(lines, bool):
        if is_filled:
            paragraphs.append(tuple(", ".join(line) for line in paragraph))
    return paragraphs


def _names_above(block: Block) -> Names | None:
    """Read the names above a table that has none beside it, ours and then theirs.

    They may be a line for each team, a paragraph for each with a name in each line, or all 2n lines that are filled.
    """
    n_members = len(block.rows)
    lines = _lines_above(block)
    lines_of_words = [tuple(line) for line in lines if line and not any(map(looks_like_a_rating, line))]
    paragraphs = _paragraphs(lines)
    for teams in (lines_of_words[-2:], paragraphs[-2:]):
        if [len(team) for team in teams] == [n_members, n_members]:
            return teams[0], teams[1]
    names = [name for paragraph in paragraphs for name in paragraph]
    if len(names) == 2 * n_members:
        return tuple(names[:n_members]), tuple(names[n_members:])

    has_only_words = len(lines_of_words) == len(names)  # Each of `names` is a whole line.
    if not has_only_words:
        return None
    # These names may belong to a larger table, whose last members have no ratings yet.
    has_many_lines = len(names) >= max(n_members, 4)
    has_long_header = block.header_row is not None and len(lines_of_words[-1]) > n_members
    if has_many_lines or has_long_header:
        raise InputError(
            f"the names above {block.first_place} are not {n_members} of ours and {n_members} of theirs. "
            f"If all members have their ratings, give those alone with {range_flag(block, with_names=False)}"
        )
    return None


def read_list(block: Block) -> tuple[list[Cell], Names]:
    """Read a list of pairings. Return the cells of the table's ratings, row by row, and both teams' names."""
    (column,) = block.columns
    row_of_pairing: dict[tuple[str, str], int] = {}
    for row in block.rows:
        pairing = (block.outer_name_of(row), block.name_of(row))
        if pairing in row_of_pairing:
            earlier_place = block.place(row_of_pairing[pairing], column)
            raise InputError(f"{earlier_place} and {block.place(row, column)} both rate {' against '.join(pairing)}")
        row_of_pairing[pairing] = row

    # Each team is in the order in which its members first appear.
    ours = tuple(dict.fromkeys(member for member, _ in row_of_pairing))
    theirs = tuple(dict.fromkeys(opponent for _, opponent in row_of_pairing))
    cells = []
    for pairing in product(ours, theirs):
        if pairing not in row_of_pairing:
            raise InputError(f"no line rates {' against '.join(pairing)}")
        cells.append((row_of_pairing[pairing], column))
    if len(ours) != len(theirs):
        raise InputError(
            f"the list has {len(ours)} members of ours and {len(theirs)} of theirs. Both teams must be of one size"
        )
    return cells, (ours, theirs)
