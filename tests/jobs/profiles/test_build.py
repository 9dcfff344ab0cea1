from datetime import UTC, date, datetime

from whyrec.jobs.profiles.build import item_profiles
from whyrec.jobs.profiles.phrases import phrase_counts
from whyrec.jobs.profiles.proper_names import name_features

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


def profiles_of(spark, opinions, groups=()):
    day, context = datetime(2024, 3, 1, tzinfo=UTC), {"destination": "Oslo", "companion": "solo"}
    reviews = [(f"r{n}", "i", 4.0 - n // 4, day, context) for n in range(6)]
    mentions = [
        (f"r{n}", at, feature, feature.lower(), side, f"The {feature} is {word}, {n}.", word)
        for at, (feature, by_review) in enumerate(opinions.items())
        for n, sides in enumerate(by_review)
        for side in sides
        for word in [["okay", "fast", "tight"][side]]
    ] + [(f"after the cutoff {n}", 0, "wifi", "wifi", -1, "", "so") for n in range(9)]
    items = [
        ("i", "The Lenox, with Parking", "Oslo", None, ["Inns"]),
        ("j", "Shut", None, False, None),
        ("k", "New", "Rome", None, ["Inns"]),
    ]
    frames = (
        ([*reviews, ("s", "j", 3.0, None, {})], "review_id item_id rating reviewed_at context"),
        (items, "item_id name city is_open categories"),
        ([("r0", ["the", "wifi"])], "review_id tokens"),
        (mentions, "review_id position phrase feature polarity sentence opinion"),
        ([("k",)], "item_id"),
    )
    inputs = (spark.createDataFrame(rows, columns.split()) for rows, columns in frames)
    return item_profiles(*inputs, groups).orderBy("item_id").collect()


def test_a_claim_needs_three_reviews_and_two_thirds_of_them(spark):
    rich, bare, new = profiles_of(spark, OPINIONS)

    assert (new.reviews, new.mean_rating, new.destination, new.is_open) == (0, None, "Rome", True)
    assert (rich.reviews, rich.destination, rich.is_open) == (6, "Oslo", True)
    assert [claim[:4] for claim in rich.claims] == [("wifi", 1, 4, 6), ("parking", -1, 3, 4)]
    assert [tuple(quote) for quote in rich.evidence if quote.polarity < 0] == [
        (f"r{n}", "parking", -1, f"The parking is tight, {n}.", date(2024, 3, 1)) for n in range(3)
    ]
    assert len(rich.evidence) == 6
    assert [tuple(each)[:3] for each in rich.audiences] == [("companion", "solo", 6)]
    assert ("fast wifi", 4, 0) in rich.terms
    assert (bare.claims, bare.evidence, bare.destination, bare.is_open) == ([], [], None, False)
    assert any(new.vector)
    assert not any(bare.vector)


def test_given_groups_count_together_and_stay_apart(spark):
    opinions = {"gym": [[1], [1], [], [1]], "spa": [[], [1], [1]], "wifi": [[1], [1]]}
    opinions["internet"] = [[], [], [1]]  # by default it is one with the wifi

    rich, *_ = profiles_of(spark, opinions, [["Spas", "gym"], ["wifi"]])

    assert [(*claim[:4], claim.counted) for claim in rich.claims] == [
        ("gym", 1, 4, 4, ["gym", "spa"])
    ]


def test_names_of_people_are_no_features_but_sights_and_dishes_are(spark):
    said = [
        ("Huong", "great", "Our host {} was great."),
        ("Van Duc", "very helpful", "We found {} very helpful."),
        ("mr binh", "great", "And {} was great."),
        ("Space Needle", "close", "The {} is close."),
        ("Soundproofing", "great", "{} was great."),
        ("hue inn", "great", "We found {} great."),
        ("TV", "big", "The {} was big."),
        ("staff", "helpful", "The {} was helpful."),
    ]
    rows = [("r", each, each.lower(), opinion, text.format(each)) for each, opinion, text in said]

    said = spark.createDataFrame(rows, ["review_id", "phrase", "feature", "opinion", "sentence"])
    phrases = phrase_counts(
        spark.createDataFrame([("r", "i", date(2024, 1, 1))], ["review_id", "item_id", "day"]),
        spark.createDataFrame([("i", "Inn", "Hue")], ["item_id", "name", "city"]),
        said.selectExpr("*", "1 AS polarity"),
    )
    names = name_features(phrases)

    assert {row.feature for row in names.collect()} == {"huong", "van duc", "mr binh", "hue inn"}
