"""Every layout in the order of trial, with the usual column names of any other table."""

import re
from collections.abc import Collection
from dataclasses import replace

from whyrec.jobs.ingest.sources import amazon, tripadvisor, yelp
from whyrec.jobs.ingest.sources.layout import Layout, Source
from whyrec.settings import IngestSettings
from whyrec.tables import ITEMS

# A bare "id" is no review id: it is often the row number, which two files would share.
USUAL = {
    "review_id": "review_id",
    "user_id": "user_id|reviewer_id|customer_id|author_id|member_id|guest_id|uid|user.id|author.id"
    "|username|user|reviewer|customer|reviewer_url|profile_url|user_url|author",
    "item_id": "item_id|product_id|business_id|hotel_id|restaurant_id|listing_id|movie_id|book_id"
    "|place_id|location_id|parent_asin|asin|sku|iid",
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
_ITEM_NAMES = (
    "item|product|hotel|restaurant|movie"
    "|item_name|product_name|hotel_name|restaurant_name|business_name"
)
_RATED_ITEMS = Layout("rated items", "items", [USUAL["rating"]], "review_count|is_open|open")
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


def may_be_reviews(names: Collection[str]) -> bool:
    """Whether items with these columns could be reviews whose user and text have unusual names."""
    return _RATED_ITEMS.fits(names)


def _reviews_table(names: dict[str, str], key: str, item_id: Source) -> Layout:
    # Without a user or a text, a rating is more likely an item's average than a review.
    marks = [key, names["rating"], f"{names['user_id']}|{names['text']}"]
    marks.append(f"{_sure_signs(names)}|{names['reviewed_at']}")
    fields = {**names, "item_id": item_id}
    return Layout("reviews table", "reviews", marks, fields=fields, anonymous=_ANONYMOUS)


def _items_table(names: dict[str, str], key: str, item_id: Source) -> Layout:
    fields = {column: names[column] for column in ("city", "categories", "is_open")}
    fields["name"] = f"{names['name']}|name|title"
    marks = [key, "|".join(fields[name] for name in ("name", "city", "categories"))]
    of_reviews = f"{_sure_signs(names)}|{names['review_id']}"
    return Layout("items table", "items", marks, of_reviews, {**fields, "item_id": item_id})


def _sure_signs(names: dict[str, str]) -> str:
    """The columns that only reviews have. An author may be a book's, unless the settings say."""
    user = names["user_id"].replace("|author.id", "").removesuffix("|author")
    return f"{user}|{names['text']}"


def _completed(layout: Layout, named: dict[str, str], contexts: dict[str, str]) -> Layout:
    """The settings' names win over a layout's own; usual names serve where a column is renamed."""
    fields = dict(layout.fields)
    for column in ("title", "text", "reviewed_at", "stayed_at"):
        if isinstance(own := fields.get(column, column), str):
            fields[column] = f"{own}|{USUAL[column]}"
    contexts = {"companion": _COMPANION} | contexts
    return replace(layout, fields=fields, preferred=named, contexts=contexts)
