"""What can become of a transmission.

A failed one has one cause, the first that applies: it shared its level (collision); a higher
level had stopped the receiver (blocked); its own SINR was too low (too weak).
"""

OUTCOMES = ("decoded", "collision", "too_weak", "blocked")
DECODED, COLLISION, TOO_WEAK, BLOCKED = range(4)
