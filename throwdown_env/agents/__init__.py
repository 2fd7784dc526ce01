"""This part leads from an AGENT, such as a name, an agent file or a user's code, to a checked `Player`."""
