"""`noma bench`."""

import click

from noma_tools.options import options


@click.command()
@click.argument("suites", metavar="[SUITE]...", nargs=-1)
@click.option("--quick", is_flag=True, help="Shorter jobs, timed once.")
@options("json")
def command(suites: tuple[str, ...], quick: bool, json: bool) -> None:
    """Time every feature on this computer. It takes a few minutes.

    The suites are agents, files, options, sleepers, scale, start-up, commands, schedulers,
    pettingzoo and link.
    """
    from dataclasses import asdict

    from noma_tools.bench.suites import measure
    from noma_tools.terminal import print_json

    found: dict[str, list[object]] = {}
    for suite, each in measure(suites, quick):
        if suite not in found:
            click.secho("\n" * bool(found) + suite, bold=True, err=json)
        found.setdefault(suite, []).append(asdict(each))
        value = f"{each.value:,.0f}" if each.value >= 100 else f"{each.value:.3g}"
        ratio = "" if each.ratio is None else f"{each.ratio:5.2f}x {each.of}"
        click.echo(f"  {each.name:54} {value:>7} {each.unit:16} {ratio}".rstrip(), err=json)
    if json:
        print_json(found)
