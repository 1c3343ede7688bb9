import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

from noma_emulator import load_result, load_scenario, run
from noma_emulator.config import sheets
from noma_host.errors import InputError
from noma_tools.sweeps.grid import make_grid
from noma_tools.sweeps.inputs import inputs_of
from tests.support.pages import read_csv

EXAMPLE = Path(__file__).parents[3] / "examples" / "replay.toml"


@pytest.fixture
def keys(tmp_path):
    def keys(log, site=None, **others):
        (tmp_path / "log.csv").write_text(log, encoding="utf-8")
        if site:
            (tmp_path / "site.csv").write_text(site, encoding="utf-8")
            others["positions"] = tmp_path / "site.csv"
        return {"traffic": "replay", "arrivals": tmp_path / "log.csv"} | others

    return keys


def packets(scenario, group=0):
    log = scenario.groups[group].arrivals
    return [each.tolist() for each in np.split(log.frames, log.starts[1:-1])]


def test_unsorted_packets_arrive_in_their_frames_and_the_run_drains(keys):
    given = keys("frame,device\n7000,2\n3,0\n7000,2\n0,2\n", agent="aloha", p=1, fading="none")
    scenario = load_scenario(**given, devices=4, edge_snr_db=40)
    assert packets(scenario) == [[3], [], [0, 7000, 7000]]
    assert (load_scenario(**given).devices, scenario.frames) == (3, 7001 + 1000)
    result = run(scenario)
    assert result.offered[0].tolist() == result.delivered[0].tolist() == [1, 0, 3, 0]
    assert result.delays[0].tolist() == [0, 3, 1]  # The second of a pair waits a frame.


@pytest.mark.parametrize(
    "log",
    [
        "device,time\nb,0\na,1.3\nb,60\n",
        "Device;Time [ms]\nb;0\na;1300\nB;60000\n",
        "node;time (min)\nb;0\na;0,0216667\nb;1\n",
        "device,timestamp\nb,1700000000.1\na,1700000001.4\nb,1700000060.1\n",
        "device,ts\nb,1700000000100\na,1700000001400\nb,1700000060100\n",
        "device,time\nb,1700000000100000000\na,1700000001400000000\nb,1700000060100000000\n",
        "end_device_ids.device_id,uplink_message.rx_metadata.0.timestamp,received_at\n"
        "b,7,2024-03-31T00:59:30.000000000Z\na,5,2024-03-31T00:59:31.300000123Z\n"
        "b,9,2024-03-31T01:00:30Z\n",
        # PostgreSQL's form, over a change to summer time.
        "id,time,dev_eui\n1,2024-03-31 01:59:30+01,\\x00000000000e0010\n"
        "2,2024-03-31 01:59:31.3+01,\\x00000000000e0001\n"
        "3,2024-03-31 03:00:30+02,00-00-00-00-00-0E-00-10\n",
        "devEUI,date,time\nb,13/02/2024,23:59:30\na,13/02/2024,23:59:31.3\nb,14/02/2024,0:00:30\n",
        "name,time\nb,2/13/24 11:59:30 PM\na,2/13/24 11:59:31.3 PM\nb,2/14/24 12:00:30 AM\n",
        "name;time\nb;01.02.2024 23:59:30\na;01.02.2024 23:59:31,3\nb;02.02.2024 00:00:30\n",
        "tag,date\nb,1 Feb 2024 09:00 UTC\na,2024/02/01 09:00:01.3 UTC\nb,1 Feb 2024 10:01 +0100\n",
    ],
)
def test_times_in_any_form_give_the_same_frames(keys, log):
    assert packets(load_scenario(**keys(log, frame_ms=100))) == [[13], [0, 600]]


def test_a_device_is_one_however_it_is_spelled(keys):
    assert packets(load_scenario(**keys("device,frame\n1,1\n1.0,2\n1.0e+00,3"))) == [[], [1, 2, 3]]
    assert packets(load_scenario(**keys("device,frame\nCaf\xe9,1\ncafe\u0301,2"))) == [[1, 2]]


