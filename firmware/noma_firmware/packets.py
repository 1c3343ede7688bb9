"""The packets of a scheduled user. Its state row is the two words of its generator (rng.py)."""

from noma_firmware.rng import below

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row


def next_size(state: "Row", min_bits: int, max_bits: int) -> int:
    """Return the next packet's bits: uniform in min_bits..max_bits, at most 2^20 sizes."""
    return min_bits + below(state, max_bits - min_bits + 1)
