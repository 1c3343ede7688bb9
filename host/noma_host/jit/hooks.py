"""Our hold on Numba's internals, which any of its releases may change.

An override that Numba no longer calls would raise nothing: users' agents would just run unchecked.
So each place that hooks into Numba makes sure that the hook is there, and that it was used.
"""

import numba

from noma_host.errors import NomaError


def require(holds: bool, hook: str) -> None:
    """Raise an error that says what to install, unless Numba still works as `hook` relies on."""
    if not holds:
        raise NomaError(
            f"Numba {numba.__version__} has changed {hook}, which noma-aloha relies on. Run "
            "`pip install --upgrade noma-aloha`, which brings a Numba that it is tested with."
        )
