"""A Numba that has changed under us is named, and never just leaves a check out."""

import os
import subprocess
import sys

import pytest

from noma_host.errors import NomaError
from noma_host.jit.hooks import internal


@pytest.mark.parametrize(
    "hook", [("gone.Lower",), ("lowering.Gone",), ("lowering.Lower", "typeof", "gone")]
)
def test_a_hook_that_is_gone_is_named(hook):
    with pytest.raises(NomaError, match=r"(?i)Numba .* has changed [\w.]*gone"):
        internal(*hook)


@pytest.mark.parametrize(
    "change",
    [
        "del integers._CheckedLower.lower_binop",
        "del cache.Cache.load_overload",
    ],
)
def test_an_override_that_is_never_called_stops_the_first_compile(change, tmp_path):
    script = f"from noma_host.jit import cache, compiled, integers\n{change}\n"
    script += "compiled.c_function(lambda value: value)"
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, **options)
    assert "which noma-aloha relies on" in done.stderr
