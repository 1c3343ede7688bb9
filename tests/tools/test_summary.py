"""What the terminal and a report's tables say, by the traffic."""

import pytest

from noma_emulator import run
from noma_emulator.aloha.result import Result
from noma_tools.cli import noma
from noma_tools.summary import print_summary, summary_notes, summary_rows
from noma_tools.terminal import figure, index_text, percent

QUEUED = {"agent": "aloha", "traffic": "bernoulli", "frames": 300}


def rows(**settings):
    return {name: rest for name, *rest in summary_rows(run(**settings).summary(per_device=False))}


@pytest.mark.parametrize(
    ("share", "text"),
    [(1, "100%"), (0, "0%"), (0.5, "50.0%"), (0.9999973, "99.99973%"), (2.7e-6, "0.00027%")],
)
def test_only_a_whole_share_reads_as_whole(share, text):
    assert percent(share) == text


def test_only_an_index_of_one_reads_as_one():
    assert [index_text(each) for each in (1, 0.99996, 0.42)] == ["1.00", "0.99996", "0.42"]


@pytest.mark.parametrize(
    ("interval", "text"),
    [
        ({"x_ci95": 0.05}, "0.10 ±0.05"),
        ({"x_ci95": 0.3}, "0.10 (0.00 to 0.40)"),
        ({"x_ci95": 0.3, "x_interval": [0, 0.25]}, "0.10 (0.00 to 0.25)"),
        ({"x_low": 0.05, "x_high": float("inf")}, "0.10 (≥ 0.05)"),
    ],
)
def test_an_interval_is_shown_within_what_is_possible(interval, text):
    assert figure({"x": 0.1} | interval, "x", ".2f") == text


def test_queued_traffic_leads_with_its_packets_and_gives_times():
    # A device that sends at once, alone and far above the noise, delivers in the frame of arrival.
    alone = {"devices": 1, "p": 1, "fading": "none", "edge_snr_db": 40}
    shown = rows(**QUEUED, **alone, frame_ms=20, deadline="1 s")
    assert next(iter(shown.items())) == ("lost or late", ["0%", "100% came within 1 s"])
    assert shown["delay, 99%"][0] == "20 ms"
    assert "battery life" in shown
    assert not {"users per slot", "non-colliding", "worst 5%"} & shown.keys()


def test_a_percentile_that_is_not_reached_says_so():
    assert rows(**QUEUED, p=0)["delay, 50%"] == ["not reached", "none were delivered"]
    assert rows(**QUEUED, p=0, runs=2, devices=1)["delay, 50%"][0] == "not reached (≥ 1)"


def test_a_mixed_fleet_has_both_kinds_of_figures_in_80_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    groups = [{"devices": 3}, {"name": "meters", "devices": 20, "traffic": "bernoulli"}]
    print_summary(run(agent="aloha", group=groups, frames=300, runs=3).summary(per_device=False))
    text = capsys.readouterr().out
    for part in ("not delivered", "users per slot", "meters (20)", "99% delay", "users/slot"):
        assert part in text


def test_energy_from_default_costs_is_called_illustrative():
    def notes(**costs):
        return " ".join(summary_notes(run(**QUEUED, **costs).summary()))

    assert "illustrative defaults: send_uj, listen_uj, sleep_uj." in notes()
    assert "illustrative defaults: sleep_uj." in notes(send_uj=[1, 2, 3], listen_uj=7)
    assert "illustrative" not in notes(send_uj=[1, 2, 3], listen_uj=7, sleep_uj=0.1)


def test_runs_in_two_camps_are_named():
    camps = {"figure": "delivery_ratio", "runs": [3, 5], "means": [0.1, 0.995]}
    [note, _] = summary_notes(run(**QUEUED).summary() | {"camps": camps})
    assert "two camps: 3 runs at 10.0% and 5 runs at 99.50% delivered" in note


def test_printing_a_run_makes_no_list_for_each_device(monkeypatch, capsys):
    monkeypatch.delattr(Result, "_per_device")
    noma.main(["run", "--agent", "aloha", "--frames", "20"], standalone_mode=False)
    assert "packets per slot" in capsys.readouterr().out
