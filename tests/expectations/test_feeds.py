from collections import Counter

import pytest

from tests.support.dumps import parse_content
from whyrec.expectations.feeds import OFF_SCALE, History, drift
from whyrec.jobs.ingest.formats.records import Reason


def profile(stars=(5, 5, 10, 30, 50), **changes):
    counts = {f"{star} stars": count for star, count in enumerate(stars, 1)}
    size = sum(stars)
    usual = {"reviews": size, "items": 30, "text": size, "user_id": size, "title": size // 2}
    return Counter(counts | usual | changes)


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (profile(text=0), "text turned null"),
        (profile(user_id=3), "user_id turned null"),
        (profile((5, 10, 30, 50, 0)), "no review has 5 stars"),
        (profile((0, 5, 5, 10, 30), **{Reason.OFF_SCALE: 40}), "40 ratings are out of range"),
        (profile((50, 30, 10, 5, 5)), "mean rating is 1.9"),
    ],
)
def test_a_broken_feed_is_named(new, cause):
    assert cause in drift(new, profile())


@pytest.mark.parametrize(
    "new",
    [
        profile((10, 10, 15, 30, 35), text=70, title=0, **{OFF_SCALE: 5}),
        profile((60, 30, 10, 0, 0), items=1),
        profile((5, 5, 0, 0, 0), text=0),
    ],
    ids=["an ordinary night", "one bad hotel", "too few to tell"],
)
def test_ordinary_change_passes(new):
    assert drift(new, profile()) is None


def test_a_first_file_has_nothing_to_depart_from():
    assert drift(profile(text=0), Counter()) is None


WITH_TEXT = ("user,item,rating,text", "u,i,4,Fine")
RATINGS = ("user,item,rating", "u,i,4")


@pytest.mark.parametrize(
    ("earlier", "new", "is_broken"),
    [
        ([WITH_TEXT], ("userId,movieId,rating", "u,i,4"), False),
        ([*[WITH_TEXT] * 10, RATINGS], RATINGS, False),
        ([WITH_TEXT], ("User,Item,Rating,Text", "u,i,4,"), True),
        ([WITH_TEXT], RATINGS, True),
        ([WITH_TEXT], ("user,item,rating,feedback", "u,i,4,Fine"), True),
    ],
    ids=["unrelated", "a feed of ratings", "turned null", "vanished", "renamed"],
)
def test_a_table_is_compared_with_its_own_feed(tmp_path, earlier, new, is_broken):
    def profile_of(header, row):
        return parse_content(tmp_path, f"{header}\n" + f"{row}\n" * 20).summary.profile

    history, new = History(), profile_of(*new)
    for table in earlier:
        history.add(profile_of(*table))
    assert ("text turned null" in (drift(new, history.forerunners(new)) or "")) == is_broken
