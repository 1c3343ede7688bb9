"""A resolved scenario: every setting of a scheduled cell and of its scheduler, checked."""

from dataclasses import fields
from typing import Annotated, Literal, Self

from pydantic import Field, InstanceOf, model_validator

from noma_emulator.config.settings import (
    ANY_CASE,
    Real,
    Seed,
    Settings,
    Share,
    Table,
    Whole,
    fingerprint_of,
)
from noma_emulator.urllc.trained import NAME, Trained
from noma_host.channel import from_db
from noma_host.errors import TooLargeError
from noma_host.urllc.cell import DEEP, LEARNERS, MAX_USERS, MIN_CLUSTER, TABLES, Cell, Learning

MAX_WEIGHTS = 10_000_000
MAX_STEPS = 2_000_000_000

Count = Annotated[Whole, Field(ge=1, le=MAX_STEPS)]
Bits = Annotated[Whole, Field(ge=1, le=100_000)]
Metres = Annotated[Real, Field(ge=0.01, le=1e6)]

_TRAINING_KEYS = ("reward", "episodes", "steps", "discount", "epsilon_decay")
_FITTING_KEYS = ("learning_rate", "final_learning_rate", "memory", "batch")
SCHEDULERS_OF = {
    **dict.fromkeys((*_TRAINING_KEYS, "epsilon", "trained"), LEARNERS),
    **dict.fromkeys((*_FITTING_KEYS, "update_every", "target_every", "hidden"), (DEEP,)),
    "step_size": TABLES,
    "keep_learning": TABLES,
    "trace_decay": ("sarsa-lambda", DEEP),
    "margin": ("greedy", "oma-aware"),
}
"""The settings that only some schedulers have."""
TRAFFIC_OF = {"min_bits": "bursty", "max_bits": "bursty", "bits": "static"}
_KEPT_ONCE_TRAINED = ("trained", "epsilon", "hidden", "keep_learning")
_UPDATE_KEYS = ("reward", "discount", "step_size", "trace_decay")


