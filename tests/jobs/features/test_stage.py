"""The features stage as a whole."""

from datetime import UTC, date, datetime

import pytest

from tests.support.warehouses import column, put
from whyrec import tables
from whyrec.jobs.extract.stage import extract
from whyrec.jobs.features.stage import features
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.models.baselines.lexrank import LexRank

pytestmark = pytest.mark.slow


def review(name, user, day, text="The pool was lovely."):
    written = datetime(2024, 1, day, tzinfo=UTC)
    return {"review_id": name, "user_id": user, "reviewed_at": written, "text": text}


def test_a_split_by_time_learns_nothing_from_later_anonymous_reviews(make_job):
    job = make_job()
    signed = [review(f"r{day}", f"u{day}", day) for day in range(1, 11)]
    anonymous = [review("early", None, 2), review("late", None, 9, "The sauna was lovely.")]
    put(job.warehouse, tables.REVIEWS, *signed, *anonymous)
    extract(job)

    rows = TrainingData(job.settings, features(job, date(2024, 2, 1)), [LexRank])

    held_out = column(job.warehouse, tables.EXAMPLES, "review_id", split=["validation", "test"])
    assert held_out == ["r10", "r9"]
    fits = [rows.dataset(last) for last in ("train", "validation", "test")]
    sizes = [(len(each.train), len(each.validation), len(each.anonymous)) for each in fits]
    assert sizes == [(8, 1, 1), (9, 0, 2), (10, 0, 2)]
    assert ["late" in str(each.catalog.sentences.names) for each in fits] == [False, True, True]
    assert column(job.warehouse, tables.VOCABULARY, "token", token=["pool", "sauna"]) == ["pool"]
