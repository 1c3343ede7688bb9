"""The figures of a scheduled run, as the terminal and the report list them."""

from collections.abc import Iterator, Mapping
from typing import Any

from noma_emulator.urllc.tail import FLOOR, SHARE_ABOVE
from noma_tools.terminal import figure


def scheduled_rows(summary: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Yield each figure that a result has: its name, its value and its meaning."""
    yield "mean error", figure(summary, "mean_error", ".2e"), "of a packet's decoding"
    if summary[SHARE_ABOVE] is not None:
        yield "above 1e-5", figure(summary, SHARE_ABOVE, ".2e"), "share of the packets, by error"
    for name, error in summary["error_percentiles"].items():
        if error is not None:
            text = f"{error:.2e}" if error else f"under {FLOOR:g}"
            yield f"error {name}", text, f"{name[1:]}% of the packets have no more"
    yield "sum rate", figure(summary, "sum_rate", ".2f"), "bits a symbol, in the whole cell"
    if summary["decision_us"] is not None:
        yield "decision", figure(summary, "decision_us", ".2f"), "µs a frame"
