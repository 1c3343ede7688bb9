"""Turns the counters of a batch into a Result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame import timeline
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.aloha.result import Result
from noma_emulator.results import measures


def collect(batch: Batch) -> Result:
    """Return the result of the frames that a batch has finished."""
    scenario, population, recorded = batch.scenario, batch.population, batch.timeline
    runs, groups = len(batch.runs), len(scenario.groups)

    def by_run(values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(-1, runs).T.copy()

    def by_group(values: NDArray[Any]) -> NDArray[Any]:
        """Add up a value for each index into [run, group]."""
        sums = np.zeros((runs, groups), np.int64)
        for cohort in population.cohorts:
            own = values[population.span(cohort)].reshape(cohort.devices, runs)
            sums[:, cohort.group_index] += own.sum(axis=0, dtype=np.int64)
        return sums

    present = population.frames_present(batch.frame)
    delivered = recorded.delivered
    rates = delivered.reshape(-1, runs).sum(axis=0) / present.reshape(-1, runs).sum(axis=0).clip(1)
    due = (present.reshape(-1, runs) * rates).ravel()
    wanting = present > 0

    fates = np.zeros((runs, groups, len(measures.FATES)), np.int64)
    age_sums = np.zeros((runs, groups))
    delays = np.zeros((groups, measures.DELAY_BINS if batch.traffic else 0), np.int64)
    for traffic in batch.traffic:
        group, own = traffic.cohort.group_index, traffic.fates()
        fates[:, group] += own.reshape(len(own), -1, runs).sum(axis=1, dtype=np.int64).T
        age_sums[:, group] += traffic.age_sums.reshape(-1, runs).sum(axis=0)
        delays[group] += traffic.delays
        due[traffic.span] = own[measures.FATES.index("offered")]
        wanting[traffic.span] = due[traffic.span] > 0
    starved = wanting & ((delivered == 0) | (delivered < measures.STARVED_BELOW * due))

    per_slot = any(g.positions and g.positions.gains_db.shape[1] > 1 for g in scenario.groups)
    marks = int(recorded.cursor[0])
    sampled = recorded.sample_frames < batch.frame
    return Result(
        scenario=scenario.as_table(),
        defaults=scenario.defaults(),
        files=scenario.files(),
        frames=batch.frame,
        drafts=sorted({g.agent.name for g in scenario.groups if g.agent.row_type != "i"}),
        delivered=by_run(delivered),
        distances=by_run(population.distances),
        angles=by_run(population.angles),
        mean_gains=by_run(population.mean_gains),
        gains_differ_by_slot=np.array(bool(scenario.slot_spread_db or per_slot), np.uint8),
        outcomes=batch.receiver.outcomes.reshape(runs, groups, scenario.levels, -1).copy(),
        fates=fates,
        age_sums=age_sums,
        device_frames=by_group(present),
        starved_in_groups=by_group(starved),
        totals=np.moveaxis(recorded.totals[:marks], -1, 0).copy(),
        delays=delays,
        group_of=population.group_of,
        marks=recorded.marks[:marks],
        changes=np.array(timeline.changes(scenario), np.int64),
        sample_frames=recorded.sample_frames[sampled],
        choices=recorded.choices[sampled],
        holders=recorded.holders[sampled],
    )
