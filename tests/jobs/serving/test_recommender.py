"""The recommender by itself, on profiles that are written out here."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import planted
from whyrec import tables
from whyrec.errors import WhyrecError
from whyrec.jobs.serving.recommender import VISITOR, Recommender
from whyrec.jobs.serving.requests import HISTORY, latest, resolve_items
from whyrec.jobs.serving.wording import FOR_ANYONE
from whyrec.models import ranker, zoo
from whyrec.models.base import Training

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
            "claims": [
                {"feature": feature, "polarity": side, "agreeing": 30 - at, "mentioning": 31}
                for at, (feature, side) in enumerate(SIDES.items())
            ],
        }
        for n in range(21)  # the last came after training
    ],
    pa.schema(tables.ITEM_PROFILES.schema.field(column.name) for column in tables.PROFILE),
)


@pytest.fixture(scope="module")
def recommenders():
    names = ["grounded", "ease", "bias", "pop"]
    models = {n: zoo.fit(n, zoo.model_type(n).config_type(), DATA, Training()) for n in names}
    return {name: Recommender(model, PROFILES, ["i5"]) for name, model in models.items()}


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

    nothing = Recommender(recommender.model, PROFILES, items(PROFILES))
    assert len(nothing.recommend(["u1"], history("u1"), 5)) == 0


def test_only_a_stranger_is_told_that_the_list_is_for_anyone(recommender):
    one = history("u1")[:1]
    own, strangers = (recommender.recommend([u], h, 5) for u, h in [("u1", one), ("x", one[:0])])

    assert all(text.endswith(FOR_ANYONE) for text in strangers["explanation"].to_pylist())
    assert FOR_ANYONE not in str(own.to_pylist())


def test_an_item_without_reviews_says_so(recommender):
    new = PROFILES[-1:].to_pylist()[0] | {"reviews": 0, "mean_rating": None, "claims": []}
    listed = Recommender(recommender.model, pa.Table.from_pylist([new], PROFILES.schema))
    (row,) = listed.recommend(["u1"], history("u1"), 5).to_pylist()
    assert row["explanation"] == "It is listed, but nobody has reviewed it yet."


def test_likes_that_the_model_never_saw_do_not_pass_for_a_taste(recommenders):
    rows = recommenders["grounded"].recommend([VISITOR], history(), 1, liked=["i20"])
    assert rows["explanation"][0].as_py().endswith(FOR_ANYONE)


def test_an_item_that_came_after_training_is_ranked_last(recommenders):
    for user in (f"u{n}" for n in range(20)):
        assert items(recommenders["grounded"].recommend([user], history(user), 100))[-1] == "i20"


def test_reasons_follow_the_context(recommenders):
    def reason(companion):
        rows = recommenders["grounded"].recommend([""], history(), 1, {"companion": companion})
        return rows["explanation"][0].as_py()

    assert reason("business").startswith(
        "Good for a business trip: 26 of 31 reviews praise the wifi"
    )
    assert "complain about the desk" in reason("business")
    assert "complain about the spa" in reason("couples")


def test_a_question_about_an_unknown_item_gets_a_rating_and_no_claim(recommenders):
    pairs = pa.table({"user_id": ["u1", None], "item_id": ["i3", "new"]})
    closed, new = recommenders["grounded"].explain(pairs, {}).to_pylist()

    assert "reviews praise" in closed["explanation"]
    assert (new["explanation"], new["item_name"]) == (None, None)
    assert 4 < new["predicted"] < 4.8


def test_liked_items_go_by_id_or_by_name():
    assert resolve_items(["i7", "hotel 9"], PROFILES) == ["i7", "i9"]
    with pytest.raises(WhyrecError, match="Give an id: i1, i3"):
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
