"""A resolved scenario: every setting of a grant-free cell, checked, with its files read in."""

import json
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, InstanceOf, model_validator

from noma_emulator.agents.file import AgentFile, find_agent
from noma_emulator.config.defaults import written
from noma_emulator.config.durations import InFrames, PerFrame, in_frames
from noma_emulator.config.keys import Follows, Needs, ReadBy, Yields, marked, unmet_needs
from noma_emulator.config.replay import Replay
from noma_emulator.config.resolved import Resolved
from noma_emulator.config.settings import (
    ANY_CASE,
    ONE_OR_MORE,
    Decibels,
    Real,
    Seed,
    Settings,
    Share,
    Table,
    Whole,
    validated,
)
from noma_emulator.config.sheets import read_sheet
from noma_emulator.config.survey import Survey
from noma_firmware.rows import MAX_ACTION
from noma_host.errors import TooLargeError
from noma_host.levels import default_powers, received_powers

DEFAULT_AGENT = "ucb"
MAX_DEVICES = 10_000_000
MAX_FRAMES = 2_000_000_000
MAX_LEVELS = 64
MAX_PARTS = 1000
"""The most groups, events or jammers."""

Count = Annotated[Whole, Field(ge=0, le=MAX_FRAMES)]
Frame = Annotated[Count, InFrames()]
Rate = Annotated[Share, PerFrame()]
Devices = Annotated[Whole, Field(ge=1, le=MAX_DEVICES)]
FrameLength = Annotated[Real, Field(ge=1e-3, le=1e9)]
Power = Annotated[Real, Field(gt=0, le=1e12)]
Energy = Annotated[Real, Field(ge=0, le=1e12)]
Recorded = Annotated[tuple[Count, ...], ONE_OR_MORE, Field(max_length=64)]

Traffic = Literal["saturated", "bernoulli", "periodic", "alarm", "beta", "replay"]


def _with(*kinds: str) -> Needs:
    return Needs("traffic", kinds)


def _with_fading(*kinds: str) -> Needs:
    return Needs("fading", kinds, "has no effect with fading = {value}")


def _pair(value: Any) -> Any:
    if value is not None and not (isinstance(value, list | tuple) and len(value) == 2):
        raise ValueError("it must be [x, y], or [latitude, longitude]")
    return value


_A_PAIR = BeforeValidator(_pair)
_INVERTING = Needs("power_control", ("inversion",))
_QUEUED = _with(*(kind for kind in get_args(Traffic) if kind != "saturated"))

_SHAPE_POWERS = ("levels", "power_control", "threshold_db")

PLACEMENT_KEYS = {
    "inner_radius",
    "outer_radius",
    "cell_radius",
    "station",
    "noise_dbm",
    "edge_snr_db",
    "path_loss_exponent",
}
"""The keys whose effect depends on a position file."""
_FOR_A_SITE = {
    "cell_radius": "only scales a position file. Use edge_snr_db for the cell's size.",
    "station": "needs a position file with x and y, or with latitude and longitude",
    "noise_dbm": "needs a position file with rssi, and without gain_db",
}


