"""Tells whether two scenarios give the same result. An agent's comments and layout do not count."""

import hashlib
import json
from functools import lru_cache

from noma_emulator.agents.source import Source
from noma_emulator.config.resolved import Resolved


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@lru_cache(maxsize=256)  # A sweep's points share their files.
def file_digest(name: str, text: str) -> str:
    """Return a hash of one file: of its code alone, if it is Python."""
    is_code = name.lower().endswith(".py")
    return Source(name, text, saved_helpers=()).code_digest if is_code else _digest(text)


def fingerprint(scenario: Resolved) -> str:
    """Return a hash of the settings and the files. Another release may give another."""
    files = {name: file_digest(name, text) for name, text in scenario.files().items()}
    return _digest(json.dumps([scenario.as_table(), files], sort_keys=True))
