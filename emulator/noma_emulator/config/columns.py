"""What the title of a column means, in site files and in logs of packets."""

import re
from typing import NamedTuple

from noma_emulator.config.durations import MILLISECONDS

METRES = {"mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3, "ft": 0.3048, "mi": 1609.344}
MICROSECONDS = {"ns": 1e-3, "us": 1.0}
MICROSECONDS |= {unit: 1e3 * MILLISECONDS[unit] for unit in ("ms", "s", "min", "h", "d")}

_UNITS = {
    "m": "meters?|metres?",
    "km": "kilometers?|kilometres?",
    "ft": "feet",
    "mi": "miles?",
    "ns": "nanoseconds?",
    "us": "[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]s|micros|microseconds?",
    "ms": "msec|millis|milliseconds?",
    "s": "secs?|seconds?",
    "min": "minutes?",
    "h": "hours?",
    "d": "days?",
}
_LENGTH = [*METRES]
_ANGLE = ["deg", "degrees", "dd", "wgs84"]
_KINDS = {
    # Each kind's titles, the most trusted first, and the units that may follow them.
    "device": (
        "dev_eui device_eui eui device_id dev_id device device_name node_id node mote_id mote "
        "sensor_id sensor meter_id meter mac mac_address imei dev_addr name tag label id",
        [],
    ),
    "gateway": ("gateway_id gateway_eui gtw_id gw_id gateway", []),
    "x": ("x", _LENGTH),
    "y": ("y", _LENGTH),
    "distance": ("distance", _LENGTH),
    "latitude": ("latitude lat", _ANGLE),
    "longitude": ("longitude lon lng long", _ANGLE),
    "rssi": ("rssi mean_rssi rssi_mean avg_rssi channel_rssi", ["dbm"]),
    "snr": ("snr lora_snr lsnr mean_snr snr_mean avg_snr", ["db"]),
    "frame": ("frame", []),
    "time": (
        "received_at time timestamp datetime published_at unix_time epoch ts elapsed t",
        [*MICROSECONDS, "utc"],
    ),
    "date": ("date", ["utc"]),
}
_TITLES = {
    title.replace("_", "") + "_" * (len(title) == 1 and unit != "") + unit: (
        kind,
        title,
        unit,
        rank,
    )
    for kind, (titles, units) in _KINDS.items()
    for rank, title in enumerate(titles.split())
    for unit in ("", *units)
}
_GAIN = re.compile(r"gain_db(_\d+)?")
_OF_A_GATEWAY = re.compile(r"rx_?metadata|rx_?info|gateway", re.IGNORECASE)


class Column(NamedTuple):
    """Columns sort by how far they are trusted. `word` is the title in our own spelling."""

    rank: tuple[int, int]
    position: int
    kind: str
    word: str
    unit: str
    title: str


def _words(title: str) -> str:
    words = re.sub(r"\W+", "_", title.lower()).strip("_")
    start, _, last = words.rpartition("_")
    unit = next((unit for unit, names in _UNITS.items() if re.fullmatch(names, last)), None)
    return f"{start}_{unit}" if start and unit else words


def _meaning(title: str) -> tuple[str, str, str, int] | None:
    return _TITLES.get(words := _words(title)) or _TITLES.get(words.replace("_", ""))


def column_of(position: int, title: str) -> Column | None:
    """Return what a title means, if anything. Flattened JSON has paths, as `ids.dev_eui`."""
    if _GAIN.fullmatch(words := _words(title)):
        return Column((0, 0), position, words, words, "", title)
    if known := _meaning(title):
        return Column((0, known[3]), position, *known[:3], title)
    *path, last = re.split(r"[./]", title)
    if not path or not (known := _meaning(last)):
        return None
    kind, word, unit, rank = known
    if kind in ("x", "y", "distance", "frame") or word in ("id", "name", "tag", "label"):
        return None  # That is a payload's reading, or the name of something else.
    if _OF_A_GATEWAY.search(title) and kind in ("device", "latitude", "longitude"):
        return None
    if _OF_A_GATEWAY.search(title) and word == "timestamp":
        return None  # A gateway's own counter, which wraps.
    return Column((len(path), rank), position, kind, word, unit, title)
