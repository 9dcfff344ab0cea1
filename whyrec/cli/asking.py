"""The commands that answer a question. None starts a JVM."""

import io
import sys
from collections.abc import Sequence
from itertools import islice

import click

from whyrec.cli import options
from whyrec.cli.options import Call
from whyrec.cli.output import plain, show, show_recommendations
from whyrec.errors import WhyrecError

LINES_A_CALL = 512


class TakesLiked(click.Command):
    """Reads `--liked A B` as `--liked A --liked B`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelt: list[str] = []
        for argument in args:
            if argument.startswith("--liked="):
                spelt += argument.split("=", 1)
            elif spelt[-2:-1] == ["--liked"] and not argument.startswith("-"):
                spelt += ["--liked", argument]
            else:
                spelt.append(argument)
        return super().parse_args(ctx, spelt)


@click.command(cls=TakesLiked)
@click.argument("user", default="")
@click.option("--liked", multiple=True, metavar="ITEM...", help="Ids or names of liked items.")
@click.option("--context", multiple=True, metavar="CATEGORY=VALUE", help="As companion=business.")
@click.option("-k", type=click.IntRange(1, 1000), default=10, help="How many items. Default: 10.")
@options.shared
def recommend(call: Call, user: str, liked: Sequence[str], context: Sequence[str], k: int) -> None:
    """Rank items for a user, or for a visitor, with reasons."""
    if call.is_backfill:
        raise WhyrecError("`recommend` answers as of the last `score`, and takes no --as-of.")
    wanted = _parse_context(context)
    from whyrec.jobs.serving.recommend import recommend

    rows = recommend(call.settings, call.model, user, wanted, k, liked).to_pylist()
    if call.as_json:
        show(rows, as_json=True)
    elif rows:
        show_recommendations(rows)
    else:
        click.echo("There is no open item here that the user has not reviewed.", err=True)


@click.command()
@options.as_json
def annotate(as_json: bool) -> None:
    """Find the opinions in each line of standard input."""
    from whyrec.jobs.text.mentions import find_mentions

    lines = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", newline="\n")
    try:
        while texts := list(islice(lines, 1 if lines.isatty() else LINES_A_CALL)):
            for mentions in find_mentions([text.rstrip("\r\n") for text in texts]):
                rows = [{"position": at, **each._asdict()} for at, each in enumerate(mentions)]
                if as_json:
                    show(rows, as_json)
                else:
                    said = (f"{m.feature}: {m.opinion} ({m.polarity:+d})" for m in mentions)
                    click.echo(plain("; ".join(said)))
    except UnicodeDecodeError as error:
        raise WhyrecError(f"Standard input is not UTF-8: {error}.") from None


@click.command()
@click.argument("query")
@options.shared
def sql(call: Call, query: str) -> None:
    """Query a dataset's tables, by name."""
    from whyrec.storage.warehouse import Warehouse

    rows = Warehouse.of(call.settings).query(query)
    show(rows.to_pylist(maps_as_pydicts="strict"), call.as_json)


def _parse_context(pairs: Sequence[str]) -> dict[str, str]:
    context: dict[str, str] = {}
    for pair in pairs:
        category, _, value = map(str.strip, pair.partition("="))
        if not value or category in context:
            raise WhyrecError(f"--context {pair}: give each category once, as companion=business.")
        context[category] = value
    return context


COMMANDS = [recommend, annotate, sql]
