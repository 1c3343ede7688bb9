import pytest

from noma_emulator import InputError, load_result, load_scenario, run, trial, urllc
from noma_tools.options import axes_of, gather
from noma_tools.sweeps import sweep

pytestmark = pytest.mark.usefixtures("in_tmp_path")

AGENT = """
SETTINGS = (("{name}", 100, 50, 0, 100),)
def state_words(settings):
    return 2
def reset(state, settings):
    pass
def choose(state, settings):
    return 0
def learn(state, settings, ack):
    pass
"""


def test_python_takes_a_files_command_keys_as_the_command_does(tmp_path):
    (tmp_path / "a.toml").write_text("frames = 5\njobs = 1\nout = 'a'\njson = true\nport = 'COM4'")
    assert run("a.toml").summary() == load_result("a").summary()
    assert urllc.run("a.toml", out="b").frames == load_scenario("a.toml").frames == 5
    assert len(sweep("c", "a.toml", vary={"seed": [1, 2]}).rows()) == 2


@pytest.mark.parametrize(
    ("call", "key"),
    [
        (lambda: gather({"assignments": ["virtual_boards=oops"]}, ["jobs"]), "virtual_boards"),
        (lambda: run(virtual_boards=2), "virtual_boards"),
        (lambda: urllc.run(json=True), "json"),
        (lambda: trial(cluster="here"), "cluster"),
        (lambda: sweep("out", trace="t.csv"), "trace"),
        (lambda: load_scenario(jobs=1), "jobs"),
    ],
)
def test_another_commands_key_is_refused_as_a_flag_or_a_keyword(call, key):
    with pytest.raises(InputError, match=f"^{key} is for another command"):
        call()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("virtual_boards = 'oops'", "virtual_boards = 'oops'"),
        ("json = 'yes'", "json = 'yes'"),
        ("out = ''", "must be a path"),
        ("out = 5", "out cannot be a number"),
    ],
)
def test_a_bad_command_key_in_a_file_is_refused(tmp_path, line, message):
    (tmp_path / "a.toml").write_text(line)
    with pytest.raises(InputError, match=message):
        load_scenario("a.toml")


def test_a_command_key_never_swallows_an_agents_setting(tmp_path):
    for name in ("trace", "jobs"):
        (tmp_path / f"{name}.py").write_text(AGENT.format(name=name))
    request = gather({"assignments": ["trace=0.1"], "trace": "5"}, ["trace"])
    assert (request.flags, request.command.trace.name) == ({"trace": 0.1}, "5")
    assert load_scenario(agent="trace.py", trace=0.1).groups[0].settings == {"trace": 0.1}
    with pytest.raises(InputError, match="Rename that setting"):
        run(agent="jobs.py", jobs=1)


def test_a_key_is_varied_only_once_but_a_later_set_overrides_an_earlier():
    with pytest.raises(InputError, match="--vary names ack_loss twice"):
        axes_of(["ack_loss=0,0.1", "Ack-Loss=0.2"], [])
    assert gather({"assignments": ["slots=2", "slots=3"]}, ()).flags == {"slots": 3}
