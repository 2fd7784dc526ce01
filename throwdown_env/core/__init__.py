"""What every game builds on. Numba loads only when a game is first played."""

from throwdown_env.support import sources  # noqa: F401  It must read them before any game is imported.
