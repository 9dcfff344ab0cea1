"""The command that hands the served tables to other systems."""

from typing import get_args

import click

from whyrec.cli import options
from whyrec.cli.output import show
from whyrec.settings import ExportFormat, load


@click.command()
@click.argument("target", required=False)
@click.option(
    "--format",
    type=click.Choice(get_args(ExportFormat)),
    help="Of a folder's files. Default: `export.format`, which is parquet.",
)
@options.dataset
@options.overrides
@options.as_json
def export(
    target: str | None,
    format: str | None,
    dataset: str | None,
    overrides: tuple[str, ...],
    as_json: bool,
) -> None:
    """Copy the served tables to a folder or a SQL database.

    TARGET is a folder, sqlite:///FILE or postgresql://USER@HOST/DATABASE.
    Without it, each of `export.targets` is written.
    """
    from whyrec.jobs.export.stage import export

    show(export(load(dataset, overrides=overrides), target, format), as_json)


COMMANDS = [export]
