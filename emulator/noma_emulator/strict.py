"""Runs an agent under CPython with a board's rules, so that a fault raises at its own line."""

from collections.abc import Iterable, Sequence
from typing import Any

from noma_firmware.rows import action_count

SMALL_INTS = range(-(1 << 30), 1 << 30)


class RuleError(Exception):
    """An agent broke a rule. The text says which, in plain words."""


class StrictRow:
    """A row that takes no negative or stray index, and holds only small integers."""

    def __init__(self, name: str, words: Iterable[Any], row_type: str = "i") -> None:
        self.name, self.words, self.row_type = name, list(words), row_type

    def __len__(self) -> int:
        return len(self.words)

    def _check(self, index: Any) -> int:
        if not isinstance(index, int):
            raise RuleError(f"{self.name} is indexed by a {type(index).__name__}, not an integer")
        if not 0 <= index < len(self.words):
            raise RuleError(
                f"{self.name}[{index}] is outside the row, whose words are 0 to {len(self) - 1}"
            )
        return index

    def __getitem__(self, index: Any) -> Any:
        return self.words[self._check(index)]

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.name == "settings":
            raise RuleError("settings are shared by all devices, and must not be written")
        if self.row_type == "d":
            value = float(value)
        elif not isinstance(value, int):
            raise RuleError(
                f"a {type(value).__name__} is stored in the state row, which holds integers. Use "
                'fixed point, or set ROW_TYPE = "d" for a draft that runs only on a desktop.'
            )
        elif value not in SMALL_INTS:
            raise RuleError(
                f"integer overflow: {value} is stored, but a board's small integers are -2^30 to "
                "2^30-1. Saturate or rescale it."
            )
        self.words[self._check(index)] = value + 0

    def __iter__(self) -> Any:
        raise RuleError(f"{self.name} can only be indexed: loop over range(len({self.name}))")


def check_action(action: Any, settings: Sequence[int]) -> int:
    """Return what `choose` returned, if it is an action."""
    count = action_count(settings)  # type: ignore[arg-type]
    if not isinstance(action, int) or not 0 <= action < count:
        raise RuleError(
            f"choose returned {action!r}, but actions are the integers 0 to {count - 1}"
        )
    return int(action)
