"""The options that commands share."""

from collections.abc import Callable
from datetime import datetime
from functools import reduce, wraps
from typing import Any

import click

from whyrec.api.stages import Call
from whyrec.dates import today
from whyrec.settings import load

Command = Callable[..., None]
DAY = click.DateTime(["%Y-%m-%d"])

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
paths = click.argument("paths", nargs=-1, metavar="[PATH]...")
dataset = click.option("--dataset", metavar="NAME", help="The dataset, where there are several.")
as_of = click.option("--as-of", type=DAY, help="The cutoff. Default: today, in UTC.")
preset = click.option("--preset", type=click.Choice(["paper"]), help="A paper's own settings.")
overrides = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Any setting."
)
_model = click.option(
    "--model", metavar="NAME", help="Default: the dataset's first, or all for `run`."
)
_SHARED = [dataset, _model, as_of, preset, overrides, as_json]


def shared(command: Command) -> Command:
    """Give `command` the shared options, as a Call in its first argument."""

    @wraps(command)
    def resolve(
        dataset: str | None,
        model: str | None,
        as_of: datetime | None,
        preset: str | None,
        overrides: tuple[str, ...],
        as_json: bool,
        **own: Any,
    ) -> None:
        settings = load(dataset, preset=preset, overrides=overrides)
        day = as_of.date() if as_of else today()
        command(Call(settings, model or settings.models[0], day, bool(as_of), as_json), **own)

    decorated: Command = reduce(lambda inner, option: option(inner), reversed(_SHARED), resolve)
    return decorated
