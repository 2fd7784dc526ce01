"""These modules seat people and agents at one game, and show it.

`session.py` holds the game, and `records.py` stores it. `host.py` leads the seats through it, with the hints of
`hints.py`, on any screen that fits `screen.py`. The screens are in `terminal.py`, and for a window or a GIF in
`pictures.py`.

A caller gets the seats from `take_seats`, makes a `GameSession` and passes the seats to its `seat`, and then runs a
`Host` or calls `watch`. `cli/play.py` does so.

Two words serve only Memory. A *pass* is a turn that shows nothing new and takes nothing, and `scene.passes` counts
those in a row. A scene is *fleeting* while the two cards of a miss are up, and `scene.cleared()` has them face down.
"""
