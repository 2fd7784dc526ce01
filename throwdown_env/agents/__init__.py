"""From an AGENT to moves: names, agent files and users' code."""
