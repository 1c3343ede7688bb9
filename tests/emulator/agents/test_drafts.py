"""Drafts in floating point: their draws, their settings, and the way to fixed point."""

from array import array
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from noma_emulator import run
from noma_firmware import draft
from noma_host.errors import InputError

EXAMPLES = Path(__file__).parents[3] / "examples"

ECHO = """
ROW_TYPE = "d"
SETTINGS = (("gain", 0.1, -1e9, float("inf")), ("turns", 1, 3, 1, 9))
def state_words(settings):
    return 3
def reset(state, settings):
    for _ in range(settings[3] * settings[0]):
        state[2] += settings[2]
def choose(state, settings):
    return 0
def learn(state, settings, ack):
    pass
"""


@pytest.mark.parametrize(
    ("name", "shape", "law"),
    [
        ("uniform", (), stats.uniform()),
        ("normal", (), stats.norm()),
        ("beta", (0.3, 0.6), stats.beta(0.3, 0.6)),
        ("beta", (1, 40.5), stats.beta(1, 40.5)),
        ("beta", (900, 100), stats.beta(900, 100)),
    ],
)
def test_a_draw_follows_its_law(name, shape, law):
    state = array("d", [1234, 5678])
    drawn = [getattr(draft, name)(state, *shape) for _ in range(8000)]
    assert stats.kstest(drawn, law.cdf).pvalue > 0.01


def test_a_beta_draw_stays_a_number_at_any_shape():
    state = array("d", [1234, 5678])
    assert all(0 <= draft.beta(state, 1e-9, 1e-9) <= 1 for _ in range(200))
    with pytest.raises(ValueError, match="above 0"):
        draft.beta(state, 0, 1)


def test_a_plain_setting_reaches_the_draft_unrounded(tmp_path):
    (path := tmp_path / "echo.py").write_text(ECHO)
    result = run(agent=path, gain=1 / 3, turns=1, slots=1, frames=1, record_devices=0)
    assert result.words_of(0)["row"][0, 2] == result.scenario["gain"] == 1 / 3
    with pytest.raises(InputError, match="gain must be from -1e"):
        run(agent=path, gain=-2e9)


def test_only_a_draft_takes_plain_settings(tmp_path):
    (path := tmp_path / "echo.py").write_text(ECHO.replace('"d"', '"i"'))
    with pytest.raises(InputError, match='A draft with ROW_TYPE = "d" may give'):
        run(agent=path)


def test_thompson_sampling_settles_as_well_in_fixed_point_as_in_its_draft():
    draft_run, fixed = (
        run(agent=EXAMPLES / name, runs=8).curve[:, -20:]
        for name in ("thompson_draft.py", "thompson.py")
    )
    assert np.mean(fixed) == pytest.approx(np.mean(draft_run), rel=0.08)
    assert np.mean(fixed) > run(agent="aloha", runs=8).throughput.mean() * 1.5
