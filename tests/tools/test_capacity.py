import json

import numpy as np
import pytest

from noma_emulator import load_scenario, run
from noma_host.errors import InputError
from noma_tools.capacity import capacity
from noma_tools.capacity.search import Search
from noma_tools.capacity.sizes import fleet_of
from noma_tools.reports import report
from noma_tools.reports.capacity import capacity_page

# One level, no fading and one try: a packet gets through if no other device picks its slot.
ONE_TRY = {"agent": "aloha", "p": 1, "levels": 1, "fading": "none", "edge_snr_db": 20}
ONE_TRY |= {"traffic": "bernoulli", "arrival_rate": 0.004, "retry_limit": 0, "frames": 2000}
QUEUED = {"agent": "aloha", "p": 0.1, "traffic": "bernoulli", "arrival_rate": 0.01, "frames": 1000}


def searched(share_at):
    """Drive a search with a made-up cell, whose share is a function of the size and the seed."""
    fleet = fleet_of(load_scenario(**QUEUED), None)
    search = Search(fleet, 0.99, None, 10_000)

    def steps():
        size = yield from search.confirm((yield from search.find()))
        return size, (yield from search.bounds(size))

    asking, record = steps(), None
    while True:
        try:
            cell = asking.send(record)
        except StopIteration as end:
            return *end.value, search
        share = share_at(cell.devices, cell.seed)
        record = {"served": share, "served_interval": [share - 1e-3, share + 1e-3]}
        record |= {"offered": [10 * cell.devices * cell.runs], "collapses": 0}


def test_the_capacity_of_one_try_is_the_closed_forms(noma):
    # (1 - 0.004 / 4) ** (N - 1) is at least 0.9 up to N = 106.
    settings = [f"--set={key}={value}" for key, value in ONE_TRY.items()]
    answer = noma.json("capacity", *settings, "--share", "90%")
    low, high = answer["devices_interval"]
    assert 95 < low <= 106 <= high < 120
    assert low <= answer["devices"] <= high
    assert answer["load"] == pytest.approx(answer["devices"] * 0.004 / 4, rel=0.03)
    assert (answer["criterion"], answer["notes"]) == ("delivered", [])
    assert answer["seed"] != 0
    again = run(**ONE_TRY, **{key: answer[key] for key in ("devices", "seed", "runs")}).summary()
    assert again["delivery_ratio"] == answer["served"] >= 0.9
    assert again["energy_per_packet_uj"] == answer["energy_per_packet_uj"]


def test_a_lucky_search_is_lowered_by_the_fresh_seed():
    size, (low, high), search = searched(lambda n, seed: 1 if n <= (400 if seed else 500) else 0.5)
    assert 350 < low == size <= 400 <= high
    assert max(search.searched) <= 1.5 * 500


def test_a_dip_at_a_smaller_size_does_not_end_the_climb():
    size, _, search = searched(lambda n, _: 0.98 if 50 < n < 70 else 1 if n <= 300 else 0.5)
    assert any(50 < n < 70 for n in search.searched)
    assert 295 <= size <= 300


def test_a_cell_that_fails_at_a_light_load_is_searched_downwards():
    assert searched(lambda n, _: 1 if n <= 3 else 0.5)[:2] == (3, [3, 3])


def test_a_cell_where_one_device_fails_carries_none():
    answer = capacity(**QUEUED, edge_snr_db=-90, runs=2)
    assert (answer["devices"], answer["devices_interval"]) == (0, [0, 0])
    [note] = answer["notes"]
    assert "Even with one device" in note


def test_the_limit_is_said_to_be_no_capacity():
    answer = capacity(**ONE_TRY, share=0.5, max_devices=60, runs=2)
    assert (answer["devices"], answer["devices_interval"]) == (60, [60, None])
    assert answer["at_limit"]
    assert any("6 runs can hide a collapse" in note for note in answer["notes"])


def test_a_run_whose_end_cuts_off_many_packets_is_called_too_short():
    # A mean delay of over 10 frames leaves over 1% of 1000 frames' packets queued.
    assert capacity(**QUEUED, runs=4)["too_short"]
    assert not capacity(**QUEUED, runs=4, deadline=200)["too_short"]


