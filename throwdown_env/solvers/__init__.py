"""Exact answers. Each solver works on its own compact picture of a game; tests hold it to the real one."""