class Group(Settings):
    """Devices that share an agent, its settings, their traffic and their placement."""

    name: str
    agent: Annotated[InstanceOf[AgentFile], ReadBy(find_agent)]
    settings: dict[str, int | float]
    devices: Annotated[Devices, Follows("positions", "arrivals")]

    traffic: Annotated[Traffic, ANY_CASE] = "saturated"
    arrival_rate: Annotated[Rate, _with("bernoulli", "alarm"), Follows("traffic")] = 0.01
    period: Annotated[Frame, Field(ge=1), _with("periodic")] = 100
    jitter: Annotated[Frame, _with("periodic"), Yields()] = 0
    burst_frames: Annotated[Frame, Field(ge=1), _with("beta"), Yields()] = 2000
    arrivals: Annotated[
        InstanceOf[Replay] | None, ReadBy(read_sheet), _with("replay"), Yields()
    ] = None
    alarm_rate: Annotated[Rate, _with("alarm"), Follows("traffic", "alarm_frames")] = 0.002
    alarm_frames: Annotated[tuple[Count, ...], ONE_OR_MORE, InFrames(), _with("alarm")] = ()
    alarm_share: Annotated[Share, _with("alarm")] = 0.5
    queue: Annotated[Whole, Field(ge=1, le=100_000), _QUEUED] = 8
    retry_limit: Annotated[Count | None, _QUEUED] = None
    deadline: Annotated[Count | None, Field(ge=1), InFrames(down=True), _QUEUED, Yields()] = None

    inner_radius: Share = 0.0
    outer_radius: Annotated[Share, Field(ge=1e-6)] = 1.0
    positions: Annotated[InstanceOf[Survey] | None, ReadBy(read_sheet)] = None

    replace_rate: Rate = 0.0
    leave_rate: Rate = 0.0
    join_rate: Rate = 0.0

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.inner_radius > self.outer_radius:
            raise ValueError("inner_radius must not be above outer_radius")
        if self.positions and len(self.positions) != self.devices:
            raise ValueError(
                f"{self.positions.sheet.name} lists {len(self.positions)} devices, but devices = "
                f"{self.devices}. Leave devices out, or make them agree."
            )
        if self.traffic == "replay" and not self.arrivals:
            raise ValueError('traffic = replay needs a log of packets, as arrivals = "log.csv"')
        if self.arrivals and self.arrivals.devices > self.devices:
            raise ValueError(
                f"{self.arrivals.sheet.name} needs {self.arrivals.devices} devices, but devices = "
                f"{self.devices}. Leave devices out, or raise it."
            )
        if self.traffic == "periodic" and self.jitter > self.period:
            raise ValueError(f"jitter = {self.jitter} must not be above period = {self.period}")
        if self.replace_rate + self.leave_rate > 1:
            raise ValueError("replace_rate and leave_rate must not add up to more than 1")
        if self.join_rate and not self.leave_rate:
            raise ValueError("join_rate refills places that were left: set leave_rate too")
        return self

    def unused_keys(self) -> dict[str, str]:
        """Return the settings that have no effect here, each with the reason."""
        ring = ("inner_radius", "outer_radius") if self.positions else ()
        return unmet_needs(self) | dict.fromkeys(ring, "has no effect on positions from a file")

    def named_files(self) -> dict[str, Any]:
        """Return its agent and its other files, by their keys. Each has a `name`."""
        tables = {"positions": self.positions, "arrivals": self.arrivals}
        return {"agent": self.agent} | {key: each.sheet for key, each in tables.items() if each}

    def files(self) -> dict[str, str]:
        others = (file for file in self.named_files().values() if file is not self.agent)
        return self.agent.sources() | {file.name: file.text for file in others}

    def as_table(self) -> Table:
        unused = {*self.unused_keys(), "settings"}
        table = {key: value for key, value in self if key not in unused and value is not None}
        names = {key: file.name for key, file in self.named_files().items()}
        return table | names | self.settings


def traffic_in(table: Mapping[str, Any]) -> str:
    """Return the kind of traffic that a table names, before it is checked."""
    return str(table.get("traffic")).strip().lower()


def traffic_defaults(table: Table) -> Table:
    """Return the default rates of a table's kind of traffic."""
    rates = {key: Group.model_fields[key].default for key in ("arrival_rate", "alarm_rate")}
    if traffic_in(table) == "alarm":
        rates["arrival_rate"] = 0.0
        rates["alarm_rate"] *= table.get("alarm_frames", []) == []
    return rates


class Event(Settings):
    """At the start of a frame, a share of the devices is replaced, or a number leave or join."""

    frame: Frame
    replace: Share = 0.0
    leave: Annotated[Whole, Field(ge=0, le=MAX_DEVICES)] = 0
    join: Annotated[Whole, Field(ge=0, le=MAX_DEVICES)] = 0
    group: str | None = None


class Jammer(Settings):
    """Adds its power, in dB over the noise, to some slots."""

    slots: Annotated[tuple[Annotated[Whole, Field(ge=0)], ...], ONE_OR_MORE, Field(min_length=1)]
    power_db: Decibels = 40.0
    duty: Share = 1.0
    start: Frame = 0
    stop: Frame = MAX_FRAMES

    @model_validator(mode="after")
    def _stops_after_it_starts(self) -> Self:
        if self.stop <= self.start:
            raise ValueError("stop must be after start")
        return self


