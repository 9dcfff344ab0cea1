"""The names that tables usually give their columns, the surest first."""

from whyrec.jobs.ingest.formats.records import Record
from whyrec.jobs.ingest.sources.layout import plain

OWN_RATING = (
    "review_rating|review_score|review_stars|reviewer_rating|reviewer_score|reviews_rating"
    "|user_rating|user_score|guest_rating|guest_score|customer_rating|rating_review"
    "|stars_given|rating_given|score_given"
)
"""Names that set a review's rating apart from its item's."""

# A bare "id" is no review id: it is often the row number, which two files would share.
IN_0_2 = {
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
# Generated ids depend on which columns are read, so names that 0.2.0 did not know stay apart.
SINCE_0_2 = {
    "user_id": "reviewer_name|author_name|customer_name|guest_name|review_author|reviews_username",
    "rating": f"{OWN_RATING}|rating_value|rating_score",
    "text": "review_content|review_comment|review_description|review_full|reviews_text"
    "|comment_text|review_message",
    "reviewed_at": "published_at_date|date_published|posted_at|posted_on|reviews_date",
}
USUAL = IN_0_2 | {column: f"{IN_0_2[column]}|{more}" for column, more in SINCE_0_2.items()}
# Beside reviews, `country` is more often the reviewer's than the item's.
USUAL |= {"state": "state|state_code|province", "country": "hotel_country|item_country"}

BARE_FACTS = {
    "price": "price|price_level|price_range|price_per_night",
    "latitude": "latitude|lat|coordinates.latitude",
    "longitude": "longitude|lon|lng|long|coordinates.longitude",
    "state": USUAL["state"],
    "brand": "brand|brand_name|manufacturer|chain",
    "attributes": "attributes|amenities",
}
"""Names that do not say whose fact it is."""
_OWNERS = ("item", "product", "hotel", "restaurant", "business", "place", "listing")
ITEMS_OWN = {
    fact: "|".join(f"{owner}_{name}" for name in names.split("|") for owner in _OWNERS)
    for fact, names in BARE_FACTS.items()
}

_OF_THE_ITEM = {
    plain(name)
    for column in ("rating", "title", "text", "reviewed_at")
    for name in USUAL[column].split("|")
}
# In a review that an item lists, these vague names have one meaning.
MEANINGS = {"name": "reviewer_name", "description": "review_content", "when": "posted_at"}


def explained(listed: Record) -> Record:
    """A listed review, with each vague field also under a usual name."""
    vague = (name for name in listed if plain(name) in MEANINGS)
    return {MEANINGS[plain(name)]: listed[name] for name in vague} | listed


def inherited(holder: Record) -> Record:
    """What listed reviews take from their item: not its average, name, blurb or date of crawl."""
    return {name: value for name, value in holder.items() if plain(name) not in _OF_THE_ITEM}
