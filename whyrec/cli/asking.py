"""The commands that answer a question. None starts a JVM."""

import io
import sys
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

import click

from whyrec.api.stages import Call
from whyrec.cli import options
from whyrec.cli.listing import Asked, listing
from whyrec.cli.output import plain, show, show_list, show_story
from whyrec.errors import WhyrecError

if TYPE_CHECKING:
    import pyarrow as pa

    from whyrec.jobs.serving.asker import Asker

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
@listing
def recommend(call: Call, asked: Asked, user: str, liked: Sequence[str]) -> None:
    """Rank items for a user, or for a visitor, with reasons."""
    rows = _asker(call).recommend(user, *asked, liked)
    _show(call, rows, "No open item here passes the filters and is new to the user.")


@click.command()
@click.argument("item")
@listing
def similar(call: Call, asked: Asked, item: str) -> None:
    """List the items that are most like ITEM, an id or a name, and in what way."""
    _show(
        call,
        _asker(call).similar(item, *asked),
        "No open item here is like it and passes the filters.",
    )


@click.command()
@click.argument("query")
@click.option("--user", default="", metavar="USER", help="Order the hits for this user.")
@listing
def search(call: Call, asked: Asked, query: str, user: str) -> None:
    """Find the items whose reviews say that they meet a need, as "quiet, with good wifi"."""
    _show(call, _asker(call).search(query, *asked, user))


@click.command()
@click.argument("item")
@options.shared
def item(call: Call, item: str) -> None:
    """Tell an item's pros and cons, who it suits, and what has changed."""
    story = _asker(call).item(item)
    if call.as_json:
        show(story, as_json=True)
    else:
        show_story(story)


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


def _asker(call: Call) -> Asker:
    if call.is_backfill:
        raise WhyrecError("This answers as of the last `score`, and takes no --as-of.")
    from whyrec.jobs.serving.asker import Asker

    return Asker(call.settings, call.model)


def _show(call: Call, rows: pa.Table, if_empty: str = "") -> None:
    if call.as_json:
        show(rows.to_pylist(), as_json=True)
    else:
        show_list(rows.to_pylist())
    if if_empty and not len(rows):
        click.echo(if_empty, err=True)


COMMANDS = [recommend, similar, search, item, annotate, sql]
