"""This package reads a table of ratings from a captain's file.

`ratings.read_ratings` takes these steps:

1. `loading.py` turns the file into sheets of text, which `sheets.py` defines.
2. `finding.py` finds the blocks of ratings in each sheet, which `blocks.py` defines.
3. `doubts.py` refuses a block that may be more or less than the table.
4. `names.py` reads the members' names, and `ratings.py` the numbers.
"""
