"""Some runs of a scenario, stepped together through the one frame loop.

A frame has three phases: `open` (churn and traffic), `choose`, and `close` (fade, decode, learn,
record). `advance` runs whole frames without returning to Python. Trials and PettingZoo step the
phases, and write `actions` between the last two. With one run, an index is a device's number.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numpy.typing import NDArray

from noma_emulator.agents import diagnosis
from noma_emulator.aloha.frame.fleet import Fleet
from noma_emulator.aloha.frame.population import WAITING, Cohort, Population
from noma_emulator.aloha.frame.timeline import Timeline
from noma_emulator.aloha.frame.traffic import Traffic
from noma_emulator.aloha.scenario import Scenario
from noma_host import channel, draws
from noma_host.errors import InputError
from noma_host.jit.stages import Program, Stage, StageError
from noma_host.receiver import Receiver


class Batch:
    """With `agents` false there are no fleets, and the caller writes every action."""

    def __init__(self, scenario: Scenario, runs: range = range(1), agents: bool = True) -> None:
        self.scenario, self.runs = scenario, runs
        self.frame = 0
        self.population = population = Population(scenario, runs)
        self.status = population.status
        self.actions = np.zeros(len(self.status), np.uint32)
        self.gains = np.zeros(len(self.status))
        sic = scenario.powers, scenario.threshold_db, scenario.cancellation_residue
        accounts = np.arange(len(runs), dtype=np.uint32) * np.uint32(len(scenario.groups))
        accounts = (population.group_of[:, None] + accounts).ravel()
        self.receiver = Receiver(
            self.actions, self.gains, scenario.slots, *sic, len(runs), accounts
        )
        self.decoded = decoded = self.receiver.decoded
        self.acks = np.zeros_like(decoded) if scenario.ack_loss else decoded
        self.timeline = Timeline(scenario, population.group_of, self.actions, decoded)
        self.fleets = [self._fleet(cohort) for cohort in population.cohorts if agents]
        self.traffic = [
            Traffic(cohort, population, (self.actions, decoded, self.acks), self.timeline.delivered)
            for cohort in population.cohorts
            if cohort.group.traffic != "saturated"
        ]
        self._events = sorted({0, *(event.frame for event in scenario.events)})

        opening = [*population.opening, *(fleet.reset for fleet in self.fleets)]
        opening += [stage for traffic in self.traffic for stage in traffic.opening]
        choosing = [fleet.choose for fleet in self.fleets]
        closing = [*self._channel_stages(), *self.receiver.stages]
        if scenario.ack_loss:
            loss = scenario.ack_loss
            closing.append(Stage(channel.lose_acks, population.keys, decoded, loss, self.acks))
        closing += [fleet.learn for fleet in self.fleets]
        closing += [stage for traffic in self.traffic for stage in traffic.closing]
        closing += [*self.timeline.stages, *population.closing]
        self._phases = [Program(stages) for stages in (opening, choosing, closing)]
        self._whole = Program([*opening, *choosing, *closing])

    def _fleet(self, cohort: Cohort) -> Fleet:
        scenario, group = self.scenario, cohort.group
        settings = group.agent.settings_row(scenario.slots, scenario.levels, group.settings)
        steps = scenario.runs * scenario.frames * group.devices
        if not group.agent.is_built_in:
            diagnosis.rehearse(group.agent, tuple(settings))
        try:
            return Fleet(cohort, settings, self.population, self.actions, self.acks, steps)
        except (NumbaError, UnsupportedBytecodeError) as error:
            if group.agent.is_built_in:
                raise
            raise diagnosis.compile_failure(group.agent, error) from None

    def _channel_stages(self) -> list[Stage]:
        scenario, population, gains = self.scenario, self.population, self.gains
        keys, means = population.keys, population.mean_gains
        self._scatter = np.zeros((2, 0))
        if scenario.fading == "none":
            stages = [Stage(channel.no_fading, means, gains)]
        elif scenario.fading == "rayleigh" and not scenario.fading_correlation:
            stages = [Stage(channel.rayleigh_fading, keys, means, gains)]
        else:
            self._scatter = np.zeros((2, len(gains)))
            k_factor = scenario.rician_k if scenario.fading == "rician" else 0.0
            process = self._scatter, k_factor, scenario.fading_correlation
            stages = [
                Stage(channel.start_scatter, keys, population.changed, self._scatter),
                Stage(channel.rician_fading, keys, means, *process, gains),
            ]
        slot_of = self.receiver.slot_of
        if scenario.slot_spread_db:
            factors = channel.log_normal_quantiles(scenario.slot_spread_db)
            stages += [
                Stage(channel.spread_over_slots, keys, self.actions, slot_of, factors, gains)
            ]
        for cohort in population.cohorts:
            if (survey := cohort.group.positions) and survey.gains_db.shape[1] > 1:
                measured = np.ascontiguousarray(channel.from_db(survey.gains_db))
                factors = measured / measured.mean(axis=1, keepdims=True)
                span, shape = population.span(cohort), (cohort.devices, -1)
                chosen, faded = self.actions[span].reshape(shape), gains[span].reshape(shape)
                stages += [Stage(channel.measured_slot_gains, chosen, slot_of, factors, faded)]
        if scenario.jammers:
            stages += [Stage(channel.quieten, self.receiver.noise)]
        for number, jammer in enumerate(scenario.jammers):
            own_keys = draws.bits(population.run_keys, number, draws.JAMMER)
            where = np.unique(np.array(jammer.slots, np.uint32)), channel.from_db(jammer.power_db)
            when = jammer.duty, jammer.start, jammer.stop
            stages += [Stage(channel.jam, own_keys, *where, *when, self.receiver.noise)]
        return stages

    def _run(self, program: Program, stop: int) -> None:
        if stop > self.scenario.frames:
            raise ValueError(f"the scenario ends after {self.scenario.frames} frames")
        try:
            program.run(self.frame, stop)
        except StageError as failure:
            raise self._explain(failure) from None

    def _explain(self, failure: StageError) -> InputError:
        """Run again up to a failed stage, and let CPython take the step that failed."""
        position = self._whole.stages.index(failure.stage)
        stages = ((f, s) for f in self.fleets for s in ("reset", "choose", "learn"))
        fleet, step = next((f, s) for f, s in stages if getattr(f, s) is failure.stage)
        index = fleet.span.start + int(fleet.at[0])
        again = Batch(self.scenario, self.runs)
        again.advance(failure.frame)
        again._apply_events()
        Program(again._whole.stages[:position]).run(again.frame, again.frame + 1)
        row = again.row(index).tolist()
        if step == "reset":
            row = self.row(index)[:2].tolist() + [0] * (len(row) - 2)
        device, run = divmod(index, len(self.runs))
        when = f"device {device} in frame {failure.frame} of run {self.runs[run]}"
        if step == "choose" and again.status[index] == WAITING:
            step = "wait"
        ack = int(again.acks[index])
        return diagnosis.step_failure(fleet.agent, fleet.settings, row, step, ack, when)

    def _apply_events(self) -> None:
        if self.frame in self._events:
            self.population.apply_events(self.frame)

    def advance(self, stop: int) -> None:
        """Run whole frames, until `stop` of them are done."""
        while self.frame < stop:
            self._apply_events()
            until = min([stop, *(frame for frame in self._events if frame > self.frame)])
            self._run(self._whole, until)
            self.frame = until

    def open(self) -> None:
        """Start a frame. Then `status` says who has a packet, and `newcomers` who was reset."""
        self._apply_events()
        self._run(self._phases[0], self.frame + 1)

    def choose(self) -> None:
        """Let the fleets fill `actions`."""
        self._run(self._phases[1], self.frame + 1)

    def close(self) -> None:
        """End the frame. Then `gains`, `decoded` and `acks` hold its outcome."""
        self._run(self._phases[2], self.frame + 1)
        self.frame += 1

    @property
    def newcomers(self) -> NDArray[np.uint32]:
        """Return the indices whose device came, went or was replaced in the open frame."""
        changed = self.population.changed
        return changed[1 : 1 + changed[0]]

    def fleet_of(self, index: int) -> Fleet:
        return next(fleet for fleet in self.fleets if index < fleet.span.stop)

    def row(self, index: int) -> NDArray[Any]:
        """Return a view of a device's state row."""
        return self.fleet_of(index).row(index)

    def _state(self) -> dict[str, NDArray[Any]]:
        state: dict[str, NDArray[Any]] = {
            "scatter": self._scatter,
            "outcomes": self.receiver.outcomes,
        }
        state |= {"actions": self.actions, "acks": self.acks, "decoded": self.decoded}
        parts: list[Population | Timeline | Traffic]
        parts = [self.population, self.timeline, *self.traffic]
        for number, part in enumerate(parts):
            state |= {f"{number}_{name}": array for name, array in part.state().items()}
        return state

    def checkpoint(self) -> dict[str, NDArray[Any]]:
        """Return all that `restore` needs, between two frames. Arrays may be live views."""
        rows = {f"rows_{number}": fleet.rows() for number, fleet in enumerate(self.fleets)}
        return self._state() | rows | {"frame": np.array(self.frame)}

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        """Go on from a checkpoint of the same scenario and runs."""
        for name, array in self._state().items():
            array[...] = checkpoint[name]
        for number, fleet in enumerate(self.fleets):
            fleet.set_rows(checkpoint[f"rows_{number}"])
        self.frame = int(checkpoint["frame"])
