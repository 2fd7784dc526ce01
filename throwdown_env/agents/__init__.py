"""Everything that chooses moves: handcrafted, trained, or the user's own."""
