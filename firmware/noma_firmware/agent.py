"""An agent with its two rows, to be driven from your own radio code."""

import hashlib
from array import array
from os import urandom

from noma_firmware import chip, saving
from noma_firmware.compat import const
from noma_firmware.device import Device
from noma_firmware.rows import LEVELS, MAX_ACTION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from noma_firmware.rows import Row

_LOW_30 = const(0x3FFFFFFF)

_unseeded = 0  # Agents made without a seed so far: those on one chip must differ too.


def import_agent(name: str) -> "Any":
    """Import a built-in agent, or else a top-level module of that name."""
    module = name.replace("-", "_")
    try:
        return __import__("noma_firmware.agents." + module.lower(), None, None, ("reset",))
    except ImportError:
        return __import__(module)


def scaled(declared: "tuple[str, int, int, int, int]", value: float) -> int:
    """Return a setting's value as the integer that the agent reads."""
    name, scale, _, low, high = declared
    if not low - 0.5 <= value * scale <= high + 0.5:
        raise ValueError(f"{name} must be from {low / scale:.4g} to {high / scale:.4g}")
    word = min(max(round(value * scale), low), high)
    if scale == 1 and word != value:
        raise ValueError(f"{name} must be a whole number")
    if value and not word:
        raise ValueError(f"{name} would round to 0: its step is {1 / scale:.4g}")
    return word


def settings_row(module: "Any", slots: int, levels: int, values: "dict[str, float]") -> "Row":
    """Return an agent's settings row, with its defaults where `values` is silent."""
    if slots < 1 or levels < 1 or slots * levels > MAX_ACTION:
        raise ValueError(f"slots times levels must be from 1 to {MAX_ACTION}")
    declared = getattr(module, "SETTINGS", ())
    for name in values:
        if name not in [setting[0] for setting in declared]:
            raise ValueError("this agent has no setting named " + name)
    row = array("i", (slots, levels))
    for setting in declared:
        row.append(scaled(setting, values[setting[0]]) if setting[0] in values else setting[2])
    return row


def _chip_seed() -> bytes:
    """Any chip has an id and noise, but some share the one, and some have little of the other."""
    global _unseeded
    _unseeded += 1
    return chip.unique_id() + urandom(8) + str(_unseeded).encode()


class Agent(Device):
    """One device's agent. Choosing, learning and waiting allocate no memory.

    `agent` is a name or a module. `seed` defaults to a random one. Further keywords are the
    agent's own settings, in natural units.
    """

    def __init__(
        self,
        agent: "Any",
        slots: int = 4,
        levels: int = 3,
        seed: "int | None" = None,
        **settings: float,
    ) -> None:
        module = import_agent(agent) if isinstance(agent, str) else agent
        super().__init__(module, settings_row(module, slots, levels, settings))
        digest = hashlib.sha256(_chip_seed() if seed is None else str(seed).encode()).digest()
        self.state[0] = int.from_bytes(digest[:4], "little") & _LOW_30
        self.state[1] = int.from_bytes(digest[4:8], "little") & _LOW_30 | 1
        self.module.reset(self.state, self.settings)
        self._layout = saving.layout_of(module)
        self.action = 0
        self.slot = -1
        self.level = -1
        self._slept = False

    def __getstate__(self) -> "Any":
        """For a desktop's `copy` and `pickle`, which take no module."""
        return dict(self.__dict__, module=self.module.__name__, state=self.state[:])

    def __setstate__(self, state: "Any") -> None:
        self.__dict__.update(state, module=__import__(state["module"], None, None, ("reset",)))

    def choose(self) -> bool:
        """Choose for this frame. Return whether to send, and set `slot` and `level` (or -1)."""
        self._slept = self.may_sleep() > 0
        self.action = action = 0 if self._slept else self.module.choose(self.state, self.settings)
        levels = self.settings[LEVELS]
        self.slot = (action - 1) // levels
        self.level = (action - 1) % levels if action else -1
        return bool(action)

    def learn(self, ack: object) -> None:
        """Take this frame's ACK. Call it once after every `choose`, even an idle one."""
        if self._slept:
            self.wait()
        else:
            self.module.learn(self.state, self.settings, 1 if ack and self.action else 0)

    def snapshot(self) -> bytes:
        """Return all that it has learned, in 12 bytes and 4 for each word of its state.

        An ESP32's RTC memory holds 2048 bytes, which `q1` outgrows at 4 slots and 3 levels.
        """
        return saving.snapshot(self, self._layout)

    def restore(self, snapshot: bytes) -> bool:
        """Go on from a snapshot. Return False if it is damaged, or of other code or settings."""
        return saving.restore(self, self._layout, snapshot)

    def save(self, path: str = "agent.state") -> None:
        """Write a snapshot to flash. After a power cut, the file holds this one or the last."""
        saving.save(self, self._layout, str(path))

    def load(self, path: str = "agent.state") -> bool:
        """Go on from a saved file. Return False, and change nothing, if there is none that fits."""
        return saving.load(self, self._layout, str(path))
