"""Yelp: the Open Dataset and the academic datasets before it."""

from collections.abc import Iterable
from functools import lru_cache

from whyrec.jobs.ingest.formats.records import Record
from whyrec.jobs.ingest.sources.layout import Layout

_PLACE = {name: name for name in ("name", "city", "state", "categories")}
_PLACE["is_open"] = "is_open|open"
_PRICE_LEVEL = ("RestaurantsPriceRange2", "Price Range")

REVIEWS = Layout(
    "Yelp reviews",
    "reviews",
    marks=["business_id", "user_id", "stars"],
    fields={
        "review_id": "review_id",
        "user_id": "user_id",
        "item_id": "business_id",
        "rating": "stars",
        "text": "text",
        "reviewed_at": "date",
        **_PLACE,
    },
)

BUSINESSES = Layout(
    "Yelp businesses",
    "items",
    marks=["business_id", "name"],
    without="user_id|text",
    fields={"item_id": "business_id", **_PLACE},
)

_REVIEW_FIELDS = "review_id|stars|rating"

_TIPS = Layout("Yelp tips", "nothing", ["business_id", "compliment_count|likes"], _REVIEW_FIELDS)
_USERS = Layout("Yelp users", "nothing", ["user_id", "yelping_since|average_stars"], "business_id")
_PHOTOS = Layout("Yelp photos", "nothing", ["business_id", "photo_id"], _REVIEW_FIELDS)
_CHECK_INS = Layout(
    "Yelp check-ins",
    "nothing",
    marks=["business_id", "checkin_info|time|date"],
    only="business_id|checkin_info|time|date|type",
)
UNUSED = (_TIPS, _USERS, _PHOTOS, _CHECK_INS)
_TYPES = {"business": BUSINESSES, "user": _USERS, "tip": _TIPS, "checkin": _CHECK_INS}


def price_level(attributes: Iterable[tuple[str, str]]) -> float | None:
    levels = (value for key, value in attributes if key in _PRICE_LEVEL)
    return next((float(level) for level in levels if level in ("1", "2", "3", "4")), None)


def declared_layout(record: Record) -> str | None:
    """The layout that a record's `type` names, if not that of reviews: the 2012 dump mixes them."""
    if type(kind := record.get("type")) is not str or kind not in _TYPES:
        return None
    return _if_fitting(kind, tuple(name for name in record if record[name] not in (None, "")))


@lru_cache(maxsize=256)
def _if_fitting(kind: str, filled: tuple[str, ...]) -> str | None:
    """In another table, "business" may be the type of a trip."""
    return _TYPES[kind].name if _TYPES[kind].fits(filled) else None
