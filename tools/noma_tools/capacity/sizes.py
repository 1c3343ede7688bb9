"""One fleet at any size."""

from dataclasses import dataclass

import numpy as np

from noma_emulator.aloha.scenario import MAX_DEVICES, Scenario
from noma_emulator.config.settings import normal_key
from noma_host.errors import InputError, unknown
from noma_tools.capacity.copies import reach_of, resized


@dataclass(frozen=True)
class Fleet:
    """A size counts the devices of the `growing` groups, which keep their proportions."""

    scenario: Scenario
    growing: tuple[int, ...]
    reaches: dict[int, int | None]
    """For each growing group with a log: the most that a copy of a device is shifted."""

    @property
    def least(self) -> int:
        return len(self.growing)

    @property
    def most(self) -> int:
        now = sum(self.scenario.groups[index].devices for index in self.growing)
        return MAX_DEVICES - (self.scenario.places - now)

    def at(self, size: int, runs: int, seed: int) -> Scenario:
        groups, draw = list(self.scenario.groups), np.random.default_rng(seed)
        weight, left = sum(groups[index].devices for index in self.growing), len(self.growing)
        for index in sorted(self.growing, key=lambda index: groups[index].devices):
            left -= 1
            devices = min(max(1, round(size * groups[index].devices / weight)), size - left)
            size, weight = size - devices, weight - groups[index].devices
            groups[index] = resized(groups[index], devices, self.reaches.get(index), draw)
        return self.scenario.model_copy(
            update={"groups": tuple(groups), "runs": runs, "seed": seed}
        )


def fleet_of(scenario: Scenario, grow: str | None) -> Fleet:
    """Return a fleet in which the group of this name grows, or all do."""
    names = [normal_key(group.name) for group in scenario.groups]
    if grow and normal_key(grow) not in names:
        raise unknown("group", grow, names)
    growing = (names.index(normal_key(grow)),) if grow else tuple(range(len(names)))
    for group in (scenario.groups[index] for index in growing):
        if group.traffic == "saturated":
            other = f" Or let another group than {group.name} grow, with --grow NAME."
            raise InputError(
                "saturated devices always have more to send, so no share of their packets gets "
                "through. Give the traffic, as in --set traffic=periodic --set period=200."
                f"{other if len(names) > 1 else ''}"
            )
    logs = {index: scenario.groups[index].arrivals for index in growing}
    return Fleet(scenario, growing, {index: reach_of(log) for index, log in logs.items() if log})
