"""Questions about items, and filters, on opinions that are written out here."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.opinions import catalogue, said, vector
from whyrec.errors import WhyrecError
from whyrec.jobs.serving.questions import Questions
from whyrec.jobs.text.meanings import meanings
from whyrec.settings import NO_FILTERS, Filters

FOR_KIDS = "A {opinion} {phrase} for the kids."
ITEMS = {
    "Calm": {"opinions": said("rooms", "very quiet", times=5) + said("internet", "fast")},
    "Still": {"opinions": said("rooms", "quiet", times=2) + said("wifi", "slow", -1)},
    "Mixed": {"opinions": said("hotel", "quiet") + said("street", "noisy", -1, 6)},
    "Loud": {"opinions": said("rooms", "not quiet", -1, 5)},
    "Family": {"opinions": said("place", "great", sentence=FOR_KIDS)},
    "Grill": {"opinions": said("beef", "good") + said("fish", "good") + said("chips", "good")},
    "Dry": {"opinions": said("meat", "dry", -1)},
    "Chippy": {"opinions": said("fish & chips", "good") + said("crust", "gluten free")},
    "Torn": {
        "opinions": said("pool", "quiet", times=5)
        + said("bar", "loud", -1, 2)
        + said("lift", "noisy", -1, 2)
    },
    "Mild": {"opinions": said("curry", "not spicy")},
    "Hot": {"opinions": said("curry", "spicy") + said("wait", "no")},
}
QUESTIONS = Questions(catalogue(ITEMS))


def found(rows):
    return rows["item_id"].to_pylist()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("quiet", ["Calm", "Still"]),
        ("Somewhere QUIET, with good Wi-Fi", ["Calm"]),
        ("not noisy", ["Calm", "Still"]),
        ("good for children", ["Family"]),
        ("spicy curries", ["Hot"]),
        ("not too spicy", ["Mild"]),
        ("without meat", []),
        ("without gluten", ["Chippy"]),
        ("gluten-free", ["Chippy"]),
        ("fish and chips", ["Chippy"]),
        ("chips and fish", ["Chippy", "Grill"]),
        ("no wait", ["Hot"]),
        ("quiet and spicy", []),
        ("snorkelling'; DROP TABLE", []),
    ],
)
def test_a_search_goes_by_meaning_and_by_polarity(query, expected):
    assert found(QUESTIONS.search(query, 5, {}, NO_FILTERS)) == expected


def test_a_hit_says_what_meets_each_need():
    (hit,) = QUESTIONS.search("quiet, with wifi", 5, {}, NO_FILTERS).to_pylist()
    assert hit["explanation"].startswith('Praised for "quiet" (5 reviews) and for "internet" (3 ')
    assert QUESTIONS.index.unmet("quiet, with a sauna", QUESTIONS.catalogue.is_offered) == [
        "a sauna"
    ]


def test_a_specialist_comes_before_a_place_that_also_does_the_dish():
    def about(phrase):
        return [*(127 * meanings([phrase])[0]).astype(int).tolist(), *[11] * 128]

    items = {
        "pub": {"opinions": said("sushi", "good", times=6), "vector": about("beer")},
        "bar": {"opinions": said("sushi", "good", times=4), "vector": about("sashimi")},
    }
    assert found(Questions(catalogue(items)).search("sushi", 5, {}, NO_FILTERS)) == ["bar", "pub"]


def test_a_users_taste_orders_the_hits_and_adds_none():
    items = {
        name: {"opinions": said("rooms", "quiet", times=n)} for name, n in [("a", 5), ("b", 4)]
    }
    questions = Questions(catalogue(items | {"c": {}}))
    assert found(questions.search("quiet", 5, {}, NO_FILTERS)) == ["a", "b"]
    assert found(questions.search("quiet", 5, {}, NO_FILTERS, np.array([0, 1, 9]))) == ["b", "a"]


@pytest.mark.parametrize("query", ["", "a very good one", "pool, " * 9, "x" * 501])
def test_a_search_needs_a_need(query):
    with pytest.raises(WhyrecError, match=r"needs|characters"):
        QUESTIONS.search(query, 5, {}, NO_FILTERS)


def test_items_without_text_meet_no_need():
    assert found(Questions(catalogue({"a": {}})).search("quiet", 5, {}, NO_FILTERS)) == []


def audience(family, business):
    counts = {"family": family, "business": business}
    return [
        {"category": "companion", "context": c, "reviews": n, "mean_rating": 4.5}
        for c, n in counts.items()
    ]


RAMEN = {"categories": ["Food", "Ramen"], "destination": "Oslo", "vector": vector(9, 1)}
BAKERY = {"categories": ["Food"], "vector": vector(1, 9), "audiences": audience(10, 30)}
PLACES = {
    "Oka": RAMEN
    | {
        "opinions": said("broth", "rich", times=9) + said("wait", "long", -1),
        "audiences": audience(30, 5),
    },
    "Oka - Docks": RAMEN,
    "Men": RAMEN | {"opinions": said("broth", "good", times=6), "vector": vector(9, 2), "price": 3},
    "Shut": RAMEN | {"is_open": False},
    **{
        f"Bakery {n}": BAKERY | {"opinions": said("bread", "good", times=30), "price": 1}
        for n in range(5)
    },
}


def test_similar_items_leave_out_the_items_own_chain_and_say_in_what_way():
    questions = Questions(catalogue(PLACES))
    first, second = questions.similar("oka", 2, {}, NO_FILTERS).to_pylist()

    assert (first["item_id"], first["features"], second["item_id"]) == (
        "Men",
        ["broth"],
        "Bakery 0",
    )
    assert first["explanation"].startswith(
        "Both are listed under Ramen. Both are praised for the broth (here, 6 of"
    )
    assert found(questions.similar("Oka", 1, {}, Filters(max_price=2))) == ["Bakery 0"]
    assert found(questions.similar("Oka", 9, {"destination": "oslo"}, NO_FILTERS)) == ["Men"]


def test_an_items_story_sets_it_beside_its_rivals():
    questions = Questions(catalogue(PLACES))
    story = questions.item("Oka")

    assert [
        point["explanation"] for part in ("pros", "cons", "suits") for point in story[part]
    ] == [
        "9 of 9 praise the rich broth. Rivals praised for the broth: 1 of 6.",
        '3 of 3 complain about the wait ("long"), most recently in June 2024. '
        "Rivals faulted for the wait: 0 of 6.",
        "Good for families: 86% of its reviews, against 34% of all reviews, with 4.5 stars.",
    ]
    assert questions.item("Bakery 0")["suits"] == []


LISTED = catalogue(
    {
        "a": {"categories": ["Pizza"], "price": 1, "latitude": 59.91, "longitude": 10.75}
        | {"attributes": [("WiFi", "Free"), ("Patio", "true")]},
        "b": {"categories": ["pizza", "Bars"], "price": 3, "latitude": 60.39, "longitude": 5.32}
        | {"attributes": [("WiFi", "paid"), ("Patio", "False")], "mean_rating": 4.5},
        "c": {"attributes": [("WiFi", "no")], "mean_rating": None, "reviews": 0},
    }
)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"category": "PIZZA"}, "ab"),
        ({"category": ["bars", "Pizza"], "max_price": 2}, "a"),
        ({"min_rating": 4.5}, "b"),
        ({"has": "wifi"}, "ab"),
        ({"has": ["WiFi=free"]}, "a"),
        ({"has": ["WiFi", "Patio"]}, "a"),
        ({"near": (59.91, 10.75), "within": 300}, "a"),  # Bergen is 305 km from Oslo
        ({"near": (59.91, 10.75), "within": 310}, "ab"),
    ],
)
def test_filters(filters, expected):
    assert (
        "".join(found(LISTED.items.filter(LISTED.passing(Filters.parse(filters), {})))) == expected
    )


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"category": "piza"}, "Did you mean"),
        ({"has": "wify"}, "Did you mean WiFi"),
        ({"has": "WiFi=fre"}, "Did you mean free"),
        ({"near": (1, 2)}, "together"),
        ({"near": (91, 2), "within": 1}, "less than or equal to 90"),
        ({"max_prize": 1}, "Did you mean max_price"),
    ],
)
def test_a_mistaken_filter_names_the_cause(filters, message):
    with pytest.raises(WhyrecError, match=message):
        LISTED.passing(Filters.parse(filters), {})


def test_a_filter_on_a_fact_that_no_item_has_says_so():
    with pytest.raises(WhyrecError, match="No item has a price"):
        QUESTIONS.catalogue.passing(Filters(max_price=2), {})


MANY = catalogue({f"{n:03}": {} for n in range(300)})


@given(st.randoms(), st.integers(1, 300))
def test_the_top_is_that_of_a_stable_sort(rng, k):
    scores = np.random.default_rng(rng.getrandbits(32)).choice([-np.inf, 0, 1, 2.5], 300)
    expected = sorted(np.flatnonzero(scores > -np.inf), key=lambda place: -scores[place])
    assert MANY.top(scores, k) == expected[:k]
