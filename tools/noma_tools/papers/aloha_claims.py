"""The claims of Wu, Ko and Tyrrell, each judged on the means that the sweeps measured."""

import math
from collections.abc import Iterator, Mapping

from noma_tools.papers.claims import Claim, listed, rows_at, value_at
from noma_tools.reports.plotter import Plotter
from noma_tools.sweeps import SweepResult

PROPOSED = ("q1", "q2", "ucb")
BASELINES = ("aloha", "gradient", "gradient-eps", "bap-ql")
PACKETS, USERS = "throughput", "users_per_slot"


def _each(
    sweep: SweepResult, metric: str, agents: tuple[str, ...] = PROPOSED, **place: float
) -> dict[str, float]:
    return {agent: value_at(sweep, metric, agent=agent, **place) for agent in agents}


def _best(values: dict[str, float]) -> str:
    return max(values, key=values.__getitem__)


def _best_penalty(sweep: SweepResult, agent: str, metric: str, low: float, high: float) -> Claim:
    """Agree if the claimed exponents of mu give a result that we cannot tell from the best."""
    rows = rows_at(sweep, agent=agent)
    best = max(rows, key=lambda row: row[metric])
    gaps = [max(low - math.log10(r["mu"]), math.log10(r["mu"]) - high, 0) for r in rows]
    claimed = [row for row, gap in zip(rows, gaps, strict=True) if gap < min(gaps) + 0.01]
    there = max(claimed, key=lambda row: row[metric])
    what = "throughput" if metric == PACKETS else "number of users"
    where = f"at 10^{low}" if low == high else f"between 10^{low} and 10^{high}"
    return Claim(
        f"{agent}'s {what} is best with mu {where}.",
        f"{there[metric]:.2f} there; the best is {best[metric]:.2f}, at "
        f"10^{math.log10(best['mu']):.1f}.",
        best[metric] - there[metric] <= math.hypot(best[f"{metric}_ci95"], there[f"{metric}_ci95"]),
    )


def _learning(sweep: SweepResult) -> Claim:
    frames = {}
    for row, record in Plotter(sweep, agent=PROPOSED, devices=24).points:
        curve = record["curves"][PACKETS]
        goal = 0.9 * sum(curve["mean"][-20:]) / 20
        reached = (x for x, y in zip(curve["x"], curve["mean"], strict=True) if y >= goal)
        frames[row["agent"]] = next(reached)
    return Claim(
        "q2 converges fastest, ucb slightly later, and q1 last.",
        f"Frames to 90% of the final throughput: {listed(frames, 'd')}.",
        frames["q2"] <= frames["ucb"] <= frames["q1"],
    )


def _crowds(sweep: SweepResult) -> Iterator[Claim]:
    sizes = [row["devices"] for row in rows_at(sweep, agent="ucb")]
    for rivals, agents in (("q1 and q2", PROPOSED), ("the baselines", ("ucb", *BASELINES))):
        lost = [n for n in sizes if _best(_each(sweep, PACKETS, agents, devices=n)) != "ucb"]
        behind = f"It is behind at N = {', '.join(map(str, lost))}."
        says = f"ucb has more throughput than {rivals} for every N."
        yield Claim(says, behind if lost else "It leads at every N.", not lost)

    users = {n: _each(sweep, USERS, devices=n) for n in sizes if 12 < n < 24}
    measured = "; ".join(f"N = {n}: {listed(values)}" for n, values in users.items())
    agrees = all(_best(values) == "q1" for values in users.values())
    yield Claim("q1 serves the most users when LK < N < 2LK.", measured + ".", agrees)

    users = {n: _each(sweep, USERS, devices=n) for n in (48, max(sizes))}
    measured = "; ".join(f"N = {n}: {listed(values)}" for n, values in users.items())
    agrees = all(_best(values) == "ucb" for values in users.values())
    yield Claim(
        "ucb serves the most users when N > 2LK, and suits massive N.", measured + ".", agrees
    )

    ours, theirs = (_each(sweep, PACKETS, agents, devices=48) for agents in (PROPOSED, BASELINES))
    yield Claim(
        "Under congestion the three agents beat the four baselines.",
        f"At N = 48: {listed(ours | theirs)}. Our baselines are approximations.",
        min(ours.values()) > max(theirs.values()),
    )


def _slots(sweep: SweepResult) -> Iterator[Claim]:
    packets = {a: {r["slots"]: r[PACKETS] for r in rows_at(sweep, agent=a)} for a in PROPOSED}
    most = max(packets["ucb"])
    left = {agent: values[most] / max(values.values()) for agent, values in packets.items()}
    yield Claim(
        "Throughput falls seriously when K is large.",
        f"The share of its best that is left at K = {most}: {listed(left, '.0%')}.",
        max(left.values()) < 0.75,
    )
    left = {agent: packets[agent][16] / max(packets[agent].values()) for agent in ("q1", "q2")}
    measured = f"The share of its best that is left at K = 16: {listed(left, '.0%')}."
    yield Claim("q1 falls at a smaller K than q2.", measured, left["q1"] < left["q2"])


def _gains(noise: SweepResult, spread: SweepResult) -> Iterator[Claim]:
    low, high = (_each(noise, PACKETS, edge_snr_db=snr) for snr in (-15, -5))
    yield Claim(
        "Below a least gain of -10 dB, ucb loses its lead in throughput.",
        f"At -5 dB: {listed(high)}. At -15 dB: {listed(low)}.",
        _best(high) == "ucb" and _best(low) != "ucb",
    )
    low, high = (_each(noise, "non_colliding", edge_snr_db=snr) for snr in (-20, 20))
    left = {agent: low[agent] / high[agent] for agent in PROPOSED}
    yield Claim(
        "As gains fall, q1 and q2 keep their non-colliding users better than ucb.",
        f"The share that is left from 20 dB to -20 dB: {listed(left, '.0%')}.",
        min(left["q1"], left["q2"]) > left["ucb"],
    )
    narrow, wide = (_each(spread, PACKETS, path_loss_exponent=exponent) for exponent in (2, 5))
    left = {agent: wide[agent] / narrow[agent] for agent in PROPOSED}
    yield Claim(
        "q1 and q2 stand a wider spread of gains better than ucb.",
        f"Throughput at a path-loss exponent of 5, over that at 2: {listed(left)}.",
        min(left["q1"], left["q2"]) > left["ucb"],
    )


def claims(sweeps: Mapping[str, SweepResult]) -> Iterator[Claim]:
    packets, penalty = _each(sweeps["devices"], PACKETS, devices=24), sweeps["penalty"]
    yield Claim(
        "With 24 devices on 4 slots, ucb gets about 1.029 packets per slot.",
        f"{packets['ucb']:.3f}. The paper gives no noise level, and ours was chosen to fit this.",
        "not a test",
    )
    agrees = packets["ucb"] > packets["q2"] > packets["q1"]
    yield Claim("There, ucb beats q2, which beats q1.", listed(packets) + ".", agrees)
    yield _best_penalty(penalty, "ucb", PACKETS, -0.1, -0.1)
    for agent in ("q1", "q2"):
        yield _best_penalty(penalty, agent, PACKETS, -3, -1.9)
    for agent, exponent in (("q1", -2.4), ("q2", -3.2), ("ucb", -0.4)):
        yield _best_penalty(penalty, agent, USERS, exponent, exponent)
    yield _learning(sweeps["devices"])
    yield from _crowds(sweeps["devices"])
    yield from _slots(sweeps["slots"])
    yield from _gains(sweeps["noise"], sweeps["spread"])