def test_groups_keep_their_proportions_or_one_grows():
    groups = [{"name": "Few", "devices": 1}, {"name": "many", "devices": 9}]
    scenario = load_scenario(**QUEUED, group=groups)

    def sizes(grow, size):
        return [group.devices for group in fleet_of(scenario, grow).at(size, 1, 0).groups]

    assert [sizes(None, size) for size in (2, 50, 104)] == [[1, 1], [5, 45], [10, 94]]
    assert sizes("few", 30) == [30, 9]


def test_a_group_that_falls_short_in_a_fleet_that_passes_is_named():
    groups = [{"name": "rushed", "devices": 1, "deadline": 1}, {"name": "calm", "devices": 50}]
    answer = capacity(**QUEUED, group=groups, grow="calm", share=0.8, runs=2)
    assert answer["criterion"] == "on time or delivered"
    assert answer["groups"] == {"rushed": 1, "calm": answer["devices"]}
    assert any("the group rushed has only" in note for note in answer["notes"])


def test_a_sites_rows_are_taken_evenly_and_the_weakest_always(tmp_path):
    (site := tmp_path / "site.csv").write_text("gain_db\n30\n0\n20\n10\n")
    fleet = fleet_of(load_scenario(**QUEUED, positions=site), None)

    def gains(size):
        return np.round(10 * np.log10(run(fleet.at(size, 1, 0)).mean_gains[0])).tolist()

    assert [gains(1), gains(2), gains(4)] == [[0], [0, 20], [30, 0, 20, 10]]
    assert sorted(gains(8)) == [0, 0, 10, 10, 20, 20, 30, 30]


@pytest.mark.parametrize(("spread", "busy"), [(20, range(20, 35)), (500, range(490, 501))])
def test_a_log_grows_by_copies_that_keep_its_bursts_and_add_none(spread, busy, tmp_path):
    phases = 100 + np.random.default_rng(1).integers(spread, size=80)
    rows = [f"{n},{(phase + 500 * k) % 2000}" for n, phase in enumerate(phases) for k in range(4)]
    (log := tmp_path / "log.csv").write_text("\n".join(["device,frame", *rows]))
    scenario = load_scenario(agent="aloha", traffic="replay", arrivals=log)
    fleet = fleet_of(scenario, None)
    assert run(fleet.at(80, 1, 0)).summary() == run(scenario).summary()
    grown = fleet.at(4000, 1, 0).groups[0].arrivals
    assert set(np.diff(grown.starts)) == {4}
    assert len(set(grown.frames % 500)) in busy


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "saturated devices"),
        (QUEUED | {"share": 99}, "share = 99"),
        (QUEUED | {"grow": "nobody"}, "nobody"),
        (QUEUED | {"arrival_rate": 0, "max_devices": 100}, "bring no packet"),
    ],
)
def test_a_question_without_an_answer_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        capacity(**settings)


def test_a_folder_makes_its_answer_again_and_refuses_another_question(tmp_path):
    out, settings = tmp_path / "out", ONE_TRY | {"runs": 2}
    answer = capacity(**settings, share=0.9, out=out, jobs=1)
    saved = json.loads((out / "capacity.json").read_text())
    assert (saved["format"], saved["result"]) == (2, answer)
    assert f"{answer['devices']} devices, with 90%" in report(out).read_text(encoding="utf-8")
    assert capacity(out / "scenario.toml", jobs=2) == answer
    with pytest.raises(InputError, match="differs in its share"):
        capacity(**settings, share=0.8, out=out)


def test_the_page_gives_delays_in_time_and_marks_those_that_are_not_reached():
    # With one try a packet takes one frame, or never comes: 10% are lost at the capacity.
    _, _, sections = capacity_page(capacity(**ONE_TRY, frame_ms=20, share=0.9, runs=2))
    [data] = [figure.data for figure in sections[1].figures if figure.name == "delay"]
    assert set(data["delay_s"]) == {0.02, np.inf}
