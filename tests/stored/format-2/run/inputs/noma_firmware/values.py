"""What the value-learning agents share: the reward, the update and the argmax.

Their settings rows all start alpha_q15, gamma_q15, mu_q24. With gamma <= 0.95 and mu <= 16 a
value stays within -16..20, and an error within -36..36, which Q24 holds in a small integer.
"""

from noma_firmware.compat import const
from noma_firmware.fixed import ONE_Q15, ONE_Q24, times
from noma_firmware.rng import below
from noma_firmware.rows import action_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from noma_firmware.rows import Row

_ALPHA_Q15 = const(2)
GAMMA_Q15 = const(3)
_MU_Q24 = const(4)
_SHORT_TABLE = const(64)
LOWEST = const(-(1 << 30))


def value_settings(gamma_q15: int, mu_q24: int) -> "tuple[tuple[str, int, int, int, int], ...]":
    """Return the SETTINGS of a value learner with these defaults, and alpha 0.1."""
    return (
        ("alpha", ONE_Q15, 3277, 1, ONE_Q15),
        ("gamma", ONE_Q15, gamma_q15, 0, 31130),
        ("mu", ONE_Q24, mu_q24, 0, 16 * ONE_Q24),
    )


def update(state: "Row", settings: "Row", table: int, action: int, ack: int, ahead_q24: int) -> int:
    """Move an action's value towards its reward plus the discounted value ahead (eqs. 16 to 18).

    The values start at word `table`. Return the new one.
    """
    mu_q24 = settings[_MU_Q24]
    # 1 for an ACK, -mu for a failure, 0 for idle.
    target_q24 = ONE_Q24 if ack else -mu_q24 if action else 0
    if settings[GAMMA_Q15]:
        target_q24 += times(ahead_q24, settings[GAMMA_Q15])
    value_q24 = state[table + action]
    value_q24 += times(target_q24 - value_q24, settings[_ALPHA_Q15])
    state[table + action] = value_q24
    return value_q24


def argmax(state: "Row", settings: "Row", table: int, bonus: int, weight: int) -> int:
    """Return the action i with the highest state[table + i] + weight * state[bonus + i].

    Tied ones are equally likely.
    """
    count = action_count(settings)
    best = LOWEST
    for i in range(count):
        best = max(best, state[table + i] + weight * state[bonus + i])
    ties = 0
    winner = 0
    for i in range(count):  # Plain reductions, which a compiler can vectorise.
        if state[table + i] + weight * state[bonus + i] == best:
            ties += 1
            winner ^= i
    if count > _SHORT_TABLE and ties > count >> 4:  # Guessing finds one sooner than counting.
        while True:
            i = below(state, count)
            if state[table + i] + weight * state[bonus + i] == best:
                return i
    if ties > 1:
        skip = below(state, ties)
        for i in range(count):
            if state[table + i] + weight * state[bonus + i] == best:
                if skip == 0:
                    winner = i
                skip -= 1
    return winner
