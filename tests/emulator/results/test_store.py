"""A save that fails can be tried again, and a result that is damaged says how."""

import csv
import errno
import json
import os
import shutil
import signal
import tracemalloc
from dataclasses import fields
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from noma_emulator import load_result, run, trial, urllc
from noma_emulator.aloha.result import LAYOUT
from noma_emulator.results.measures import jain_index, with_ci95
from noma_emulator.results.store import Saved, csv_text, save
from noma_emulator.trials.outcome import TrialError
from noma_emulator.urllc.result import LAYOUT as SCHEDULED_LAYOUT
from noma_host.errors import InputError
from tests.conftest import MY_AGENT
from tests.support.wired_board import assert_same

pytestmark = pytest.mark.usefixtures("in_tmp_path")

CELL = {"agent": "aloha", "devices": 4, "frames": 20, "runs": 2}
LEARNER = {"scheduler": "q", "episodes": 1, "frames": 10}
SYSTEMS = [(run, load_result, CELL), (urllc.run, urllc.load_result, LEARNER)]


def kills_during(save, monkeypatch):
    """Copies of the folder `out`, as a kill before each sync or rename would have left it."""
    copies = []

    def after_a_copy(step):
        def call(*arguments):
            copies.append(shutil.copytree("out", Path(f"killed-{len(copies)}")))
            return step(*arguments)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", after_a_copy(lambda descriptor: None))
        patch.setattr(Path, "replace", after_a_copy(Path.replace))
        save()
    return copies


def full_disk_from(number, patch):
    syncs = count()

    def sync(descriptor):
        if next(syncs) >= number:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    patch.setattr(os, "fsync", sync)


@pytest.mark.parametrize(("compute", "load", "settings"), SYSTEMS)
def test_a_kill_at_any_step_of_a_save_leaves_a_result_or_room_for_one(
    monkeypatch, compute, load, settings
):
    result = compute(**settings)
    copies = kills_during(lambda: result.save("out"), monkeypatch)
    unsaved = [folder for folder in copies if not (folder / "result.json").exists()]
    assert (unsaved[-1] / "scenario.toml").exists()
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for folder in unsaved:
        result.save(folder)
        assert not list(folder.rglob("*.part"))
    assert all(load(folder).summary() == result.summary() for folder in copies)


def test_what_a_killed_save_left_is_kept_once_the_user_has_edited_it(monkeypatch):
    result = run(**CELL)
    copies = kills_during(lambda: result.save("out"), monkeypatch)
    folder = next(each for each in copies if (each / "scenario.toml").exists())
    (folder / "scenario.toml").write_text("devices = 5")
    with pytest.raises(InputError, match=r"already holds scenario\.toml"):
        result.save(folder)


def test_a_trial_that_is_killed_in_a_save_can_resume_or_be_run_again(monkeypatch):
    settings = CELL | {"virtual_boards": 1}
    copies = kills_during(lambda: trial(out="out", **settings), monkeypatch)
    half_saved = next(each for each in copies if (each / "runs.csv").exists())
    trial(out=copies[0], **settings)  # Its first checkpoint was not yet whole.
    trial(out=half_saved, resume=True)
    for folder in (copies[0], half_saved):
        assert_same(load_result(folder), run(**CELL))
        assert not (folder / "kept").exists()


def test_a_trial_on_a_full_disk_says_to_resume_only_if_it_can(monkeypatch):
    settings = CELL | {"virtual_boards": 1, "out": "out"}
    for syncs, can_resume in ((0, False), (3, True)):
        with monkeypatch.context() as patch:
            full_disk_from(syncs, patch)
            with pytest.raises(TrialError, match="No space left") as error:
                trial(**settings)
        assert ("--resume out" in str(error.value)) == can_resume
    assert_same(trial(out="out", resume=True).result, run(**CELL))


def stopped_trial(*scenario, **settings):
    def stop(glance):
        if glance.done:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(TrialError, match="interrupted"):
        trial(*scenario, out="out", virtual_boards=1, frame_rate=100, watch=stop, **settings)


def test_a_trials_own_file_resumes_it_unless_its_agents_code_has_changed():
    source = MY_AGENT.read_text()
    Path("mine.py").write_text(source)
    Path("cell.toml").write_text('agent = "mine.py"\nframes = 40')
    stopped_trial("cell.toml")
    Path("mine.py").write_text(source + "HELD = 2\n")
    with pytest.raises(InputError, match=r"other files: mine\.py.*: noma trial --resume out$"):
        trial("cell.toml", out="out", resume=True)
    Path("mine.py").write_text("# A comment.\n" + source)
    assert_same(trial("cell.toml", out="out", resume=True).result, run("cell.toml"))


