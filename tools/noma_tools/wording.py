"""What a figure is called and how it is written, in the terminal and in reports alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from noma_emulator.aloha.record import SHARES
from noma_emulator.aloha.scenario import cell_of
from noma_emulator.config.durations import MILLISECONDS, time_text
from noma_emulator.urllc.tail import SHARE_ABOVE
from noma_tools.terminal import Form, index_text, percent

Table = Mapping[str, Any]

NOT_REACHED = "not reached"

_TITLES = {
    "throughput": "packets per slot",
    "users_per_slot": "users per slot",
    "starved": "starved devices",
    "non_colliding": "non-colliding devices per frame",
    "jain": "Jain's index",
    "undelivered": "not delivered",
    "delivery_ratio": "delivered",
    "delay_frames": "delay (frames)",
    "delay_p50": "median delay (frames)",
    "delay_p90": "90% delay (frames)",
    "delay_p99": "99% delay (frames)",
    "age_of_information_frames": "age of information (frames)",
    "battery_years": "battery life",
    "energy_per_packet_uj": "µJ per packet",
    "worst_percent": "the worst devices (% of all)",
    "distance": "distance (cell radii)",
    "edge_snr_db": "edge SNR (dB)",
    "blocklength": "blocklength (symbols)",
    "mean_error": "mean decoding error",
    SHARE_ABOVE: "share of errors above 1e-5",
    "sum_rate": "sum rate (bits a symbol)",
    "training_reward": "reward a step",
    "training_error": "mean decoding error",
    "training_loss": "loss (mean squared error)",
    "training_seconds": "seconds an episode",
}
SHORTFALLS = (*SHARES.values(), SHARE_ABOVE)
"""The shares that should be near 0."""

_FORMS: dict[str, Form] = {
    "users_per_slot": ".2f",
    "non_colliding": ".2f",
    "starved": ",.1f",
    "jain": index_text,
    "energy_per_packet_uj": ",.0f",
    "age_of_information_frames": ",.1f",
    "mean_error": ".2e",
    "sum_rate": ".2f",
}
_COSTS = ("send_uj", "power_uj", "listen_uj", "sleep_uj", "battery_wh")
_SECONDS_IN_A_YEAR = MILLISECONDS["year"] / 1000


def title_of(key: str) -> str:
    """Return a key in words. One in seconds has no unit, as each of its values brings its own."""
    if key.endswith("_diff"):
        base = key.removesuffix("_diff")
        return "difference in " + "the share " * is_share(base) + title_of(base)
    if key.startswith("worst_5_percent_"):
        return title_of(key.removeprefix("worst_5_percent_")) + ", worst 5%"
    if is_time(key):
        return title_of(key.removesuffix("_s")).removesuffix(" (frames)")
    return _TITLES.get(key, key.replace("_", " "))


def is_time(key: str) -> bool:
    return key.endswith("_s")


def is_years(key: str) -> bool:
    return key.endswith("battery_years")


def is_share(key: str) -> bool:
    return key.removesuffix("_diff").endswith((*SHARES, *SHORTFALLS))


def _seconds(seconds: float) -> str:
    return time_text(seconds) if seconds < math.inf else NOT_REACHED


def _delay(frames: float) -> str:
    return f"{frames:,.0f}" if frames < math.inf else NOT_REACHED


def _years(years: float) -> str:
    return time_text(years * _SECONDS_IN_A_YEAR)


def form_of(key: str) -> Form:
    key = key.removesuffix("_diff")
    if is_share(key):
        return percent
    if is_time(key):
        return _seconds
    if key.startswith("delay_"):
        return _delay
    if is_years(key):
        return _years
    return _FORMS.get(key, ".3f" if key.endswith("throughput") else ".3g")


def in_time(scenario: Table, frames: Sequence[int], key: str = "frame") -> tuple[str, list[Any]]:
    """Return a key that counts frames and its values, both in seconds if there is `frame_ms`."""
    if not (frame_ms := scenario.get("frame_ms")):
        return key, list(frames)
    in_seconds = "time_s" if key == "frame" else key.removesuffix("_frames") + "_s"
    return in_seconds, [each * frame_ms / 1000 for each in frames]


def traffic_kinds(scenario: Table) -> tuple[bool, bool]:
    """Return whether a grant-free cell has saturated devices, and whether it has queues."""
    saturated = [group["traffic"] == "saturated" for group in scenario.get("group", [scenario])]
    return any(saturated), not all(saturated)


def costs_notes(scenario: Table) -> list[str]:
    """Return a warning if energy figures rest on costs that only illustrate."""
    radio = {key: scenario[key] for key in ("levels", "powers")}
    radio |= {"power_control": "inversion"} if scenario.get("power_control") == "inversion" else {}
    defaults = cell_of(radio).model_dump(mode="json")
    keys = [key for key in _COSTS if scenario.get(key) == defaults[key]]
    what = "Battery life rests" if keys == ["battery_wh"] else "Energy figures rest"
    return [f"{what} on illustrative defaults: {', '.join(keys)}. Set your own."] * bool(keys)
