"""Yelp: the Open Dataset and the academic datasets before it."""

from whyrec.jobs.sources.layout import Layout

_PLACE = {"name": "name", "city": "city", "categories": "categories", "is_open": "is_open|open"}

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

UNUSED = (
    Layout("Yelp tips", "nothing", ["business_id", "compliment_count|likes"], _REVIEW_FIELDS),
    Layout("Yelp users", "nothing", ["user_id", "yelping_since|average_stars"], "business_id"),
    Layout("Yelp photos", "nothing", ["business_id", "photo_id"], _REVIEW_FIELDS),
    Layout(
        "Yelp check-ins",
        "nothing",
        marks=["business_id", "checkin_info|time|date"],
        only="business_id|checkin_info|time|date|type",
    ),
)
