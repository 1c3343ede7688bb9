from noma_emulator import run
from noma_tools.reports.learned import learned_figures
from tests.conftest import MY_AGENT
from tests.support.pages import read_csv


def test_a_report_draws_named_tables_by_slot_and_level_and_else_the_bare_words(noma, tmp_path):
    groups = [{"agent": "ucb", "devices": 2}, {"agent": MY_AGENT, "devices": 1}]
    result = run(group=groups, frames=300, record_devices=[1, 2], out=tmp_path / "out")
    stems = [figure.name for figure in learned_figures(result)]
    assert stems == ["device-1-value", "device-1-tries", "device-2"]
    noma("report", "out")
    last = read_csv(tmp_path / "out/figures/device-1-value.csv")[-1]
    assert (last["frame"], last["slot, level"]) == ("300", "3, 2")
    assert float(last["value"]) == result.words_of(1)["value"][-1, -1]


def test_what_an_agent_learned_is_drawn_against_time_where_a_frame_has_a_length():
    result = run(frames=300, frame_ms=20, record_devices=[0])
    assert {figure.data["time_s"][-1] for figure in learned_figures(result)} == {300 * 0.02}
