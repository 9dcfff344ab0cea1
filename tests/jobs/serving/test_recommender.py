"""The recommender by itself, on profiles that are written out here."""

from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import planted
from tests.support.opinions import catalogue, said
from whyrec import tables
from whyrec.errors import WhyrecError
from whyrec.jobs.serving.catalogue import Catalogue
from whyrec.jobs.serving.recommender import Recommender
from whyrec.jobs.serving.requests import HISTORY, OPINED, VISITOR, latest, resolve_items
from whyrec.models import ranker, zoo
from whyrec.models.base import Training
from whyrec.settings import Filters, Rules

EXAMPLES = planted.examples()
EXAMPLES = EXAMPLES.set_column(  # from 3.7 stars up, so that no item disappoints
    EXAMPLES.column_names.index("rating"), "rating", [EXAMPLES["rating"].to_numpy() / 3 + 10 / 3]
)
DATA, REVIEWS = planted.dataset(EXAMPLES), EXAMPLES.select(HISTORY.names).cast(HISTORY)
SIDES = {"staff": 1, "room": 1, "bed": 1, "pool": 1, "wifi": 1, "spa": -1, "desk": -1}
PROFILES = pa.Table.from_pylist(
    [
        {
            "item_id": f"i{n}",
            "name": "Inn 0" if n in (1, 3) else f"Hotel {n}",
            "destination": ["Oslo", "Kyoto"][n % 2],
            "is_open": n != 3,
            "reviews": 60 - n,
            "mean_rating": 4.0,
            "price": n % 4,
            "brand": ["Acme", "ACME", None][n % 3],
            "categories": ["Hotels", f"Kind {n % 5}"],
            "claims": [
                {"feature": feature, "polarity": side, "agreeing": 30 - at, "mentioning": 31}
                for at, (feature, side) in enumerate(SIDES.items())
            ],
        }
        for n in range(21)  # the last came after training
    ],
    pa.schema(tables.ITEM_PROFILES.schema.field(column.name) for column in tables.PROFILE),
)


def listed(**rules):
    return Catalogue(PROFILES.select, Rules(**rules))


@pytest.fixture(scope="module")
def recommenders():
    names = ["grounded", "ease", "bias", "pop"]
    models = {n: zoo.fit(n, zoo.model_type(n).config_type(), DATA, Training()) for n in names}
    return {name: Recommender(model, listed(exclude=["i5"])) for name, model in models.items()}


@pytest.fixture(params=["grounded", "ease", "bias", "pop"])
def recommender(request, recommenders):
    return recommenders[request.param]


def history(*users):
    return REVIEWS.filter(pa.compute.field("user_id").isin(pa.array(users, pa.string())))


def items(rows):
    return rows["item_id"].to_pylist()


def test_a_list_has_every_item_but_the_reviewed_the_closed_and_the_excluded(recommender):
    rows = recommender.recommend(["u1"], history("u1"), 100)

    assert set(items(rows)) == set(items(PROFILES)) - {"i3", "i5", *items(history("u1"))}
    assert rows["rank"].to_pylist() == list(range(1, len(rows) + 1))
    assert rows["score"].to_pylist() == sorted(rows["score"].to_pylist(), reverse=True)


def test_a_list_is_the_same_alone_or_in_any_block(recommender, monkeypatch):
    users = [f"u{n}" for n in range(30)] + ["stranger"]
    alone = [items(recommender.recommend([user], history(user), 3)) for user in users]
    monkeypatch.setattr(ranker, "BLOCK_CELLS", 100)
    assert items(recommender.recommend(users, history(*users), 3)) == sum(alone, [])  # noqa: RUF017


def test_a_destination_is_a_filter_and_may_leave_nothing(recommender):
    rows = recommender.recommend([VISITOR], history(), 100, {"Destination": "kyoto "})
    assert set(items(rows)) == {f"i{n}" for n in range(1, 21, 2)} - {"i3", "i5"}

    nothing = Recommender(recommender.model, listed(exclude=items(PROFILES)))
    assert len(nothing.recommend(["u1"], history("u1"), 5)) == 0


@given(
    st.sampled_from(["grounded", "ease", "bias", "pop"]),
    st.integers(0, 29),
    st.sets(st.sampled_from([f"Kind {n}" for n in range(5)])),
    st.integers(0, 3),
    st.integers(1, 12),
)
def test_a_filtered_list_is_the_whole_ranking_filtered(recommenders, model, user, kinds, price, k):
    ask = partial(recommenders[model].recommend, [f"u{user}"], history(f"u{user}"))
    passing = {
        row["item_id"]
        for row in PROFILES.to_pylist()
        if row["price"] <= price and (not kinds or row["categories"][1] in kinds)
    }
    filtered = ask(k, filters=Filters(category=sorted(kinds), max_price=price))
    assert items(filtered) == [item for item in items(ask(100)) if item in passing][:k]


def test_standing_rules_filter_and_cap_every_list(recommender):
    def lists(**rules):
        rows = Recommender(recommender.model, listed(**rules)).recommend(users, history(*users), 5)
        ids = [int(item[1:]) for item in items(rows)]
        assert rows["rank"].to_pylist() == [1, 2, 3, 4, 5] * len(users)
        return [ids[start : start + 5] for start in range(0, len(ids), 5)]

    users = ["u1", "u2", "stranger"]
    assert all(n % 4 <= 2 for each in lists(max_price=2) for n in each)
    assert all(len({n % 5 for n in each}) == 5 for each in lists(max_per_category=1))
    assert all(sum(n % 3 < 2 for n in each) <= 2 for each in lists(max_per_brand=2))


