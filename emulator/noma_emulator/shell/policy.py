"""The name that a result has for a policy, in place of an agent's or a scheduler's.

A policy lives in its user's program, so no scenario can make its result again.
"""

from noma_host.errors import InputError

POLICY = "a policy"


def is_policy(name: object) -> bool:
    return name == POLICY or str(name).startswith(f"{POLICY} (")


def refuse_policy(key: str, name: object) -> None:
    if is_policy(name):
        raise InputError(
            f"this result came from {name} in an environment, which was not saved with it. To run "
            f"the same cell, name its {key}: --{key} NAME"
        )
