"""What a sweep keeps of a grant-free result."""

from noma_emulator.aloha.result import Result
from noma_emulator.results.record import Record, mean_curve


def record(result: Result) -> Record:
    summary = result.summary(per_device=False)
    names = ("throughput", "users_per_slot", "jain", "starved", "non_colliding")
    figures = {f"lost_{cause}": share for cause, share in summary["losses"].items()}
    pooled = ("energy_per_packet_uj", "delivery_ratio", "age_of_information_frames")
    figures |= {name: summary[name] for name in pooled if name in summary}
    figures |= {f"delay_{p}": delay for p, delay in summary.get("delay_frames", {}).items()}
    for change in summary.get("recoveries", ()):
        figures[f"recovery_after_{change['frame']}"] = change["recovery_frames"]
    for number, group in enumerate(summary.get("groups", ()), 1):
        for name in ("throughput", "users_per_slot", "delivery_ratio"):
            figures |= {f"group_{number}_{name}": group[name]} if name in group else {}
    ends = result.window_edges[1:]
    return {
        "runs": {name: getattr(result, name).tolist() for name in names},
        "figures": figures,
        "curves": {
            "throughput": mean_curve(ends, result.curve),
            "users_per_slot": mean_curve(ends, result.users_curve),
        },
    }
