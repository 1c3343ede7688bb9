"""The two systems, for code that serves either."""

from collections.abc import Collection
from typing import cast

from noma_emulator.aloha.loading import SCHEDULED_KEYS
from noma_emulator.aloha.system import ALOHA
from noma_emulator.config.resolved import Resolved
from noma_emulator.shell.system import Outcome, System
from noma_emulator.urllc.system import URLLC

EitherSystem = System[Resolved, Outcome]
"""Hand it only the scenarios and results that it has made."""

SYSTEMS = {each.name: each for each in cast(tuple[EitherSystem, ...], (ALOHA, URLLC))}


def system_of(keys: Collection[str]) -> EitherSystem:
    """Return the system that a scenario with these keys is about."""
    is_scheduled = ALOHA.compared not in keys and SCHEDULED_KEYS.intersection(keys)
    return SYSTEMS[URLLC.name if is_scheduled else ALOHA.name]
