import pytest

from noma_emulator import run
from tests.conftest import ROOT


def summary_of(name):
    return run(ROOT / "examples" / f"{name}.toml").summary()


def test_the_smart_meters_get_nearly_all_their_readings_through():
    summary = summary_of("smart_meters")
    assert summary["packets"]["offered"] == 2000 * 10
    assert summary["delivery_ratio"] > 0.95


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
