"""Exact answers for a given table."""
