"""Trained networks as policies, in NumPy alone."""
