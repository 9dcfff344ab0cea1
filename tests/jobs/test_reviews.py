from datetime import UTC, date, datetime, timedelta
from random import Random

from tests.support.warehouses import put
from whyrec.jobs.reviews import counted_at
from whyrec.jobs.shared.inputs import current_reviews
from whyrec.tables import ITEMS, REVIEWS


def test_spark_and_delta_rs_count_the_same_reviews(job):
    random, as_of, midnight = Random(0), date(2024, 3, 1), datetime(2024, 3, 1, tzinfo=UTC)
    moments = [None, None, midnight, *(midnight - timedelta(seconds=n) for n in (1, 7200, -7200))]
    contexts = [[], [("a", "1")], [("a", "1"), ("b", "2")], [("b", "2"), ("a", "1")]]
    rows = [
        {
            "review_id": str(number),
            "user_id": random.choice([None, *"abcdefgh"]),
            "item_id": random.choice("uvwxyz"),
            "reviewed_at": random.choice(moments),
            "context": random.choice(contexts),
        }
        for number in range(400)
    ]
    put(job.warehouse, REVIEWS, *rows)

    by_spark = current_reviews(job.read(REVIEWS), job.read(ITEMS), as_of).collect()
    by_delta = job.warehouse.read(REVIEWS, ["review_id"], view=counted_at(as_of))

    assert sorted(row.review_id for row in by_spark) == sorted(by_delta[0].to_pylist())
    assert 100 < len(by_spark) < 250
