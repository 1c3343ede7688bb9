"""The grant-free system: devices pick a slot and a level, and learn from their ACKs."""
