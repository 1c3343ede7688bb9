"""A resolved scenario: every setting of a scheduled cell and of its scheduler, checked."""

from dataclasses import fields
from typing import Annotated, Literal, Self

from pydantic import Field, InstanceOf, model_validator

from noma_emulator.config.defaults import written
from noma_emulator.config.keys import Follows, Needs, ReadBy, marked, needing, unmet_needs
from noma_emulator.config.resolved import Resolved
from noma_emulator.config.settings import (
    ANY_CASE,
    Real,
    Seed,
    Share,
    Table,
    Whole,
)
from noma_emulator.urllc.scheduler_file import SchedulerFile, find_scheduler
from noma_emulator.urllc.trained import NAME, Trained, read_trained
from noma_host.channel import from_db
from noma_host.errors import TooLargeError
from noma_host.urllc.cell import DEEP, LEARNERS, MAX_USERS, MIN_CLUSTER, TABLES, Cell, Learning

MAX_WEIGHTS = 10_000_000
MAX_STEPS = 2_000_000_000

Count = Annotated[Whole, Field(ge=1, le=MAX_STEPS)]
Bits = Annotated[Whole, Field(ge=1, le=100_000)]
Reward = Literal["minus-error", "paper"]
Scheduler = str | InstanceOf[SchedulerFile]
Metres = Annotated[Real, Field(ge=0.01, le=1e6)]


def _for(*schedulers: str) -> Needs:
    return Needs("scheduler", schedulers, "has no effect on {value}: it is for {values}")


_LEARNER, _TABLE, _NETWORK = _for(*LEARNERS), _for(*TABLES), _for(DEEP)
_BURSTY, _STATIC = Needs("traffic", ("bursty",)), Needs("traffic", ("static",))
_BY_LOAD, _BY_PUBLISHED = Follows("load"), Follows("as_published")
_KEPT_ONCE_TRAINED = ("trained", "epsilon", "hidden", "keep_learning")
_UPDATE_KEYS = ("reward", "discount", "step_size", "trace_decay")


class Scenario(Resolved):
    """All that a result depends on. Make one with `load_scenario`."""

    scheduler: Annotated[Scheduler, _BY_PUBLISHED, ReadBy(find_scheduler)] = "greedy"
    load: Annotated[Literal["light", "heavy"], ANY_CASE] = "light"
    users: Annotated[Whole, Field(ge=MIN_CLUSTER, le=MAX_USERS), _BY_LOAD] = 20
    subchannels: Annotated[Whole, Field(ge=1, le=1000)] = 5
    cluster_cap: Annotated[Whole, Field(ge=MIN_CLUSTER, le=64), _BY_LOAD] = 5
    blocklength: Annotated[Whole, Field(ge=1, le=1_000_000)] = 100
    traffic: Annotated[Literal["bursty", "static"], ANY_CASE] = "bursty"
    min_bits: Annotated[Bits, _BURSTY] = 20
    max_bits: Annotated[Bits, _BURSTY] = 100
    bits: Annotated[Bits, _STATIC] = 60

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

    margin: Annotated[Real, Field(ge=0, le=40), _for("greedy", "oma-aware")] = 5.0
    as_published: bool = False
    trained: Annotated[InstanceOf[Trained] | None, _LEARNER, ReadBy(read_trained)] = None
    reward: Annotated[Reward, ANY_CASE, _LEARNER, _BY_PUBLISHED] = "minus-error"
    episodes: Annotated[Count, Field(le=1_000_000), _LEARNER] = 500
    steps: Annotated[Count, Field(le=1_000_000), _LEARNER] = 500
    discount: Annotated[Share, Field(lt=1), _LEARNER] = 0.6
    epsilon: Annotated[Share, _LEARNER] = 0.01
    epsilon_decay: Annotated[Share, _LEARNER, Follows("as_published", "scheduler")] = 0.0
    trace_decay: Annotated[Share, _for("sarsa-lambda", DEEP)] = 0.99
    step_size: Annotated[Share, Field(gt=0), _TABLE] = 0.75
    keep_learning: Annotated[bool, _TABLE] = True
    hidden: Annotated[Whole, Field(ge=1, le=2048), _NETWORK, _BY_PUBLISHED] = 64
    learning_rate: Annotated[Share, Field(gt=0), _NETWORK] = 1e-3
    final_learning_rate: Annotated[Share, _NETWORK, Follows("as_published", "learning_rate")] = 0.0
    memory: Annotated[Whole, Field(ge=0, le=MAX_STEPS), _NETWORK, _BY_PUBLISHED] = 0
    batch: Annotated[Whole, Field(ge=1, le=100_000), _NETWORK] = 500
    update_every: Annotated[Count, _NETWORK] = 25
    target_every: Annotated[Count, _NETWORK] = 20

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
    def is_own(self) -> bool:
        """Return whether the scheduler is a user's file."""
        return isinstance(self.scheduler, SchedulerFile)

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
    def total_work(self) -> int:
        return self.runs * (self.frames + self.training_steps * self.step_work)

    def weight_count(self) -> float:
        """Return the size of the scheduler's table or network."""
        if self.scheduler == DEEP:
            return sum(rows * columns for rows, columns in self.cell.layers(self.hidden))
        return self.cell.states() * self.cell.actions if self.scheduler in TABLES else 0

    def unused_keys(self) -> dict[str, str]:
        """Return the settings that have no effect here, each with the reason."""
        kept = _KEPT_ONCE_TRAINED + _UPDATE_KEYS * self.learns_while_scored
        spent = needing({"scheduler"}, Scenario).difference(kept) if self.trained else ()
        reason = "has no effect on a scheduler that is already trained"
        return dict.fromkeys(spent, reason) | unmet_needs(self)

    def as_table(self) -> Table:
        unused = {*self.unused_keys(), "trained"}
        table = {key: value for key, value in self if key not in unused}
        table["scheduler"] = str(self.scheduler)
        return table | ({"trained": NAME} if self.trained else {})

    def defaults(self) -> Table:
        keys = marked(Follows, Scenario).keys() - written(self.origin)
        return {key: value for key, value in self.as_table().items() if key in keys}

    def files(self) -> dict[str, str]:
        if isinstance(self.scheduler, SchedulerFile):
            return self.scheduler.sources()
        return {NAME: self.trained.text} if self.trained else {}
