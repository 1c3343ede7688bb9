"""The stages of a grant-free frame. `batch` puts them in order."""
