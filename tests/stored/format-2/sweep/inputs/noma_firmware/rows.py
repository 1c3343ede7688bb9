"""The two int32 rows that an agent works on, and the numbering of its actions.

state:     0, 1     the random generator, seeded before `reset`; the other words start at 0
           2...     the agent's own
settings:  0        K, the number of slots
           1        L, the number of levels
           2...     the agent's own, in the order of its SETTINGS

Action 0 is idle. Action 1 + slot * L + level sends; level 0 is the weakest.
"""

from noma_firmware.compat import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

    Row = array[int]

SLOTS = const(0)
LEVELS = const(1)
IDLE = const(0)
MAX_ACTION = const(1000000)
MOST_FRAMES_AT_ONCE = const(1 << 24)  # A longer silence takes several calls of `elapse`.


def action_count(settings: "Row") -> int:
    """Return the number of actions, idle included."""
    return 1 + settings[SLOTS] * settings[LEVELS]
