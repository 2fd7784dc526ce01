"""The match-up game and the sealed game share two teams, and a table of who beats whom."""
