"""Reads a scenario's site files and logs under its keys, and takes its defaults from them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from noma_emulator.aloha.scenario import MAX_FRAMES, Cell, Group, traffic_in
from noma_emulator.config import replay
from noma_emulator.config.settings import Table
from noma_emulator.config.sheets import Sheet
from noma_emulator.config.survey import roster_of, survey_of
from noma_host.errors import InputError

_DRAIN_FRAMES = 1000
_LIKE_DBM_BELOW = -30
_BEST_FADE_DB = 20
"""A Rayleigh fade rises this far above its mean once in e^100 frames."""


def log_in(table: Mapping[str, Any]) -> Sheet | None:
    """Return the log that a group's table replays."""
    log, is_replay = table.get("arrivals"), traffic_in(table) == "replay"
    return log if is_replay and isinstance(log, Sheet) else None


def start_of(logs: Sequence[Sheet]) -> int | None:
    """Return the microsecond of frame 0, which all groups' dated logs share."""
    return min((time for log in logs if (time := replay.first_time(log)) is not None), default=None)


def with_files_read(fields: Table, cell: Cell, start: int | None) -> Table:
    """Return a group's fields with its survey and its replay, and their number of devices."""
    fields, roster = dict(fields), None
    if isinstance(site := fields.get("positions"), Sheet):
        roster = roster_of(site, fields.get("devices"))
        fields["positions"] = survey = survey_of(site, roster, cell.station, cell.noise_dbm)
        survey.check_fits(cell.slots, cell.cell_radius)
        fields.setdefault("devices", len(survey))
    if (log := log_in(fields)) is not None:
        site = site if roster else None
        fields["arrivals"] = replay.replay_of(log, site, roster, cell.frame_ms, start, MAX_FRAMES)
        fields.setdefault("devices", fields["arrivals"].devices)
    elif isinstance(fields.get("arrivals"), Sheet):
        del fields["arrivals"]
    return fields


def frames_to_play(groups: Sequence[Group], given: int | None) -> int:
    """Return the frames of a run with logs: those given, or enough for its queues to drain."""
    needed = 0
    for group in groups:
        if log := group.arrivals:
            end = int(log.frames.max()) + 1
            needed = max(needed, end + max(_DRAIN_FRAMES, group.deadline or 0))
            if given and given < end:
                replay.say_what_is_left(log.sheet, int((log.frames >= given).sum()), end)
    return given or min(needed, MAX_FRAMES)


def refuse_dbm_as_gains(group: Group, cell: Cell) -> None:
    if not (survey := group.positions) or not survey.gains_db.size:
        return
    best = survey.gains_db.max()
    power = cell.power_limit if cell.power_control == "inversion" else cell.powers[-1]
    luck = _BEST_FADE_DB + 3 * (cell.shadowing_db + cell.slot_spread_db)
    if best < min(_LIKE_DBM_BELOW, cell.threshold_db - 10 * math.log10(power) - luck):
        fix = "These look like dBm: name the column rssi, and set noise_dbm."
        raise InputError(
            f"{survey.sheet.name}: no device can ever be decoded, as the best SNR is {best:.3g} "
            f"dB. {'Check noise_dbm.' if 'noise_dbm' in survey.uses else fix}"
        )
