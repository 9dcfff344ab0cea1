"""Lists, judged on reviews later than all that their model has seen."""

from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch

from tests.support import drifting, planted
from whyrec import tables
from whyrec.models import zoo
from whyrec.models.base import Training
from whyrec.models.data.encoding import build_dataset, part
from whyrec.models.evaluation.evaluator import Evaluator
from whyrec.models.grounded.lessons import lessons
from whyrec.models.grounded.reviews import Reviews
from whyrec.models.grounded.tolls import tolls
from whyrec.models.ranker import Ranker

EXAMPLES = drifting.examples()
DATA, TEST = planted.dataset(EXAMPLES), part(EXAMPLES, "test")
EVALUATOR = Evaluator.of(DATA, EXAMPLES)


def fit(name, data=DATA):
    return zoo.fit(name, zoo.model_type(name).config_type(), data, Training(device="cpu"))


@cache
def measured(name):
    return {key: each.estimate for key, each in EVALUATOR.measure(fit(name), TEST).items()}


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ("trending", "popular"),
        ("trending-nearby", "trending"),
        ("trending-ease", "trending"),
        ("grounded", "trending"),
        ("grounded", "ease"),
    ],
)
def test_recency_and_place_each_help(better, worse):
    assert measured(better)["ndcg"] > 1.2 * measured(worse)["ndcg"]


def test_one_review_is_enough_to_be_personal():
    assert measured("grounded")["ndcg_one_review"] > 1.3 * measured("grounded")["ndcg_no_review"]


def test_an_item_without_reviews_is_recommended_where_it_is():
    listed = {f"i{n}": drifting.city(n) for n in range(drifting.ITEMS)}
    data = planted.dataset(EXAMPLES, listed=listed)
    ranker, train = Ranker(fit("grounded", data), data.described), part(EXAMPLES, "train")
    users = pc.unique(train["user_id"]).to_pylist()
    owner, place, _ = ranker.lists(users, train, 10)
    rows = data.described.take(place.numpy()).append_column(
        "user", pa.array(users).take(owner.numpy())
    )
    new = rows.filter(~pc.field("item_id").isin(train["item_id"])).to_pylist()
    at_home = [row["destination"] == drifting.city(int(row["user"][1:])) for row in new]
    assert sum(at_home) > max(0.9 * len(new), len(users) / 4)


def test_every_lesson_foretells_only_later_reviews():
    found = list(lessons(Reviews.of(DATA)))
    assert len(found) == 8
    assert all(counted.day.max() < held.day.min() for counted, held in found)


def test_a_toll_keeps_a_favourite_in_the_share_of_the_lists_that_it_suits_best():
    scores = torch.randn(2000, 100, generator=torch.Generator().manual_seed(0))
    scores[:, 7] += 3
    toll = tolls(scores, torch.arange(100).expand_as(scores), 100)
    is_listed = ((scores - toll).topk(10).indices == 7).any(1)
    assert toll.nonzero().tolist() == [[7]]
    assert float(is_listed.float().mean()) == pytest.approx(0.6, abs=0.02)
    assert scores[is_listed, 7].mean() > scores[~is_listed, 7].mean() + 1


def test_tolls_settle_where_users_hardly_differ():
    noise = 0.05 * torch.randn(2000, 100, generator=torch.Generator().manual_seed(0))
    scores = noise - torch.arange(1, 101).log()
    listed = (scores - tolls(scores, torch.arange(100).expand_as(scores), 100)).topk(10).indices
    assert listed.flatten().bincount().max() / 2000 < 0.65


def test_an_item_that_only_held_out_reviews_tell_of_stays_unknown():
    later = set(TEST["item_id"].to_pylist()) - set(DATA.catalog.items.names)
    items = [{"item_id": item, "reviews": 1} for item in later] + [{"item_id": "new", "reviews": 0}]
    profiles = pa.Table.from_pylist(items, tables.SNAPSHOT_PROFILES.schema)
    anonymous = tables.ANONYMOUS_REVIEWS.schema.empty_table()
    data = build_dataset(EXAMPLES, anonymous, planted.weights(), 10, items=profiles)
    assert later
    assert set(data.catalog.items.names) == {*DATA.catalog.items.names, "new"}
