import numpy as np
import pytest

from noma_emulator import load_scenario, run
from noma_emulator.aloha.frame.batch import Batch
from noma_host.errors import InputError


@pytest.fixture
def write(tmp_path):
    def write(text, name="cell.toml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def test_the_defaults_are_the_papers_cell():
    table = load_scenario().as_table()
    paper = {"devices": 24, "slots": 4, "frames": 5000, "powers": [0.04, 0.16, 0.8]}
    assert table.items() >= (paper | {"threshold_db": -3, "alpha": 0.1, "gamma": 0}).items()
    assert table["mu"] == pytest.approx(10**-0.1)


@pytest.mark.parametrize(
    "text",
    [
        'agent = "q1"\nframes = 1000\nmu = 0.01\nedge_snr_db = 3',
        '\ufeffAgent = "Q1"\r\n\r\nFRAMES = 1e3\r\nEdge-SNR-dB = 3.0\r\nMu = 1e-2\r\n',
        'agent = "q1"\nframes = 0x3E8\nedge_snr_db = "3"\n[set]\nmu = 0.01',
        'agent = "q1"\nframes = 1_000\nedge_snr_db = +3\nsettings.mu = 0.01',
    ],
)
def test_a_scenario_may_be_typed_in_many_ways(write, text):
    expected = load_scenario(agent="q1", frames=1000, mu=0.01, edge_snr_db=3)
    assert load_scenario(write(text)).as_table() == expected.as_table()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('agent = "ubc"', "unknown agent 'ubc'. Did you mean 'ucb'"),
        ("devcies = 3", "unknown setting 'devcies'. Did you mean 'devices'"),
        ("alhpa = 0.2", "Did you mean 'alpha'"),
        ("render_mode = 1", "unknown setting 'render_mode'. Choose from"),
        (r'positions = "data\new.csv"', "a backslash starts an escape"),
        (r'out = "C:\temp"', "a backslash starts an escape"),
        ("seed = 1\n" + r'agent = "C:\Users\my.py"', "line 2.*a backslash starts an escape"),
        ("devices = ", r"not valid TOML.*"),
        ("devices = 3\nDevices = 4", "devices is given twice"),
        ("devices = 0", "devices = 0: it must be greater than or equal to 1"),
        ("devices = 2.5", "devices = 2.5"),
        ("devices = true", "must be a number"),
        ("devices = 1e9", "less than or equal to 10000000"),
        ("edge_snr_db = nan", "finite"),
        ("mu = nan", "mu must be from 0 to 16"),
        ("mu = inf", "mu must be from 0 to 16"),
        ("mu = 1e-12", "would round to 0"),
        ("alpha = 1.5", "alpha must be from"),
        ("powers = [0.8, 0.2]", "weakest to strongest"),
        ("powers = [0.2, 0.8]\nlevels = 3", "powers has 2 values, but levels = 3"),
        ("slots = 500000", "slots times levels"),
        ("arrival_rate = 0.1", "arrival_rate needs traffic = bernoulli or alarm"),
        ("rician_k = 2", "no effect with fading = rayleigh"),
        ('fading = "rice"', "'none', 'rayleigh' or 'rician'"),
        ('agent = "missing.py"', "cannot read .*missing.py"),
        ("devices = 9\n[[group]]\ndevices = 4", "the groups add up to 4"),
        ('[[group]]\nagent = "q1"', "group 1: devices is missing"),
        ("[[group]]\ndevices = 4\nslots = 2", "group 1: slots is for the whole cell"),
        ("[[event]]\nframe = 3\nreplace = 2", "event 1: replace = 2"),
        ("[[event]]\nframe = 3\nleave = 0.5", "event 1: leave = 0.5"),
        ("[[event]]\nframe = 3", "event 1: give replace"),
        ("[[jammer]]\nslots = [4]", "slots are 0 to 3"),
        (b"\xff\xfed\x00", "not UTF-8"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        load_scenario(write(text))


def test_a_fleet_that_would_not_fit_is_refused_with_its_size():
    # 6000 devices, with 4 * 3001 blocks of 3003 words each.
    with pytest.raises(InputError, match="needs 865 GB of memory"):
        run(agent="q1", devices=6000, slots=1000)


def test_groups_inherit_what_applies_to_them_and_can_be_overridden_by_name(write):
    path = write(
        'mu = 0.5\n[[group]]\nname = "Near"\ndevices = 2\n[[group]]\nagent = "aloha"\ndevices = 3'
    )
    near, far = load_scenario(path, **{"near.alpha": 0.3, "aloha.devices": 7}).groups
    assert near.settings == {"alpha": 0.3, "gamma": 0, "mu": 0.5}
    assert (far.settings, far.devices) == ({"p": 0.35}, 7)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n30.5,40\n-6,8\n",
        "\ufeffSurvey of May\r\n\r\nName;X (m);Y (m)\r\na;30,5;40\r\n;;\r\nb;-6;8\r\n\r\n",
        'id\t y \t"x"\n1\t40\t 30.5\n2\t8\t\N{MINUS SIGN}6',
        "x y\n30.5   40\n-6 8\n",
        'x,y,note\r"30,5",40,"a, b"\r-6.0e0,8\r',
    ],
)
def test_positions_may_be_saved_in_many_ways(write, text):
    write(text, "site.csv")
    result = run(write('positions = "site.csv"\ncell_radius = 100\nframes = 10'))
    assert result.distances[0] == pytest.approx([np.hypot(0.305, 0.4), 0.1])
    assert result.mean_gains[0, 1] == pytest.approx(1000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3,4", "no header row"),
        ("x,y\n", "no devices"),
        ("x,z\n1,2", "x and y must come together"),
        ("x,y\n0.1,0.2\n\n0.3,oops", "row 4, column y: 'oops' is not a number"),
        ("x,y\n0.1,", "row 2, column y is empty"),
        ("x,y\n#DIV/0!,0.1", "row 2, column x"),
        ("x,y\n0.1,nan", "row 2, column y"),
        ("x,y\n0,1,0,2", "row 2 has more cells"),
        ("x;y\n1,234;2", "row 2, column x: '1,234' could have a decimal mark"),
        ("x,y\n30,40", "row 2: .*Set cell_radius"),
        ("distance\n0", "row 2: the device is at the base station"),
        ("gain_db_0,gain_db_1\n1,2", "all of gain_db_0 to gain_db_3"),
    ],
)
def test_a_bad_position_file_is_refused_with_its_row_and_column(write, text, message):
    with pytest.raises(InputError, match=message):
        load_scenario(positions=write(text, "site.csv"))


