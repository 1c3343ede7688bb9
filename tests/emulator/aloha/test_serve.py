"""What `serve` achieves. The bounds are other agents' results, or well inside docs/serve.md's."""

import pytest

from noma_emulator import run
from noma_firmware import Agent

PERIOD = 100


def cell(load, edge_snr_db=10, traffic="periodic", periods=400, slots=4, **more):
    """Return a cell with this many packets per slot, judged on the second half of its run."""
    rate = {"period": PERIOD} if traffic == "periodic" else {"arrival_rate": 1 / PERIOD}
    size = {"devices": round(load * slots * PERIOD), "slots": slots, "frames": periods * PERIOD}
    rest = {"traffic": traffic, "edge_snr_db": edge_snr_db, "warmup": periods * PERIOD // 2}
    return {"agent": "serve", "seed": 11, "jobs": 1} | rate | size | rest | more


def delivered(*arguments, **more):
    return run(**cell(*arguments, **more)).delivery_ratio.mean()


def outage(start, stop):
    return [{"slots": [0, 1, 2, 3], "power_db": 150, "start": start, "stop": stop}]


@pytest.mark.parametrize(
    ("most", "edge_snr_db", "traffic"),
    [(0.55, 0, "periodic"), (1.2, 10, "periodic"), (0.35, 0, "bernoulli"), (0.8, 10, "bernoulli")],
)
def test_it_delivers_99_percent_at_each_load_up_to_one_that_aloha_cannot_carry(
    most, edge_snr_db, traffic
):
    for part in (0.4, 0.55, 0.75, 1):
        assert delivered(part * most, edge_snr_db, traffic, runs=2) > 0.99
    for p in (0.003, 0.01, 0.03, 0.1):
        assert delivered(most, edge_snr_db, traffic, periods=100, agent="aloha", p=p) < 0.95


def test_in_a_quiet_cell_it_sends_at_once():
    delays = run(**cell(0.1, 0)).summary(False)["delay_frames"]
    assert delays["p50"] <= 2
    assert delays["p99"] <= 60


def test_an_overload_does_not_collapse_it_and_it_recovers_when_the_load_falls():
    assert 2 * delivered(2) > 0.8
    assert delivered(2, event=[{"frame": 150 * PERIOD, "leave": 400}]) > 0.99


@pytest.mark.parametrize("load", [0.1, 1])
def test_after_an_outage_that_fills_every_queue_it_catches_up(load):
    jammer = outage(100 * PERIOD, 150 * PERIOD)
    result = run(**cell(load, jammer=jammer))
    assert result.curve[0, 38:41].mean() > 0.5 * load  # Periods 152 to 164.
    assert result.delivery_ratio.mean() > 0.99


@pytest.mark.parametrize(
    "change",
    [
        {"slots": 1, "runs": 4},
        {"levels": 1, "load": 0.5},
        {"levels": 6},
        {"jitter": PERIOD // 2},
        {"ack_loss": 0.1},
        {"replace_rate": 0.001 / PERIOD},
    ],
    ids=str,
)
def test_it_holds_up_in_other_cells(change):
    assert delivered(**{"load": 0.8} | change) > 0.985


def test_devices_of_any_periods_keep_in_step():
    groups = [{"devices": period * 4 // 3, "period": period} for period in (37, 100, 171)]
    mixed = cell(1, group=groups)
    del mixed["devices"]
    assert run(**mixed).delivery_ratio.mean() > 0.985


def test_without_word_of_its_queue_it_still_backs_off_in_a_crowd():
    saturated = {"devices": 96, "frames": 20_000, "seed": 11, "jobs": 1}
    assert run(agent="serve", **saturated).throughput.mean() > 0.25  # `aloha` at best gets 0.34.


def test_its_state_fits_128_bytes_in_the_largest_cell():
    assert len(Agent("serve", slots=15_625, levels=64).state) <= 32
