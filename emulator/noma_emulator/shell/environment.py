"""What the environments of both systems share: which run an episode is, and whose it was."""

import copy
import secrets
from typing import Any, Generic, Self

from noma_emulator.config.defaults import written
from noma_emulator.shell.policy import POLICY
from noma_emulator.shell.request import Resolve, S, request_of
from noma_host.errors import InputError, unknown

RENDER_MODES = ["ansi"]
MOST_DB = 1000.0
"""The bound of an observed gain."""


class Environment(Generic[S]):
    """An episode is one run. Until a seed is given, each has a random seed of its own."""

    def __init__(self, scenario: S, resolve: Resolve[S], render_mode: str | None) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise unknown("render_mode", str(render_mode), RENDER_MODES)
        self.scenario, self._resolve, self.render_mode = scenario, resolve, render_mode
        self._is_seeded, self._run = "seed" in written(scenario.origin), -1

    def __copy__(self) -> Self:
        """Return a deep copy, as a shallow one would step the original."""
        return copy.deepcopy(self)

    def _next_run(self, seed: int | None) -> int:
        """Return the run of the coming episode, and give the scenario its seed."""
        if seed is not None or not self._is_seeded:
            flags = {"seed": secrets.randbits(53) if seed is None else seed}  # JSON keeps 53.
            self.scenario, self._run = request_of(self.scenario, flags).scenario(self._resolve), -1
        self._is_seeded |= seed is not None
        self._run += 1
        return self._run

    def _policy(self, name: Any) -> str:
        details = [str(name)] * bool(name) + [f"on run {self._run} of the seed"] * bool(self._run)
        return f"{POLICY} ({', '.join(details)})" if details else POLICY


def no_episode() -> InputError:
    return InputError("no episode is under way: call reset()")
