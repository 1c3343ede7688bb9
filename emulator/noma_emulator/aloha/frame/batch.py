"""Some runs of a scenario, stepped together through the one frame loop.

A frame has three phases, and `Batch.__init__` lists the stages of each:

    open     wake those who are due, change places, and let packets arrive
    choose   ask the agents
    close    fade, decode, let packets leave, learn, record, and put the devices back to sleep

`advance` runs whole frames without returning to Python. Trials and PettingZoo step the phases.
With one run, an index is a device's number.
"""

from array import array
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numpy.typing import NDArray

from noma_emulator.agents import diagnosis
from noma_emulator.agents.playing import Player
from noma_emulator.aloha.frame.awake import Awake
from noma_emulator.aloha.frame.calendar import TOLD, WAKING, Calendar
from noma_emulator.aloha.frame.churn import Churn
from noma_emulator.aloha.frame.energy import Energy
from noma_emulator.aloha.frame.fleet import Fleet
from noma_emulator.aloha.frame.population import READY, Cohort, Population
from noma_emulator.aloha.frame.radio import Radio
from noma_emulator.aloha.frame.recorder import Recorder
from noma_emulator.aloha.frame.timeline import Timeline
from noma_emulator.aloha.frame.traffic import Traffic
from noma_emulator.aloha.scenario import Scenario
from noma_firmware.device import Device
from noma_host.arrays import Counts, Flags, Floats, Indices, Ints
from noma_host.draws import generator_words
from noma_host.errors import InputError
from noma_host.jit.stages import Program, Stage, StageError, take_over
from noma_host.jit.teams import Team

_DEVICES_FOR_AN_ACTION = 16
"""In a larger crowd so many sleep that listing the rest beats running all on vectors."""
_DEVICES_FOR_A_THREAD = 25_000


class TooHastyError(Exception):
    """A user's agent did what vectors cannot judge. The batch must start again without them."""


class Sends(NamedTuple):
    """The transmissions of a frame, by rising index."""

    indices: Indices
    actions: Indices
    gains: Floats
    decoded: Flags
    acks: Flags


def _is_listed(cohort: Cohort, scenario: Scenario, agents: bool) -> bool:
    group = cohort.group
    if group.traffic != "saturated":
        return True
    is_crowd = cohort.devices > _DEVICES_FOR_AN_ACTION * scenario.slots * scenario.levels
    return agents and is_crowd and hasattr(group.agent.module, "may_sleep")


def _ask_again(
    frame: int, span: Ints, status: Flags, lengths: Counts, asked: Flags, next_visits: Counts
) -> None:
    """Stand in for the fleets: a device is asked in every frame in which it has a packet."""
    for e in range(span[0]):
        asked[e] = status[e] == READY
        if asked[e] and lengths[e]:
            next_visits[e] = frame + 1


