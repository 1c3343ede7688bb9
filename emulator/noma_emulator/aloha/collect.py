"""Turns the counters of a batch into a Result. They cover the frames after the warm-up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame import timeline
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.aloha.result import Result
from noma_emulator.results import measures
from noma_host.arrays import Floats, Ints


def _delays(batch: Batch, offered: Ints) -> tuple[Ints, Floats]:
    """Return a Result's `delays` and `delay_moments`. `offered` is [run, group]."""
    runs, groups = offered.shape
    used = (np.flatnonzero(each.delays.any(axis=0)) for each in batch.traffic)
    bins = max((1 + int(each.max(initial=0)) for each in used), default=0)
    counts = np.zeros((runs, groups, bins), np.int64)
    for traffic in batch.traffic:
        counts[:, traffic.cohort.group_index] += traffic.delays[:, :bins]
    within, packets = counts.cumsum(axis=2, dtype=float), offered[..., None]
    if groups > 1:
        within, packets = (
            np.concatenate([each.sum(axis=1, keepdims=True), each], axis=1)
            for each in (within, packets)
        )
    moments = [(within * within).sum(axis=0), (within * packets).sum(axis=0)]
    return counts.sum(axis=0), np.stack(moments, axis=1)


def collect(batch: Batch) -> Result:
    """Return the result of the frames that a batch has finished."""
    scenario, population, recorded = batch.scenario, batch.population, batch.timeline
    runs, groups = len(batch.runs), len(scenario.groups)
    counts = batch.frame > scenario.warmup

    def by_run(values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(-1, runs).T.copy()

    def by_group(values: NDArray[Any]) -> NDArray[Any]:
        """Add up a value for each index into [run, group]."""
        sums = np.zeros((runs, groups), np.int64)
        for cohort in population.cohorts:
            own = values[population.indices(cohort)].reshape(cohort.devices, runs)
            sums[:, cohort.group_index] += own.sum(axis=0, dtype=np.int64)
        return sums

    present = population.frames_present(batch.frame) * counts
    delivered = (recorded.delivered - (recorded.in_warmup if scenario.warmup else 0)) * counts
    size = population.size if batch.traffic else 0
    packets = {name: np.zeros(size, np.int32) for name in ("offered", "judged", "on_time")}
    fates = np.zeros((runs, groups, len(measures.FATES)), np.int64)
    age_sums = np.zeros((runs, groups))
    for traffic in batch.traffic:
        fates[:, traffic.cohort.group_index] += traffic.fates()
        age_sums[:, traffic.cohort.group_index] += traffic.age_sums(batch.frame) * counts
        for name, own in (*packets.items(), ("delivered", delivered)):
            own[traffic.indices] = traffic.column(name)

    rates = delivered.reshape(-1, runs).sum(axis=0) / present.reshape(-1, runs).sum(axis=0).clip(1)
    due, wanting = (present.reshape(-1, runs) * rates).ravel(), present > 0
    for traffic in batch.traffic:
        due[traffic.indices] = packets["offered"][traffic.indices]
        wanting[traffic.indices] = due[traffic.indices] > 0
    starved = wanting & ((delivered == 0) | (delivered < measures.STARVED_BELOW * due))
    del due

    per_slot = any(g.positions and g.positions.gains_db.shape[1] > 1 for g in scenario.groups)
    marks = int(recorded.cursor[0])
    sampled = recorded.sample_frames < batch.frame
    taken = batch.recorder.frames <= batch.frame
    delays, delay_moments = _delays(batch, fates[..., measures.FATES.index("offered")])
    return Result(
        scenario=scenario.as_table(),
        defaults=scenario.defaults(),
        files=scenario.files(),
        frames=batch.frame,
        drafts=sorted({g.agent.name for g in scenario.groups if g.agent.row_type != "i"}),
        delivered=by_run(delivered),
        offered=by_run(packets.pop("offered")),
        judged=by_run(packets.pop("judged")),
        in_time=by_run(packets.pop("on_time")),
        energy_uj=by_run(batch.energy.spent * counts + present * scenario.sleep_uj),
        frames_present=by_run(present),
        distances=by_run(population.distances),
        angles=by_run(population.angles),
        mean_gains=by_run(population.mean_gains),
        gains_differ_by_slot=np.array(bool(scenario.slot_spread_db or per_slot), np.uint8),
        warmup=np.array(scenario.warmup),
        outcomes=batch.radio.receiver.outcomes.reshape(runs, groups, scenario.levels, -1) * counts,
        extra_uj=batch.energy.extras.reshape(runs, groups) * counts,
        fates=fates,
        age_sums=age_sums,
        device_frames=by_group(present),
        starved_in_groups=by_group(starved),
        totals=np.moveaxis(recorded.totals[:marks], -1, 0).copy(),
        delays=delays,
        delay_moments=delay_moments,
        group_of=population.group_of,
        marks=recorded.marks[:marks],
        changes=np.array(timeline.changes(scenario), np.int64),
        sample_frames=recorded.sample_frames[sampled],
        choices=recorded.choices[sampled],
        holders=recorded.holders[sampled],
        recorded=batch.recorder.about,
        state_frames=batch.recorder.frames[taken],
        states=batch.recorder.states[taken],
    )
