"""The engine's clients: slash commands with their cards and notes, and the socket for other processes."""