class Batch:
    """With `agents` false there are no fleets, and the caller gives every action to `act`.

    With `hasty`, users' agents run on vectors too, and a frame may raise a `TooHastyError`.
    `advance` spreads the agents of a large cohort over `threads`. With `closes` false, the last
    phase is empty, which spares a check of an agent the time to compile it.
    """

    def __init__(
        self,
        scenario: Scenario,
        runs: range = range(1),
        agents: bool = True,
        hasty: bool = False,
        threads: int = 1,
        closes: bool = True,
    ) -> None:
        self.scenario, self.runs, self._hasty, self._threads = scenario, runs, hasty, threads
        self.frame = 0
        self.population = population = Population(scenario, runs)
        cohorts, groups = population.cohorts, len(scenario.groups)
        listed = [_is_listed(cohort, scenario, agents) for cohort in cohorts]
        self.awake = awake = Awake(population, listed, groups)
        self.calendar = calendar = Calendar(population, awake, groups, scenario.frames)
        self.radio = radio = Radio(scenario, population, awake)
        self.energy = Energy(scenario, awake, radio)
        self.timeline = timeline = Timeline(scenario, population, awake, radio, calendar.next_frame)
        self.fleets = [self._fleet(cohort) for cohort in cohorts if agents]
        self.churn = [
            Churn(cohort, population, awake)
            for cohort in cohorts
            if cohort.group.replace_rate or cohort.group.leave_rate
        ]
        self.traffic = [
            Traffic(cohort, scenario, population, awake, radio, timeline.delivered)
            for cohort in cohorts
            if cohort.group.traffic != "saturated"
        ]
        recorded = {
            d: self.fleet_of(d * len(runs)) for d in scenario.record_devices or () if agents
        }
        self.recorder = Recorder(
            {device: (fleet.agent, fleet.settings) for device, fleet in recorded.items()},
            0 if runs.start else scenario.frames,
        )
        self._events = {0, *(event.frame for event in scenario.events)}
        ends = scenario.warmup, scenario.frames, *self.recorder.frames.tolist()
        self._pauses = sorted({*self._events, *ends})

        opening = [
            *calendar.opening,
            *self._fetching(),
            *(churn.stage for churn in self.churn),
            *population.settling,
            *(fleet.reset for fleet in self.fleets),
            *(traffic.emptying for traffic in self.traffic),
            *awake.gathering,
            *(stage for traffic in self.traffic for stage in traffic.arriving),
        ]
        choosing = [stage for fleet in self.fleets for stage in fleet.choose]
        learning = [stage for fleet in self.fleets for stage in fleet.learn]
        closing = [
            *radio.stages,
            *(traffic.departing for traffic in self.traffic),
            *(learning if agents else [self._asking_again()]),
            *self.energy.stages,
            *timeline.stages,
            population.forgetting,
            *calendar.closing,
            timeline.marking,
        ] * closes
        self._phases = [Program(stages) for stages in (opening, choosing, closing)]
        self._whole = Program([*opening, *choosing, *closing], calendar.next_frame)
        parts = [own for each in self.fleets for own in (each.choose, each.learn) if len(own) > 1]
        self._team = Team(self._whole.stages, parts) if parts else self._whole

    def _fleet(self, cohort: Cohort) -> Fleet:
        scenario, group = self.scenario, cohort.group
        settings = group.agent.settings_row(scenario.slots, scenario.levels, group.settings)
        if not group.agent.is_built_in:
            diagnosis.rehearse(group.agent, tuple(settings))
        shared = self.population, self.awake, self.calendar.diary, self.radio.acks
        work = scenario.runs * scenario.frames * group.devices
        vectors = self._hasty or group.agent.is_built_in
        parts = min(self._threads, cohort.devices * len(self.runs) // _DEVICES_FOR_A_THREAD or 1)
        try:
            fleet = Fleet(cohort, settings, *shared, work, vectors, parts)
            Program([fleet.reset, *fleet.choose, *fleet.learn])  # This compiles them.
            return fleet
        except (NumbaError, UnsupportedBytecodeError) as error:
            if group.agent.is_built_in:
                raise
            raise diagnosis.compile_failure(group.agent, error) from None

    def _asking_again(self) -> Stage:
        awake = self.awake
        queues = {"status": awake.status, "lengths": awake.lengths}
        visits = {"asked": awake.asked, "next_visits": awake.next_visits}
        return Stage(_ask_again, span=awake.span, **queues, **visits)

    def _fetching(self) -> list[Stage]:
        population = self.population
        everyone: list[NDArray[Any]] = [population.status, population.keys, population.mean_gains]
        everyone += [self.energy.spent, self.timeline.delivered]
        arrays: list[tuple[int, NDArray[Any]]] = [(0, each) for each in everyone]
        arrays += [(each.indices.start, each.states) for each in self.fleets if each.is_listed]
        arrays += [(each.indices.start, each.queues) for each in self.traffic]
        return self.calendar.fetching(arrays)

    def _run(self, program: Program | Team, stop: int, limit: int) -> None:
        if limit > self.scenario.frames:
            raise ValueError(f"the scenario ends after {self.scenario.frames} frames")
        self.calendar.limit[0] = limit
        try:
            program.run(self.frame, stop)
        except StageError as failure:
            raise self._explain(failure) from None

    def _explain(self, failure: StageError) -> InputError:
        """Run again up to a failed stage, and let CPython make the calls that it made."""
        position = self._whole.stages.index(failure.stage)
        fleet = next(f for f in self.fleets if failure.stage in (f.reset, *f.choose, *f.learn))
        if any(each.in_lanes and not each.agent.is_built_in for each in self.fleets):
            raise TooHastyError
        index = int(fleet.at[0])
        again = Batch(self.scenario, self.runs, threads=self._threads)
        again.advance(failure.frame)
        again._begin()
        Program(again._whole.stages[:position]).run(again.frame, again.frame + 1)
        row, awake = again.row(index).tolist(), again.awake

        def own(values: NDArray[Any]) -> int:
            return int(awake.by_index(values)[index])

        def calls(player: Player) -> None:
            if failure.stage is fleet.reset:
                seed = generator_words(again.population.keys[index : index + 1])
                player.state.words[:] = [*np.ravel(seed).tolist(), *[0] * (len(row) - 2)]
                player.call("reset")
            elif failure.stage in fleet.choose:
                player.wait(again._untold(index))
                if own(awake.arrived):
                    player.call("queue_changed", own(awake.lengths))
                player.ask()
            else:
                player.call("learn", own(again.radio.acks))
                if own(awake.departed):
                    player.call("queue_changed", own(awake.lengths))
                player.call("may_sleep")

        device, run = divmod(index, len(self.runs))
        when = f"device {device} in frame {failure.frame} of run {self.runs[run]}"
        return diagnosis.step_failure(fleet.agent, fleet.settings, row, calls, when)

    def _begin(self) -> None:
        """Do what Python has to at the start of this frame."""
        frame, population = self.frame, self.population
        if frame and frame == self.scenario.warmup:
            counts = self.radio.receiver.outcomes, self.energy.spent, self.energy.extras
            for each in counts:
                each[...] = 0
            population.count_from(frame)
            for traffic in self.traffic:
                traffic.count_from(frame)
            self.timeline.in_warmup[:] = self.timeline.delivered
        if frame in self._events:
            population.apply_events(frame)
            for churn in self.churn:
                churn.redraw(self.newcomers)
            self.calendar.wake_all()

    def _row_in_first_run(self, device: int) -> "array[Any] | None":
        index = device * len(self.runs)
        return self.current_row(index) if self.population.status[index] else None

    def _reach(self, frame: int) -> None:
        self.frame = frame
        self.recorder.take(frame, self._row_in_first_run)

    def _until(self, stop: int) -> int:
        """Return the next frame at which Python has work to do, or `stop` if sooner."""
        later = self._pauses[bisect_right(self._pauses, self.frame) :][:1]
        return min([stop, *later])

    def advance(self, stop: int) -> None:
        """Run whole frames, until `stop` of them are done."""
        while self.frame < stop:
            self._begin()
            until = self._until(stop)
            self._run(self._team, until, until)
            self._reach(until)

    def play(self, stop: int) -> None:
        """Run one frame, and then skip those before `stop` in which nobody is due."""
        self._begin()
        self._run(self._whole, self.frame + 1, self._until(stop))
        self._reach(max(self.frame + 1, int(self.calendar.next_frame[0])))

    def open(self) -> None:
        """Start a frame. Then `lengths` says who has a packet, and `newcomers` who was reset."""
        self._begin()
        self._run(self._phases[0], self.frame + 1, self.frame + 1)

    def choose(self) -> None:
        """Let the fleets choose."""
        self._run(self._phases[1], self.frame + 1, self.frame + 1)

    def act(self, actions: NDArray[Any]) -> None:
        """Give an action for each index, in place of `choose`. One without a packet stays idle."""
        awake, count = self.awake, self.awake.span[0]
        awake.actions[:count] = actions[awake.who[:count]] * (awake.status[:count] == READY)

    def close(self) -> None:
        """End the frame. Then `awake` and `radio` hold its outcome."""
        self._run(self._phases[2], self.frame + 1, self.frame + 1)
        self._reach(self.frame + 1)

    def retire(self) -> None:
        """Let go of the agents' rows and the calendar, to make room for the result."""
        del self._whole, self._team, self._phases, self.fleets, self.calendar

    def sends(self) -> Sends:
        """Return those of the last frame that was played, until the next one opens."""
        radio, who = self.radio, self.awake.who
        e = radio.receiver.senders[: radio.receiver.sent[0]]
        if self.awake.steady and self.awake.any_listed:
            e = e[np.argsort(who[e])]
        return Sends(who[e], radio.sending[e], radio.gains[e], radio.decoded[e], radio.acks[e])

    def lengths(self, count: int | None = None) -> Counts:
        """Return the packets in the queues of the first indices; 1 for saturated traffic."""
        lengths: Counts = (self.population.status[:count] == READY).astype(np.int32)
        for traffic in self.traffic:
            own = lengths[traffic.indices]
            own[:] = traffic.column("length")[: len(own)]
        return lengths

    @property
    def newcomers(self) -> Indices:
        """Return the indices whose device came, went or was replaced in the open frame."""
        return self.population.changed[: self.population.changes[0]]

    def fleet_of(self, index: int) -> Fleet:
        return next(fleet for fleet in self.fleets if index < fleet.indices.stop)

    def row(self, index: int) -> NDArray[Any]:
        """Return a view of a device's state row, which may not know yet of its last silence."""
        return self.fleet_of(index).row(index)

    def _untold(self, index: int) -> int:
        """Return the silent frames before this one that a device's agent has yet to hear of."""
        is_behind = self.fleet_of(index).is_listed and self.population.status[index]
        return self.frame - int(self.calendar.diary[index, TOLD]) if is_behind else 0

    def current_row(self, index: int) -> "array[Any]":
        """Return a copy of a device's state row that knows of all frames before this one."""
        fleet = self.fleet_of(index)
        row = array(fleet.agent.row_type, self.row(index).tobytes())
        if frames := self._untold(index):
            device = Device(fleet.agent.module, fleet.settings)
            device.state = row
            try:
                device.wait(frames)
            except Exception as error:
                raise fleet.agent.blame(error) from None
        return row

    def state(self) -> dict[str, NDArray[Any]]:
        """Return views of all that lasts from frame to frame, but the rows, by checkpoint key."""
        diary = self.calendar.diary
        parts = {
            "population": self.population.state(),
            "radio": self.radio.state(),
            "energy": self.energy.state(),
            "timeline": self.timeline.state(),
            "diary": {"told": diary[:, TOLD], "waking": diary[:, WAKING]},
            "recorder": {"states": self.recorder.states} if self.recorder.about else {},
            **{f"traffic.{each.cohort.number}": each.state() for each in self.traffic},
            **{f"churn.{each.cohort.number}": {"due": each.due} for each in self.churn},
        }
        return {f"{part}.{key}": each for part in parts for key, each in parts[part].items()}

    def checkpoint(self) -> dict[str, NDArray[Any]]:
        """Return all that `restore` needs, between two frames. Arrays may be live views."""
        rows = {f"rows.{number}": fleet.rows() for number, fleet in enumerate(self.fleets)}
        return self.state() | rows | {"frame": np.array(self.frame)}

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        """Go on from a checkpoint of the same scenario and runs."""
        for key, view in self.state().items():
            view[...] = checkpoint[key]
        for number, fleet in enumerate(self.fleets):
            fleet.set_rows(checkpoint[f"rows.{number}"])
        self.frame = int(checkpoint["frame"])
        self.calendar.wake_all()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy goes on as this would, even from between two phases."""
        arrays = [*self.state().values(), *self._whole.arrays()]
        ways = bool(self.fleets), self._hasty, self._threads
        return Batch, (self.scenario, self.runs, *ways), (self.frame, arrays)

    def __setstate__(self, state: tuple[int, list[NDArray[Any]]]) -> None:
        self.frame, arrays = state
        take_over([*self.state().values(), *self._whole.arrays()], arrays)
