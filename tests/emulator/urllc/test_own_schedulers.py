import random
import textwrap
from pathlib import Path

import numpy as np
import pytest

from noma_emulator import urllc
from noma_emulator.results import store
from noma_host.errors import InputError, NomaError
from noma_tools.sweeps import sweep
from tests.conftest import ROOT
from tests.support.copies import COPIERS

pytestmark = pytest.mark.usefixtures("in_tmp_path")

EXAMPLE = ROOT / "examples" / "my_scheduler.py"
EVEN = "np.arange(20) % 5, np.full(20, 0.25)"
MOODY = """
import random
import numpy as np
np.random.seed(random.randrange(1000))
seen = []
def schedule(gains, bits):
    seen.append(bits.sum())
    shares = np.full(20, 0.2 + 0.05 * random.random()) / (1 + sum(seen) % 3)
    return np.random.permutation(20) % 5, shares / (1 + abs(np.random.randn()))
"""


def written(text, name="mine.py"):
    Path(name).write_text(textwrap.dedent(text))
    return name


def doing(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    return written(f"import numpy as np\ncalls = []\ndef schedule(gains, bits):\n{body}")


def trace(name, **settings):
    result = urllc.run(trace=name, **settings)
    return result, np.genfromtxt(name, delimiter=",", names=True).reshape(result.frames, -1)


@pytest.mark.parametrize("fading", ["flat", "independent"])
def test_a_file_that_repeats_greedys_schedule_meets_its_frames_and_gets_its_errors(fading):
    ours, rows = trace("ours.csv", frames=520, fading=fading, seed=3)
    np.save("rows.npy", rows)
    file = written("""
        import numpy as np
        frames = iter(np.load("rows.npy"))
        def schedule(gains, bits):
            row = next(frames)
            assert (gains[range(20), row["subchannel"].astype(int)] == row["gain"]).all()
            assert (bits == row["bits"]).all()
            gains[:], bits[:] = 1e9, 1
            return row["subchannel"].tolist(), row["share"]
    """)
    theirs, again = trace("theirs.csv", scheduler=file, frames=520, fading=fading, seed=3)
    assert (again == rows).all()
    assert theirs.mean_error == ours.mean_error


def test_the_paper_s_cluster_decodes_by_received_power_and_a_silent_user_fails_alone():
    # The worked example of test_decoding.py: received SNRs 1, 3 and 8, with 50, 100 and 80 bits.
    file = doing("return [0] * 4, np.array([3, 8, 0, 1]) / gains[:, 0]")
    cell = {"users": 4, "subchannels": 1, "power_dbm": 80}
    stepper = urllc.Stepper(urllc.load_scenario(scheduler=file, **cell))
    stepper.packets()
    stepper.grant([100, 80, 20, 50])
    expected = [7.4590982567e-3, 6.9924404786e-6, 1, 7.4902835345e-3]
    assert stepper.decode().errors == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("where[3] = 5", "user 3 has the sub-channel 5, which must be a whole number from 0 to 4"),
        ("where[3] = -1", "user 3 has the sub-channel -1"),
        ("where = where + 0.5", "user 0 has the sub-channel 0.5"),
        ("where = where * np.nan", "user 0 has the sub-channel nan"),
        ("where[[1, 2]] = 0", r"2 to 5 users \(cluster_cap\), but sub-channel 0 has 6"),
        ("where[[0, 5, 10]] = 1, 2, 3", "but sub-channel 0 has 1"),
        ("shares[2] = -0.1", "user 2 has the share -0.1"),
        ("shares[2] = np.nan", "user 2 has the share nan"),
        ("shares[2] = 0.26", "the shares of sub-channel 2 add up to 1.01, above 1"),
        ("shares = shares[1:]", r"the shares have the shape \(19,\), but there are 20 users"),
        ("where = 0", r"the sub-channels have the shape \(\)"),
        ("shares = [None] * 20", "the shares must all be real numbers"),
        ("return", "must return two sequences"),
    ],
)
def test_an_infeasible_schedule_is_refused_with_its_frame_and_cause(change, cause):
    lines = f"where, shares = {EVEN}", "calls.append(1)", f"if len(calls) > 107: {change}"
    with pytest.raises(InputError, match=f"mine.py: in frame 107 of run 0, .*{cause}"):
        urllc.run(scheduler=doing(*lines, "return where, shares"), frames=200)


