"""`noma reproduce`: each paper as ordinary sweeps, its figures, and a check of its claims."""
