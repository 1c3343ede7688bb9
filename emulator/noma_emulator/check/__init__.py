"""`noma check`: whether an agent is fit for a board."""
