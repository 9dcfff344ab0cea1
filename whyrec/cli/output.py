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


def show_list(rows: Sequence[Row]) -> None:
    """Each item with its reasons, and one quote for each."""
    for row in rows:
        name = plain(row["item_name"] or row["item_id"])
        stars = f" (predicted {row['predicted']:.1f} stars)" if row.get("predicted") else ""
        click.secho(f"{row['rank']:2}. {name}{stars}", bold=True)
        _show_point(row)


def show_story(story: Row) -> None:
    click.secho(plain(story["item_name"] or story["item_id"]), bold=True)
    rated = (
        story["reviews"] and f"rated {story['mean_rating']:.1f} of 5 in {story['reviews']} reviews"
    )
    facts = (
        *(story["categories"] or ()),
        story["destination"],
        rated,
        "" if story["is_open"] else "closed",
    )
    click.echo(plain(", ".join(filter(None, facts))))
    rivals = "; ".join(each["item_name"] or each["item_id"] for each in story["rivals"])
    sections = {name: story[name] for name in ("pros", "cons", "suits", "changes")}
    for name, points in (sections | {"rivals": [{"explanation": rivals}] * bool(rivals)}).items():
        if points:
            click.secho(f"\n{name.capitalize()}", bold=True)
        for point in points:
            _show_point(point)


def _show_point(point: Row) -> None:
    click.echo(f"    {plain(point['explanation'])}")
    quotes: dict[str, Row] = {}
    for quote in point.get("evidence", ()):
        if all(quote["sentence"] != shown["sentence"] for shown in quotes.values()):
            quotes.setdefault(quote["feature"], quote)
    for quote in quotes.values():
        day = f" ({quote['reviewed_on']:%b %Y})" if quote["reviewed_on"] else ""
        click.secho(f"      “{plain(quote['sentence'])}”{day}", dim=True)


def _lines(value: object) -> str:
    return "\n".join(map(plain, value)) if isinstance(value, list) else plain(value)


def plain(value: object) -> str:
    """One line of text. Reviews may hold escape codes, which a terminal would obey."""
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return CONTROL.sub(" ", text)
