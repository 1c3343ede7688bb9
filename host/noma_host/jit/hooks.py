"""Our hold on Numba's internals, which any of its releases may change.

This finds each hook, or says what to install. An override that Numba no longer calls would raise
nothing, and users' agents would just run unchecked. So compiled.py also tries them out.
"""

import pkgutil
from typing import Any

import numba

from noma_host.errors import NomaError


def require(holds: bool, hook: str) -> None:
    """Raise an error that says what to install, unless Numba still works as we rely on."""
    if not holds:
        raise NomaError(
            f"Numba {numba.__version__} has changed {hook}, which noma-aloha relies on. Install "
            "noma-aloha again with pip, which brings a Numba that it is tested with."
        )


def internal(name: str, *members: str) -> Any:
    """Return something of numba.core, which must have these members."""
    try:
        found = pkgutil.resolve_name(f"numba.core.{name}")
    except (ImportError, AttributeError):
        found = None
    require(found is not None, name)
    for member in members:
        require(hasattr(found, member), f"{name}.{member}")
    return found
