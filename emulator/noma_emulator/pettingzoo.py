"""The cell as a PettingZoo parallel environment, on the emulator's own channel and receiver."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.aloha.frame.population import ABSENT
from noma_emulator.aloha.loading import load_scenario, resolve
from noma_emulator.aloha.plan import plan
from noma_emulator.aloha.policy import policy_result
from noma_emulator.aloha.result import Result
from noma_emulator.aloha.scenario import Scenario
from noma_emulator.shell.environment import MOST_DB, RENDER_MODES, Environment, no_episode
from noma_emulator.shell.request import Source
from noma_host import outcomes
from noma_host.arrays import Flags, Indices, Ints, Span
from noma_host.errors import InputError
from noma_host.jit.compiled import kernel

try:
    from gymnasium import spaces
    from pettingzoo import ParallelEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'this needs the extra: pip install "noma-aloha[pettingzoo]"'
    ) from error

Observations = dict[str, NDArray[np.int64]]

OUTCOMES = (*outcomes.OUTCOMES, "idle", "withheld", "ack_lost")
_IDLE, _WITHHELD, _ACK_LOST = range(len(outcomes.OUTCOMES), len(OUTCOMES))
_INFOS = np.array([{"outcome": name} for name in OUTCOMES])


def _read_frame(
    span: Span,
    who: Indices,
    actions: Indices,
    acks: Flags,
    sent: Ints,
    senders: Indices,
    bins: Indices,
    verdicts: Indices,
    seen: Ints,
    fates: Ints,
    taken: Ints,
) -> None:
    """Write each device's action, ACK and outcome in the frame that has just closed."""
    seen[:], taken[:], fates[:] = 0, 0, _IDLE
    for e in range(span[0]):
        seen[who[e], 0], seen[who[e], 1], taken[who[e]] = actions[e], acks[e], actions[e]
        fates[who[e]] = _WITHHELD if actions[e] else _IDLE
    for s in range(sent[0]):
        e, fate = senders[s], verdicts[bins[s]] & 3
        fates[who[e]] = _ACK_LOST if fate == outcomes.DECODED and not acks[e] else fate


