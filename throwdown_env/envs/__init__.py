"""Thin faces over the engine: PettingZoo AEC, Gymnasium, Gymnasium vector and SB3."""
