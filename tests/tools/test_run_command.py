import os
import shutil
import signal
import subprocess
import sys

import pytest

from noma_emulator import load_result, run
from tests.conftest import MY_AGENT, ROOT


def test_json_is_the_apis_summary_and_flags_override_the_file(noma, tmp_path):
    (tmp_path / "cell.toml").write_text('agent = "q2"\ndevices = 5\nframes = 300\njobs = 1')
    flags = "--devices", "1e1", "--runs", 3, "--edge-snr-db", -5, "--set", "POWERS=0.1,0.3,.9"
    summary = noma.json("run", "cell.toml", *flags, "--out", "saved")
    cell = {"devices": 10, "frames": 300, "runs": 3, "edge_snr_db": -5, "powers": [0.1, 0.3, 0.9]}
    assert summary == run(agent="q2", **cell).summary()
    assert summary == load_result(tmp_path / "saved").summary()
    assert len(summary["curve"]) == 100
    assert len(summary["success_rates"]) == 10


def test_with_no_arguments_it_compares_the_agents(noma):
    lines = noma("run").stdout.splitlines()
    rows = {line.split()[0]: line.split() for line in lines if "±" in line}
    lost = {agent: float(rows[agent][1].rstrip("%")) for agent in ("aloha", "backoff", "serve")}
    assert lost["serve"] < 1 < 30 < lost["backoff"] < lost["aloha"]
    assert (
        float(rows["q1"][1]) < float(rows["q2"][1]) < float(rows["ucb"][1]) < float(rows["hold"][1])
    )
    assert float(rows["share"][3]) > 2 * float(rows["ucb"][3])


def test_the_summary_shows_users_text_as_it_is(noma, tmp_path):
    groups = '[[group]]\nname = "[red]:smile:"\ndevices = 2\n[[group]]\nname = "=1+1"\ndevices = 2'
    (tmp_path / "cell.toml").write_text(groups)
    text = noma("run", "cell.toml", "--out", "saved").stdout
    assert "[red]:smile: (2)" in text
    assert "Learning curve" in text
    assert ",'=1+1," in (tmp_path / "saved" / "devices.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--agent ubc", "Did you mean 'ucb'?"),
        ("nowhere.toml", "cannot read nowhere.toml"),
        ("--edge-snr-db nan", "finite"),
        ("--set mu", "KEY=VALUE"),
        ("--jobs 0", "jobs = 0"),
        ("--devices 3 --set devices=4", "Keep one"),
        ("--agent q1 --devices 6000 --slots 1000 --out saved", "865 GB"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_writes_nothing(noma, tmp_path, arguments, message):
    done = noma("run", "--json", *arguments.split(), status=2)
    [line] = done.stderr.splitlines()
    assert message in line
    assert done.stdout == ""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_ends_a_run_of_days(noma, tmp_path):
    os.mkfifo(tmp_path / "trace")
    command = noma.command("run", "--frames", "2e9", "--runs", 1000, "--trace", "trace")
    with (
        subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process,
        (tmp_path / "trace").open() as trace,
    ):
        assert trace.readline().startswith("frame,device")
        process.send_signal(signal.SIGINT)
        trace.read()
        assert process.wait() == 130
        assert process.stderr.read().strip() == "noma: interrupted"


def test_an_edit_to_a_firmware_helper_is_never_served_from_the_cache(noma, tmp_path):
    shutil.copytree(ROOT / "firmware" / "noma_firmware", tmp_path / "noma_firmware")
    arguments = "run", "--agent", "aloha", "--frames", 100
    assert noma.json(*arguments)["transmissions"] > 0
    helper = tmp_path / "noma_firmware" / "rng.py"
    helper.write_text(helper.read_text().replace("< probability_q24", "< probability_q24 * 0"))
    assert noma.json(*arguments)["transmissions"] == 0


def test_a_second_run_compiles_nothing(noma, tmp_path):
    def files_after_a_run(hash_seed):
        environment = os.environ | {"NUMBA_CACHE_DIR": "cache", "PYTHONHASHSEED": hash_seed}
        noma("run", "--agent", "aloha", "--frames", 10, env=environment)
        return {path: path.stat().st_ino for path in tmp_path.glob("cache/*/*")}

    assert files_after_a_run("1") == files_after_a_run("2") != {}


def test_check_exits_0_for_the_example_and_1_for_a_faulty_agent(noma, tmp_path, micropython):
    environment = os.environ | {"MICROPYTHON": micropython}
    assert "is fit for a board" in noma("check", MY_AGENT, env=environment).stdout
    (tmp_path / "bad.py").write_text(MY_AGENT.read_text().replace("return 4", "return 3"))
    assert "state[3] is outside the row" in noma("check", "bad.py", status=1).stdout
    noma("check", "nowhere.py", status=2)