def test_euis_that_look_like_numbers_are_names(keys):
    log = "device,frame\n0000000000000012,1\n00000000000012e0,2\n0000000000000012,3\n"
    assert sorted(packets(load_scenario(**keys(log)))) == [[1, 3], [2]]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("a,1\nb,2", "no header row of a log"),
        ("device,frame\n0,1.5", "row 2, column frame: '1.5' is no frame"),
        ("device,frame\n0,1\n-1,1", "row 3, column device: '-1' is no device"),
        ("device,frame\na,1\n,2", "row 3, column device is empty"),
        ("device,frame\n0,1\nNaN,2", "row 3.* stands for a missing name"),
        ("device,frame\na,1\na\0,2", "row 3.* control character"),
        ("device;frame\na;2.000", "row 2.* is no frame"),
        ("device,frame\n0,3e9", "row 2: .* past the limit of 2,000,000,000"),
        ("dev_eui,frame\n7.03E+15,1", "row 2.* a spreadsheet has rounded"),
        ("id,frame\n1,1\n2,1", "id could be a packet's"),
        ("device,frame,time_s\na,1,0\na,2,60", "row 3.* does not fit the row's time"),
        ("device,timestamp\na,120500", "row 2.* Give its unit in the header"),
        ("device,time\na,45323.5", "is no Unix time"),
        ("device,time\na,1700000000\na,1700000001\na,1700000002000", "row 4.* not in the unit"),
        ("device,time\na,01/02/2024 10:00", "row 2.* the day or the month. Write times as 2024-"),
        ("device,time\na,13/02/2024 10:00\na,02/14/2024 10:00", "row 3.* no date like the others"),
        ("device,time\na,2024-02-01T10:00Z\na,2024-02-01T11:00", "row 3.* no time zone, but"),
        ("device,time\na,2024-02-01 10:00 CST", "row 2.* its zone is unknown"),
        ("device,time\na,2024-02-01 25:00", "row 2.* hour must be"),
        ("device,date\na,2024-02-01", "has no time of day"),
        ("device,time\na,10:00:01", "row 2.* is no date and time"),
        ("device,time\na,1970-01-01 00:00\na,2024-02-01 10:00", "row 2.* clock that was not set"),
        ("device,time,gateway\na,1,g\na,1.01,h", "row 3.* Keep one row for each packet"),
    ],
)
def test_a_bad_log_is_refused_with_its_row(keys, log, message):
    with pytest.raises(InputError, match=message):
        load_scenario(**keys(log, frame_ms=100))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"frame_ms": None}, "Set frame_ms"),
        ({"devices": 1}, "needs 2 devices, but devices = 1"),
        ({"arrivals": None}, "needs a log of packets"),
        ({"traffic": "bernoulli"}, "arrivals needs traffic = replay"),
        ({"event": [{"frame": 1, "join": 1}]}, "cannot join"),
        ({"site": "name,distance\na,1\nc,1"}, "row 3, column device: 'b' is no device of site.csv"),
        ({"site": "distance\n1\n1"}, "must name each once"),
    ],
)
def test_keys_that_do_not_fit_a_log_are_refused(keys, changes, message):
    with pytest.raises(InputError, match=message):
        load_scenario(**keys("device,time\na,1\nb,2\n", **{"frame_ms": 10} | changes))


def test_a_log_past_the_limits_is_refused(keys, monkeypatch, tmp_path):
    monkeypatch.setattr(sheets, "MAX_LINES", 2)
    with pytest.raises(InputError, match="more lines than the limit"):
        load_scenario(**keys("device,frame\n0,1\n0,2\n"))
    monkeypatch.setattr(sheets, "MAX_BYTES", 100)
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(b"0" * 101))
    with pytest.raises(InputError, match="larger than the limit"):
        load_scenario(traffic="replay", arrivals=tmp_path / "log.csv.gz")


def test_devices_are_matched_to_a_site_file_by_name_or_else_by_number(keys):
    site = "name,distance\nwell,1\nidle,1\nGate,0.5\n"
    log = "dev_eui,device_name,frame\n0A,gate,4\n0B,well,9\n"
    assert packets(load_scenario(**keys(log, site))) == [[9], [], [4]]
    assert packets(load_scenario(**keys("device,frame\n1,4\n", site))) == [[], [4]]
    numbered = keys("device,frame\n1,4\n", "id,distance\n1,1\n2,1\n")
    assert packets(load_scenario(**numbered)) == [[4]]


def test_groups_dated_logs_share_their_start(tmp_path):
    groups = [{"arrivals": tmp_path / f"{n}.csv"} for n in (5, 2)]
    for second, group in zip((5, 2), groups, strict=True):
        group["arrivals"].write_text(f"device,time\na,2024-02-01T10:00:0{second}Z\n")
    scenario = load_scenario(traffic="replay", frame_ms=1000, group=groups)
    assert [packets(scenario, 0), packets(scenario, 1)] == [[[3]], [[0]]]


def test_packets_past_the_last_frame_are_counted_aloud(keys, caplog):
    assert load_scenario(**keys("device,frame\n0,9\n0,10\n0,11\n"), frames=10).frames == 10
    assert "2 of its 3 packets come after the last frame" in caplog.text


def test_a_saved_replay_has_the_names_and_runs_again(tmp_path):
    (result := run(EXAMPLE)).save(tmp_path / "first")
    load_result(tmp_path / "first").save(tmp_path / "copy")
    rows = read_csv(tmp_path / "copy" / "devices.csv")
    log = EXAMPLE.with_suffix(".csv").read_text()
    assert [row["name"] for row in rows] == ["boiler", "cellar", "gate", "roof"]
    assert all(int(row["offered"]) == log.count(row["name"]) for row in rows)
    saved = tmp_path / "copy" / "scenario.toml"
    assert run(saved).summary() == result.summary()
    assert load_scenario(saved, frame_ms=25).frames > 5 * result.frames


def test_a_sweep_reads_a_compressed_log_once_and_its_points_carry_it(tmp_path):
    text = "device,frame\na,1\nb,2\n"
    (path := tmp_path / "log.csv.gz").write_bytes(gzip.compress(text.encode()))
    vary = {"traffic": "replay,bernoulli", "seed": "1,2"}
    grid = make_grid({"arrivals": path}, {"vary": vary})
    first, second, other, _ = (point.scenario for point in grid.points)
    assert first.groups[0].arrivals is second.groups[0].arrivals
    assert "log.csv" not in other.files()
    table, files = inputs_of(grid)
    assert files[table["arrivals"]] == text
    path.unlink()
    assert packets(pickle.loads(pickle.dumps(first))) == [[1], [2]]


def test_an_agent_may_have_a_setting_named_arrivals(tmp_path):
    source = EXAMPLE.with_name("my_agent.py").read_text()
    (tmp_path / "own.py").write_text(source.replace('"patience"', '"arrivals"'))
    (tmp_path / "cell.toml").write_text('agent = "own.py"\narrivals = 3')
    assert load_scenario(tmp_path / "cell.toml").groups[0].settings["arrivals"] == 3
