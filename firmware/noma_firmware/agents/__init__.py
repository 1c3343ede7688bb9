"""The built-in agents, a file each."""