def test_a_refused_schedule_cannot_be_decoded():
    stepper = urllc.Stepper(urllc.load_scenario(scheduler=doing("return")))
    stepper.packets()
    with pytest.raises(InputError):
        stepper.grant()
    with pytest.raises(NomaError, match="call grant"):
        stepper.decode()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def schedule(g, b):\n  return g[99]", "line 2: in frame 0 of run 0, IndexError"),
        ("def schedule(g, b):\n  raise SystemExit", "line 2: in frame 0 of run 0, SystemExit"),
        ("def schedule(g): pass", "takes 1 positional argument"),
        ("\nimport nowhere\ndef schedule(g, b): pass", "line 2: ModuleNotFoundError"),
        ("\n\ndef schedule(g, b)", "line 3: expected ':'"),
        ("def plan(g, b): pass", r"must define schedule\(gains, bits\)"),
        ("schedule = 3", r"must define schedule\(gains, bits\)"),
    ],
)
def test_a_fault_in_the_file_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=f"mine.py.*{message}"):
        urllc.run(scheduler=written(text), frames=5)


def test_each_run_has_its_own_globals_and_generators_whatever_the_jobs():
    before = random.getstate(), np.random.get_state()[1].tolist()
    settings = {"scheduler": written(MOODY), "frames": 250, "runs": 3}
    errors = urllc.run(jobs=1, **settings).mean_error
    assert urllc.run(jobs=3, **settings).mean_error.tolist() == errors.tolist()
    stepper = urllc.Stepper(urllc.load_scenario(**settings), run=2)
    for _ in range(250):
        stepper.grant(stepper.packets())
        stepper.decode()
    assert stepper.result().mean_error == errors[2]
    assert before == (random.getstate(), np.random.get_state()[1].tolist())


def test_what_it_prints_stays_out_of_standard_output(capsys):
    urllc.run(scheduler=doing("print('hello')", f"return {EVEN}"), frames=1)
    assert capsys.readouterr() == ("", "hello\n")


def test_a_saved_result_runs_again_from_its_own_copy_of_the_file():
    result = urllc.run(scheduler=written(MOODY, "My_Own.py"), frames=50, out="saved")
    Path("My_Own.py").unlink()
    assert Path("saved", store.INPUTS, "My_Own.py").read_text() == MOODY
    assert urllc.load_result("saved").scenario["scheduler"] == "My_Own.py"
    assert urllc.run("saved/scenario.toml").mean_error == result.mean_error
    assert urllc.run("saved/scenario.toml", scheduler="greedy").files == {}


def test_a_sweep_pairs_the_example_with_ours_and_keeps_the_tail():
    vary = {"scheduler": ["balanced", str(EXAMPLE)]}
    ours, theirs = sweep("swept", vary=vary, frames=200, runs=2).rows()
    assert theirs["mean_error_diff"] == pytest.approx(theirs["mean_error"] - ours["mean_error"])
    assert theirs["share_above_1e-5"] < ours["share_above_1e-5"] / 10
    assert theirs["error_p99"] < ours["error_p99"] / 10
    assert Path("swept", store.INPUTS, EXAMPLE.name).read_text() == EXAMPLE.read_text()


@pytest.mark.parametrize("copied", COPIERS)
@pytest.mark.parametrize("name", ["greedy", "random", "sarsa-lambda", "mine.py"])
def test_a_stepper_s_copy_goes_on_as_the_original_would(copied, name):
    def play(stepper, frames):
        for _ in range(frames):
            yield stepper.decode().errors.tolist()
            stepper.grant(stepper.packets().clip(max=90))

    written(MOODY)
    brief = {"episodes": 2, "steps": 50} if name == "sarsa-lambda" else {}
    stepper = urllc.Stepper(urllc.load_scenario(scheduler=name, **brief))
    stepper.grant(stepper.packets())
    list(play(stepper, 10))
    twin, frames = copied(stepper), 20 if name == "mine.py" else 510
    assert list(play(twin, frames)) == list(play(stepper, frames))
    assert twin.result().mean_error == stepper.result().mean_error
