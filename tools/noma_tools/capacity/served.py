"""What the search keeps of a result. A packet is served if it is on time, or delivered where its
group has no deadline."""

import numpy as np

from noma_emulator.aloha.result import Result
from noma_emulator.results import intervals, measures
from noma_emulator.results.record import Record
from noma_tools.sweeps.figures import figures_of

_COLLAPSED_BELOW = 0.9
"""A run has collapsed if it served less than this, as a share of what a good run did."""


def served(result: Result) -> Record:
    timed = np.array(["deadline" in group for group in result.groups])
    untimed = result.has_queue & ~timed
    by_time, by_delivery = timed[result.group_of], untimed[result.group_of]
    hits = result.in_time[:, by_time].sum(axis=1) + result.delivered[:, by_delivery].sum(axis=1)
    totals = result.judged[:, by_time].sum(axis=1) + result.offered[:, by_delivery].sum(axis=1)
    shares = measures.shares(hits, totals)[totals > 0]
    good = np.quantile(shares, 0.75) if len(shares) else 0
    fates = dict(zip(measures.FATES, result.fates.sum(axis=0).T, strict=True))
    delays = result.delays[untimed].sum(axis=0)
    slots = len(totals) * result.counted_frames * result.scenario["slots"]
    return figures_of(result) | {
        "runs": len(totals),
        "packets": int(totals.sum()),
        "offered": fates["offered"].tolist(),
        "load": float(fates["offered"].sum() / slots),
        "served": measures.ratio(hits.sum(), totals.sum()),
        "served_interval": intervals.of_share(hits, totals),
        "collapses": int((shares < _COLLAPSED_BELOW * good).sum()),
        "queued_share": measures.ratio(fates["queued"][untimed].sum(), totals.sum()),
        "mean_delay_frames": measures.ratio(
            delays @ measures.delay_of(np.arange(len(delays))), delays.sum()
        ),
    }
