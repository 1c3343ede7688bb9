"""Which figures a report has, and what a user may choose about them."""

import json
import shutil

import pytest

from noma_emulator import run
from noma_host.errors import InputError
from noma_tools.reports import report
from noma_tools.reports.axes import fitted
from noma_tools.reports.charts import Line, lines_figure
from noma_tools.reports.choices import View, chosen, size_of
from noma_tools.reports.looks import agents_looks
from noma_tools.reports.page import Section, write_page
from noma_tools.reports.runs import run_sections
from noma_tools.reports.sweeps import sweep_sections
from noma_tools.sweeps import load_sweep, sweep
from tests.conftest import ROOT
from tests.support.pages import opened, read_csv

QUEUED = {"agent": "aloha", "traffic": "bernoulli", "frames": 400, "runs": 3}


def by_name(sections):
    return {figure.name: figure for section in sections for figure in section.figures}


def figures_of(**settings):
    result = run(**settings)
    summary = result.summary(per_device=False)
    return by_name(run_sections(result, summary)), summary


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    vary = {"agent": "aloha,ucb", "slots": "1:3", "devices": "2:12:2"}
    sweep(folder, vary=vary, frames=40, runs=2)
    return folder


def test_a_queued_run_leads_with_figures_that_agree_with_its_summary():
    figures, summary = figures_of(**QUEUED, devices=60, deadline=10, frame_ms=10)
    assert [*figures] == ["delay", "map", "distance", "worst", "battery", "learning", "losses"]
    tail = figures["delay"].data
    assert (tail["delay_s"][0], figures["learning"].data["time_s"][-1]) == (0.01, 4)
    assert tail["undelivered"][-1] == pytest.approx(1 - summary["delivery_ratio"])
    for name, key, expected in (
        ("worst", "lost_or_late", 1 - summary["worst_5_percent"]["on_time"]),
        ("battery", "battery_years", summary["battery_years"]["worst_5_percent"]),
    ):
        data = figures[name].data
        assert data[key][data["worst_percent"].index(5)] == pytest.approx(expected)


def test_a_crowds_map_counts_every_packet():
    figures, summary = figures_of(**QUEUED, devices=9000, slots=200, arrival_rate=0.002)
    assert figures["map"].data["packets"].sum() == summary["packets"]["offered"]


def test_a_mixed_fleet_gets_both_kinds_of_figures():
    groups = [{"devices": 3}, {"devices": 30, "traffic": "bernoulli"}]
    figures, _ = figures_of(agent="aloha", group=groups, frames=400)
    assert {"delay", "map", "saturated", "success", "holders"} <= figures.keys()
    assert sorted(figures["saturated"].data["device"]) == [0, 1, 2]


def test_a_band_stays_within_what_is_possible():
    figures, _ = figures_of(agent="aloha", devices=2, slots=1, frames=50, runs=2, edge_snr_db=20)
    data = figures["learning"].data
    assert (min(data["throughput_low"]), max(data["throughput_high"])) == (0, 2)  # Two devices.


def test_zero_and_a_delay_that_is_not_reached_have_places_on_a_log_axis(tmp_path):
    lost = lines_figure("a", "", "", ("n", "undelivered"), [Line("", [1, 2], [0, 0.01])])
    late = lines_figure("b", "", "", ("n", "delay_p99_s"), [Line("", [1, 2], [60, float("inf")])])
    write_page(tmp_path, "", "", [Section("", figures=[lost, late])])
    assert ">0%<" in (tmp_path / "figures/a.svg").read_text(encoding="utf-8")
    ticks = (tmp_path / "figures/b.svg").read_text(encoding="utf-8")
    assert ">reached<" in ticks
    assert ">1 min<" in ticks


def test_what_format_1_stored_is_drawn_without_its_flattering_delays(tmp_path):
    for name in ("run-periodic", "sweep-periodic"):
        shutil.copytree(ROOT / "tests/stored/format-1" / name, tmp_path / name)
    stored = json.loads((tmp_path / "run-periodic/result.json").read_text())
    assert stored["delay_frames"]["p50"] > 0
    assert stored["delivery_ratio"] < 0.5
    text = opened(report(tmp_path / "run-periodic", figure="delay")).text
    assert "delay, 50%not reached" in text
    figures = by_name(sweep_sections(load_sweep(tmp_path / "sweep-periodic"), View()))
    assert "undelivered" in figures
    assert not any("delay" in name for name in figures)


