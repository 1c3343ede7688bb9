"""Each example shows what its comment says. Counts and distances follow from its own keys.

The 99% of the density case is the criterion of ITU-R M.2412. Other bounds only tell a working cell
from a failing one.
"""

import pytest

from noma_emulator import run
from tests.conftest import ROOT


def summary_of(name, **changes):
    return run(ROOT / "examples" / f"{name}.toml", **changes).summary()


def test_the_smart_meters_get_nearly_all_their_readings_through():
    summary = summary_of("smart_meters")
    assert summary["packets"]["offered"] == pytest.approx(5000 * 2 * 24 * 4, abs=50)
    assert summary["delivery_ratio"] > 0.99


def test_the_standard_cases_offer_their_standards_traffic():
    density = summary_of("itu_density", frames="2 min")
    assert density["packets"]["offered"] == pytest.approx(1_000_000 / 60, rel=0.03)
    assert density["on_time"] > 0.99
    burst = summary_of("3gpp_burst")
    assert burst["packets"]["offered"] == 30_000
    assert burst["delivery_ratio"] > 0.99


def test_every_alarm_gets_through_but_later_than_a_reading():
    detectors, meters = summary_of("alarm_burst")["groups"]
    assert detectors["packets"]["offered"] == pytest.approx(10 * 2 * 200, rel=0.05)
    assert detectors["delivery_ratio"] > 0.99
    assert detectors["delay_frames"]["p50"] > meters["delay_frames"]["p50"]


def test_the_fleet_recovers_from_churn():
    replaced, joined, _ = summary_of("churn")["recoveries"]
    assert 0 < replaced["recovery_frames"] < 2000
    assert joined["recovery_frames"] is not None


def test_the_jammer_costs_throughput_only_while_it_is_on():
    curve = summary_of("jammer")["curve"]
    assert curve[34] < 0.95 * curve[32] < curve[-1]


def test_the_site_has_a_device_for_each_row():
    assert summary_of("site")["distances"][-1] == pytest.approx((60.25**2 + 15**2) ** 0.5 / 250)
