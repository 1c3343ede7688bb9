"""The migration of a batch's checkpoint from format 1, which visited every device in every frame.

Its keys were numbered by part: 0 the population, 1 the timeline, then each cohort with traffic.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.aloha.frame.population import READY

Arrays = Mapping[str, NDArray[Any]]

_QUEUE_ROWS = ("head", "length", "tries", "done", "freshest")


def migrated(old: Arrays, batch: Batch) -> Arrays:
    """Return a checkpoint of any format as a new batch of one run can restore it.

    Next arrivals and changes are drawn from here on. What each device has spent was not kept.
    """
    if "0_keys" not in old:
        return old
    frame, fresh = old["frame"], batch.checkpoint()
    new = {f"population.{key}": old[f"0_{key}"] for key in ("keys", "places", "tenure")}
    timeline = "delivered", "cursor", "totals", "choices", "holders"
    new |= {f"timeline.{key}": old[f"1_{key}"] for key in timeline}
    new |= {f"rows.{number}": old[f"rows_{number}"] for number in range(len(batch.fleets))}
    new["population.status"] = np.where(old["0_status"], READY, 0)
    new["radio.scatter"], new["radio.outcomes"] = old["scatter"], old["outcomes"]
    new |= dict.fromkeys(("frame", "radio.scattered", "diary.told", "diary.waking"), frame)
    new["energy.spent"] = np.array(np.nan)
    for part, traffic in enumerate(batch.traffic, 2):
        fates = old[f"{part}_fates"]
        own = dict(zip(_QUEUE_ROWS, old[f"{part}_queues"], strict=True)) | {
            "births": old[f"{part}_births"],
            "aged": np.where(old["0_status"][traffic.indices], frame, -1),
            "next": np.array(-1),
            "offered": fates[0],
            "delivered": old["1_delivered"][traffic.indices],
            "drops": fates[1:4].sum(axis=1)[None],
            "delays": old[f"{part}_delays"][None],
            "age_sums": old[f"{part}_age_sums"].sum(),
        }
        new |= {f"traffic.{traffic.cohort.number}.{key}": array for key, array in own.items()}
    # It had places for devices that would join after the last frame, and bins for any delay.
    return fresh | {
        key: array[tuple(map(slice, fresh[key].shape[: array.ndim]))] for key, array in new.items()
    }
