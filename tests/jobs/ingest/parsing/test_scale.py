"""A file's scale is judged on all of its ratings."""

import pytest

from tests.support.dumps import lines, parse_content, yelp
from whyrec.jobs.ingest.parsing import reader


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_RECORDS", 10)

    def read(ratings, **settings):
        content = lines(*(yelp(at, stars=rating) for at, rating in enumerate(ratings)))
        return parse_content(tmp_path, content, **settings)

    return read


@pytest.mark.parametrize(
    ("ratings", "scale"),
    [
        ([1] * 14 + [0] * 6, [0, 1]),
        ([1] * 20, [0, 1]),
        ([1, 1, -1], [-1, 1]),
        ([1, 2, 3, 4, 5] * 6 + [7, 10], [1, 10]),
        ([50, 20], [10, 50]),
        ([0, 1, 2, 3, 4] * 4, [0, 4]),
        ([1, 2, 3] * 20, [1, 3]),
    ],
)
def test_another_scale_is_refused_until_it_is_stated(read, ratings, scale):
    assert f"ingest.rating_scale, as in {scale}" in read(ratings).refusal
    stated = read(ratings, rating_scale=scale)
    assert (stated.refusal, stated.rejects) == ("", [])
    assert max(review["rating"] for review in stated.reviews) == 5


@pytest.mark.parametrize(
    "ratings",
    [[4, 5, 50], [0] * 5 + [3, 4, 5] * 5, [4, 5] * 50 + [9, 99], [1, 1], [1, 2, 3] * 5],
    ids=["a slip", "unrated", "a few strays", "two bad stays", "one bad hotel"],
)
def test_stars_with_strays_pass(read, ratings):
    found = read(ratings)
    assert not found.refusal
    assert [review["rating"] for review in found.reviews] == [r for r in ratings if 1 <= r <= 5]


def test_the_setting_may_say_that_they_are_stars(read):
    assert not read([1] * 20, rating_scale=[1, 5]).refusal
