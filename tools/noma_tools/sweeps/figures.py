"""What a search keeps of a result: each figure that is one number, under a flat name."""

from collections.abc import Mapping
from typing import Any

from noma_emulator.aloha.result import Result
from noma_emulator.config.settings import normal_key
from noma_emulator.results.record import Record


def _flat(summary: Mapping[str, Any], prefix: str = "") -> Record:
    figures: Record = {}
    for key, value in summary.items():
        if key.endswith(("_ci95", "_interval")) or key in ("scenario", "camps"):
            continue
        interval, half = summary.get(f"{key}_interval"), summary.get(f"{key}_ci95")
        if isinstance(value, Mapping):
            inner = {f"{name}_interval": each for name, each in (interval or {}).items()}
            figures |= _flat({**value, **inner}, f"{prefix}{key}.")
        elif value is None or isinstance(value, int | float):
            value = value if value == value else None
            if interval is None and value is not None and half is not None:
                interval = [value - half, value + half]
            figures[prefix + key] = {"value": value, "interval": interval}
    return figures


def figures_of(result: Any) -> Record:
    """Return the `value` and `interval` of `throughput`, `delay_frames.p99`, `GROUP.on_time`..."""
    summary = result.summary(per_device=False) if isinstance(result, Result) else result.summary()
    figures = _flat(summary)
    for group in summary.get("groups", ()):
        figures |= _flat(group, f"{normal_key(group['name'])}.")
    for change in summary.get("recoveries", ()):
        figures |= _flat({f"recovery_after_{change['frame']}": change["recovery_frames"]})
    return {"figures": figures}
