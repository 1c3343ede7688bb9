"""A resolved scenario: every setting of a grant-free cell, checked, with its files read in."""

import json
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, InstanceOf, model_validator

from noma_emulator.agents.file import AgentFile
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
    fingerprint_of,
    validated,
)
from noma_emulator.config.survey import Survey
from noma_firmware.rows import MAX_ACTION
from noma_host.errors import TooLargeError
from noma_host.levels import default_powers

MAX_DEVICES = 10_000_000
MAX_FRAMES = 2_000_000_000
MAX_LEVELS = 64
MAX_PARTS = 1000
"""The most groups, events or jammers."""

Frame = Annotated[Whole, Field(ge=0, le=MAX_FRAMES)]
Devices = Annotated[Whole, Field(ge=1, le=MAX_DEVICES)]
Energy = Annotated[Real, Field(ge=0, le=1e12)]

_QUEUE_KEYS = ("queue", "retry_limit")
TRAFFIC_KEYS = {
    "saturated": (),
    "bernoulli": ("arrival_rate", *_QUEUE_KEYS),
    "periodic": ("period", *_QUEUE_KEYS),
    "alarm": ("arrival_rate", "alarm_rate", "alarm_frames", "alarm_share", *_QUEUE_KEYS),
}
ALL_TRAFFIC_KEYS = {key for keys in TRAFFIC_KEYS.values() for key in keys}
PLACEMENT_KEYS = {
    "inner_radius",
    "outer_radius",
    "cell_radius",
    "edge_snr_db",
    "path_loss_exponent",
}
"""The keys whose effect depends on a position file."""


class Group(Settings):
    """Devices that share an agent, its settings, their traffic and their placement."""

    name: str
    agent: InstanceOf[AgentFile]
    settings: dict[str, int | float]
    devices: Devices

    traffic: Annotated[Literal["saturated", "bernoulli", "periodic", "alarm"], ANY_CASE] = (
        "saturated"
    )
    arrival_rate: Share = 0.01
    period: Annotated[Frame, Field(ge=1)] = 100
    alarm_rate: Share = 0.002
    alarm_frames: Annotated[tuple[Frame, ...], ONE_OR_MORE] = ()
    alarm_share: Share = 0.5
    queue: Annotated[Whole, Field(ge=1, le=100_000)] = 8
    retry_limit: Frame | None = None

    inner_radius: Share = 0.0
    outer_radius: Annotated[Share, Field(ge=1e-6)] = 1.0
    positions: InstanceOf[Survey] | None = None

    replace_rate: Share = 0.0
    leave_rate: Share = 0.0
    join_rate: Share = 0.0

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.inner_radius > self.outer_radius:
            raise ValueError("inner_radius must not be above outer_radius")
        if self.positions and len(self.positions) != self.devices:
            raise ValueError(
                f"{self.positions.name} lists {len(self.positions)} devices, but devices = "
                f"{self.devices}. Leave devices out, or make them agree."
            )
        if self.replace_rate + self.leave_rate > 1:
            raise ValueError("replace_rate and leave_rate must not add up to more than 1")
        if self.join_rate and not self.leave_rate:
            raise ValueError("join_rate refills places that were left: set leave_rate too")
        return self

    def unused_keys(self) -> dict[str, str]:
        """Return the settings that have no effect here, each with the reason."""
        unused = {
            key: "needs traffic = "
            + " or ".join(k for k, own in TRAFFIC_KEYS.items() if key in own)
            for key in ALL_TRAFFIC_KEYS.difference(TRAFFIC_KEYS[self.traffic])
        }
        ring = ("inner_radius", "outer_radius") if self.positions else ()
        return unused | dict.fromkeys(ring, "has no effect on positions from a file")

    def as_table(self) -> Table:
        unused = {*self.unused_keys(), "settings"}
        table = {key: value for key, value in self if key not in unused and value is not None}
        files = {"positions": self.positions.name} if self.positions else {}
        return table | {"agent": self.agent.name} | files | self.settings