class CellEnv(Environment[Scenario], ParallelEnv):  # type: ignore[misc]
    """An agent for each place in the cell.

    An observation is the device's last action, its ACK, and whether it has a packet now. The reward
    is 1 for an ACK, -mu for a failure, and 0 for idle. A device with no packet stays idle.
    """

    metadata: dict[str, Any] = {"name": "noma_aloha_v1", "render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(
        self,
        scenario: Source = None,
        mu: float = 0.0,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(load_scenario(scenario, **settings), resolve, render_mode)
        plan(self.scenario, jobs=1, agents=False)
        self.possible_agents = [f"device_{place}" for place in range(self.scenario.places)]
        self.agents: list[str] = []
        self._batch: Batch | None = None
        self._actions = 1 + self.scenario.slots * self.scenario.levels
        self._spaces: dict[str, tuple[Any, Any]] = {}
        self._falses = dict.fromkeys(self.possible_agents, False)
        self._in_order = itemgetter(*self.possible_agents)
        self._pay = np.full(len(OUTCOMES), 0.0 - mu)
        self._pay[[outcomes.DECODED, _IDLE]] = 1.0, 0.0

    def _spaces_of(self, agent: str) -> tuple[Any, Any]:
        if agent not in self._spaces:
            # One bound for all three, or SuperSuit's agent_indicator leaves its own space.
            seen = spaces.Box(0, self._actions - 1, (3,), np.int64)
            self._spaces[agent] = seen, spaces.Discrete(self._actions)
        return self._spaces[agent]

    def observation_space(self, agent: str) -> Any:
        return self._spaces_of(agent)[0]

    def action_space(self, agent: str) -> Any:
        return self._spaces_of(agent)[1]

    @property
    def state_space(self) -> Any:
        queue = max(group.queue for group in self.scenario.groups)
        bounds = [[0, 0, 0, 0, -MOST_DB]], [[self._actions - 1, 1, queue, 1, MOST_DB]]
        low, high = (np.tile(each, (self.scenario.places, 1)) for each in np.array(bounds, "f"))
        return spaces.Box(low, high)

    def _begun(self) -> Batch:
        if not self._batch:
            raise no_episode()
        return self._batch

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Observations, Any]:
        """Start run 0 of a seed, as `noma run --seed` does; without one, the next run."""
        run = self._next_run(seed)
        self._batch = Batch(self.scenario, range(run, run + 1), agents=False)
        self.agents = self.possible_agents[:]
        self._seen = np.zeros((len(self.agents), 3), np.int64)
        self._taken, self._fates = np.zeros((2, len(self.agents)), np.int64)
        return self._open(self._batch), {agent: {} for agent in self.agents}

    def _by_agent(self, values: Iterable[Any]) -> dict[str, Any]:
        table: dict[str, Any] = self._falses.copy()  # Faster to fill than a new one.
        table.update(zip(self.possible_agents, values, strict=False))
        return table

    def _open(self, batch: Batch) -> Observations:
        if batch.frame < self.scenario.frames:
            batch.open()
            if len(newcomers := batch.newcomers):
                self._seen[newcomers] = 0
        self._seen[:, 2] = batch.lengths() > 0
        return self._by_agent(self._seen.copy())

    def _chosen(self, actions: dict[str, Any]) -> Ints:
        try:
            chosen: Ints = np.array(self._in_order(actions)).reshape(len(self._seen))
        except KeyError as error:
            raise InputError(f"there is no action for {error}") from None
        except ValueError:
            raise InputError("each action must be one whole number") from None
        if chosen.dtype.kind not in "iu" or chosen.astype(np.uint64).max() >= self._actions:
            raise InputError(f"actions must be whole numbers from 0 to {self._actions - 1}")
        return chosen

    def step(self, actions: dict[str, Any]) -> tuple[Observations, Any, Any, Any, Any]:
        batch = self._begun()
        if batch.frame == self.scenario.frames:
            if actions:
                raise no_episode()
            return {}, {}, {}, {}, {}  # SuperSuit's black_death ends on this, not on truncation.
        batch.act(self._chosen(actions))
        batch.close()
        awake, receiver = batch.awake, batch.radio.receiver
        entries = awake.span, awake.who, awake.actions, batch.radio.acks
        sent = receiver.sent, receiver.senders, receiver.bins, receiver.verdicts
        kernel(_read_frame)(*entries, *sent, self._seen, self._fates, self._taken)
        rewards = self._by_agent(self._pay[self._fates].tolist())
        infos = self._by_agent(map(dict.copy, _INFOS[self._fates].tolist()))
        truncated = self._falses.copy()
        if batch.frame == self.scenario.frames:
            self.agents, truncated = [], dict.fromkeys(truncated, True)
        return self._open(batch), rewards, self._falses.copy(), truncated, infos

    def state(self) -> NDArray[np.float32]:
        """Return each place's last action, ACK, packets, presence and mean gain in dB."""
        batch = self._begun()
        present = batch.population.status != ABSENT
        with np.errstate(divide="ignore"):
            gains_db = 10 * np.log10(np.where(present, batch.population.mean_gains, 1))
        columns = self._seen[:, :2], batch.lengths(), present, gains_db.clip(-MOST_DB, MOST_DB)
        return np.column_stack(columns).astype(np.float32)

    def render(self) -> str | None:
        """Return a line for each device that chose to send in the last frame."""
        if not self.render_mode:
            return None
        lines = [f"after {self._begun().frame} of {self.scenario.frames} frames"]
        for device in sorted(np.flatnonzero(self._taken), key=self._taken.item):
            slot, level = divmod(self._taken[device] - 1, self.scenario.levels)
            name, outcome = self.possible_agents[device], OUTCOMES[self._fates[device]]
            lines.append(f"slot {slot}, level {level}: {name} {outcome}")
        return "\n".join(lines)

    def result(self, name: str = "") -> Result:
        """Return the episode's figures, as `run` would. `name` says which policy it was."""
        return policy_result(self._begun(), self._policy(name))


parallel_env = CellEnv
