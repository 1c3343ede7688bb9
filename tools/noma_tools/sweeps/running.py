"""Runs a sweep in its folder. Each point is saved as it ends, and is never computed twice."""

import logging
import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from noma_emulator.jobs.limits import cores
from noma_emulator.jobs.workers import Progress
from noma_emulator.results import ledger, store
from noma_emulator.shell.fingerprint import fingerprint
from noma_emulator.shell.request import request_of
from noma_host.errors import InputError, TooLargeError
from noma_tools.sweeps.folder import working_in, write_index
from noma_tools.sweeps.grid import Grid, Point, make_grid
from noma_tools.sweeps.inputs import inputs_of
from noma_tools.sweeps.points import computed
from noma_tools.sweeps.table import INDEX, SweepResult, load_sweep, point_path, write_point

_CSV, _SPARE_CSV = "results.csv", "results.new.csv"
_CSV_SHARE = 0.05
"""The most of the time that may go into rewriting results.csv."""


def _entry(grid: Grid, point: Point, folder: Path, here: bool) -> dict[str, Any]:
    name, error = fingerprint(point.scenario) if point.scenario else None, point.error
    if point.scenario and name and here and not point_path(folder, name).exists():
        try:
            grid.system.plan(point.scenario, 1)
        except TooLargeError as refusal:
            error = str(refusal)
    return {"place": point.place, "fingerprint": name, "error": error}


def _refuse_another_sweep(folder: Path, grid: Grid, index: dict[str, Any]) -> None:
    """Let a sweep go on only if every point that the folder holds is one of its own."""
    if not (folder / INDEX).exists():
        store.claim(folder, (_CSV, "points", store.SCENARIO, store.INPUTS, store.INDEX))
        return
    earlier = load_sweep(folder)
    ours = {point["fingerprint"] for point in index["points"]}
    strangers = [record for name, record in earlier.records.items() if name not in ours]
    if earlier.records and any(earlier.index[key] != now for key, now in store.stamp().items()):
        raise InputError(
            f"{folder} holds points from noma-aloha {earlier.index['version']}, in format "
            f"{earlier.index['format']}. Releases may draw and count differently, so new points "
            "cannot be mixed with them. `noma report` still draws them. Finish the sweep with the "
            "release that began it, or choose another folder to compute every point anew."
        )
    if strangers:
        theirs = strangers[0]["scenario"]
        wanted = [point.scenario.as_table() for point in grid.points if point.scenario]
        gaps = ([k for k in theirs | each if theirs.get(k) != each.get(k)] for each in wanted)
        keys = min(gaps, key=len, default=[])
        reason = ", ".join(f"{key} = {theirs.get(key)}" for key in keys[:3])
        reason = reason or "another version of an agent or of another file"
        advice = "Choose another folder."
        if not any(map(ledger.Ledger(folder).holds_others, (store.SCENARIO, store.INPUTS))):
            words = "noma", "sweep", str(folder / store.SCENARIO), "--out", str(folder)
            advice = f"Choose another folder, or go on with it as it was: {shlex.join(words)}"
        raise InputError(f"{folder} holds points that were made with {reason}. {advice}")


def _write_csv(folder: Path, result: SweepResult, is_last: bool = False) -> None:
    """Write results.csv. On Windows, that fails while a spreadsheet has the file open."""
    text = store.csv_text(result.columns())
    with ledger.locked(folder) as written:
        try:
            written.write({_CSV: text})
            written.discard(_SPARE_CSV)
        except PermissionError:
            if is_last:
                written.write({_SPARE_CSV: text})
                logging.getLogger(__name__).warning(
                    "%s is held by another program, and lacks the last points. %s has them all.",
                    *(folder / _CSV, _SPARE_CSV),
                )


def _compute(
    folder: Path, grid: Grid, jobs: int, cluster: str | None, progress: Progress | None
) -> SweepResult:
    result = load_sweep(folder)
    todo = {
        entry["fingerprint"]: point.scenario
        for point, entry in zip(grid.points, result.index["points"], strict=True)
        if point.scenario and not entry["error"] and entry["fingerprint"] not in result.records
    }
    names, due, system = list(todo), 0.0, grid.system
    records = computed(system, system.record, list(todo.values()), jobs, cluster, progress)

    try:
        for number, record in records:
            record["scenario"] = todo[names[number]].as_table()
            write_point(folder, names[number], record)
            result.records[names[number]] = record
            if (began := time.monotonic()) >= due:
                _write_csv(folder, result)
                due = began + min((time.monotonic() - began) / _CSV_SHARE, 60)
    except BaseException:
        with suppress(OSError):
            _write_csv(folder, result)
        raise
    _write_csv(folder, result, is_last=True)
    return result


def run_grid(
    grid: Grid,
    folder: Path,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> SweepResult:
    """Compute the points that the folder does not hold yet."""
    jobs, (scenario, files) = cores(jobs), inputs_of(grid)
    entries = [_entry(grid, point, folder, not cluster) for point in grid.points]
    if all(entry["error"] for entry in entries):
        raise TooLargeError(entries[0]["error"])
    index: dict[str, Any] = store.stamp() | {"kind": "sweep"}
    index |= {"system": grid.system.name, "axes": grid.axes, "series": grid.series}
    index |= {"scenario": scenario, "files": list(files), "points": entries}
    with working_in(folder, "sweep"):
        _refuse_another_sweep(folder, grid, index)
        write_index(folder, INDEX, index, store.input_files(scenario, files))
        return _compute(folder, grid, jobs, cluster, progress)


def sweep(
    out: str | Path,
    scenario: str | Path | None = None,
    /,
    *,
    progress: Progress | None = None,
    **settings: Any,
) -> SweepResult:
    """Run or resume a sweep in the folder `out`.

    `settings` override the scenario file, and may include `vary`, `together` and `variant`, and
    `jobs` or `cluster`.
    """
    request = request_of(scenario, settings, has=("jobs", "cluster"))
    grid, own = make_grid(request.file, request.flags, request.inputs), request.command
    return run_grid(grid, Path(out), own.jobs, own.cluster, progress)
