"""Frames as text and as pictures, and moves in words."""
