"""What a user wrote stays, and what a saved scenario only spelled out makes way."""

import shutil

import pytest
import tomli_w

from noma_emulator import InputError, load_result, load_scenario, run, urllc
from noma_emulator.agents.file import find_agent
from noma_emulator.aloha.scenario import Group
from noma_emulator.config.files import FILE_KEYS
from noma_emulator.config.keys import ReadBy, marked
from noma_emulator.results.store import input_files
from noma_emulator.shell.request import request_of
from noma_tools.sweeps.grid import make_grid
from tests.conftest import ROOT

DEEP = "deep-sarsa-lambda"
GROUPS = [{"name": "a", "agent": "q1", "devices": 2}, {"name": "b", "devices": 3, "alpha": 0.2}]
ENERGY = {"powers": [0.1, 0.3, 0.6], "send_uj": [7, 8, 9]}


@pytest.fixture
def write(tmp_path):
    def write(table):
        (tmp_path / "cell.toml").write_text(tomli_w.dumps(table))
        return tmp_path / "cell.toml"

    return write


def test_a_written_value_stays_even_if_it_was_the_old_default(write):
    # 0.001 is q1's default, 0.01 bernoulli's, and 20 the light load's.
    path = write({"agent": "q1", "mu": 0.001, "traffic": "bernoulli", "arrival_rate": 0.01})
    table = load_scenario(path, agent="ucb", traffic="alarm").as_table()
    assert (table["mu"], table["arrival_rate"]) == (0.001, 0.01)
    heavy = urllc.load_scenario(write({"users": 20}), load="heavy")
    assert (heavy.users, heavy.cluster_cap) == (20, 7)


@pytest.mark.parametrize(
    ("load", "file", "flags", "message"),
    [
        (load_scenario, ENERGY, {"levels": 2}, "send_uj has 3 values, but levels = 2"),
        (load_scenario, {"send_uj": [7, 8, 9]}, {"powers": [1, 2]}, "send_uj has 3 values"),
        (load_scenario, {"mu": 0.5}, {"agent": "hold"}, "mu is no setting .* --set mu=default"),
        (load_scenario, {"group": GROUPS}, {"b.agent": "hold"}, "group 2: alpha is no setting"),
        (load_scenario, {"devices": 5, "group": GROUPS}, {"a.devices": 4}, "add up to 7"),
        (load_scenario, {"fading_correlation": 0.5}, {"fading": "none"}, "The file sets fading_"),
        (urllc.load_scenario, {"margin": 4}, {"scheduler": "q"}, "margin has no effect on q"),
    ],
)
def test_a_written_value_that_no_longer_fits_is_refused(write, load, file, flags, message):
    for source in (write(file), load(**file)):
        with pytest.raises(InputError, match=message):
            load(source, **flags)


def test_a_flag_can_take_a_written_value_away(write):
    path = write({"mu": 0.5, "group": GROUPS, **ENERGY})
    unset = dict.fromkeys(("mu", "b.alpha", "powers", "send_uj"), "default")
    bare = [{"name": "a", "devices": 2}, {"name": "b", "devices": 3}]
    expected = load_scenario(group=bare, agent="hold", levels=2)
    assert load_scenario(path, agent="hold", levels=2, **unset) == expected


@pytest.mark.parametrize(
    ("load", "own", "flags"),
    [
        (load_scenario, {"alpha": 0.3}, {"agent": "q1"}),
        (load_scenario, {"agent": "q1", "mu": 0.001}, {"agent": "ucb"}),
        (load_scenario, {"traffic": "alarm"}, {"traffic": "bernoulli"}),
        (load_scenario, {"traffic": "alarm"}, {"alarm_frames": [5]}),
        (load_scenario, {"traffic": "periodic"}, {"traffic": "saturated", "fading": "none"}),
        (load_scenario, {}, {"powers": [1, 2]}),
        (load_scenario, {}, {"levels": 2}),
        (load_scenario, {"group": GROUPS}, {"agent": "gradient"}),
        (load_scenario, {"group": GROUPS, "gamma": 0.05}, {"a.agent": "ucb", "b.devices": 9}),
        (urllc.load_scenario, {}, {"load": "heavy", "traffic": "static"}),
        (urllc.load_scenario, {"scheduler": DEEP}, {"as_published": True}),
        (urllc.load_scenario, {"scheduler": DEEP}, {"scheduler": "q"}),
        (urllc.load_scenario, {"as_published": True}, {"learning_rate": 0.01}),
    ],
)
def test_a_saved_scenario_takes_a_flag_as_what_was_written_would(write, load, own, flags):
    path = write(load(**own).as_saved())
    assert load(path) == load(**own)
    assert load(path, **flags) == load(load(**own), **flags) == load(**own | flags)
    assert load(path, **flags).as_saved() == load(**own | flags).as_saved()


