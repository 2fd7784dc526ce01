"""Exact answers. The solvers use compact models of the game, which tests hold to the real one."""
