import errno
import os
import shutil
import subprocess
import time
from pathlib import Path

import distributed
import pytest
from scipy import stats

from noma_emulator import run, urllc
from noma_host.errors import InputError, NomaError
from noma_tools.sweeps import load_sweep, sweep
from noma_tools.sweeps.grid import make_grid
from tests.conftest import MY_AGENT
from tests.support.pages import read_csv
from tests.support.stored import stamps

SMALL = {"frames": 300, "runs": 4}


def read_rows(folder):
    return read_csv(folder / "results.csv")


def wait_for_a_point(folder, process):
    while not stamps(folder):
        assert process.poll() is None
        time.sleep(0.01)


def test_a_point_equals_a_run_and_differences_are_paired(noma, tmp_path):
    varied = "--vary", "agent=ucb,ucb:mu=0.4:label==fair", "--vary", "Devices=8:16:8"
    noma("sweep", *varied, "--frames", 300, "--runs", 4, "--seed", 7, "--out", "out")
    rows = read_rows(tmp_path / "out")
    assert [(row["label"], row["devices"]) for row in rows] == [
        *(("ucb", "8"), ("ucb", "16"), ("'=fair", "8"), ("'=fair", "16"))
    ]
    first, second = (run(devices=16, seed=7, **SMALL, **own) for own in ({}, {"mu": 0.4}))
    for key in ("throughput", "throughput_ci95", "users_per_slot", "users_per_slot_ci95"):
        assert float(rows[3][key]) == second.summary()[key]
    low, high = stats.ttest_rel(second.throughput, first.throughput).confidence_interval()
    assert float(rows[3]["throughput_diff"]) == pytest.approx((high + low) / 2)
    assert float(rows[3]["throughput_diff_ci95"]) == pytest.approx((high - low) / 2)


def test_a_point_of_the_scheduled_system_equals_its_run(tmp_path):
    rows = sweep(
        tmp_path, vary={"scheduler": "oma,balanced", "blocklength": [100, 130]}, **SMALL
    ).rows()
    alone = urllc.run(scheduler="balanced", blocklength=130, **SMALL)
    assert rows[3]["mean_error"] == alone.mean_error.mean()


def test_a_scheduled_sweep_leaves_out_a_large_table_and_keeps_a_trained_one(tmp_path):
    vary = {"subchannels": [5, 40], "users": [20, 160]}
    large = sweep(tmp_path / "a", scheduler="q", episodes=1, vary=vary, together=[*vary], **SMALL)
    assert (len(large.rows()), len(large.left_out())) == (1, 1)
    urllc.run(scheduler="q", episodes=1, frames=1).save(tmp_path / "q")
    first = sweep(tmp_path / "b", trained=tmp_path / "q", vary={"blocklength": [100]}, **SMALL)
    shutil.rmtree(tmp_path / "q")
    again = sweep(tmp_path / "c", tmp_path / "b" / "scenario.toml")
    assert again.rows()[0]["mean_error"] == first.rows()[0]["mean_error"]


def test_a_load_that_the_files_own_size_overrules_is_refused():
    with pytest.raises(InputError, match="load has no effect"):
        make_grid({"users": 30, "cluster_cap": 9}, {"vary": {"load": "light,heavy"}})


@pytest.mark.parametrize(
    ("key", "text", "values"),
    [
        ("devices", "4:13:4,1e2", [4, 8, 12, 100]),
        ("ack_loss", "0:0.3:0.1", [0, 0.1, 0.2, 0.3]),
        ("edge_snr_db", "10:-10:-10", [10, 0, -10]),
        ("edge_snr_db", "lin:-1:1:5", [-1, -0.5, 0, 0.5, 1]),
        ("mu", "LOG:1e-3:1:4", [0.001, 0.01, 0.1, 1]),
        ("devices", "log:1:10:8", [1, 2, 3, 4, 5, 7, 10]),
        ("slots", "log:1:8:3", [1, 3, 8]),
        ("powers", "[0.2,0.8],[1]", [[0.2, 0.8], [1]]),
    ],
)
def test_values_may_be_lists_or_ranges(key, text, values):
    assert [point.place[key] for point in make_grid({}, {"vary": {key: text}}).points] == values