def test_measured_gains_apply_to_each_device_and_slot(write):
    path = write("gain_db_0,gain_db_1\n10,20\n0,-10\n", "gains.csv")
    scenario = load_scenario(agent="aloha", p=1, slots=2, levels=1, fading="none", positions=path)
    batch = Batch(scenario, range(3))
    for frame in range(10):
        batch.advance(frame + 1)
        expected = np.array([[10, 100], [1, 0.1]])[np.arange(6) // 3, batch.awake.actions - 1]
        assert batch.radio.gains == pytest.approx(expected)


def test_events_and_jammers_can_be_overridden():
    parts = {"event": [{"frame": 5, "leave": 1}] * 2, "jammer": [{"slots": 0}, {"slots": 1}]}
    scenario = load_scenario(**parts, **{"jammer.duty": 0.5, "event2.frame": 9})
    assert [jammer.duty for jammer in scenario.jammers] == [0.5, 0.5]
    assert [event.frame for event in scenario.events] == [5, 9]


@pytest.mark.parametrize("key", ["edge_snr_db", "cell_radius", "outer_radius"])
def test_a_key_that_measured_gains_leave_without_effect_is_refused(write, key):
    with pytest.raises(InputError, match=f"^{key} (has no effect|only scales)"):
        load_scenario(positions=write("gain_db\n3", "gains.csv"), **{key: 0.5})
