"""The claims of Ahsan, Yi, Liu and Nallanathan, each judged on what the sweeps measured."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from statistics import fmean
from typing import Any

from noma_tools.papers.claims import Claim, listed, rows_at, value_at
from noma_tools.reports.plotter import Plotter
from noma_tools.sweeps import SweepResult

ERROR = "mean_error"
PUBLISHED, REPAIRED = "deep, as published", "deep, repaired"
TABLES = ("q, as published", "sarsa, as published")
_BASE = {"load": "light", "traffic": "bursty"}
_ENOUGH = 0.75
"""A gain is confirmed if we measure this share of it."""


def _late_mean(sweep: SweepResult, curve: str, **place: Any) -> float:
    """Return the mean of a training curve over its last fifth."""
    [(_, record)] = Plotter(sweep, **place).points
    values = [value for value in record["curves"][curve]["mean"] if value is not None]
    return fmean(values[len(values) * 4 // 5 :])


def _gains(errors: dict[str, float], of: str, over: tuple[str, ...]) -> dict[str, float]:
    return {name.partition(",")[0]: 1 - errors[of] / errors[name] for name in over}


def _learning(sweep: SweepResult) -> Iterator[Claim]:
    errors = {row["label"]: row[ERROR] for row in rows_at(sweep, **_BASE)}
    learners = [name for name in (*TABLES, PUBLISHED) if name in errors]
    gains = {name.partition(",")[0]: 1 - errors[name] / errors["random"] for name in learners}
    yield Claim(
        "The proposed reward guides learning well.",
        f"With it, the gain over random moves is: {listed(gains, '.0%')}. Balanced clusters gain "
        f"{1 - errors['balanced'] / errors['random']:.0%}.",
        min(errors[name] for name in learners) < (errors["random"] + errors["balanced"]) / 2,
    )
    if PUBLISHED not in errors:
        return
    yield Claim(
        "The deep learner converges to an error near 1e-2.",
        f"{errors[PUBLISHED]:.2e} as published, but random moves get {errors['random']:.2e}. "
        f"Repaired, {errors[REPAIRED]:.2e}.",
        errors[PUBLISHED] < min(2e-2, 0.9 * errors["random"]),
    )
    gains = _gains(errors, PUBLISHED, TABLES)
    yield Claim(
        "The deep learner beats Q-learning by 37% and SARSA by 38%.",
        f"As published: {listed(gains, '.0%')}. Repaired: "
        f"{listed(_gains(errors, REPAIRED, TABLES), '.0%')}.",
        min(gains.values()) > _ENOUGH * 0.37,
    )
    for curve, what in (
        ("training_loss", "network's loss"),
        ("training_seconds", "clustering time"),
    ):
        base = _late_mean(sweep, curve, label=PUBLISHED, **_BASE)
        heavy = _late_mean(sweep, curve, label=PUBLISHED, **_BASE | {"load": "heavy"})
        static = _late_mean(sweep, curve, label=PUBLISHED, **_BASE | {"traffic": "static"})
        ratios = {"heavy over light": heavy / base, "bursty over static": base / static}
        says = f"The {what} grows with the load and with bursty traffic."
        yield Claim(says, listed(ratios) + ". We ask for 1.1 of both.", min(ratios.values()) > 1.1)


def _model(lengths: SweepResult, packets: SweepResult, noise: SweepResult) -> Iterator[Claim]:
    errors = {row["label"]: row[ERROR] for row in rows_at(lengths, blocklength=100, **_BASE)}
    yield Claim(
        "NOMA's error is 70% below OMA's.",
        listed({name: errors[name] for name in ("balanced", "oma", "oma-weak")}, ".2e")
        + ". oma spends NOMA's energy, and oma-weak a share of it.",
        _gains(errors, "balanced", ("oma",))["oma"] > _ENOUGH * 0.7,
    )

    def rising(says: str, sweep: SweepResult, key: str, order: int, **place: Any) -> Claim:
        rows = rows_at(sweep, **{name: v for name, v in place.items() if name != key})[::order]
        ends = " and ".join(f"{r[ERROR]:.2e} at {key} = {r[key]}" for r in (rows[0], rows[-1]))
        agrees = all(low[ERROR] < high[ERROR] for low, high in pairwise(rows))
        return Claim(says, f"With balanced clusters, {ends}.", agrees)

    balanced = {"label": "balanced", "blocklength": 100, **_BASE}
    yield rising("The error rises with the load.", lengths, "load", 1, **balanced)
    yield rising(
        "The error falls as the blocklength grows.", lengths, "blocklength", -1, **balanced
    )
    yield rising("Static traffic is easier than bursty.", lengths, "traffic", -1, **balanced)
    balanced = {"scheduler": "balanced", "blocklength": 100}
    yield rising("The error rises with the packets' size.", packets, "max_bits", 1, **balanced)
    quiet, loud = (value_at(noise, ERROR, noise_dbm_hz=n, **balanced) for n in (-174, -164))
    says = "Noise at -164 dBm/Hz adds over 50% to the error."
    yield Claim(says, f"With balanced clusters it adds {loud / quiet - 1:.0%}.", loud > 1.5 * quiet)


def claims(sweeps: Mapping[str, SweepResult]) -> Iterator[Claim]:
    yield from _learning(sweeps["training"])
    yield from _model(sweeps["blocklength"], sweeps["packets"], sweeps["noise"])
