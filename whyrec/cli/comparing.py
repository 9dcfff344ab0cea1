"""The command that compares models."""

from datetime import datetime

import click

from whyrec.cli import options
from whyrec.cli.leaderboard import show_leaderboard
from whyrec.cli.output import show
from whyrec.dates import today
from whyrec.settings import load

SHORTHANDS = {
    "splits": "compare.splits",
    "trials": "compare.trials",
    "k_core": "features.k_core",
    "split": "features.split",
}


@click.command()
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="Repeat it, or give `all`. Default: the dataset's models and their baselines.",
)
@click.option("--splits", type=int, help="How many windows in time, or seeded splits.")
@click.option("--trials", type=int, help="Settings to try for each model on each split.")
@click.option("--k-core", type=int, help="Keep only users and items with this many reviews.")
@click.option(
    "--by-time", "split", flag_value="time", help="Split by time even with `--preset paper`."
)
@options.dataset
@options.as_of
@options.preset
@options.overrides
@options.as_json
def compare(
    models: tuple[str, ...],
    dataset: str | None,
    as_of: datetime | None,
    preset: str | None,
    overrides: tuple[str, ...],
    as_json: bool,
    **short: object,
) -> None:
    """Tune and measure models on the same splits, and rank them.

    Finished work is reused, so an interrupted comparison resumes. No model is registered.
    """
    given = [f"{SHORTHANDS[name]}={value}" for name, value in short.items() if value is not None]
    settings = load(dataset, preset=preset, overrides=[*overrides, *given])
    from whyrec.jobs.compare import stage

    rows = stage.compare(settings, models, as_of.date() if as_of else today())
    if as_json:
        show(rows, as_json)
    else:
        show_leaderboard(rows)


COMMANDS: list[click.Command] = [compare]
