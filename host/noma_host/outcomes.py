"""What can become of a transmission. A failed one has one cause, which its rule in `sic` gives."""

RECEIVERS = ("levels", "strongest-first")

OUTCOMES = ("decoded", "collision", "too_weak", "blocked")
DECODED, COLLISION, TOO_WEAK, BLOCKED = range(4)
