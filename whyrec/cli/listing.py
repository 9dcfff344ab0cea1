"""The options of the commands that list items."""

from collections.abc import Sequence
from functools import reduce, wraps
from typing import Any, NamedTuple

import click

from whyrec.api.stages import Call
from whyrec.cli import options
from whyrec.cli.options import Command
from whyrec.errors import WhyrecError
from whyrec.settings import Filters

_OPTIONS = [
    click.option(
        "-k", type=click.IntRange(1, 1000), default=10, help="How many items. Default: 10."
    ),
    click.option(
        "--context", multiple=True, metavar="CATEGORY=VALUE", help="As companion=business."
    ),
    click.option("--category", multiple=True, metavar="NAME", help="Only items in any of these."),
    click.option("--min-rating", type=float, metavar="STARS", help="The least mean rating."),
    click.option("--max-price", type=float, metavar="PRICE", help="The highest price or level."),
    click.option("--has", multiple=True, metavar="ATTRIBUTE", help="As WiFi, or WiFi=free."),
    click.option("--near", metavar="LAT,LON", help="Only items near here. Needs --within."),
    click.option("--within", type=float, metavar="KM", help="How near."),
]


class Asked(NamedTuple):
    k: int
    context: dict[str, str]
    filters: Filters


def listing(command: Command) -> Command:
    """Give `command` a Call and what is Asked, as its first two arguments."""

    @wraps(command)
    def resolve(call: Call, k: int, context: Sequence[str], **own: Any) -> None:
        filters = {name: own.pop(name) for name in Filters.model_fields}
        filters["near"] = filters["near"] and filters["near"].split(",")
        command(call, Asked(k, _parse_context(context), Filters.parse(filters)), **own)

    shared = options.shared(resolve)
    decorated: Command = reduce(lambda inner, option: option(inner), reversed(_OPTIONS), shared)
    return decorated


def _parse_context(pairs: Sequence[str]) -> dict[str, str]:
    context: dict[str, str] = {}
    for pair in pairs:
        category, _, value = map(str.strip, pair.partition("="))
        if not value or category in context:
            raise WhyrecError(f"--context {pair}: give each category once, as companion=business.")
        context[category] = value
    return context
