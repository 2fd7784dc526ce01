"""Measuring agents: matches, exact distances from perfect play, tournaments and reports."""