def test_keys_can_move_together():
    vary = {"slots": [1, 2], "agent": ["q1", "aloha"], "devices": [6, 12]}
    points = make_grid({"mu": 0.5}, {"vary": vary, "together": ["slots", "devices"]}).points
    assert [(p.scenario.slots, p.scenario.devices) for p in points] == [(1, 6)] * 2 + [(2, 12)] * 2
    assert points[0].scenario.groups[0].settings["mu"] == 0.5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "nothing is varied"),
        ({"vary": {"devcies": "1,2"}}, "Did you mean 'devices'"),
        ({"vary": {"mu": "0.1,0.2"}, "agent": "aloha"}, "unknown setting 'mu'"),
        ({"vary": {"agent": "ucb,hold:mu=0.4"}}, "unknown setting 'mu'"),
        ({"vary": {"retry_limit": "1,5"}}, "needs traffic"),
        ({"vary": {"cell_radius": "1,5"}}, "only scales a position file"),
        ({"vary": {"seed": "1,5"}, "together": True}, "must list the keys"),
        ({"vary": {"devices": "4,0"}}, "at devices = 0"),
        ({"vary": {"devices": "4,4"}}, "given twice"),
        ({"vary": {"devices": "9:1"}}, "never leads"),
        ({"vary": {"mu": "log:0:1:3"}}, "above 0"),
        ({"vary": {"seed": "1:1000", "devices": "1:1000"}}, "limit of 100,000"),
        ({"vary": {"slots": "1,2", "devices": "3"}, "together": "slots,devices"}, "slots has 2"),
        ({"vary": {"devices": "1,2"}, "devices": 3}, "both set and varied"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_is_written(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        sweep(tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_a_point_that_is_too_large_is_reported_and_the_rest_go_on(noma, tmp_path):
    varied = "--vary", "slots=4,1e5,2,1e9"
    done = noma("sweep", "--agent", "q1", "--frames", 50, *varied, "--out", "out")
    assert [row["slots"] for row in read_rows(tmp_path / "out")] == ["4", "2"]
    assert "TB of memory" in done.stderr
    assert done.stderr.count("left out") == 2


def test_after_a_kill_it_resumes_with_nothing_lost_or_computed_twice(noma, tmp_path):
    arguments = "sweep", "--vary", "seed=1:30", "--runs", 120, "--out"
    with subprocess.Popen(noma.command(*arguments, "out"), cwd=tmp_path) as process:
        wait_for_a_point(tmp_path / "out", process)
        process.kill()
    before = stamps(tmp_path / "out")
    assert len(before) < 30
    noma(*arguments, "out")
    assert before.items() < stamps(tmp_path / "out").items()
    noma(*arguments, "whole")
    assert read_rows(tmp_path / "out") == read_rows(tmp_path / "whole")


def test_after_a_full_disk_it_resumes(tmp_path, monkeypatch):
    def sync_until_full(descriptor):
        if len(stamps(tmp_path)) >= 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync_until_full)
        with pytest.raises(NomaError, match=r"No space left.*resume"):
            sweep(tmp_path, vary={"seed": "1:5"}, **SMALL)
    assert len(load_sweep(tmp_path).rows()) == 2
    assert (
        len(sweep(tmp_path, vary={"seed": "1:5"}, **SMALL).rows()) == len(read_rows(tmp_path)) == 5
    )


def test_it_grows_but_refuses_another_scenario_or_another_version_of_an_agent(tmp_path):
    agent, out = shutil.copy(MY_AGENT, tmp_path), tmp_path / "out"
    sweep(out, agent=agent, vary={"patience": [1, 2]}, **SMALL)
    rows = sweep(out, agent=agent, vary={"patience": [1, 2, 3]}, **SMALL).rows()
    assert sweep(tmp_path / "again", out / "scenario.toml").rows() == rows
    with pytest.raises(InputError, match="made with devices = 24"):
        sweep(out, agent=agent, vary={"patience": [1, 2, 3]}, devices=9, **SMALL)
    with open(agent, "a") as file:
        file.write("HELD = 2\n")
    with pytest.raises(InputError, match="another version of an agent"):
        sweep(out, agent=agent, vary={"patience": [1, 2, 3]}, **SMALL)
    assert load_sweep(out).rows() == rows


def test_edits_to_a_sweeps_files_survive_a_resume(tmp_path):
    agent, out = shutil.copy(MY_AGENT, tmp_path), tmp_path / "out"
    sweep(out, agent=agent, vary={"seed": [1]}, **SMALL)
    edited = {}
    for name in ("scenario.toml", "inputs/my_agent.py", "results.csv"):
        edited[name] = (out / name).read_bytes() + b"# my note\n"
        (out / name).write_bytes(edited[name])
    sweep(out, agent=agent, vary={"seed": [1]}, **SMALL)
    assert {name: (out / name).read_bytes() for name in edited} == edited

    sweep(out, agent=agent, vary={"seed": [1, 2]}, **SMALL)
    edited["kept/results.csv"] = edited.pop("results.csv")
    assert {name: (out / name).read_bytes() for name in edited} == edited
    assert len(read_rows(out)) == 2


def test_it_goes_on_while_a_spreadsheet_holds_its_results(tmp_path, monkeypatch, caplog):
    def replace(draft, target, replace=Path.replace):
        if target.name == "results.csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, target)

    sweep(tmp_path, vary={"seed": [1]}, **SMALL)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        assert len(sweep(tmp_path, vary={"seed": "1:3"}, **SMALL).rows()) == 3
    assert "results.new.csv has them all" in caplog.text
    spare = (tmp_path / "results.new.csv").read_bytes()
    sweep(tmp_path, vary={"seed": "1:3"}, **SMALL)
    assert [path.read_bytes() for path in tmp_path.rglob("*.csv")] == [spare]


def test_a_sweep_that_varies_away_its_files_agent_can_be_made_again(tmp_path):
    agent = Path(shutil.copy(MY_AGENT, tmp_path))
    (tmp_path / "cell.toml").write_text('agent = "my_agent.py"')
    first = sweep(tmp_path / "a", tmp_path / "cell.toml", vary={"agent": "ucb,q2"}, **SMALL)
    agent.unlink()
    assert sweep(tmp_path / "b", tmp_path / "a" / "scenario.toml").rows() == first.rows()


@pytest.mark.parametrize("names", [("a.json", "b.json"), ("a", "b")])
def test_trained_schedulers_can_be_compared_and_made_again(tmp_path, monkeypatch, names):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        urllc.run(scheduler="q", episodes=1, frames=1, seed=seed).save(name)
        shutil.copy(f"{name}/scheduler.json", f"{name}.json")
    errors = [urllc.run(trained=name, **SMALL).mean_error.mean() for name in names]
    assert errors[0] != errors[1]
    first = sweep("first", vary={"trained": ",".join(names)}, **SMALL)
    for each in (first, sweep("again", "first/scenario.toml")):
        assert [row["mean_error"] for row in each.rows()] == errors


def test_a_point_that_delivers_nothing_has_no_jains_index(tmp_path):
    sweep(tmp_path, agent="aloha", devices=1, vary={"p": [0, 1]}, **SMALL)
    assert [row["jain"] for row in read_rows(tmp_path)] == ["", "1.0"]  # One device has it all.
    assert [row["jain"] for row in load_sweep(tmp_path).rows()] == [None, 1]
    assert not any("NaN" in path.read_text() for path in stamps(tmp_path))


def test_a_cluster_that_loses_a_worker_gives_the_same_numbers(noma, tmp_path):
    shutil.copy(MY_AGENT, tmp_path)
    arguments = "sweep", "--vary", "agent=my_agent.py,ucb", "--vary", "seed=1:12", "--runs", 120
    shape = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**shape) as cluster:
        command = noma.command(*arguments, "--cluster", cluster.scheduler_address, "--out", "far")
        with subprocess.Popen(command, cwd=tmp_path) as process:
            wait_for_a_point(tmp_path / "far", process)
            next(iter(cluster.workers.values())).process.process.kill()
            assert len(stamps(tmp_path / "far")) < 24
            assert process.wait() == 0
    noma(*arguments, "--out", "near")
    assert read_rows(tmp_path / "far") == read_rows(tmp_path / "near")
