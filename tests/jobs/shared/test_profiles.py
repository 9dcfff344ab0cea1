import pytest

from whyrec.jobs.serving.wording import Claim, explain, occasion
from whyrec.jobs.shared.profiles import item_profiles, with_evidence
from whyrec.jobs.shared.proper_names import name_features

# For each feature, the polarities of its mentions in each of the item's reviews.
OPINIONS = {
    "wifi": [[1], [1], [1], [1], [-1], [0]],
    "parking": [[-1], [-1], [-1], [1]],
    "repeated": [[1, 1, 1], [1, 1]],
    "disputed": [[1], [1], [1], [-1], [-1]],
    "lukewarm": [[1], [1], [1], [0], [0]],
    "mixed": [[1, -1], [1, -1], [1, -1]],
    "hotel": [[1], [1], [1]],
    "Lenox": [[1], [1], [1]],
}


def test_a_claim_needs_three_reviews_and_two_thirds_of_them(spark):
    reviews = [(f"r{n}", "i", 4.0 + n % 2, {"destination": "Oslo"}) for n in range(6)]
    mentions = [
        (f"r{n}", feature, feature.lower(), polarity, f"{feature} {n} {polarity}", "so")
        for feature, by_review in OPINIONS.items()
        for n, polarities in enumerate(by_review)
        for polarity in polarities
    ] + [(f"after the cutoff {n}", "wifi", "wifi", -1, "", "") for n in range(9)]

    reviews = spark.createDataFrame(
        [*reviews, ("s", "j", 3.0, {})], ["review_id", "item_id", "rating", "context"]
    )
    items = spark.createDataFrame(
        [
            ("i", "The Lenox, with Parking", "Oslo", None),
            ("j", "Shut", None, False),
            ("k", "New", "Rome", None),
        ],
        ["item_id", "name", "city", "is_open"],
    )
    columns = ["review_id", "phrase", "feature", "polarity", "sentence", "opinion"]
    mentions = spark.createDataFrame(mentions, columns)

    unreviewed = spark.createDataFrame([("k",)], ["item_id"])

    profiles = with_evidence(item_profiles(reviews, items, mentions, unreviewed), reviews, mentions)

    rich, bare, new = profiles.orderBy("item_id").collect()
    assert (new.reviews, new.mean_rating, new.destination, new.is_open) == (0, None, "Rome", True)
    assert (rich.reviews, rich.mean_rating, rich.destination, rich.is_open) == (
        6,
        4.5,
        "Oslo",
        True,
    )
    assert [claim[:4] for claim in rich.claims] == [("wifi", 1, 4, 6), ("parking", -1, 3, 4)]
    assert [tuple(quote) for quote in rich.evidence if quote.polarity < 0] == [
        (f"r{n}", "parking", -1, f"parking {n} -1") for n in range(3)
    ]
    assert len(rich.evidence) == 6
    assert (bare.claims, bare.evidence, bare.destination, bare.is_open) == ([], [], None, False)


def test_names_of_people_are_no_features_but_sights_and_dishes_are(spark):
    said = [
        ("Huong", "great", "Our host {} was great."),
        ("Van Duc", "very helpful", "We found {} very helpful."),
        ("mr binh", "great", "And {} was great."),
        ("Space Needle", "close", "The {} is close."),
        ("Soundproofing", "great", "{} was great."),
        ("TV", "big", "The {} was big."),
        ("staff", "helpful", "The {} was helpful."),
    ]
    rows = [("r", each, each.lower(), opinion, text.format(each)) for each, opinion, text in said]

    names = name_features(
        spark.createDataFrame([("r", "i")], ["review_id", "item_id"]),
        spark.createDataFrame([("i", "Inn", "Hue")], ["item_id", "name", "city"]),
        spark.createDataFrame(rows, ["review_id", "phrase", "feature", "opinion", "sentence"]),
    )

    assert {row.feature for row in names.collect()} == {"huong", "van duc", "mr binh"}


WIFI, DESK, STAFF = (Claim(f, 1, n, n + 2) for f, n in [("wifi", 41), ("desk", 8), ("staff", 9)])
PARKING = Claim("parking", -1, 12, 17)


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        (
            [WIFI, DESK, STAFF, PARKING],
            "Good for a business trip: 41 of 43 reviews praise the wifi, 8 of 10 the desk. "
            "9 of 11 reviews praise the staff. "
            "Watch out: 12 of 17 reviews complain about the parking.",
        ),
        ([STAFF], "9 of 11 reviews praise the staff."),
        ([], "Rated 4.3 of 5 in 50 reviews."),
    ],
)
def test_an_explanation_names_a_context_only_for_its_own_features(claims, expected):
    occasions = dict.fromkeys(["wifi", "desk"], occasion("companion", "business"))
    assert explain(claims, occasions, 50, 4.26) == expected
