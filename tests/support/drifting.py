"""Dated reviews in which the future differs from the past, as examples split by time."""

from datetime import UTC, datetime, timedelta
from random import Random

import pyarrow as pa

from tests.support import planted
from whyrec import tables

ITEMS, CITIES, DAYS = 120, 4, 1000


def city(item):
    return f"city{item % CITIES}"


def opening(item):
    return 9 * item - 100


def examples(users=500, seed=0):
    """Each user keeps to one city, and goes to what has opened there lately."""
    random, rows = Random(seed), {}
    for user in range(users):
        for day in random.sample(range(DAYS), random.choice([1, 2, 8])):
            there = [n for n in range(user % CITIES, ITEMS, CITIES) if opening(n) <= day]
            (item,) = random.choices(there, [0.5 ** ((day - opening(n)) / 120) for n in there])
            rows[user, item] = {
                "review_id": f"r{user}-{item}",
                "user_id": f"u{user}",
                "item_id": f"i{item}",
                "rating": random.choice([4.0, 5.0]),
                "reviewed_at": datetime(2020, 1, 1, tzinfo=UTC) + timedelta(day),
                "context": {"destination": city(item)},
                **dict.fromkeys(["features", "praised", "faulted"], ()),
                **planted.text(user, item // CITIES),
                "split": "test" if day >= 0.9 * DAYS else "train",
            }
    return pa.Table.from_pylist([*rows.values()], tables.EXAMPLES.schema)