class Cell(Settings):
    """The settings that all devices share."""

    slots: Annotated[Whole, Field(ge=1, le=MAX_ACTION)] = 4
    frame_ms: Annotated[FrameLength | None, Yields()] = None
    frames: Annotated[Frame, Field(ge=1), Follows("arrivals", "frame_ms", "deadline")] = 5000
    warmup: Annotated[Frame, Yields()] = 0
    runs: Annotated[Whole, Field(ge=1, le=1_000_000)] = 1
    seed: Seed = 0
    record_devices: Annotated[Recorded | None, Yields()] = None

    levels: Annotated[Whole, Field(ge=1, le=MAX_LEVELS), Follows("powers")] = 3
    powers: Annotated[tuple[Power, ...], ONE_OR_MORE, Follows(*_SHAPE_POWERS)] = ()
    receiver: Annotated[Literal["levels", "strongest-first"], ANY_CASE, Yields()] = "levels"
    power_control: Annotated[Literal["none", "inversion"], ANY_CASE, Yields()] = "none"
    power_limit: Annotated[Power, _INVERTING, Yields()] = 1.0
    threshold_db: Decibels = -3.0
    edge_snr_db: Decibels = 0.0
    path_loss_exponent: Annotated[Real, Field(ge=0, le=10)] = 3.0
    cell_radius: Annotated[Real, Field(gt=0)] = 1.0
    station: Annotated[tuple[Real, Real] | None, _A_PAIR, Yields()] = None
    noise_dbm: Annotated[Decibels | None, Yields()] = None
    success_threshold: Share = 0.1

    fading: Annotated[Literal["none", "rayleigh", "rician"], ANY_CASE] = "rayleigh"
    rician_k: Annotated[Real, Field(ge=0, le=1e6), _with_fading("rician")] = 4.0
    fading_correlation: Annotated[Share, _with_fading("rayleigh", "rician")] = 0.0
    shadowing_db: Annotated[Real, Field(ge=0, le=50)] = 0.0
    slot_spread_db: Annotated[Real, Field(ge=0, le=50)] = 0.0
    cancellation_residue: Share = 0.0
    ack_loss: Share = 0.0

    send_uj: Annotated[tuple[Energy, ...], ONE_OR_MORE, Follows("powers", *_SHAPE_POWERS)] = ()
    power_uj: Annotated[Energy, _INVERTING, Yields()] = 1000.0
    listen_uj: Energy = 50.0
    sleep_uj: Energy = 1.0
    wake_uj: Annotated[Energy, Yields()] = 0.0
    beacon_uj: Annotated[Energy, Yields()] = 0.0
    battery_wh: Annotated[Real, Field(gt=0, le=1e9), Yields()] = 5.0

    @model_validator(mode="after")
    def _has_one_of_each_for_a_level(self) -> Self:
        counts = {"powers": len(self.powers), "send_uj": len(self.send_uj)}
        if odd := [
            f"{key} has {n} values" for key, n in counts.items() if n not in (0, self.levels)
        ]:
            raise ValueError(f"{' and '.join(odd)}, but levels = {self.levels}")
        if any(low >= high for low, high in pairwise(self.powers)):
            raise ValueError(f"powers = {list(self.powers)}: list them from weakest to strongest")
        if self.warmup >= self.frames:
            raise ValueError(
                f"a warmup of {self.warmup} frames leaves none of {self.frames} to count"
            )
        if self.slots * self.levels > MAX_ACTION:
            raise TooLargeError(f"slots times levels must not be above {MAX_ACTION}")
        return self


def cell_of(table: Table) -> Cell:
    """Return the cell of a table, with the powers and energies that follow from its levels."""
    given = {key: value for key, value in table.items() if key in Cell.model_fields}
    if "powers" in given:
        given.setdefault("levels", len(p) if isinstance(p := given["powers"], list) else 1)
    frame_ms = validated(Cell, {"frame_ms": given.get("frame_ms")}).frame_ms
    cell = validated(Cell, in_frames(given, Cell, frame_ms))
    if cell.power_control == "inversion":  # Its `power_uj` pays for the power.
        powers = cell.powers or received_powers(cell.levels, cell.threshold_db)
        send_uj = cell.send_uj or (100.0,) * cell.levels
    else:
        powers = cell.powers or default_powers(cell.levels)
        send_uj = cell.send_uj or tuple(round(100 + 1000 * power, 6) for power in powers)
    return cell.model_copy(update={"powers": powers, "send_uj": send_uj})


