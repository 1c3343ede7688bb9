"""What a scheduled run measured, as arrays whose first axis is the run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from noma_emulator.results import store
from noma_emulator.results.arrays import Array, by_field, by_key, joined
from noma_emulator.results.measures import window_edges, with_ci95
from noma_emulator.urllc import tail
from noma_emulator.urllc.trained import NAME, trained_text
from noma_host.arrays import Floats, Ints
from noma_host.errors import InputError

KIND = "urllc"
OWN_FILES = (NAME, "training.csv")
"""What a result's folder may hold besides the files of every result."""

LAYOUT = {
    "mean_error": Array("mean_error", float, "run"),
    tail.SHARE_ABOVE: Array("share_above", float, "run"),
    "sum_rate": Array("sum_rate", float, "run"),
    "decision_us": Array("decision_us", float, "run"),
    "curve": Array("curve", float, "run window"),
    "error_counts": Array("error_counts", int, "bin"),
    "training_reward": Array("training_reward", float, "run episode"),
    "training_error": Array("training_error", float, "run episode"),
    "training_loss": Array("training_loss", float, "run episode"),
    "training_seconds": Array("training_seconds", float, "run episode"),
    "weights": Array("weights", float, "weight"),
}
"""The stored arrays by key. A new one needs a value for format 1, in `migrations`."""


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    scenario: dict[str, Any]
    """Every setting, in the form of a scenario file."""
    defaults: dict[str, Any] | None = field(default=None, kw_only=True)
    """Those settings that its user did not write and that followed from another, if known."""
    files: dict[str, str]
    frames: int
    """The frames that were scored: fewer than the scenario's if a trial was cut short."""

    mean_error: Floats
    share_above: Floats
    """Of the packets, those with an error above 1e-5. NaN if the result lacks it."""
    sum_rate: Floats
    """In bits a symbol, over all sub-channels."""
    decision_us: Floats
    """NaN for a policy."""
    curve: Floats
    """[run, window]: the mean error of the scored frames."""
    error_counts: Ints
    """The packets of all runs in each bin of `tail`. Empty if the result lacks it."""
    training_reward: Floats
    """[run, episode], a step. Without training there are no episodes."""
    training_error: Floats
    training_loss: Floats
    """NaN for a table, and for an episode without an update."""
    training_seconds: Floats
    """Spent choosing, granting, finding the reward and learning; not in drawing the channel."""

    weights: Floats
    """The table or network that the first run trained, if any."""

    def __repr__(self) -> str:
        return f"<Result of {len(self.curve)} runs: mean error {self.mean_error.mean():.3g}>"

    @property
    def window_edges(self) -> Ints:
        return window_edges(self.scenario["frames"])[: self.curve.shape[1] + 1]

    @property
    def error_percentiles(self) -> dict[str, float | None]:
        return tail.percentiles(self.error_counts)

    def figures(self) -> dict[str, Floats]:
        """Return those that each run has, by key."""
        figures = {name: getattr(self, name) for name in ("mean_error", "sum_rate", "decision_us")}
        return figures | {tail.SHARE_ABOVE: self.share_above}

    def _training(self) -> dict[str, list[float | None]]:
        names = "reward", "error", "loss", "seconds"
        means = {name: getattr(self, f"training_{name}").mean(axis=0).tolist() for name in names}
        return {name: [x if x == x else None for x in mean] for name, mean in means.items()}

    def summary(self) -> dict[str, Any]:
        """Return what `noma urllc --json` prints."""
        summary: dict[str, Any] = {}
        for name, per_run in (self.figures() | {"curve": self.curve}).items():
            summary |= with_ci95(name, per_run)
        summary["error_percentiles"] = self.error_percentiles
        if self.training_error.size:
            summary["training"] = self._training()
        return summary | {"frames": self.frames, "scenario": self.scenario}

    def _columns(self) -> dict[str, Mapping[str, Any]]:
        columns: dict[str, Mapping[str, Any]] = {
            "runs.csv": {"run": range(len(self.curve)), **self.figures()},
            "curve.csv": {"frame": self.window_edges[1:], **with_ci95("mean_error", self.curve)},
        }
        if episodes := self.training_error.shape[1]:
            columns["training.csv"] = {"episode": range(episodes), **self._training()}
        return columns

    def stored(self, kind: str, summary: dict[str, Any]) -> store.Saved:
        texts = {name: store.csv_text(columns) for name, columns in self._columns().items()}
        if self.weights.size:
            texts[NAME] = trained_text(self.scenario, self.weights)
        return store.Saved(kind, summary, by_key(LAYOUT, self), self.files, texts, self.defaults)

    def save(
        self, folder: str | Path, kind: str = KIND, summary: dict[str, Any] | None = None
    ) -> None:
        """Write the result, and any scheduler that it trained, to a folder that holds neither."""
        claim(Path(folder))
        store.save(Path(folder), self.stored(kind, summary or self.summary()))


def claim(folder: Path) -> None:
    """Make a folder ready for a result, or refuse it. Call this before the work starts."""
    store.claim(folder, (*store.RESULT_FILES, *OWN_FILES))


def merged(parts: Sequence[Result]) -> Result:
    """Return the result of all the parts' runs, in order."""
    counts = np.sum([part.error_counts for part in parts], axis=0)
    return replace(parts[0], error_counts=counts, **joined(LAYOUT, parts))


def load_result(folder: str | Path) -> Result:
    """Open a saved result. This runs no code from the folder."""
    saved = store.load(Path(folder))
    if not saved.kind.startswith(KIND):
        raise InputError(f"{folder} holds a result of `noma {saved.kind}`, not of `noma {KIND}`")
    with store.reading(f"the result in {folder}"):
        about = saved.summary["scenario"], saved.files, saved.summary["frames"]
        return Result(*about, defaults=saved.defaults, **by_field(LAYOUT, saved.arrays))