def test_every_point_of_a_sweep_is_drawn(grid):
    figures = by_name(sweep_sections(load_sweep(grid), View()))
    curves = figures["curves-throughput"].data
    assert len({*zip(curves["series"], curves["panel"], strict=True)}) == 36
    heat, rows = figures["heat-throughput"].data, load_sweep(grid).rows()
    drawn = {(a, int(s), int(d)): y for a, s, d, y in zip(*heat.values(), strict=True)}
    assert drawn == {(r["agent"], r["slots"], r["devices"]): r["throughput"] for r in rows}


def test_many_lines_go_to_small_multiples_and_too_many_are_named():
    def figure(count):
        lines = [Line(str(n), [1, 2], [n, n]) for n in range(count)]
        return lines_figure("many", "", "", ("x", "y"), lines)

    assert figure(36).panels == 3
    [section] = chosen([Section("", figures=[figure(400)])], [])
    assert not section.figures
    assert "Too large for this page: many" in section.notes[0]


def test_a_user_chooses_the_figure_axis_series_and_size(grid, noma):
    flags = "--y jain --figure jain --x slots --series devices --size 3.5x2.5 --only"
    noma("report", grid, *flags.split(), "devices=2,4", "--only", "agent=UCB")
    assert opened(grid / "report.html").tags.count("svg") == 1
    assert 'width="252pt" height="180pt"' in (grid / "figures/jain.svg").read_text("utf-8")
    drawn = [(row["series"], row["slots"]) for row in read_csv(grid / "figures/jain.csv")]
    assert drawn == [(f"devices {n}", slots) for n in (2, 4) for slots in "123"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"figure": "map"}, "no figure 'map'. It has: heat-throughput"),
        ({"x": "mu"}, "does not vary mu. It varies: agent, slots, devices"),
        ({"y": "thruput"}, "Did you mean 'throughput'"),
        ({"x": "slots", "series": "slots"}, "one axis"),
        ({"only": {"slots": "1,9"}}, "no point has slots = 9"),
        ({"size": "big"}, "write a size"),
        ({"size": "88x60"}, "1 to 50 inches"),
        ({"size": "1x1", "figure": "losses"}, "does not fit"),
        ({"y_scale": "ln"}, "log or linear"),
    ],
)
def test_a_choice_that_cannot_be_drawn_is_refused(grid, choice, message):
    with pytest.raises(InputError, match=message):
        report(grid, **choice)


def test_a_size_may_have_a_unit():
    assert size_of("127 X 50.8 mm") == pytest.approx(size_of((5, 2)))


def test_labels_that_differ_never_look_alike():
    labels = ["x" * 300 + end for end in "ab"] + ["a long label " * 2 + end for end in "ab"]
    assert len(set(fitted(labels, 20))) == 4


def test_an_agent_keeps_its_colour_and_shares_it_with_no_other():
    def colours(*names):
        looks = agents_looks({name: name.partition(":")[0] for name in names})
        return [looks[name]["color"] for name in names]

    assert colours("ucb", "a/mine.py")[::-1] == colours("mine.py", "hold", "ucb:mu=0.4")[::2]
    everyone = "ucb", "hold", "share", "serve", "backoff", *(f"{n}.py" for n in range(12))
    assert len(set(colours(*everyone))) == len(everyone)
    plain, fair = agents_looks({"ucb": "ucb", "fair": "ucb"}).values()
    assert plain["linestyle"] != fair["linestyle"]


def test_a_sweep_of_agents_alone_names_each_in_a_row_of_one_panel(tmp_path):
    labels = [f"a long label, as people write them, for p = {n / 20}" for n in range(14)]
    variants = [{"label": each, "p": n / 20} for n, each in enumerate(labels)]
    result = sweep(tmp_path, variant=variants, agent="aloha", frames=20)
    figure = by_name(sweep_sections(result, View()))["throughput"]
    assert (figure.panels, figure.data["series"]) == (1, labels)
    assert "p = 0.65" in opened(report(tmp_path, figure="throughput")).text
