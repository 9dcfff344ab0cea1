"""The commands that take data out of the warehouse."""

from dataclasses import asdict

import click

from whyrec.api.stages import Call, Stages
from whyrec.cli import options
from whyrec.cli.output import plain, show

LEFTOVERS = {
    "refitted": "Champions that were trained again without the user",
    "versions": "Versions that hold the user, now tagged `erased`. Delete them",
    "unregistered_models": "Other logged models that hold the user. Delete them, then `mlflow gc`",
    "served_copies": "Copies of those versions, which go when a new champion is scored",
    "reports": "Reports that may quote the user",
    "exports": "Exports that may hold the user. Export to each again, or delete it",
    "dumps": "Dumps that hold the user, whom ingest now leaves out",
    "unsearched_files": "Refused, skipped and removed files, which were not searched",
}


@click.command()
@click.argument("user")
@click.option("--anyway", is_flag=True, help="Keep out an id that the dataset does not hold.")
@options.shared
def forget(call: Call, user: str, anyway: bool) -> None:
    """Erase a user from every table and old version, for good."""
    from whyrec.jobs.upkeep.forget import forget

    erasure = asdict(forget(Stages(call).job, user.strip(), anyway))
    if call.as_json:
        show(erasure, as_json=True)
        return
    click.echo(f"The warehouse holds nothing of {plain(user)}. Rows deleted:")
    show(erasure["rows"] or {"none": ""}, as_json=False)
    for kind, heading in LEFTOVERS.items():
        if erasure[kind]:
            click.echo("\n  ".join([f"\n{heading}:", *map(plain, erasure[kind])]))


@click.command()
@options.shared
def tidy(call: Call) -> None:
    """Drop old snapshots, predictions and versions, compact tables and delete replaced files."""
    from whyrec.jobs.upkeep.tidy import tidy

    show(tidy(call.settings), call.as_json)


COMMANDS = [forget, tidy]
