"""Spreading work over the cores, within the memory that is free."""
