"""This part holds the tools that import no game.

They deal with files, tables, progress and statistics; with signals, RAM and worker processes; and with the user's code,
which `user_code` loads, `sources` freezes, and `fingerprint` digests.
"""
