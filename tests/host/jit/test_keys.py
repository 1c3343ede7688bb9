import os
import shutil
import subprocess
import sys
from collections import namedtuple
from types import ModuleType

import numba
import numpy as np
import pytest

import noma_host
from noma_host.jit.compiled import rebound
from noma_host.jit.keys import key_of
from noma_host.jit.row_type import settings_row, state_row

SOURCE = """\
from math import floor as rounded
from numba.extending import intrinsic

LIMIT = 3
def generate(context, builder, signature, operands):
    return builder.add(*operands)
combine = intrinsic(lambda typing, a, b: (a(a, b), generate))
def times(factor):
    return lambda value: factor * value
double = times(2)
def helper(value, offset=1):
    return min(rounded(value), LIMIT) + offset
def root(value):
    return combine(helper(value), double(tables.SIZE))
"""


def key(source=SOURCE, path="agent.py", size=5):
    tables = ModuleType("tables")
    tables.SIZE = size
    names = {"__name__": "noma_example", "tables": tables}
    exec(compile(source, path, "exec"), names)
    return key_of(names["root"])


def test_a_key_depends_on_neither_the_path_nor_the_comments():
    assert key("# Moved down.\n" + SOURCE, "elsewhere/agent.py") == key()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("min(", "max("),
        ("LIMIT = 3", "LIMIT = 3.0"),
        ("floor", "ceil"),
        ("offset=1", "offset=2"),
        ("times(2)", "times(3)"),
        ("builder.add", "builder.sub"),
    ],
)
def test_an_edit_to_anything_that_a_function_reaches_changes_its_key(old, new):
    assert key(SOURCE.replace(old, new)) != key()


def test_a_constant_of_another_module_is_in_the_key():
    assert key(size=6) != key()


def test_each_binding_of_a_copy_has_its_own_key():
    def stage():
        return _FIRST(), _SECOND()  # noqa: F821

    values = [
        *(1, True, np.zeros(3000), np.eye(1, 3000, 1500)[0], key, rebound),
        *(state_row(1, True), state_row(1, False), state_row(64, False)),
        *(settings_row(2, (4, 3), False), settings_row(2, (3, 4), False)),
    ]
    pairs = [pair for value in values for pair in ((value, 0), (0, value))]
    keys = {key_of(rebound(stage, "", _FIRST=first, _SECOND=second)) for first, second in pairs}
    assert len(keys) == len(pairs)


def test_the_order_of_a_named_tuples_fields_is_in_the_key():
    kinds = [numba.typeof(namedtuple("Pair", fields)(0, 0)) for fields in ("a b", "b a", "a b")]
    assert key_of(kinds[0]) == key_of(kinds[2]) != key_of(kinds[1])


def test_checkouts_share_keys_until_the_compiler_or_its_settings_differ(tmp_path):
    def key_in_the_copy(**environment):
        script = "from noma_host.jit.keys import key_of; print(key_of(0), end='')"
        options = {"cwd": tmp_path, "env": os.environ | environment, "text": True}
        return subprocess.check_output([sys.executable, "-c", script], **options)

    shutil.copytree(noma_host.__path__[0], tmp_path / "noma_host")
    assert key_in_the_copy() == key_of(0) != key_in_the_copy(NUMBA_OPT="1")
    file = tmp_path / "noma_host" / "jit" / "compiled.py"
    file.write_text(file.read_text().replace('"boundscheck": True', '"boundscheck": False'))
    assert key_in_the_copy() != key_of(0)