class Scenario(Settings):
    """All that a result depends on. Make one with `load_scenario`."""

    scheduler: str = "greedy"
    load: Annotated[Literal["light", "heavy"], ANY_CASE] = "light"
    users: Annotated[Whole, Field(ge=MIN_CLUSTER, le=MAX_USERS)] = 20
    subchannels: Annotated[Whole, Field(ge=1, le=1000)] = 5
    cluster_cap: Annotated[Whole, Field(ge=MIN_CLUSTER, le=64)] = 5
    blocklength: Annotated[Whole, Field(ge=1, le=1_000_000)] = 100
    traffic: Annotated[Literal["bursty", "static"], ANY_CASE] = "bursty"
    min_bits: Bits = 20
    max_bits: Bits = 100
    bits: Bits = 60

    fading: Annotated[Literal["flat", "independent"], ANY_CASE] = "flat"
    noise_dbm_hz: Annotated[Real, Field(ge=-250, le=0)] = -174.0
    bandwidth_hz: Annotated[Real, Field(ge=1, le=1e12)] = 1e6
    power_dbm: Annotated[Real, Field(ge=-100, le=100)] = 23.0
    inner_radius_m: Metres = 10.0
    outer_radius_m: Metres = 500.0
    path_loss_exponent: Annotated[Real, Field(ge=0, le=8)] = 4.0

    frames: Count = 500_000
    runs: Annotated[Whole, Field(ge=1, le=100_000)] = 1
    seed: Seed = 0

    margin: Annotated[Real, Field(ge=0, le=40)] = 5.0
    as_published: bool = False
    trained: InstanceOf[Trained] | None = None
    reward: Annotated[Literal["minus-error", "paper"], ANY_CASE] = "minus-error"
    episodes: Annotated[Count, Field(le=1_000_000)] = 500
    steps: Annotated[Count, Field(le=1_000_000)] = 500
    discount: Annotated[Share, Field(lt=1)] = 0.6
    epsilon: Share = 0.01
    epsilon_decay: Share = 0.0
    trace_decay: Share = 0.99
    step_size: Annotated[Share, Field(gt=0)] = 0.75
    keep_learning: bool = True
    hidden: Annotated[Whole, Field(ge=1, le=2048)] = 64
    learning_rate: Annotated[Share, Field(gt=0)] = 1e-3
    final_learning_rate: Share = 0.0
    memory: Annotated[Whole, Field(ge=0, le=MAX_STEPS)] = 0
    batch: Annotated[Whole, Field(ge=1, le=100_000)] = 500
    update_every: Count = 25
    target_every: Count = 20

    @model_validator(mode="after")
    def _is_feasible(self) -> Self:
        least, most = MIN_CLUSTER * self.subchannels, self.cluster_cap * self.subchannels
        if not least <= self.users <= most:
            raise ValueError(
                f"users = {self.users}, but {self.subchannels} sub-channels with clusters of "
                f"{MIN_CLUSTER} to {self.cluster_cap} hold {least} to {most}. "
                "Change users, subchannels or cluster_cap."
            )
        if self.traffic == "bursty" and self.min_bits > self.max_bits:
            raise ValueError(f"min_bits = {self.min_bits} is above max_bits = {self.max_bits}")
        if self.inner_radius_m > self.outer_radius_m:
            raise ValueError("inner_radius_m must not be above outer_radius_m")
        if self.weight_count() > MAX_WEIGHTS:
            raise TooLargeError(
                f"{self.scheduler} would need more than the limit of {MAX_WEIGHTS:,} values for "
                "this cell. Use fewer sub-channels, or greedy."
            )
        if self.trained and self.trained.weights.shape != (self.weight_count(),):
            raise ValueError("the trained scheduler is damaged: its weights do not fit its cell")
        if self.trains and self.scheduler == DEEP and self.update_every > self.training_steps:
            raise ValueError("the network would never be updated. Raise episodes or steps.")
        return self

    @property
    def cell(self) -> Cell:
        sizes = (self.bits,) * 2 if self.traffic == "static" else (self.min_bits, self.max_bits)
        shape = self.users, self.subchannels, self.cluster_cap, self.blocklength
        ring = self.inner_radius_m, self.outer_radius_m, self.path_loss_exponent
        unit_gain = from_db(self.power_dbm - self.noise_dbm_hz) / self.bandwidth_hz
        return Cell(*shape, *sizes, self.fading == "independent", *ring, unit_gain)

    @property
    def learning(self) -> Learning:
        return Learning(*(getattr(self, each.name) for each in fields(Learning)))

    @property
    def trains(self) -> bool:
        return self.scheduler in LEARNERS and not self.trained

    @property
    def learns_while_scored(self) -> bool:
        return self.scheduler in TABLES and self.keep_learning

    @property
    def training_steps(self) -> int:
        return self.episodes * self.steps * self.trains

    @property
    def step_work(self) -> int:
        """Return roughly how many scored frames take as long as a training step."""
        return 100 if self.scheduler == DEEP else 3

    @property
    def work(self) -> int:
        """Return what the ticks of one run add up to."""
        return self.frames + self.training_steps * self.step_work

    def weight_count(self) -> float:
        """Return the size of the scheduler's table or network."""
        if self.scheduler == DEEP:
            return sum(rows * columns for rows, columns in self.cell.layers(self.hidden))
        return self.cell.states() * self.cell.actions if self.scheduler in TABLES else 0

    def unused_keys(self) -> dict[str, str]:
        """Return the settings that have no effect here, each with the reason."""
        unused = {k: f"needs traffic = {t}" for k, t in TRAFFIC_OF.items() if t != self.traffic}
        kept = _KEPT_ONCE_TRAINED + _UPDATE_KEYS * self.learns_while_scored
        for key, names in SCHEDULERS_OF.items():
            if self.scheduler not in names:
                unused[key] = f"has no effect on {self.scheduler}: it is for {', '.join(names)}"
            elif self.trained and key not in kept:
                unused[key] = "has no effect on a scheduler that is already trained"
        return unused

    def as_table(self) -> Table:
        """Return every setting that has an effect, in the form of a scenario file."""
        unused = {*self.unused_keys(), "trained"}
        table = {key: value for key, value in self if key not in unused}
        return table | ({"trained": NAME} if self.trained else {})

    def files(self) -> dict[str, str]:
        """Return the text of each file that the scenario uses, by its name."""
        return {NAME: self.trained.text} if self.trained else {}

    def fingerprint(self) -> str:
        return fingerprint_of(self.as_table(), self.files())
