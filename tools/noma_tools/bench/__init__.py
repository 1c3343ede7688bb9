"""`noma bench`: times each feature through each interface, beside a NumPy baseline."""
