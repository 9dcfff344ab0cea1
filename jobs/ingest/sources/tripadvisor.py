"""TripAdvisor: the LARA dumps, Li's offerings, HotelRec, and what scrapers export."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial

from whyrec.jobs.ingest.formats.blocks import Blocks
from whyrec.jobs.ingest.parsing.places import leading_city, us_state, without_region
from whyrec.jobs.ingest.sources.layout import Field, Layout, Source

BLOCKS = Blocks(
    field=re.compile(r"<([A-Z][\w ./()-]{2,60}|img [^>]*)>"),
    mark=re.compile(r"^<(Overall Rating|Hotel Name|Author|Review ID)>", re.MULTILINE),
    closing=("Overall", "Rating"),
    prose=frozenset(["Title", "Content"]),
    headings=frozenset(
        ["Hotel Name", "Hotel Address", "Overall Rating", "Avg. Price", "URL", "Image URL"]
    ),
)

_NAME_AND_PLACE = re.compile(r"-g\d+-d\d+-(?:Reviews-|r\d+-|or\d+-)*([^-/]+)-([^-/.]+)\.html")
# The first LARA dump runs title and text together. Two cases can be told apart: a title and a
# script call in place of the text, and a title, seven spaces and the caption of a photo.
_TITLE_END = re.compile(r"showReview\(| {7}")


def _captured(pattern: str) -> Callable[[str], str | None]:
    search = re.compile(pattern).search
    return lru_cache(maxsize=1024)(lambda text: match[1] if (match := search(text)) else None)


def _hotel(url: str) -> str | None:
    match = _NAME_AND_PLACE.search(url)
    return match and re.sub(r"_s(?=_|$)", "'s", match[1]).replace("_", " ")


def _place(url: str) -> str:
    match = _NAME_AND_PLACE.search(url)
    return match[2].replace("_", " ") if match else ""


@lru_cache(maxsize=1024)
def _known_city(url: str) -> str | None:
    return leading_city(_place(url))


@lru_cache(maxsize=1024)
def _city(url: str) -> str:
    return _known_city(url) or without_region(_place(url))


@lru_cache(maxsize=1024)
def _state(url: str) -> str | None:
    return us_state(_place(url))


def _unquoted(title: str) -> str:
    return title[1:-1] if title.startswith("“") and title.endswith("”") else title


def _leading_title(content: str) -> str | None:
    end = _TITLE_END.search(content, 0, 200)
    return end and content[: end.start()]


def _after_title(content: str) -> str:
    return content.removeprefix(_leading_title(content) or "")


_id_in_url = _captured(r"-g\d+-d(\d+)")
_profile = partial(re.compile(r"^.*/(?:Profile|members)/|\?fid=.*").sub, "")
_locality = _captured(r'"v:locality">([^<]+)<')
_region = _captured(r'"v:region">([^<]+)<')
_before_comma = _captured(r"^([^,]+)")
_DAT: dict[str, Source] = {
    "user_id": "Author",
    "item_id": (Field("URL", _id_in_url), Field("file name", _captured(r"hotel_(\d+)"))),
    "rating": ("Overall", Field("Rating", _captured(r"^(\S+)"))),  # its aspects' follow
    "reviewed_at": "Date",
    "name": ("Hotel Name", Field("URL", _hotel)),
    "city": (Field("Hotel Address", _locality), Field("URL", _city)),
    "state": (Field("Hotel Address", _region), Field("URL", _state)),
    "price": "Avg. Price",
}
_PAGE = "hotel_url|restaurant_url|url|hotel_link|link"
ID_IN_LINK = Field(_PAGE, _id_in_url)
_reviews = partial(
    Layout,
    holds="reviews",
    calendar=["month"],
    anonymous=["A TripAdvisor Member", "A Tripadvisor Member", "lass="],
)

LAYOUTS = (
    _reviews(
        "TripAdvisor 2012 .dat",
        marks=["file name", "Overall|Rating", "Content", "Review ID|Title"],
        fields=_DAT
        | {"review_id": "Review ID", "title": Field("Title", _unquoted), "text": "Content"},
    ),
    _reviews(
        "TripAdvisor 2009 .dat",
        marks=["file name", "Overall|Rating", "Content", "Author"],
        fields=_DAT
        | {"title": Field("Content", _leading_title), "text": Field("Content", _after_title)},
    ),
    _reviews(
        "TripAdvisor hotel JSON",
        marks=["HotelInfo", "Ratings"],
        fields={
            "review_id": "ReviewID",
            "user_id": "Author",
            "item_id": ("HotelInfo.HotelID", Field("HotelInfo.HotelURL", _id_in_url)),
            "rating": "Ratings.Overall",
            "title": Field("Title", _unquoted),
            "text": "Content",
            "reviewed_at": "Date",
            "name": ("HotelInfo.Name", Field("HotelInfo.HotelURL", _hotel)),
            "city": (Field("HotelInfo.Address", _locality), Field("HotelInfo.HotelURL", _city)),
            "state": (Field("HotelInfo.Address", _region), Field("HotelInfo.HotelURL", _state)),
            "price": "HotelInfo.Price",
        },
    ),
    _reviews(
        "TripAdvisor offering reviews",
        marks=["offering_id", "ratings.overall"],
        fields={
            "review_id": "id",
            "user_id": "author.id",
            "item_id": "offering_id",
            "rating": "ratings.overall",
            "title": Field("title", _unquoted),
            "text": "text",
            "reviewed_at": Field("date", _captured(r"^(.*)")),  # "NEW" may follow on a line
            "stayed_at": "date_stayed",
        },
    ),
    Layout(
        "TripAdvisor offerings",
        "items",
        marks=["region_id", "id", "name"],
        fields={
            "item_id": "id",
            "name": "name",
            "city": ("address.locality", Field("url", _city)),
            "state": ("address.region", Field("url", _state)),
            "categories": "type",
        },
    ),
    _reviews(
        "TripAdvisor scraper JSON",
        marks=["locationId|placeInfo", "publishedDate", "rating"],
        fields={
            "review_id": "id|review_id",
            "user_id": ("user.userId", "user.username"),
            "item_id": ("locationId", "placeInfo.id"),
            "rating": "rating",
            "title": "title",
            "text": "text",
            "reviewed_at": "publishedDate",
            "stayed_at": "travelDate",
            "name": "placeInfo.name",
            "city": (
                "placeInfo.addressObj.city",
                Field("placeInfo.locationString", _before_comma),
            ),
            "state": ("placeInfo.addressObj.state", Field("placeInfo.locationString", us_state)),
            "country": "placeInfo.addressObj.country",
            "price": "placeInfo.priceLevel|placeInfo.priceRange|placeInfo.price",
            "latitude": "placeInfo.latitude",
            "longitude": "placeInfo.longitude",
            "brand": "placeInfo.brand",
            "attributes": "placeInfo.amenities",
        },
    ),
)


def pages(usual: Mapping[str, str]) -> Layout:
    """A table with `usual` column names, but for hotels and users: links to their pages."""
    return _reviews(
        "TripAdvisor pages",
        marks=[_PAGE, usual["rating"], usual["text"]],
        fields={
            **usual,
            "item_id": ID_IN_LINK,
            "user_id": Field(usual["user_id"], _profile),
            "name": (usual["name"], Field(_PAGE, _hotel)),
            "city": (usual["city"], Field(_PAGE, _known_city), "province", Field(_PAGE, _city)),
            "state": (Field(_PAGE, _state), "state"),
        },
        has_rewrites=True,
    )
