"""These modules seat people and agents at one game, and show it.

`session.py` holds the game, and `records.py` stores it. `host.py` leads the seats through it, with the hints of
`hints.py`, on any screen that fits `screen.py`. The screens are in `terminal.py`, and for a window or a GIF in
`pictures.py`.
"""
