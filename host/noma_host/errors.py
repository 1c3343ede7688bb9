"""The errors that a user can act on. Each one's text names the cause and the fix."""

import difflib
from collections.abc import Iterable


class NomaError(Exception):
    """A job that was accepted could not be finished."""


class InputError(NomaError, ValueError):
    """A setting, a file or a port was refused."""


class TooLargeError(InputError):
    """A job is past a limit of size, or would not fit in memory."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`, with the nearest that is."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.65)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
    return InputError(f"unknown {what} {name!r}. {hint}")
