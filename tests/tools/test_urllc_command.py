import json
import shutil
from pathlib import Path

from noma_emulator import urllc

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_json_and_trace_have_the_promised_names(noma):
    summary = noma.json("urllc", "--load", "HEAVY", "--frames", "1e1", "--trace", "t.csv")
    assert {"mean_error", "sum_rate", "decision_us"} < summary.keys()
    assert (summary["scenario"]["scheduler"], summary["scenario"]["users"]) == ("greedy", 25)
    header, *rows = (noma.folder / "t.csv").read_text().splitlines()
    assert (header, len(rows)) == ("frame,user,subchannel,gain,share,bits,error", 250)


def test_a_saved_learner_scores_the_same_later_even_when_its_folder_is_gone(noma):
    flags = "--scheduler", "sarsa", "--episodes", 20, "--frames", 2000, "--out", "a"
    assert "Mean error in training" in noma("urllc", *flags).stdout
    first = urllc.load_result(noma.folder / "a")
    assert "already holds" in noma("urllc", *flags, status=2).stderr
    assert "users = 20" in noma("urllc", "--trained", "a", "--load", "heavy", status=2).stderr
    again = noma.json("urllc", "--trained", "a", "--out", "b")
    shutil.rmtree(noma.folder / "a")
    later = noma.json("urllc", "b/scenario.toml")
    assert again["mean_error"] == later["mean_error"] == first.mean_error[0]
    assert "training" not in later

    path = noma.folder / "b/inputs/scheduler.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"weights": [1.0]}))
    assert "damaged" in noma("urllc", "b/scenario.toml", status=2).stderr


def test_the_examples_are_the_cells_that_they_describe():
    assert urllc.load_scenario(EXAMPLES / "urllc.toml").users == 60
    assert urllc.load_scenario(EXAMPLES / "urllc-published.toml").reward == "paper"
