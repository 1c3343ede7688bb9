"""What `noma flash`, `noma boards` and the trials need besides their commands."""
