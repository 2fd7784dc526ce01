"""Compiling with Numba, and the kernels that all games share."""
