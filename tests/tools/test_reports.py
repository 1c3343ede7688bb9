import signal

import numpy as np
import pytest

from noma_emulator import run, trial, urllc
from noma_emulator.trials.granted import granted_trial
from noma_emulator.trials.outcome import TrialError
from noma_host.errors import InputError
from noma_tools.papers import reproduce
from noma_tools.reports import report
from noma_tools.sweeps import sweep
from tests.support.pages import Page, opened, read_csv

HOSTILE = "=</pre></text><script>alert(1)</script>$\\frac{$"


def test_a_runs_report_draws_its_numbers(noma, tmp_path):
    summary = noma.json("run", "--frames", 500, "--runs", 3, "--out", "out")
    noma("report", "out")
    page = opened(tmp_path / "out" / "report.html")
    for part in ("ceiling", "Who holds which slot", "Losses by cause", "fairness", "frames = 500"):
        assert part in page.text
    figures = tmp_path / "out" / "figures"
    assert [float(row["throughput"]) for row in read_csv(figures / "learning.csv")] == summary[
        "curve"
    ]
    rates = {
        int(row["device"]): float(row["success_rate"]) for row in read_csv(figures / "map.csv")
    }
    assert rates == dict(enumerate(summary["success_rates"]))
    assert (figures / "map.pdf").read_bytes().startswith(b"%PDF")


def test_names_stay_text_in_a_runs_page_and_tables(tmp_path):
    groups = [{"name": HOSTILE, "devices": 3}, {"devices": 2, "traffic": "periodic"}]
    run(group=groups, frames=200).save(tmp_path)
    assert HOSTILE in opened(report(tmp_path)).text
    assert "'" + HOSTILE in {row["series"] for row in read_csv(tmp_path / "figures/learning.csv")}


def test_labels_stay_text_in_a_sweeps_page(tmp_path):
    variants = [{"label": HOSTILE, "agent": "q2"}, {"label": "_hidden", "agent": "aloha"}]
    sweep(tmp_path, variant=variants, vary={"devices": [4, 9]}, frames=100, runs=2)
    assert HOSTILE in opened(report(tmp_path)).text
    assert "_hidden" in (tmp_path / "figures" / "throughput.svg").read_text(encoding="utf-8")


def test_a_run_in_which_nothing_is_sent_has_a_report(tmp_path):
    run(agent="aloha", p=0, frames=1, devices=1).save(tmp_path)
    page = Page(report(tmp_path))
    assert "nothing was delivered" in page.text
    assert "even share" not in page.text
    assert "svg" not in page.tags


@pytest.mark.parametrize(
    ("conduct", "settings"), [(trial, {}), (granted_trial, {"scheduler": "balanced"})]
)
def test_a_stopped_trials_report_counts_the_runs_that_were_planned(tmp_path, conduct, settings):
    def stop_in_the_second_run(glance):
        if glance.done > 30:
            signal.raise_signal(signal.SIGINT)

    settings |= {"virtual_boards": 1, "frames": 30, "runs": 10, "frame_rate": 100}
    with pytest.raises(TrialError, match="interrupted"):
        conduct(out=tmp_path, watch=stop_in_the_second_run, **settings)
    assert "unfinished. It has 1 of 10 runs." in opened(report(tmp_path)).text


def test_a_result_that_lacks_an_array_gets_a_message(tmp_path):
    run(frames=10).save(tmp_path)
    arrays = dict(np.load(tmp_path / "arrays.npz"))
    del arrays["holders"]
    np.savez(tmp_path / "arrays.npz", **arrays)
    with pytest.raises(InputError, match="damaged: the array holders is missing"):
        report(tmp_path)


def test_a_scheduled_run_has_a_report(tmp_path):
    urllc.run(scheduler="q", episodes=3, frames=1000).save(tmp_path)
    assert "Error in training" in opened(report(tmp_path)).text


def test_a_trials_report_shows_the_links_health(noma, tmp_path):
    noma("trial", "--virtual-boards", 2, "--frames", 100, "--out", "out")
    assert "Link health" in opened(report(tmp_path / "out")).text
    assert [row["resets"] for row in read_csv(tmp_path / "out/figures/link.csv")] == ["0", "0"]


def test_a_folder_without_a_result_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no saved result"):
        report(tmp_path)


def test_a_report_keeps_anothers_files_and_edits_to_its_own(tmp_path, caplog):
    run(agent="aloha", devices=1, frames=10).save(tmp_path)
    (tmp_path / "report.html").write_text("another's")
    opened(report(tmp_path))
    assert (tmp_path / "kept" / "report.html").read_text() == "another's"
    (polished := tmp_path / "figures" / "learning.svg").write_text("polished")
    opened(report(tmp_path))
    assert polished.read_text() == "polished"
    assert "learning.svg was edited" in caplog.text
    assert not (tmp_path / "kept-2").exists()


def test_reproduce_makes_the_first_papers_figures_and_judges_its_claims(noma, tmp_path):
    claims = noma.json("reproduce", "aloha", "--quick", "--out", "out")["claims"]
    page = opened(tmp_path / "out" / "report.html")
    assert all(f"Fig. {number}" in page.text for number in range(2, 9))
    assert "Table I" in page.text
    verdicts = {claim["says"]: claim["agrees"] for claim in claims}
    assert [v for says, v in verdicts.items() if "1.029" in says] == ["not a test"]
    assert verdicts["There, ucb beats q2, which beats q1."] is True
    assert [v for says, v in verdicts.items() if "massive N" in says] == [False]


def test_without_jax_the_second_paper_is_made_without_the_deep_learner(tmp_path, monkeypatch):
    monkeypatch.setattr("noma_host.urllc.cell.find_spec", lambda name: None)
    path, claims = reproduce.reproduce("urllc", tmp_path, quick=True)
    assert "The deep learner is left out" in opened(path).text
    verdicts = {claim.says: claim.agrees for claim in claims}
    assert verdicts["The error rises with the load."] is True
    assert verdicts["NOMA's error is 70% below OMA's."] is False
