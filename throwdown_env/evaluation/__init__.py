"""This package measures agents: in matches, in tournaments, and by their exact distance from perfect play."""
