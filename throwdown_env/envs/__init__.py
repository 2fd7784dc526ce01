"""The environments, each a thin layer over the engine: PettingZoo AEC, Gymnasium, its vector form, and SB3."""