def follows_in(table: Mapping[str, Any]) -> dict[str, Follows]:
    """Return the keys of a table whose default depends on another. An agent's settings do."""
    settings = table.keys() - Cell.model_fields.keys() - Group.model_fields.keys()
    return dict.fromkeys(settings, _FOLLOWS_AGENT) | marked(Follows, Cell, Group)


_FOLLOWS_AGENT = Follows("agent")


def _defaults_in(table: Table, *given: Mapping[str, Any]) -> Table:
    keys = follows_in(table).keys() - {"group", "event", "jammer"}.union(*given)
    return {key: value for key, value in table.items() if key in keys}


class Scenario(Cell, Resolved):
    """All that a result depends on. Make one with `load_scenario`."""

    groups: tuple[Group, ...]
    events: tuple[Event, ...] = ()
    jammers: tuple[Jammer, ...] = ()

    @property
    def devices(self) -> int:
        """Return N, the number of devices at the start."""
        return sum(group.devices for group in self.groups)

    @property
    def joins(self) -> list[Event]:
        """Return the events in which devices join before the run ends."""
        return [event for event in self.events if event.join and event.frame < self.frames]

    @property
    def places(self) -> int:
        """Return N plus the devices that events add."""
        return self.devices + sum(event.join for event in self.joins)

    @property
    def total_work(self) -> int:
        return self.places * self.runs * self.frames

    @model_validator(mode="after")
    def _fits_the_cell(self) -> Self:
        if self.places > MAX_DEVICES:
            raise TooLargeError(f"{self.places} devices are more than the limit of {MAX_DEVICES}")
        if (last := max(self.record_devices or [0])) >= self.places:
            raise ValueError(f"record_devices names {last}, but devices are 0 to {self.places - 1}")
        counted = self.frames - self.warmup
        for group in self.groups:
            if group.traffic != "saturated" and (group.deadline or 0) > counted:
                raise ValueError(
                    f"a deadline of {group.deadline} frames would still be open for every packet, "
                    f"as only {counted} frames are counted. Shorten it, or raise frames."
                )
        for jammer in self.jammers:
            if max(jammer.slots) >= self.slots:
                raise ValueError(
                    f"a jammer is on slot {max(jammer.slots)}, but slots are 0 to {self.slots - 1}"
                )
        return self

    def unused_keys(self) -> dict[str, str]:
        """Return the cell's settings that have no effect here, each with the reason."""
        unused = unmet_needs(self)
        if self.frame_ms is None:
            unused["battery_wh"] = "needs frame_ms"
        surveys = [group.positions for group in self.groups]
        used = {key for survey in surveys if survey for key in survey.uses}
        unused |= {key: reason for key, reason in _FOR_A_SITE.items() if key not in used}
        if all(survey and survey.gains_db.size for survey in surveys):
            reason = "has no effect on gains from a file"
            unused |= dict.fromkeys(("edge_snr_db", "path_loss_exponent"), reason)
        return unused

    def as_table(self) -> Table:
        groups = [group.as_table() for group in self.groups]
        mixed = len(groups) > 1 or any(event.group for event in self.events)
        table: Table = {"devices": self.devices} if mixed else groups.pop()
        table.pop("name", None)
        hidden = {*self.unused_keys(), *(key for g in self.groups for key in g.settings)}
        shown = (key for key in Cell.model_fields if key not in hidden)
        table |= {key: value for key in shown if (value := getattr(self, key)) is not None}
        parts: dict[str, Any] = {
            "group": groups,
            "event": [event.model_dump(exclude_none=True) for event in self.events],
            "jammer": [jammer.model_dump() for jammer in self.jammers],
        }
        table |= {key: value for key, value in parts.items() if value}
        plain: Table = json.loads(json.dumps(table))
        return plain

    def defaults(self) -> Table:
        table, top = self.as_table(), written(self.origin)
        own = [written(group) for group in self.origin["group"]]
        if "group" not in table:
            return _defaults_in(table, top, *own)
        groups = [_defaults_in(t, top, mine) for t, mine in zip(table["group"], own, strict=True)]
        return _defaults_in(table, top) | {"group": groups}

    def files(self) -> dict[str, str]:
        return {name: text for group in self.groups for name, text in group.files().items()}