def traffic_defaults(table: Table) -> Table:
    """Return the default rates of a table's kind of traffic."""
    rates = {key: Group.model_fields[key].default for key in ("arrival_rate", "alarm_rate")}
    if str(table.get("traffic")).strip().lower() == "alarm":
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
    frames: Annotated[Frame, Field(ge=1)] = 5000
    runs: Annotated[Whole, Field(ge=1, le=1_000_000)] = 1
    seed: Seed = 0

    levels: Annotated[Whole, Field(ge=1, le=MAX_LEVELS)] = 3
    powers: Annotated[tuple[Annotated[Real, Field(gt=0, le=1e12)], ...], ONE_OR_MORE] = ()
    threshold_db: Decibels = -3.0
    edge_snr_db: Decibels = 0.0
    path_loss_exponent: Annotated[Real, Field(ge=0, le=10)] = 3.0
    cell_radius: Annotated[Real, Field(gt=0)] = 1.0
    success_threshold: Share = 0.1

    fading: Annotated[Literal["none", "rayleigh", "rician"], ANY_CASE] = "rayleigh"
    rician_k: Annotated[Real, Field(ge=0, le=1e6)] = 4.0
    fading_correlation: Share = 0.0
    shadowing_db: Annotated[Real, Field(ge=0, le=50)] = 0.0
    slot_spread_db: Annotated[Real, Field(ge=0, le=50)] = 0.0
    cancellation_residue: Share = 0.0
    ack_loss: Share = 0.0

    send_uj: Annotated[tuple[Energy, ...], ONE_OR_MORE] = ()
    listen_uj: Energy = 50.0
    sleep_uj: Energy = 1.0

    @model_validator(mode="after")
    def _has_one_of_each_for_a_level(self) -> Self:
        for key, values in (("powers", self.powers), ("send_uj", self.send_uj)):
            if values and len(values) != self.levels:
                raise ValueError(f"{key} has {len(values)} values, but levels = {self.levels}")
        if any(low >= high for low, high in pairwise(self.powers)):
            raise ValueError(f"powers = {list(self.powers)}: list them from weakest to strongest")
        if self.slots * self.levels > MAX_ACTION:
            raise TooLargeError(f"slots times levels must not be above {MAX_ACTION}")
        return self


def cell_of(table: Table) -> Cell:
    """Return the cell of a table, with the powers and energies that follow from its levels."""
    given = {key: value for key, value in table.items() if key in Cell.model_fields}
    if "powers" in given:
        given.setdefault("levels", len(p) if isinstance(p := given["powers"], list) else 1)
    cell = validated(Cell, given)
    powers = cell.powers or default_powers(cell.levels)
    send_uj = cell.send_uj or tuple(round(100 + 1000 * power, 6) for power in powers)
    return cell.model_copy(update={"powers": powers, "send_uj": send_uj})


class Scenario(Cell):
    """All that a result depends on. Make one with `load_scenario`."""

    groups: tuple[Group, ...]
    events: tuple[Event, ...] = ()
    jammers: tuple[Jammer, ...] = ()

    @property
    def devices(self) -> int:
        """Return N, the number of devices at the start."""
        return sum(group.devices for group in self.groups)

    @property
    def places(self) -> int:
        """Return N plus the devices that events add."""
        return self.devices + sum(event.join for event in self.events)

    @model_validator(mode="after")
    def _fits_the_cell(self) -> Self:
        if self.places > MAX_DEVICES:
            raise TooLargeError(f"{self.places} devices are more than the limit of {MAX_DEVICES}")
        for jammer in self.jammers:
            if max(jammer.slots) >= self.slots:
                raise ValueError(
                    f"a jammer is on slot {max(jammer.slots)}, but slots are 0 to {self.slots - 1}"
                )
        return self

    def unused_keys(self) -> dict[str, str]:
        """Return the cell's settings that have no effect here, each with the reason."""
        ignored = {"none": ("rician_k", "fading_correlation"), "rayleigh": ("rician_k",)}
        reason = f"has no effect with fading = {self.fading}"
        unused = dict.fromkeys(ignored.get(self.fading, ()), reason)
        surveys = [group.positions for group in self.groups]
        if not any(survey and {"x", "distance"} & survey.columns.keys() for survey in surveys):
            unused["cell_radius"] = (
                "only scales a position file. Use edge_snr_db for the cell's size."
            )
        if all(survey and survey.gains_db.size for survey in surveys):
            reason = "has no effect on gains from a file"
            unused |= dict.fromkeys(("edge_snr_db", "path_loss_exponent"), reason)
        return unused

    def as_table(self) -> Table:
        """Return every setting, in the form of a scenario file."""
        groups = [group.as_table() for group in self.groups]
        mixed = len(groups) > 1 or any(event.group for event in self.events)
        table: Table = {"devices": self.devices} if mixed else groups.pop()
        table.pop("name", None)
        unused = self.unused_keys()
        table |= {key: getattr(self, key) for key in Cell.model_fields if key not in unused}
        parts: dict[str, Any] = {
            "group": groups,
            "event": [event.model_dump(exclude_none=True) for event in self.events],
            "jammer": [jammer.model_dump() for jammer in self.jammers],
        }
        table |= {key: value for key, value in parts.items() if value}
        plain: Table = json.loads(json.dumps(table))
        return plain

    def files(self) -> dict[str, str]:
        """Return the text of each file that the scenario uses, by its name."""
        texts: dict[str, str] = {}
        for group in self.groups:
            texts |= group.agent.sources()
            if group.positions:
                texts[group.positions.name] = group.positions.text
        return texts

    def fingerprint(self) -> str:
        return fingerprint_of(self.as_table(), self.files())