def test_a_saved_scenario_takes_an_agent_that_lacks_its_settings(write):
    path = write(load_scenario(mu=0.4).as_saved())
    assert load_scenario(path, agent="hold") == load_scenario(agent="hold")
    with pytest.raises(InputError, match="Did you mean 'slots'"):
        load_scenario(write(load_scenario().as_saved() | {"slot": 2}), agent="hold")


def test_a_saved_default_holds_until_it_is_edited_and_is_then_the_users(write):
    saved = load_scenario().as_saved() | {"alpha": 0.25, "mu": 0.5}
    saved["defaults"]["mu"] = 0.5  # As if it had been the default then.
    assert load_scenario(write(saved), seed=1) == load_scenario(alpha=0.25, mu=0.5, seed=1)
    assert load_scenario(write(saved), agent="q1") == load_scenario(alpha=0.25, agent="q1")


def test_a_result_keeps_what_was_written_through_every_save(tmp_path):
    result = run(agent="q1", mu=0.001, frames=5, out=tmp_path / "a")
    load_result(tmp_path / "a").save(tmp_path / "b")
    expected = load_scenario(mu=0.001, frames=5).as_table()
    assert load_scenario(tmp_path / "b" / "scenario.toml", agent="ucb").as_table() == expected
    assert run(**result.scenario).summary() == result.summary()
    urllc.run(users=20, frames=5, out=tmp_path / "c")
    heavy = urllc.load_scenario(tmp_path / "c" / "scenario.toml", load="heavy")
    assert (heavy.users, heavy.cluster_cap) == (20, 7)


def test_a_scenario_of_format_1_takes_new_defaults_even_away_from_its_folder(tmp_path):
    def copied(name):
        return shutil.copy(ROOT / "tests/stored/format-1" / name / "scenario.toml", tmp_path)

    # In this sample only ucb's mu = 0.4 was given. The others are docs/agents.md's for q1.
    groups = load_scenario(copied("trial-saturated"), agent="q1", levels=2).groups
    assert [group.settings["mu"] for group in groups] == [0.001, 0.4, 0.001]
    assert [group.settings["gamma"] for group in groups] == [0.05] * 3
    assert load_scenario(copied("trial-numpy-2.1"), agent="q1").as_table()["mu"] == 0.001
    assert urllc.load_scenario(copied("urllc-numpy-2.1"), load="heavy", scheduler="q").users == 25


def test_a_sweep_keeps_a_written_value_wherever_it_applies():
    points = make_grid({"agent": "q1", "mu": 0.001}, {"vary": {"agent": "ucb,hold"}}).points
    assert [point.scenario.as_table().get("mu") for point in points] == [0.001, None]


def test_a_sweep_reads_a_file_once(tmp_path):
    (tmp_path / "site.csv").write_text("distance\n0.5")
    points = make_grid({"positions": tmp_path / "site.csv"}, {"vary": {"seed": "1:3"}}).points
    assert len({id(point.scenario.groups[0].positions) for point in points}) == 1


def test_every_key_that_is_read_from_a_file_is_listed():
    assert marked(ReadBy, Group, urllc.Scenario).keys() == {*FILE_KEYS}


def test_a_saved_scenario_keeps_its_agents_unless_a_flag_names_them_anew(tmp_path):
    groups = [{"agent": "aloha", "p": 0, "devices": 5}, {"agent": "hold", "devices": 1}]
    scenario = load_scenario(group=groups)
    for name, text in input_files(scenario.as_saved(), scenario.files()).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text.replace("(draw(state) >> 6) < probability_q24", "True"))
    path, today = tmp_path / "scenario.toml", find_agent("aloha")
    assert load_scenario(path, seed=1).groups[0].agent.code_digest != today.code_digest
    assert load_scenario(path, agent="Aloha").groups[0].agent == today
    with pytest.raises(InputError, match=r"rng\.py has changed"):
        load_scenario(path, **{"hold.agent": "q1"})

    def swept(**flags):
        request = request_of(path)
        [point] = make_grid(request.file, flags, request.inputs).points
        return point.scenario.groups[0].agent

    path.write_text('[vary]\nagent = ["aloha"]')
    assert swept() == today
    (tmp_path / "sweep.json").touch()
    assert swept() != today
    assert swept(vary={"agent": "aloha:p=0.5"}) == today
