import math

import numpy as np
import pytest
from scipy.special import erfc

from noma_host.jit.stages import Program
from noma_host.urllc.block import Block
from noma_host.urllc.cell import Cell
from noma_host.urllc.special import gaussian_tail, log_1p


def scored(gains, shares, sizes, blocklength):
    """Return a block in which the compiled stages have decoded one cluster."""
    cell = Cell(len(gains), 1, len(gains), blocklength, 1, 1, False, 1.0, 1.0, 4.0, 1.0)
    block = Block(cell, "balanced", np.ones(1, np.uint64), 1, 1)
    block.users[0], block.sizes[0] = range(len(gains)), sizes
    block.gains[0], block.shares[0] = gains, shares
    Program(block.scoring(np.ones(1, np.int64))).run(0, 1)
    return block


# Each error is Q((M ln(1 + SINR) - D ln 2) / sqrt(M V)), with V = 1 - (1 + SINR)^-2: eq. 7 of
# the paper, evaluated with erfc.
@pytest.mark.parametrize(
    ("sinr", "blocklength", "bits", "error"),
    [
        (0.5, 100, 100, 0.99994322756),
        (1, 100, 100, 0.5),
        (1.5, 100, 100, 7.4521579250e-3),
        (0.5, 100, 20, 1.7181274623e-4),
        (1, 120, 60, 5.8300655842e-6),
        (2, 130, 100, 4.0190017627e-12),
        (3, 100, 100, 4.0695148989e-13),
        (1, 130, 20, 5.7370827367e-15),
    ],
)
def test_a_lone_users_error_is_the_golden_value(sinr, blocklength, bits, error):
    found = scored([sinr], [1], [bits], blocklength).errors[0, 0]
    assert found == pytest.approx(error, rel=1e-9, abs=0)


def test_a_clusters_cascade_and_rate_are_the_golden_values():
    # The SNRs are 1, 3 and 8, so the SINRs are 1, 1.5 and 1.6. Each has its error by eq. 7, and
    # fails if a stronger one does. The rate sums ln(1 + SINR) - sqrt(V / M) Q^-1(1e-5), in bits.
    block = scored([6, 9, 16], [1 / 6, 2 / 6, 3 / 6], [50, 100, 80], 100)
    errors = [7.4902835345e-3, 7.4590982567e-3, 6.9924404786e-6]
    np.testing.assert_allclose(block.errors[0], errors, rtol=1e-9)
    np.testing.assert_allclose(block.scores[0], [4.9854580772e-3, 2.0356903914], rtol=1e-9)


def test_a_negative_rate_silences_the_users_decoded_after_it():
    # Among 20 equal signals the first has SINR 1/19, and the last alone would have a good rate.
    assert scored([2e4] * 20, [0.05] * 20, [20] * 20, 100).scores[0, 1] == 0


def test_the_special_functions_match_the_libraries_over_their_range():
    xs = np.linspace(-37, 37, 3001)
    np.testing.assert_allclose([gaussian_tail(x) for x in xs], erfc(xs / 2**0.5) / 2, rtol=1e-11)
    assert (gaussian_tail(math.inf), gaussian_tail(-math.inf)) == (0, 1)
    xs = np.geomspace(1e-100, 1e100, 3001)
    np.testing.assert_allclose([log_1p(x) for x in xs], np.log1p(xs), rtol=1e-14)
