"""A saved sweep, and its rows of results.

sweep.json      the format, the package's version, the axes, and each point's place and fingerprint
points/         a JSON file for each finished point, named by its fingerprint
results.csv     a row for each finished point; made from the above, and never read back
scenario.toml   the sweep that makes it again, with its files in inputs/
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from noma_emulator.aloha.figures import limits
from noma_emulator.aloha.record import SHARES, shortfalls, with_infinities
from noma_emulator.aloha.system import ALOHA
from noma_emulator.results import ledger, migrations, store
from noma_emulator.results.intervals import around
from noma_emulator.results.measures import with_ci95
from noma_emulator.results.record import Record, with_bounds
from noma_emulator.systems import SYSTEMS, EitherSystem
from noma_emulator.urllc.tail import SHARE_ABOVE
from noma_tools.sweeps.grid import LABEL

INDEX = store.SWEEP_INDEX
Row = dict[str, Any]


def point_path(folder: Path, fingerprint: str) -> Path:
    return folder / "points" / f"{Path(fingerprint).name[:32]}.json"


def write_point(folder: Path, fingerprint: str, record: Record) -> None:
    """Save a point's record. JSON has no NaN, so a run that lacks a figure has null."""
    runs = {name: [x if x == x else None for x in each] for name, each in record["runs"].items()}
    ledger.write_whole(point_path(folder, fingerprint), json.dumps(record | {"runs": runs}))


def read_point(folder: Path, fingerprint: str) -> Record | None:
    """Return a point's record, or None if it has still to be computed."""
    try:
        record: Record = json.loads(point_path(folder, fingerprint).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return record


def _mean(name: str, per_run: Any, least: float, most: float) -> Row:
    """Return the mean of the runs, its `_ci95`, and that interval within what is possible."""
    row = with_ci95(name, per_run)
    mean, half_width = row.values()
    return row | with_bounds(name, mean, around(mean, half_width, most, least))


@dataclass(frozen=True)
class SweepResult:
    index: dict[str, Any]
    records: dict[str, Record]
    """Those of the finished points, by fingerprint."""

    @property
    def system(self) -> EitherSystem:
        return SYSTEMS[self.index["system"]]

    @property
    def axes(self) -> list[list[str]]:
        axes: list[list[str]] = self.index["axes"]
        return axes

    @property
    def series(self) -> str | None:
        series: str | None = self.index["series"]
        return series

    def limits(self, record: Record) -> dict[str, float]:
        """Return the most that a point's figures can be, of those that have a limit."""
        if self.system.name == ALOHA.name:
            return limits(record["scenario"])
        return dict.fromkeys(("mean_error", SHARE_ABOVE), 1)

    def finished(self) -> list[tuple[Row, Record]]:
        """Return the place and the record of each finished point."""
        done = (p for p in self.index["points"] if p["fingerprint"] in self.records)
        return [(point["place"], self.records[point["fingerprint"]]) for point in done]

    def left_out(self) -> list[Row]:
        """Return the place and the `error` of each point that was too large."""
        return [p["place"] | {"error": p["error"]} for p in self.index["points"] if p["error"]]

    def rows(self) -> list[Row]:
        """Return a row for each finished point.

        A `_diff` is the mean over the runs of the difference from the first series, at the same
        place on the other axes. The runs are paired: they have the same places and fading.
        """
        compared = next((axis for axis in self.axes if self.series in axis), [])
        first = self.index["points"][0]["place"]

        def elsewhere(place: Row) -> str:
            return repr([value for key, value in place.items() if key not in compared])

        finished = self.finished()
        yardsticks = {
            elsewhere(place): record
            for place, record in finished
            if compared and all(place[key] == first[key] for key in compared)
        }
        rows = []
        for place, record in finished:
            row, name = dict(place), self.system.compared
            if LABEL in place and name in record["scenario"]:
                row.setdefault(name, record["scenario"][name])
            runs, most = record["runs"], self.limits(record)
            for metric in (each for each in runs if each not in record["figures"]):
                row |= _mean(metric, runs[metric], 0, most.get(metric, math.inf))
            other = yardsticks.get(elsewhere(place))
            if other and all(
                other["scenario"][k] == record["scenario"][k] for k in ("seed", "runs")
            ):
                for metric in (*self.system.metrics, *SHARES):
                    if metric in runs and metric in other["runs"]:
                        ours, theirs = np.array([runs[metric], other["runs"][metric]], float)
                        least = -self.limits(other).get(metric, math.inf)
                        row |= _mean(
                            f"{metric}_diff", ours - theirs, least, most.get(metric, math.inf)
                        )
            rows.append(row | record["figures"] | shortfalls(record["figures"]))
        return rows

    def columns(self) -> dict[str, list[Any]]:
        """Return the columns of results.csv."""
        rows = list(map(with_infinities, self.rows()))
        names = [key for axis in self.axes for key in axis] + [key for row in rows for key in row]
        return {name: [row.get(name) for row in rows] for name in dict.fromkeys(names)}


def load_sweep(folder: str | Path) -> SweepResult:
    """Open a sweep, finished or not. This runs none of the code that was saved with it."""
    index = store.read_index(Path(folder) / INDEX)
    with store.reading(f"the sweep in {folder}"):
        names = [point["fingerprint"] for point in index["points"] if point["fingerprint"]]
        records = {name: record for name in names if (record := read_point(Path(folder), name))}
        if index["format"] == 1:
            records = {name: migrations.sweep_point(each) for name, each in records.items()}
    return SweepResult(index, records)
