"""Every layout in the order of trial, with the usual column names of any other table."""

import re
from collections.abc import Collection
from dataclasses import replace

from whyrec.jobs.sources import amazon, tripadvisor, yelp
from whyrec.jobs.sources.layout import Layout
from whyrec.settings import IngestSettings
from whyrec.tables import ITEMS

# A bare "id" is no review id: it is often the row number, which two files would share.
USUAL = {
    "review_id": "review_id",
    "user_id": "user_id|reviewer_id|customer_id|author_id|member_id|guest_id|uid|user.id|author.id"
    "|username|user|reviewer|author|customer|reviewer_url|profile_url|user_url",
    "item_id": "item_id|product_id|business_id|hotel_id|restaurant_id|listing_id|movie_id|book_id"
    "|place_id|location_id|parent_asin|asin|sku|iid|item|product|hotel|restaurant|movie"
    "|item_name|product_name|hotel_name|restaurant_name|business_name",
    "rating": "rating|review_rating|stars|star|star_rating|overall|overall_rating"
    "|review_score|score",
    "title": "review_title|review_headline|title|headline|summary",
    "text": "review_text|review_body|text|review|body|content|comment|comments",
    "reviewed_at": "reviewed_at|review_date|date|timestamp|created_at|published_date|published_at"
    "|date_posted|datetime|review_time",
    "stayed_at": "stayed_at|date_stayed|date_of_stay|stay_date|visit_date|travel_date",
    "name": "item_name|product_name|product_title|hotel_name|restaurant_name|business_name",
    "city": "city|destination",
    "categories": "categories|category",
    "is_open": "is_open",
}
_COMPANION = "companion|trip_type|traveler_type|traveller_type|travel_type"
_ANONYMOUS = ("Anonymous", "anonymous", "A TripAdvisor Member", "Amazon Customer")


def layouts(settings: IngestSettings) -> list[Layout]:
    """Publishers' layouts come before the general ones, and reviews before items."""
    named = dict(settings.columns)
    contexts = {re.sub(r"\W+", "_", name.strip().lower()): name for name in settings.contexts}
    if "companion" in named:
        contexts["companion"] = named.pop("companion")
    names = USUAL | {column: f"{name}|{USUAL[column]}" for column, name in named.items()}
    required = [*contexts.values(), *(named[c] for c in named if c not in ITEMS.schema.names)]
    general = (_reviews_table(names), tripadvisor.pages(names))
    known = [
        *amazon.REVIEWS,
        *tripadvisor.LAYOUTS,
        yelp.REVIEWS,
        *(replace(layout, is_general=True, required=required) for layout in general),
        *yelp.UNUSED,
        yelp.BUSINESSES,
        amazon.ITEMS,
        _items_table(names),
    ]
    return [_completed(layout, named, contexts) for layout in known]


def layout_of(names: Collection[str], known: Collection[Layout]) -> Layout | None:
    return next((layout for layout in known if layout.fits(names)), None)


def _reviews_table(names: dict[str, str]) -> Layout:
    # Without a user or a text, a rating is more likely an item's average than a review.
    marks = [names["item_id"], names["rating"], f"{names['user_id']}|{names['text']}"]
    return Layout("reviews table", "reviews", marks, fields=names, anonymous=_ANONYMOUS)


def _items_table(names: dict[str, str]) -> Layout:
    fields = {column: names[column] for column in ("item_id", "city", "categories", "is_open")}
    fields["name"] = f"{names['name']}|name|title"
    marks = [fields["item_id"], "|".join(fields[name] for name in ("name", "city", "categories"))]
    of_reviews = "|".join(names[column] for column in ("user_id", "text", "review_id"))
    return Layout("items table", "items", marks, of_reviews, fields)


def _completed(layout: Layout, named: dict[str, str], contexts: dict[str, str]) -> Layout:
    """The settings' names win over a layout's own; usual names serve where a column is renamed."""
    fields = dict(layout.fields)
    for column in ("title", "text", "reviewed_at", "stayed_at"):
        if isinstance(own := fields.get(column, column), str):
            fields[column] = f"{own}|{USUAL[column]}"
    contexts = {"companion": _COMPANION} | contexts
    return replace(layout, fields=fields, preferred=named, contexts=contexts)
