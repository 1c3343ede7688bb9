"""Compares what a release stored with what it means today."""

import json

import pytest

from noma_firmware.agent import Agent


def saved(folder, name="result.json"):
    return json.loads((folder / name).read_text(encoding="utf-8"))


def stamps(folder):
    """Return when each point of a sweep or a search was written."""
    return {path: path.stat().st_mtime_ns for path in folder.glob("points/*.json")}


def assert_holds(found, expected, where="", but=()):
    """Later releases may add keys, at any depth. `but` has the starts of keys to pass over."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            if not key.startswith(tuple(but)):
                assert_holds(found[key], value, f"{where}/{key}", but)
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{where}/{index}", but)
    else:
        assert found == pytest.approx(expected), where


def figures(summary):
    about = [
        "format",
        "version",
        "kind",
        "files",
        "boards",
        "faults",
        "finished",
        "frames_per_second",
        "planned_runs",
        "defaults",
    ]
    return {key: value for key, value in summary.items() if key not in about}


def assert_agents_go_on(stored, only_loading=()):
    for name, expected in saved(stored / "agents", "expected.json").items():
        agent = Agent(expected["agent"], slots=2, levels=3, seed=1, **expected["settings"])
        assert agent.load(stored / "agents" / f"{name}.state"), name
        actions = []
        for frame in range(40):
            agent.choose()
            actions.append(agent.action)
            agent.learn((agent.action + frame // 30) % 3 == 0)
        assert expected["agent"] in only_loading or actions == expected["next_actions"], name
