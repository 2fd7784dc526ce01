"""This package reads a table of ratings from a captain's file.

A sheet can look like this:

            A       B       C       D       E
        1                   Cy      Di              their players
        2                   Elves   Tau     Total   the header row: the columns' names
        3   Ann     Orks    7       5       12
        4   Bob     Trolls  3       6       9

The *block* is C3:D4, without the totals. B is its *names column*, and B2 its *corner*. A team of a tabletop or card
game may have two names for each member: the army or deck, and before that the *player*, who is the person and not a
seat. Those are the *outer names*, in column A and row 1. A *list* has a pairing in each row instead: `Ann, Cy, 7`.

`ratings.read_ratings` takes these steps:

1. `loading.py` turns the file into sheets of text, which `sheets.py` defines.
2. `finding.py` finds the blocks of ratings in each sheet, which `blocks.py` defines.
3. `doubts.py` refuses a block that may be more or less than the table.
4. `names.py` reads the members' names, and `ratings.py` the numbers.
"""