def test_an_edit_to_a_stopped_trials_results_is_kept_when_it_resumes():
    stopped_trial(**CELL)
    Path("out/curve.csv").write_text("my notes")
    trial(out="out", resume=True, frame_rate=1e6)
    assert {p.name: p.read_text() for p in Path("out/kept").iterdir()} == {"curve.csv": "my notes"}
    assert len(Path("out/curve.csv").read_text().split()) == 1 + CELL["frames"]


def test_a_layout_lists_every_array_of_its_result():
    for layout, result in ((LAYOUT, run(**CELL)), (SCHEDULED_LAYOUT, urllc.run(**LEARNER))):
        arrays = {f.name for f in fields(result) if isinstance(getattr(result, f.name), np.ndarray)}
        assert {array.field for array in layout.values()} == arrays


@pytest.mark.parametrize(
    ("key", "array", "words"),
    [
        ("angles", np.zeros((2, 3)), r"angles has the shape \(2, 3\), not \(2, 4\)"),
        ("marks", np.array(1), "marks has the shape"),
        ("delivered", np.full((2, 4), "a"), "delivered holds <U1, not int"),
    ],
)
def test_a_malformed_array_is_named(key, array, words):
    run(**CELL).save("out")
    np.savez("out/arrays.npz", **dict(np.load("out/arrays.npz")) | {key: array})
    with pytest.raises(InputError, match=f"damaged: the array {words}"):
        load_result("out")


def test_an_index_that_lacks_a_key_is_damaged():
    run(**CELL).save("out")
    index = json.loads(Path("out/result.json").read_text())
    del index["frames"]
    Path("out/result.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="damaged: 'frames' is missing"):
        load_result("out")


def test_a_run_that_delivers_nothing_is_left_out_of_jains_index():
    # (sum x)^2 / (n sum x^2) is 1 for an even share, and 1/2 if one of two has it all.
    runs = jain_index(np.array([[0.0, 0.0], [0.3, 0.3], [0.0, 0.4]]))
    assert with_ci95("jain", runs)["jain"] == pytest.approx(0.75)
    assert with_ci95("jain", runs[:1]) == {"jain": None, "jain_ci95": None}


@pytest.mark.parametrize(("make", "load", "settings"), SYSTEMS)
def test_a_failed_saves_trace_makes_way_for_the_retry_and_a_whole_one_stays(
    make, load, settings, monkeypatch
):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            make(**settings, out="out", trace="trace.csv")
    make(**settings, out="out", trace="trace.csv")
    assert load("out").summary()["scenario"]["frames"] == settings["frames"]
    assert Path("trace.csv").read_text() == Path("trace-unfinished-1.csv").read_text()
    with pytest.raises(InputError, match="already exists"):
        make(**settings, trace="trace.csv")


def test_a_large_summary_is_saved_without_its_whole_text_in_memory():
    summary = {f"list_{n}": list(range(10**6, 10**6 + 2000)) for n in range(100)} | {"scenario": {}}
    save(Path("first"), Saved("run", {"scenario": {}}, {}, {}))  # It imports what it needs.
    tracemalloc.start()
    save(Path("out"), Saved("run", summary, {}, {}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    text = Path("out/result.json").read_text()
    assert json.loads(text).items() >= summary.items()
    assert peak < len(text) / 2


def test_a_tables_numbers_read_back_exactly_and_unknown_ones_are_empty():
    exact = np.array([0.1 + 0.2, 5e-324, -1.7976931348623157e308, 1e-5, 3.0])
    columns = {"x": np.append(exact, [np.nan, np.inf]), "n": np.ma.masked_equal(np.arange(7), 1)}
    _, *rows = csv.reader(csv_text(columns).splitlines())
    x, n = zip(*rows, strict=True)
    assert (list(map(float, x[:5])), x[5:], n[:3]) == (exact.tolist(), ("", ""), ("0", "", "2"))
    assert csv_text({"x": exact[:0]}) == "x\r\n"


def test_a_tables_texts_read_back_whole_and_none_as_a_formula():
    texts = ["a,b", 'say "x"', "two\r\nlines", "", "null"]
    table = csv_text({"a,b": [*texts, "=1", -1, [1, 2], None], "empty": None})
    header, *rows = csv.reader(table.splitlines(keepends=True))
    assert header == ["a,b", "empty"]
    assert rows == [[text, ""] for text in (*texts, "'=1", "-1", "[1, 2]", "")]
