"""Results on standard output: as JSON, or for a person to read."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import click
from tabulate import tabulate

Row = Mapping[str, Any]
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def show(result: Row | Sequence[Row], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(result, default=str))
    elif isinstance(result, Mapping):
        pairs = [(key, _lines(value)) for key, value in result.items()]
        click.echo(tabulate(pairs, tablefmt="plain", disable_numparse=True))
    elif result:
        cells = [{key: plain(value) for key, value in row.items()} for row in result]
        click.echo(tabulate(cells, "keys", disable_numparse=True))


def show_recommendations(rows: Sequence[Row]) -> None:
    """Each item with its reasons, and one quote for each."""
    for row in rows:
        name = plain(row["item_name"] or row["item_id"])
        stars = f" ({row['predicted']:.1f})" if row["predicted"] else ""
        click.secho(f"{row['rank']:2}. {name}{stars}", bold=True)
        click.echo(f"    {plain(row['explanation'])}")
        quotes: dict[str, str] = {}
        for quote in row["evidence"]:
            quotes.setdefault(quote["feature"], quote["sentence"])
        for sentence in dict.fromkeys(quotes.values()):
            click.secho(f"      “{plain(sentence)}”", dim=True)


def _lines(value: object) -> str:
    return "\n".join(map(plain, value)) if isinstance(value, list) else plain(value)


def plain(value: object) -> str:
    """One line of text. Reviews may hold escape codes, which a terminal would obey."""
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return CONTROL.sub(" ", text)
