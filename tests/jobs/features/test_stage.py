"""The features stage as a whole."""

from datetime import UTC, date, datetime

import pytest

from tests.support.warehouses import column, put
from whyrec import tables
from whyrec.jobs.extract.stage import extract
from whyrec.jobs.features.stage import features

pytestmark = pytest.mark.slow


def review(name, user, day, text="The pool was lovely."):
    written = datetime(2024, 1, day, tzinfo=UTC)
    return {"review_id": name, "user_id": user, "reviewed_at": written, "text": text}


def test_a_split_by_time_learns_nothing_from_later_anonymous_reviews(make_job):
    job = make_job("features.split='time'")
    signed = [review(f"r{day}", f"u{day}", day) for day in range(1, 11)]
    anonymous = [review("early", None, 2), review("late", None, 9, "The sauna was lovely.")]
    put(job.warehouse, tables.REVIEWS, *signed, *anonymous)
    extract(job)

    features(job, date(2024, 2, 1))

    held_out = column(job.warehouse, tables.EXAMPLES, "review_id", split=["validation", "test"])
    assert held_out == ["r10", "r9"]
    assert column(job.warehouse, tables.ANONYMOUS_REVIEWS, "review_id") == ["early"]
    assert column(job.warehouse, tables.VOCABULARY, "token", token=["pool", "sauna"]) == ["pool"]
