"""Every layout in the order of trial, with the usual column names of any other table."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from whyrec.jobs.ingest.sources import amazon, tripadvisor, yelp
from whyrec.jobs.ingest.sources.layout import Layout, Source, has
from whyrec.jobs.ingest.sources.names import USUAL
from whyrec.settings import IngestSettings
from whyrec.tables import ITEMS

_ITEM_NAMES = (
    "item|product|hotel|restaurant|movie"
    "|item_name|product_name|hotel_name|restaurant_name|business_name"
)
_OF_ITEMS = (*ITEMS.schema.names, "country")
_COMPANION = "companion|trip_type|traveler_type|traveller_type|travel_type"
_ANONYMOUS = ("Anonymous", "anonymous", "A TripAdvisor Member", "Amazon Customer")


def layouts(settings: IngestSettings) -> list[Layout]:
    """Publishers' layouts come before the general ones, and reviews before items."""
    named = dict(settings.columns)
    contexts = {re.sub(r"\W+", "_", name.strip().lower()): name for name in settings.contexts}
    if "companion" in named:
        contexts["companion"] = named.pop("companion")
    names = _names(settings)
    required = [*contexts.values(), *(named[c] for c in named if c not in _OF_ITEMS)]
    # Two hotels may share a name, so it stands for an item only where no id does.
    keys: dict[str, Source] = {
        names["item_id"]: names["item_id"],
        _ITEM_NAMES: (tripadvisor.ID_IN_LINK, _ITEM_NAMES),
    }
    general = (*(_reviews_table(names, *key) for key in keys.items()), tripadvisor.pages(names))
    known = [
        *amazon.REVIEWS,
        *tripadvisor.LAYOUTS,
        yelp.REVIEWS,
        *(replace(layout, is_general=True, required=required) for layout in general),
        *yelp.UNUSED,
        yelp.BUSINESSES,
        amazon.ITEMS,
        *(_items_table(names, *key) for key in keys.items()),
    ]
    return [_completed(layout, named, contexts) for layout in known]


def layout_of(names: Collection[str], known: Collection[Layout]) -> Layout | None:
    return next((layout for layout in known if layout.fits(names)), None)


@cache
def states_facts(listed: str) -> bool:
    """Whether a row of `files` lists a layout of items, or one of reviews with their prices."""
    known = {layout.name: layout for layout in layouts(IngestSettings())}
    longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    found = map(known.__getitem__, re.findall(longest_first, listed))
    return any(layout.holds == "items" or "price" in layout.fields for layout in found)


def missing(columns: Collection[str], settings: IngestSettings) -> list[str]:
    """The keys of `ingest.columns` that a table with these columns lacks, to hold reviews."""
    names = _names(settings)
    needs = {
        "item_id": f"{names['item_id']}|{_ITEM_NAMES}",
        "rating": names["rating"],
        "user_id": _sure_signs(names),
    }
    return [key for key, mark in needs.items() if not has(columns, mark)]


def _names(settings: IngestSettings) -> dict[str, str]:
    named = settings.columns
    return {key: f"{named[key]}|{usual}" if key in named else usual for key, usual in USUAL.items()}


def _reviews_table(names: dict[str, str], key: str, item_id: Source) -> Layout:
    # Without a user or a text, a rating is more likely an item's average than a review.
    marks = [key, names["rating"], f"{names['user_id']}|{names['text']}"]
    marks.append(f"{_sure_signs(names)}|{names['reviewed_at']}")
    fields = {**names, "item_id": item_id}
    return Layout("reviews table", "reviews", marks, fields=fields, anonymous=_ANONYMOUS)


def _items_table(names: dict[str, str], key: str, item_id: Source) -> Layout:
    fields = {column: names[column] for column in ("city", "state", "categories", "is_open")}
    fields["country"] = f"{names['country']}|country|country_code"
    fields["name"] = f"{names['name']}|name|title"
    marks = [key, "|".join(fields[name] for name in ("name", "city", "categories"))]
    of_reviews = f"{_sure_signs(names)}|{names['review_id']}"
    return Layout("items table", "items", marks, of_reviews, {**fields, "item_id": item_id})


def _sure_signs(names: dict[str, str]) -> str:
    """The columns that only reviews have. An author may be a book's, unless the settings say."""
    user = re.sub(r"\|author(\.id|_name)?(?=\||$)", "", names["user_id"])
    return f"{user}|{names['text']}"


def _completed(layout: Layout, named: dict[str, str], contexts: dict[str, str]) -> Layout:
    """The settings' names win over a layout's own; usual names serve where a column is renamed."""
    fields = dict(layout.fields)
    for column in ("title", "text", "reviewed_at", "stayed_at"):
        if isinstance(own := fields.get(column, column), str):
            fields[column] = f"{own}|{USUAL[column]}"
    contexts = {"companion": _COMPANION} | contexts
    return replace(layout, fields=fields, preferred=named, contexts=contexts)
