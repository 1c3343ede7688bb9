import pydoc
import subprocess
import sys

import pytest

import noma_emulator
from noma_emulator import urllc


@pytest.mark.parametrize("package", [noma_emulator, urllc])
def test_dir_and_help_show_what_users_call_and_no_helper(package):
    assert dir(package) == package.__all__
    assert {"run", "load_scenario", "load_result", "Scenario", "Result"} < {*dir(package)}
    page = pydoc.plaintext.document(package)
    assert all(getattr(package, name) and name in page for name in package.__all__)
    assert "run(scenario" in page
    assert "lazy_names" not in page


def test_scenarios_and_results_of_both_systems_need_no_compiler():
    check = (
        "import sys, noma_emulator as noma; assert 'numpy' not in sys.modules;"
        "noma.load_scenario(), noma.urllc.load_scenario(), noma.run, noma.urllc.load_result;"
        "assert not {'numba', 'jax'} & {*sys.modules}"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
