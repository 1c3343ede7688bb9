"""The cell as a PettingZoo parallel environment, on the emulator's own channel and receiver."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.aloha.loading import load_scenario
from noma_emulator.aloha.plan import plan
from noma_emulator.aloha.result import Result
from noma_host.errors import InputError

try:
    from gymnasium import spaces
    from pettingzoo import ParallelEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'this needs the extra: pip install "noma-aloha[pettingzoo]"'
    ) from error

Observations = dict[str, NDArray[np.int64]]


class CellEnv(ParallelEnv):  # type: ignore[misc]
    """An agent for each place in the cell. An episode is one run.

    An observation is the device's last action, its ACK, and whether it has a packet now. The reward
    is 1 for an ACK, -mu for a failure, and 0 for idle. A device with no packet stays idle.
    """

    metadata: dict[str, Any] = {"name": "noma_aloha_v0", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(
        self, scenario: str | Path | None = None, mu: float = 0.0, **settings: Any
    ) -> None:
        self.scenario = load_scenario(scenario, **settings)
        plan(self.scenario, jobs=1, agents=False)
        self.possible_agents = [f"device_{place}" for place in range(self.scenario.places)]
        self.agents: list[str] = []
        self._actions = 1 + self.scenario.slots * self.scenario.levels
        self._spaces: dict[str, tuple[Any, Any]] = {}
        self._mu, self._run = mu, -1

    def _spaces_of(self, agent: str) -> tuple[Any, Any]:
        if agent not in self._spaces:
            seen = spaces.MultiDiscrete([self._actions, 2, 2])
            self._spaces[agent] = seen, spaces.Discrete(self._actions)
        return self._spaces[agent]

    def observation_space(self, agent: str) -> Any:
        return self._spaces_of(agent)[0]

    def action_space(self, agent: str) -> Any:
        return self._spaces_of(agent)[1]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Observations, Any]:
        """Start run 0 of a seed, as `noma run --seed` does; without one, the next run."""
        if seed is not None:
            self.scenario, self._run = load_scenario(self.scenario, seed=seed), -1
        self._run += 1
        self._batch = Batch(self.scenario, range(self._run, self._run + 1), agents=False)
        self.agents = self.possible_agents[:]
        return self._open(), {agent: {} for agent in self.agents}

    def _last(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return each device's action and ACK in the frame that has just closed."""
        awake = self._batch.awake
        return awake.by_index(awake.actions), awake.by_index(self._batch.radio.acks)

    def _open(self) -> Observations:
        batch = self._batch
        seen = np.zeros((len(self.agents), 3), np.int64)
        seen[:, 0], seen[:, 1] = self._last()
        if batch.frame < self.scenario.frames:
            batch.open()
            seen[batch.newcomers] = 0
            seen[:, 2] = batch.lengths() > 0
        return dict(zip(self.agents, seen, strict=True))

    def step(self, actions: dict[str, Any]) -> tuple[Observations, Any, Any, Any, Any]:
        if not self.agents:
            raise InputError("no episode is under way: call reset()")
        agents, batch = self.agents, self._batch
        try:
            chosen = np.array([actions[agent] for agent in agents]).reshape(len(agents))
        except KeyError as error:
            raise InputError(f"there is no action for {error}") from None
        if chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= self._actions:
            raise InputError(f"actions must be whole numbers from 0 to {self._actions - 1}")
        batch.act(chosen)
        batch.close()
        taken, acks = self._last()
        rewards = np.where(acks, 1.0, np.where(taken, 0.0 - self._mu, 0.0))
        seen, over = self._open(), batch.frame == self.scenario.frames
        self.agents = [] if over else agents
        ends = dict.fromkeys(agents, False), dict.fromkeys(agents, over)
        infos: dict[str, Any] = {agent: {} for agent in agents}
        return seen, dict(zip(agents, rewards.tolist(), strict=True)), *ends, infos

    def result(self) -> Result:
        """Return the episode's figures, as `run` would."""
        return collect(self._batch)


parallel_env = CellEnv