def test_an_item_without_evidence_says_what_is_known(recommender):
    known = {"categories": ["Inns", "Spas"], "destination": "Oslo"}
    new = catalogue({"a": known | {"reviews": 2}, "b": {"reviews": 0, "mean_rating": None}})
    rows = Recommender(recommender.model, new).recommend(["u1"], history("u1"), 5)
    assert rows["explanation"].to_pylist() == [
        "Listed under Inns and Spas in Oslo. Rated 4.0 of 5 in 2 reviews.",
        "It has no reviews yet.",
    ]


KITCHENS = catalogue(
    {
        "New": {
            "opinions": [
                *said("broth", "rich", times=9),
                *said("ramen", "good", times=6),
                *said("ramen broth", "good"),
                *said("service", "good", times=9),
                *said("pizza", "good", times=4),
                *said("pizza crust", "burnt", -1),
            ],
            "categories": ["Japanese"],
            "destination": "Kyoto",
        },
        "Stall": {"destination": "Kyoto"},
        "Oka": {"opinions": said("ramen", "good", times=5), "destination": "Oslo"},
        "Sushi Co.": {"categories": ["Japanese"], "destination": "Oslo"},
        "Diner": {"opinions": said("service", "good", times=300)},
    }
)


@pytest.mark.parametrize(
    ("item", "rating", "praised", "faulted", "link"),
    [
        ("Sushi Co.", 5, ["ramen"], [], "You liked the ramen at Sushi Co. "),
        ("Oka", 4, [], [], "You gave 4 stars to Oka, also praised for its ramen. "),
        ("Oka", 2, [], ["broth"], "You complained about the broth at Oka. "),
        ("Sushi Co.", 4.5, [], [], "You gave 4.5 stars to Sushi Co., also listed under Japanese. "),
        ("Stall", 5, [], [], "You gave 5 stars to Stall, also in Kyoto. "),
        ("Oka", 4, [], ["ramen"], ""),
        ("Oka", 2, ["ramen"], [], ""),
        ("Diner", 5, ["pizza"], [], ""),  # the warning below would take it back
    ],
)
def test_a_reason_names_only_a_true_link(recommenders, item, rating, praised, faulted, link):
    review = {
        "user_id": "u",
        "item_id": item,
        "rating": rating,
        "praised": praised,
        "faulted": faulted,
    }
    pairs = pa.table({"user_id": ["u"], "item_id": ["New"]})
    recommender = Recommender(recommenders["pop"].model, KITCHENS)

    (row,) = recommender.explain(pairs, pa.Table.from_pylist([review], OPINED), {}).to_pylist()

    assert row["explanation"].startswith(f"{link}Reviewers praise the ")
    assert row["linked_item_id"] == (item if link else None)
    assert sorted(row["features"]) == ["broth", "pizza crust", "ramen"]
    assert row["explanation"].endswith(
        'Watch out: 3 of 3 complain about the pizza crust ("burnt"), most recently in June 2024. '
        "Rated 4.0 of 5 in 34 reviews."
    )


def test_an_item_that_came_after_training_is_ranked_last(recommenders):
    for user in (f"u{n}" for n in range(20)):
        assert items(recommenders["grounded"].recommend([user], history(user), 100))[-1] == "i20"


def test_reasons_follow_the_context(recommenders):
    def reason(companion):
        rows = recommenders["grounded"].recommend([""], history(), 1, {"companion": companion})
        return rows["explanation"][0].as_py()

    assert reason("business").startswith(
        "Good for a business trip: reviewers praise the wifi (26 of the 31 who mention it)"
    )
    assert "complain about the desk" in reason("business")
    assert "complain about the spa" in reason("couples")


def test_a_question_about_one_item_gets_a_rating_even_if_it_is_closed_or_new(recommenders):
    pairs = pa.table({"user_id": ["u1", None], "item_id": ["i3", "hotel 20"]})
    closed, new = recommenders["grounded"].explain(pairs, history("u1"), {}).to_pylist()

    assert "Reviewers praise" in closed["explanation"]
    assert (new["item_id"], new["linked_item_id"]) == ("i20", None)
    assert 4 < new["predicted"] < 4.8


def test_liked_items_go_by_id_or_by_name():
    assert resolve_items(["i7", "hotel 9"], PROFILES) == ["i7", "i9"]
    with pytest.raises(WhyrecError, match=r"Give an id: i1 \(Kyoto\), i3"):
        resolve_items(["Inn 0"], PROFILES)
    with pytest.raises(WhyrecError, match="Did you mean Hotel 12"):
        resolve_items(["Hotl 12"], PROFILES)


def test_only_the_latest_review_of_an_item_counts():
    rows = [
        {
            "user_id": "u",
            "item_id": item,
            "rating": stars,
            "reviewed_at": year and datetime(year, 1, 1, tzinfo=UTC),
        }
        for item, stars, year in [("a", 5, 2001), ("b", 2, None), ("a", 1, 2002), ("a", 3, None)]
    ]
    kept = latest(pa.Table.from_pylist(rows, HISTORY))
    assert sorted(zip(items(kept), kept["rating"].to_pylist(), strict=True)) == [("a", 1), ("b", 2)]


@given(
    st.lists(
        st.lists(st.sampled_from([-torch.inf, 0, 1, 2, 3.5]), min_size=6, max_size=6), min_size=1
    ),
    st.integers(1, 8),
)
def test_the_top_k_is_that_of_a_stable_sort(scores, k):
    expected = [
        (row, place)
        for row, line in enumerate(scores)
        for place in sorted(range(6), key=lambda at: -line[at])[:k]
        if line[place] > -torch.inf
    ]
    found = ranker.best(torch.tensor(scores).float(), k)
    assert list(zip(*(each.tolist() for each in found), strict=True)) == expected
