"""Amazon: McAuley's dumps of 2013, 2014, 2018 and 2023, and Amazon's own TSV."""

import re

from whyrec.jobs.ingest.formats.blocks import Blocks
from whyrec.jobs.ingest.sources.layout import Field, Layout

BLOCKS = Blocks(
    field=re.compile(r"((?:product|review)/\w+): ?"),
    mark=re.compile(r"^product/productId:", re.MULTILINE),
    closing=("review/text",),
    prose=frozenset(["review/summary", "review/text"]),
)
_BYLINE = re.compile(r"by\n\s*(.+)|Visit (?:the|Amazon's) (.+) (?:Store|Page)")


def _unescaped(text: str) -> str:
    return text.replace('\\\\"', '"')


def _unless_script(title: str) -> str | None:
    """Some 2018 items have the page's script where the title should be."""
    return None if "getTime()" in title else title


def _without_byline(brand: str) -> str:
    match = _BYLINE.fullmatch(brand)
    return match[1] or match[2] if match else brand


def _if_object(details: str) -> str | None:
    """As text, they are JSON or else the page's markup."""
    return details if details.startswith("{") else None


REVIEWS = (
    Layout(
        "Amazon 2013 reviews",
        "reviews",
        marks=["product/productId"],
        fields={
            "user_id": "review/userId",
            "item_id": "product/productId",
            "rating": "review/score",
            "title": "review/summary",
            "text": "review/text",
            "reviewed_at": "review/time",
            "name": "product/title",
            "price": "product/price",
        },
        anonymous=["unknown"],
    ),
    Layout(
        "Amazon 2013 reviews, as a table",
        "reviews",
        marks=["ProductId", "UserId", "ProfileName", "Score", "Time"],
        fields={
            "user_id": "UserId",
            "item_id": "ProductId",
            "rating": "Score",
            "title": "Summary",
            "text": "Text",
            "reviewed_at": "Time",
        },
    ),
    Layout(
        "Amazon 2014/2018 reviews",
        "reviews",
        marks=["reviewerID", "asin", "overall"],
        fields={
            "user_id": "reviewerID",
            "item_id": "asin",
            "rating": "overall",
            "title": "summary",
            "text": "reviewText",
            "reviewed_at": ("unixReviewTime", "reviewTime"),
        },
        has_rewrites=True,
    ),
    Layout(
        "Amazon 2023 reviews",
        "reviews",
        marks=["parent_asin", "user_id", "rating"],
        fields={
            "user_id": "user_id",
            "item_id": "parent_asin",
            "rating": "rating",
            "title": "title",
            "text": "text",
            "reviewed_at": "timestamp|sort_timestamp",
        },
    ),
    Layout(
        "Amazon TSV reviews",
        "reviews",
        marks=["customer_id", "product_id", "product_parent", "star_rating"],
        fields={
            "review_id": "review_id",
            "user_id": "customer_id",
            "item_id": "product_id",
            "rating": "star_rating",
            "title": Field("review_headline", _unescaped),
            "text": Field("review_body", _unescaped),
            "reviewed_at": "review_date",
            "name": Field("product_title", _unescaped),
            "categories": Field("product_category", lambda category: [category]),
        },
        quoted=False,
    ),
)

ITEMS = Layout(
    "Amazon items",
    "items",
    marks=["parent_asin|asin", "title|categories|category"],
    without="reviewerID|user_id|reviewText|text|overall",
    fields={
        "item_id": "parent_asin|asin",
        "name": Field("title", _unless_script),
        "categories": "categories|category",
        "brand": (Field("brand", _without_byline), Field("store", _without_byline)),
        "attributes": Field("details", _if_object),
    },
)
