import json
import sys
from array import array

import distributed
import numpy as np
import pytest

from noma_emulator import load_scenario, run
from noma_firmware.agent import Agent
from noma_host.errors import InputError
from noma_tools.sweeps.grid import make_grid
from noma_tools.tuning import running, tune
from noma_tools.tuning.goal import Goal, constraint_of
from noma_tools.tuning.sampler import Sampler
from noma_tools.tuning.space import space_of
from tests.conftest import MY_AGENT, ROOT
from tests.support.stored import stamps

# Plain slotted ALOHA in 4 slots: N devices carry N q (1 - q)^(N - 1) a slot, with q = p / 4.
PLAIN = {"agent": "aloha", "levels": 1, "fading": "none", "edge_snr_db": 20, "frames": 300}
BEST_P = PLAIN | {"devices": 80, "search": {"p": "log:0.005:1"}, "maximize": "throughput"}


@pytest.fixture(autouse=True)
def without_reports(monkeypatch):
    """Drawing takes longer than these searches. The command's test draws one."""
    monkeypatch.setattr(running, "report", lambda folder: None)


def space(search, **settings):
    return space_of(make_grid({}, settings, must_vary=False), search)


def figures(**values):
    return {name: {"value": value, "interval": None} for name, value in values.items()}


def test_the_command_finds_the_closed_forms_best_and_its_file_gives_the_figure(noma, tmp_path):
    settings = [f"--set={key}={value}" for key, value in PLAIN.items()]
    goal = "--search", "P=log:0.005:1", "--maximize", "throughput", "--out", "out"
    answer = noma.json("tune", *settings, "--devices", 80, *goal)
    assert answer["best"]["p"] == pytest.approx(4 / 80, rel=0.2)
    assert answer["confirmed"] == pytest.approx((1 - 1 / 80) ** 79, abs=0.015)
    best = load_scenario(tmp_path / "out" / "best.toml")
    assert run(best).summary()["throughput"] == answer["confirmed"] != answer["searched"]
    assert run(best, p=0.35).summary()["throughput"] == answer["start_confirmed"]
    [call], [group] = answer["agents"], best.groups
    assert eval(call, {"Agent": Agent}).settings == array(
        "i", [4, 1, round(group.settings["p"] * 2**24)]
    )
    assert str(answer["best"]["p"]) in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_stopped_search_resumes_and_gives_one_answer_for_any_jobs(tmp_path):
    def stop(share):
        if share > 0.3:
            raise KeyboardInterrupt

    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        tune(out, **BEST_P, budget=30, jobs=2, progress=stop)
    before = stamps(out)
    assert json.loads((out / "tune.json").read_text())["result"] is None
    answer = tune(out, **BEST_P, budget=30, jobs=2)
    assert before
    assert before.items() < stamps(out).items()
    assert tune(tmp_path / "again", out / "scenario.toml", jobs=1) == answer


def test_a_cluster_gives_the_same_answer(tmp_path):
    shape = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**shape) as cluster:
        far = tune(tmp_path / "far", **BEST_P, budget=6, cluster=cluster.scheduler_address)
    assert far == tune(tmp_path / "near", **BEST_P, budget=6)


def test_a_folder_keeps_edits_takes_a_larger_budget_and_refuses_another_search(tmp_path):
    first = tune(tmp_path, **BEST_P, budget=4)
    (tmp_path / "best.toml").write_text("# mine")
    assert tune(tmp_path, **BEST_P, budget=30)["best"] != first["best"]
    assert (tmp_path / "kept" / "best.toml").read_text() == "# mine"
    with pytest.raises(InputError, match="differs in its scenarios"):
        tune(tmp_path, **BEST_P | {"devices": 81})


def test_a_constraint_holds_back_the_figure(tmp_path):
    # Under a fifth of the sends collide where (1 - p / 4)^79 > 0.8, so p < 0.0113.
    answer = tune(tmp_path, **BEST_P, require="losses.collision <= 20%")
    assert 0.008 < answer["best"]["p"] < 0.0115
    assert answer["failing"] == []


def test_a_constraint_that_fails_on_the_fresh_seed_is_named(tmp_path):
    answer = tune(tmp_path, **BEST_P, require=["throughput>=0.5"], budget=4)
    assert answer["failing"] == ["throughput>=0.5"]
    assert "FAILS on the fresh seed" in answer["notes"][0]


def test_several_files_are_tuned_together_for_the_worst(tmp_path):
    files = [tmp_path / f"{devices}.toml" for devices in (20, 80)]
    for file in files:
        file.write_text(f"devices = {file.stem}")
    settings = {key: value for key, value in BEST_P.items() if key != "devices"}
    answer = tune(tmp_path / "out", *files, **settings, combine="worst")
    # The two curves cross where (1 - p / 4)^60 = 1 / 4.
    assert answer["best"]["p"] == pytest.approx(4 * (1 - 0.25 ** (1 / 60)), rel=0.1)
    bests = [run(tmp_path / "out" / each["file"]).summary() for each in answer["scenarios"]]
    assert [each["scenario"]["devices"] for each in bests] == [20, 80]
    assert min(each["throughput"] for each in bests) == answer["confirmed"]


def test_powers_out_of_order_do_not_end_the_search(tmp_path):
    search = {"powers_0": "0.01:0.5", "powers_1": "0.05:0.7"}
    answer = tune(tmp_path, agent="aloha", frames=100, search=search, maximize="jain", budget=20)
    assert any("weakest to strongest" in (row["error"] or "") for row in answer["history"])
    assert load_scenario(tmp_path / "best.toml").powers == (*answer["best"].values(), 0.8)


