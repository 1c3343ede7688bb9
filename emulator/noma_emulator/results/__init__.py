"""Results on disk, and the definitions of their figures."""
