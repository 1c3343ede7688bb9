"""One fleet at any size."""

from dataclasses import dataclass

import numpy as np

from noma_emulator.aloha.scenario import MAX_DEVICES, Group, Scenario
from noma_emulator.config.settings import normal_key
from noma_emulator.config.survey import Survey
from noma_host.errors import InputError, unknown


def _spread(survey: Survey, devices: int) -> Survey:
    """Return rows taken at even steps from the weakest to the strongest, the weakest always."""
    strength = survey.gains_db.mean(axis=1) if survey.gains_db.size else -survey.places.distances
    steps = np.arange(devices) * len(survey) // devices
    rows = np.sort(np.argsort(strength, kind="stable")[steps])
    return survey.at(rows)


def _resized(group: Group, devices: int) -> Group:
    positions = group.positions and _spread(group.positions, devices)
    return group.model_copy(update={"devices": devices, "positions": positions})


@dataclass(frozen=True)
class Fleet:
    """A size counts the devices of the `growing` groups, which keep their proportions."""

    scenario: Scenario
    growing: tuple[int, ...]

    @property
    def least(self) -> int:
        return len(self.growing)

    @property
    def most(self) -> int:
        now = sum(self.scenario.groups[index].devices for index in self.growing)
        return MAX_DEVICES - (self.scenario.places - now)

    def at(self, size: int, runs: int, seed: int) -> Scenario:
        groups = list(self.scenario.groups)
        weight, left = sum(groups[index].devices for index in self.growing), len(self.growing)
        for index in sorted(self.growing, key=lambda index: groups[index].devices):
            left -= 1
            devices = min(max(1, round(size * groups[index].devices / weight)), size - left)
            size, weight = size - devices, weight - groups[index].devices
            groups[index] = _resized(groups[index], devices)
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
        if group.arrivals:
            raise InputError(
                f"the devices of {group.arrivals.sheet.name} cannot grow, as it gives each one's "
                "packets. Give another traffic, or let another group grow, with --grow NAME."
            )
        if group.traffic == "saturated":
            other = f" Or let another group than {group.name} grow, with --grow NAME."
            raise InputError(
                "saturated devices always have more to send, so no share of their packets gets "
                "through. Give the traffic, as in --set traffic=periodic --set period=200."
                + other
                * (len(names) > 1)
            )
    return Fleet(scenario, growing)
