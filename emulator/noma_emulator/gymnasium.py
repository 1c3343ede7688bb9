"""The scheduled system as a Gymnasium environment, on the stages that `urllc.run` plays."""

from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from noma_emulator.config.defaults import written
from noma_emulator.shell.environment import MOST_DB, RENDER_MODES, Environment, no_episode
from noma_emulator.shell.request import Source
from noma_emulator.urllc.loading import load_scenario, resolve
from noma_emulator.urllc.policy import Episode
from noma_emulator.urllc.result import Result
from noma_emulator.urllc.scenario import Reward, Scenario
from noma_host.errors import InputError, unknown
from noma_host.jit.compiled import kernel
from noma_host.urllc.cell import FRAMES_IN_A_PLACE
from noma_host.urllc.learning import moves

try:
    import gymnasium
    from gymnasium import spaces
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'this needs the extra: pip install "noma-aloha[gymnasium]"'
    ) from error

Observation = NDArray[Any]
Info = dict[str, Any]


class ScheduledEnv(Environment[Scenario], gymnasium.Env[Observation, Any]):
    """The base station as one agent. A step is a frame, and an episode has 500 by default.

    One that `sees` "counts" observes the clusters' sizes, and moves one user, as in the paper.
    One that sees "gains" observes [user, sub-channel] in dB with a last column of bits. Its action
    is such a table, flat: each user's wish for each sub-channel, and last for power.
    """

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        scenario: Source = None,
        sees: str = "counts",
        reward: str | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        loaded = load_scenario(scenario, **settings)
        if "frames" not in written(loaded.origin):
            loaded = load_scenario(loaded, frames=FRAMES_IN_A_PLACE)
        super().__init__(loaded, resolve, render_mode)
        self._reward, self._is_blind = reward or loaded.reward, sees == "counts"
        if sees not in ("counts", "gains"):
            raise unknown("value of sees", str(sees), ("counts", "gains"))
        if self._reward not in get_args(Reward):
            raise unknown("reward", str(reward), get_args(Reward))
        self._episode: Episode | None = None
        self._cell = cell = loaded.cell
        if self._is_blind:
            self.observation_space = spaces.Box(0, cell.cluster_cap, (cell.subchannels,), np.int64)
            self.action_space = spaces.Discrete(cell.actions)
        else:
            low, high = np.empty((2, cell.users, cell.subchannels + 1), np.float32)
            low[:], high[:] = -MOST_DB, MOST_DB
            low[:, -1], high[:, -1] = 0, cell.max_bits
            self.observation_space = spaces.Box(low, high)
            self.action_space = spaces.Box(-1, 1, (low.size,))

    def _begun(self) -> Episode:
        if not self._episode:
            raise no_episode()
        return self._episode

    def _observed(self, episode: Episode, info: Info) -> tuple[Observation, Info]:
        if self._is_blind:
            return episode.walk.counts.copy(), info | {"action_mask": self.action_masks().view("b")}
        gains, bits = episode.scoring.block.brought(0)
        gains_db = (10 * np.log10(gains)).clip(-MOST_DB, MOST_DB)
        return np.column_stack([gains_db, bits]).astype(np.float32), info

    def action_masks(self) -> NDArray[np.bool_]:
        """Return which moves are feasible. Any other does nothing."""
        if not self._is_blind:
            raise InputError('with sees = "gains", every action is feasible')
        mask = np.zeros(self._cell.actions, bool)
        kernel(moves.mark_feasible)(self._begun().walk.counts, self._cell.cluster_cap, mask)
        return mask

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Info]:
        """Start run 0 of a seed, as `noma urllc --seed` scores it; without one, the next run."""
        run = self._next_run(seed)
        super().reset(seed=None if seed is None else self.scenario.seed)
        self._episode = Episode(self.scenario, run, self._is_blind, self._reward)
        return self._observed(self._episode, {})

    def _take(self, action: NDArray[Any], episode: Episode) -> None:
        if self._is_blind:
            is_whole = action.size == 1 and action.dtype.kind in "iu"
            if not is_whole or not 0 <= action.item() < self._cell.actions:
                raise InputError(f"an action is a whole number from 0 to {self._cell.actions - 1}")
            episode.walk.action[0] = action.item() * self.action_masks()[action.item()]
            return
        wishes = episode.wishes
        fits = action.shape in (wishes.shape, (wishes.size,)) and action.dtype.kind in "biuf"
        if not fits or not np.isfinite(action).all():
            raise InputError(f"an action is {wishes.size} finite numbers, flat or {wishes.shape}")
        wishes[:] = action.reshape(wishes.shape)
        wishes[:, -1].clip(-1, 1, out=wishes[:, -1])

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        if (episode := self._begun()).is_over:
            raise no_episode()
        self._take(np.asarray(action), episode)
        reward, block = episode.step(), episode.scoring.block
        error, rate = block.scores[0].tolist()
        scored = {"mean_error": error, "sum_rate": rate, "errors": block.by_user(block.errors)[0]}
        seen, info = self._observed(episode, scored)
        return seen, reward, False, episode.is_over, info

    def render(self) -> Any:
        """Return a line for each user in the last frame, in the order of decoding."""
        if not self.render_mode:
            return None
        block, frame = self._begun().scoring.block, self._begun().scoring.frame
        columns = block.subchannels, block.users, block.shares, block.errors
        rows = zip(*(column[0, ::-1] for column in columns), strict=True) if frame else ()
        lines = ["sub-channel {}: user {}, share {:.3g}, error {:.2e}".format(*row) for row in rows]
        return "\n".join([f"after {frame} of {self.scenario.frames} frames", *lines])

    def result(self, name: str = "") -> Result:
        """Return the episode's figures, as `urllc.run` would. `name` says which policy it was."""
        return self._begun().result(self._policy(name))


gymnasium.register("NomaUrllc-v0", f"{__name__}:ScheduledEnv")
