"""The `whyrec` command. Each subcommand imports its stage late, so that `--help` is instant."""

import logging
import os
from typing import Any

import click

from whyrec.cli import asking, comparing, exporting, promoting, running, scheduling, upkeep
from whyrec.collector import collect_seldom
from whyrec.errors import EXIT_CODE, TemporaryError, WhyrecError


class Whyrec(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (WhyrecError, TemporaryError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(EXIT_CODE if isinstance(error, WhyrecError) else os.EX_TEMPFAIL)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


GROUPS = (running, asking, exporting, comparing, promoting, upkeep, scheduling)


@click.group(cls=Whyrec, commands=[command for group in GROUPS for command in group.COMMANDS])
@click.version_option(package_name="whyrec")
def main() -> None:
    """Turn raw review dumps into recommendations that say why.

    The workspace is $WHYREC_HOME, or ./whyrec-home.
    """
    collect_seldom()
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log = logging.getLogger("whyrec")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
