"""`noma check`."""

import click

from noma_tools.options import options


@click.command()
@click.argument("agent", metavar="AGENT.py")
@options("json")
def command(agent: str, json: bool) -> int:
    """Say whether an agent is fit for a board.

    The exit status is 1 if it is not.
    """
    from dataclasses import asdict

    from noma_emulator.check.verdict import check_agent
    from noma_host.boards.virtual import desktop_micropython
    from noma_tools.terminal import print_json, progress_bar

    with progress_bar("checking") as progress:
        verdict = check_agent(agent, desktop_micropython(), progress)
    if json:
        print_json({"fit": verdict.fit} | asdict(verdict))
    elif verdict.fit:
        print(f"{verdict.agent} is fit for a board.")
        print(f"Its state takes {verdict.state_bytes} bytes with 4 slots and 3 levels.\n")
        print(*(f"  ok  {line}" for line in verdict.passed), sep="\n")
        for line in verdict.not_checked:
            print(f"  not checked on {line}")
    else:
        print(f"{verdict.agent} is not fit for a board.", *verdict.problems, sep="\n\n")
    return 0 if verdict.fit else 1
