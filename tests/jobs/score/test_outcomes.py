"""`outcomes`, from stored lists and later reviews, with no Spark."""

import math
from datetime import UTC, date, datetime

import pytest

from tests.support.warehouses import put
from whyrec import tables
from whyrec.jobs.score.outcomes import newest_review, record_outcome
from whyrec.settings import load
from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse

SERVED, TONIGHT = date(2024, 1, 10), date(2024, 1, 20)


def review(user, item, day, rating=5.0):
    ids = {"review_id": f"{user}{item}{day}", "user_id": user, "item_id": item}
    return ids | {"rating": rating, "reviewed_at": datetime(2024, 1, day, tzinfo=UTC)}


@pytest.fixture
def settings(tmp_path):
    """Ann and Bob were served y and then z, though z is the trending one."""
    settings = load("test", home=tmp_path)
    warehouse = Warehouse.of(settings)
    known = [("ann", "x"), ("bob", "x"), ("cat", "y"), ("cat", "z"), (None, "z")]
    put(warehouse, tables.REVIEWS, *(review(*pair, day=5) for pair in known))
    lists = [(user, rank, item) for user in ("ann", "bob") for rank, item in enumerate("yz", 1)]
    rows = ({"model": "ease", "user_id": u, "rank": r, "item_id": i} for u, r, i in lists)
    put(warehouse, tables.RECOMMENDATIONS, *rows)
    newest = newest_review(warehouse, SERVED, warehouse.version(tables.REVIEWS))
    basis = {"version": 3, "as_of": str(SERVED), "newest_review": newest, "k": 2, "exclude": []}
    State(warehouse).record(tables.RECOMMENDATIONS, basis, "ease")
    return settings


def outcomes(settings, *arrivals):
    warehouse = Warehouse.of(settings)
    put(
        warehouse, tables.REVIEWS, *(each | {"ingested_at": datetime.now(UTC)} for each in arrivals)
    )
    for _ in range(2):
        record_outcome(settings, "ease", TONIGHT)
    return warehouse.read(tables.OUTCOMES).to_pylist()


def test_lists_are_judged_on_what_their_users_liked_next(settings):
    (row,) = outcomes(
        settings,
        review("ann", "y", 7),  # written before the cutoff, but it arrived late
        review("bob", "y", 12, rating=2.0),
        review("bob", "new", 12),
        review("stranger", "y", 13),
        review("bob", "z", 25),  # after tonight's cutoff
    )
    assert (row["model_version"], row["as_of"], row["users"]) == (3, SERVED, 2)
    assert (row["reviews_after"].day, row["reviews_until"].day) == (5, 13)
    assert (row["ndcg"], row["recall"], row["baseline_recall"]) == (0.5, 0.5, 0.5)
    assert row["baseline_ndcg"] == pytest.approx(0.5 / math.log2(3))


def test_old_reviews_that_arrive_late_are_no_outcome(settings):
    assert outcomes(settings, review("ann", "y", 2)) == []


def test_a_second_review_of_an_item_is_no_outcome(settings):
    assert outcomes(settings, review("ann", "x", 12)) == []


def test_the_baseline_knows_no_more_than_the_lists_did(settings):
    late = (review(user, "new", 5) for user in ("dan", "eve", "fay"))
    (row,) = outcomes(settings, *late, review("ann", "new", 12))
    assert (row["users"], row["ndcg"], row["baseline_ndcg"]) == (1, 0, 0)
