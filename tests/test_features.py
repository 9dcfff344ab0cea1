"""The features stage as a whole."""

from datetime import UTC, date, datetime

import pytest
from warehouses import column, put

from whyrec import tables
from whyrec.jobs.extract import extract
from whyrec.jobs.features import features

pytestmark = pytest.mark.slow


def review(name, user, day, text="The pool was lovely."):
    written = datetime(2024, 1, day, tzinfo=UTC)
    return {"review_id": name, "user_id": user, "reviewed_at": written, "text": text}


def test_a_split_by_time_learns_nothing_from_later_anonymous_reviews(make_store):
    store = make_store("features.split='time'")
    signed = [review(f"r{day}", f"u{day}", day) for day in range(1, 11)]
    anonymous = [review("early", None, 2), review("late", None, 9, "The sauna was lovely.")]
    put(store.warehouse, tables.REVIEWS, *signed, *anonymous)
    extract(store)

    features(store, date(2024, 2, 1))

    held_out = column(store.warehouse, tables.EXAMPLES, "review_id", split=["validation", "test"])
    assert held_out == ["r10", "r9"]
    assert column(store.warehouse, tables.ANONYMOUS_REVIEWS, "review_id") == ["early"]
    assert column(store.warehouse, tables.VOCABULARY, "token", token=["pool", "sauna"]) == ["pool"]
