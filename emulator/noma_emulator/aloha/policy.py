"""The result of a cell in which a user's policy chose, and none of the scenario's agents."""

from dataclasses import replace

from noma_emulator.aloha.collect import collect
from noma_emulator.aloha.frame.batch import Batch
from noma_emulator.aloha.result import Result
from noma_emulator.aloha.scenario import Group
from noma_emulator.config.settings import Table


def _without_agent(table: Table, group: Group) -> Table:
    return {key: value for key, value in table.items() if key not in group.settings}


def policy_result(batch: Batch, policy: str) -> Result:
    """Return the result of a batch without agents. It keeps no name, setting or file of theirs."""
    scenario = batch.scenario
    table, defaults = scenario.as_table(), scenario.defaults()
    table["runs"] = 1
    if "group" in table:
        groups = zip(scenario.groups, scenario.origin["group"], strict=True)
        names = {g.name: own.get("name", f"group_{n}") for n, (g, own) in enumerate(groups, 1)}
        for n, group in enumerate(scenario.groups):
            renamed = {"agent": policy, "name": str(names[group.name])}
            table["group"][n] = _without_agent(table["group"][n], group) | renamed
            defaults["group"][n] = _without_agent(defaults["group"][n], group)
        for event in (each for each in table.get("event", ()) if "group" in each):
            event["group"] = str(names[event["group"]])
    else:
        table = _without_agent(table, scenario.groups[0]) | {"agent": policy}
        defaults = _without_agent(defaults, scenario.groups[0])
    sources = {name for group in scenario.groups for name in group.agent.sources()}
    files = {name: text for name, text in scenario.files().items() if name not in sources}
    return replace(collect(batch), scenario=table, defaults=defaults, files=files, drafts=[])
