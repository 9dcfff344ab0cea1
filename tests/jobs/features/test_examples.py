from collections import Counter
from datetime import UTC, date, datetime
from random import Random

import pytest

from whyrec.jobs.features.examples import split
from whyrec.jobs.runtime.spark_job import spark_schema
from whyrec.jobs.shared.inputs import current_reviews
from whyrec.settings import FeatureSettings
from whyrec.tables import ITEMS, REVIEWS

AS_OF = date(2024, 3, 1)


def review(review_id, user="u", item="i", at="2024-01-01", text=None, **context):
    written = at and datetime.fromisoformat(at).replace(tzinfo=UTC)
    ids = {"review_id": review_id, "user_id": user, "item_id": item}
    return {**ids, "rating": 4.0, "text": text, "reviewed_at": written, "context": context}


@pytest.fixture
def current(spark):
    def make(reviews, items=()):
        frames = (
            spark.createDataFrame(r, spark_schema(t))
            for r, t in [(reviews, REVIEWS), (items, ITEMS)]
        )
        return current_reviews(*frames, AS_OF)

    return make


@pytest.fixture
def splits(current):
    def make(reviews, **settings):
        examples = split(current(reviews), FeatureSettings(**settings))
        return {row.review_id: row.split for row in examples.collect()}

    return make


def sparse(count, seed=0):
    random = Random(seed)
    pairs = {(random.randrange(count // 2), random.randrange(count // 4)) for _ in range(count)}
    return [review(f"{user}-{item}", f"u{user}", f"i{item}") for user, item in sorted(pairs)]


def test_which_reviews_count_at_a_cutoff(current):
    reviews = [
        review("superseded", at="2024-01-01"),
        review("latest", at="2024-02-29 23:59:59"),
        review("at midnight", at="2024-03-01"),
        review("undated alone", "v", at=None, companion="solo"),
        review("undated with family", "v", at=None, companion="family"),
        review("anonymous 1", None),
        review("anonymous 2", None),
    ]
    counted = {row.review_id for row in current(reviews).collect()}
    assert counted == {each["review_id"] for each in reviews} - {"superseded", "at midnight"}


def test_the_destination_comes_from_the_item_unless_the_review_has_one(current):
    reviews = [
        review("a", month="May"),
        review("b", "v", destination="Bergen"),
        review("c", item="j"),
    ]
    rows = current(reviews, [{"item_id": "i", "city": "Oslo"}]).collect()
    assert {row.review_id: row.context for row in rows} == {
        "a": {"month": "May", "destination": "Oslo"},
        "b": {"destination": "Bergen"},
        "c": {},
    }


def test_the_split_is_80_10_10_and_new_reviews_move_no_old_one(splits):
    reviews = sparse(4000)
    tonight, last_night = splits(reviews), splits(reviews[::2])

    assert last_night.items() <= tonight.items()
    shares = {name: count / len(reviews) for name, count in Counter(tonight.values()).items()}
    assert shares == pytest.approx({"train": 0.8, "validation": 0.1, "test": 0.1}, abs=0.015)
    assert splits(reviews, seed=1) != tonight


def test_a_text_that_its_author_also_has_in_train_is_not_held_out(splits):
    texts = {"repeats": "Great strings.", "blank": " ", "varies": None}
    reviews = [
        review(f"{user} {n}", user, f"i{n}", text=text or f"Review {n}")
        for user, text in texts.items()
        for n in range(40)
    ]
    held_out = {key.split()[0] for key, part in splits(reviews).items() if part != "train"}
    assert held_out == {"blank", "varies"}


def test_the_paper_preset_puts_every_user_and_item_in_train(splits):
    reviews = sparse(400)
    parts = splits(reviews, cover_train=True)
    for side in ("user_id", "item_id"):
        trained = {each[side] for each in reviews if parts[each["review_id"]] == "train"}
        assert trained == {each[side] for each in reviews}
    assert {"validation", "test"} <= set(parts.values())


def test_a_split_by_time_holds_out_the_latest_fifth_and_never_cuts_a_moment(splits):
    def on(days):
        return [review(f"{n:02}", f"u{n}", at=f"2024-01-{d:02}") for n, d in enumerate(days)]

    def parts(reviews):
        return [part for _, part in sorted(splits(reviews).items())]

    undated = review("undated", at=None)
    held_out = ["validation"] * 2 + ["test"] * 2
    assert parts([*on(range(1, 21)), undated]) == ["train"] * 16 + held_out + ["train"]
    assert parts(on([1] * 9 + [2])) == ["train"] * 9 + ["test"]
    assert parts(on([1] * 7 + [2] * 12 + [3])) == ["train"] * 7 + ["validation"] * 12 + ["test"]


def test_reviews_that_dates_cannot_split_are_split_at_random(splits):
    one_day = sparse(200)
    mostly_undated = [
        review(
            r["review_id"],
            r["user_id"],
            r["item_id"],
            f"2024-01-{1 + n % 28:02}" * (n % 3 == 0) or None,
        )
        for n, r in enumerate(one_day)
    ]
    assert splits(one_day) == splits(mostly_undated) == splits(one_day, split="hash")


def test_the_k_core_is_taken_to_its_fixed_point(splits):
    core = [review(user + item, user, item) for user in "ab" for item in "xy"]
    tail = [review(user + item, user, item) for user, item in ["cy", "cz", "dz"]]
    assert set(splits(core + tail, k_core=2)) == {"ax", "ay", "bx", "by"}
