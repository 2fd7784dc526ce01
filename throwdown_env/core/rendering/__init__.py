"""What the frames of all games share."""