def test_capacity_is_a_figure(tmp_path):
    # With one try, (1 - 0.02 / K)^(N - 1) is at least 0.8 up to N = 45 for K = 4.
    cell = PLAIN | {"p": 1, "traffic": "bernoulli", "arrival_rate": 0.02, "retry_limit": 0}
    goal = {"search": {"slots": "1:4"}, "maximize": "capacity", "capacity": {"share": 0.8}}
    answer = tune(tmp_path, **cell, **goal, slots=1, budget=12, runs=2)
    assert answer["best"] == {"slots": 4}
    assert answer["confirmed"] == pytest.approx(45, abs=5)


def test_the_scheduled_system_is_tuned_alike(tmp_path):
    goal = {"search": {"blocklength": "100:104"}, "minimize": "mean_error"}
    answer = tune(tmp_path, scheduler="oma", frames=100, runs=1, **goal, budget=15)
    assert (answer["best"], answer["agents"]) == ({"blocklength": 104}, [])


def test_the_sampler_closes_in_on_twenty_keys():
    start, target = np.random.default_rng(0).uniform(0.1, 0.9, (2, 20))
    sampler = Sampler(start, seed=1)
    for _ in range(50):
        positions = sampler.ask(sampler.size)
        sampler.tell(np.argsort(np.square(positions - target).sum(axis=1)).tolist())
    assert abs(positions.mean(axis=0) - target).mean() < abs(start - target).mean() / 5


def test_a_null_is_worst_and_a_constraint_comes_before_the_figure():
    goal = Goal("delay", -1, (constraint_of("on_time>=0.99"),), "mean")
    best_first = [(9, 1), (10, 1), (2, 0.98), (1, 0.5), (1, None), (None, 1)]
    ranks = [goal.rank([figures(delay=delay, on_time=share)]) for delay, share in best_first]
    assert ranks == sorted(set(ranks))


def test_ranges_take_times_groups_and_keys_that_are_unset():
    groups = [{"name": "near", "devices": 2, "p": 0.2}, {"name": "far", "devices": 2}]
    search = {"period": "log:1 s:1 min", "deadline": [5, 15], "near": {"p": "0:1"}}
    found = space(search, agent="aloha", traffic="periodic", frame_ms=10, group=groups)
    assert found.start() == {"period": 100, "deadline": 10, "near.p": 0.2}
    assert found.values_at([1, 0, 1]) == {"period": 6000, "deadline": 5, "near.p": 1}
    tuned = found.cases[0].with_values(found.values_at([1, 0, 1]))
    assert [group.settings["p"] for group in tuned.groups] == [1, 0.35]


def test_a_setting_is_rounded_to_its_agents_step(tmp_path):
    source = load_scenario(agent="aloha").groups[0].agent.source
    (agent := tmp_path / "coarse.py").write_text(
        source.replace("ONE_Q24, 5872026, 0, ONE_Q24", "2, 1, 0, 2")
    )
    found = space({"p": "0:1"}, agent=str(agent))
    assert {found.values_at([x])["p"] for x in np.linspace(0, 1, 30)} == {0, 0.5, 1}


def test_a_drafts_plain_float_is_searched_too():
    found = space({"memory": "0.5:0.9"}, agent=str(ROOT / "examples" / "thompson_draft.py"))
    assert (found.start(), found.values_at([0.25])) == ({"memory": 0.9}, {"memory": 0.6})


def test_a_key_is_set_only_where_it_has_an_effect():
    found = space({"p": "0:1", "mu": "0:1"}, vary={"agent": "aloha,ucb"})
    assert [case.keys for case in found.cases] == [{"p"}, {"mu"}]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"search": {}}, "nothing is searched"),
        ({"search": {"p": "0.5"}}, "write LOW:HIGH"),
        ({"search": {"p": "1:0"}}, "must be below"),
        ({"search": {"p": "log:0:1"}}, "above 0"),
        ({"search": {"p": "0:2"}}, "only from 0.0 to 1.0"),
        ({"search": {"period": "1:9"}}, "needs traffic = periodic"),
        ({"search": {"powers": "0:1"}}, "powers_0"),
        ({"search": {"powers_1": "0:1"}}, "levels are 0 to 0"),
        ({"search": {"seed": "0:9"}}, "lucky"),
        ({"search": {"ack_loss": "2:3"}}, "none of the values"),
        ({"minimize": "jain"}, "name one figure"),
        ({"maximize": "thruput"}, "throughput"),
        ({"maximize": "losses"}, "losses.collision"),
        ({"require": "on_time>=0.9"}, "needs a deadline"),
        ({"require": "jain"}, "FIGURE>=NUMBER"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        tune(tmp_path, **BEST_P | changes, budget=3)


def test_two_different_files_of_one_name_are_refused(tmp_path):
    agents = [tmp_path / name / "mine.py" for name in "ab"]
    for agent in agents:
        agent.parent.mkdir()
        agent.write_text(f"{MY_AGENT.read_text()}\nNAME = {agent.parent.name!r}\n")
    goal = {"search": {"patience": "1:5"}, "maximize": "throughput"}
    with pytest.raises(InputError, match=r"two different files are named mine\.py"):
        tune(tmp_path / "out", vary={"agent": list(map(str, agents))}, **goal)


def test_a_misspelt_figure_does_not_spoil_the_folder(tmp_path):
    with pytest.raises(InputError, match="thruput"):
        tune(tmp_path, **BEST_P | {"maximize": "thruput"})
    assert tune(tmp_path, **BEST_P, budget=3)["figure"] == "throughput"


def test_without_optuna_the_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError, match=r"noma-aloha\[tune\]"):
        tune(tmp_path, **BEST_P)
