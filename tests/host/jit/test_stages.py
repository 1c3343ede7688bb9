import numpy as np
import pytest

from noma_host import channel
from noma_host.jit.stages import Program, Stage


def arguments(**changes):
    return {"span": np.array([2, 1]), "mean_gains": np.arange(4.0), "gains": np.zeros(4)} | changes


def test_a_stage_is_bound_by_name_in_any_order_and_runs_only_if_told_to():
    given, switch = arguments(), np.zeros(1, np.int64)
    program = Program([Stage(channel.no_fading, only_if=switch, **dict(reversed(given.items())))])
    for switch[0], expected in enumerate([[0, 0, 0, 0], [0, 1, 2, 0]]):
        program.run(0, 1)
        assert given["gains"].tolist() == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fades": np.zeros(4)}, "takes span, mean_gains, gains"),
        ({"gains": np.zeros(4, np.int64)}, "gains must hold float64"),
        ({"gains": np.zeros(8)[::2]}, "gains must be a contiguous array"),
    ],
)
def test_an_argument_that_does_not_fit_its_parameter_is_refused(changes, message):
    with pytest.raises(TypeError, match=message):
        Stage(channel.no_fading, **arguments(**changes))
