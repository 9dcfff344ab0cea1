from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch

from tests.support import planted
from whyrec.models import ranker, zoo
from whyrec.models.base import Config, PicksSentences, Training
from whyrec.models.baselines.bias import tuned_biases
from whyrec.models.data.dataset import Ids
from whyrec.models.data.encoding import part
from whyrec.models.evaluation import held_out_ranks
from whyrec.models.evaluation.evaluator import RANKING, Evaluator, headlines


def located(row):
    city = {"destination": f"city{int(row['item_id'][1:]) % 3}"}
    return {**row, "context": dict(row["context"]) | city}


def table(rows):
    return pa.Table.from_pylist(list(rows), planted.examples(users=0).schema)


EXAMPLES = table(map(located, planted.examples(users=60).to_pylist()))
DATA, TEST = planted.dataset(EXAMPLES), part(EXAMPLES, "test")
EVALUATOR = Evaluator.of(DATA, EXAMPLES)
POPULAR = zoo.fit("popular", Config(), DATA, Training())


def listed_in_full(score, row, within_destination):
    """The row's rank in its user's whole list, sorted in plain Python."""
    train = part(EXAMPLES, "train").to_pylist()
    seen = {each["item_id"] for each in train if each["user_id"] == row["user_id"]}
    city = dict(row["context"])["destination"]
    items = [
        each["item_id"]
        for each in EVALUATOR.items.to_pylist()
        if each["item_id"] not in seen and (each["destination"] == city or not within_destination)
    ]
    return 1 + sorted(items, key=lambda item: -score(item)).index(row["item_id"])


@pytest.mark.parametrize("within_destination", [False, True])
@pytest.mark.parametrize("cells", [50, 1 << 22])
def test_ranks_equal_places_in_a_sorted_list(monkeypatch, within_destination, cells):
    monkeypatch.setattr(ranker, "BLOCK_CELLS", cells)
    tied, bias = zoo.fit("popular", Config(), DATA, Training()), tuned_biases(DATA)
    tied.reviews.copy_(torch.arange(len(tied.reviews)) % 4)
    evaluator = replace(EVALUATOR, within_destination=within_destination)
    bias.mean += 9  # so that no item disappoints
    for model, scores in ((tied, tied.reviews), (bias, bias.item)):
        score = dict(zip(DATA.catalog.items.names, scores[1:].tolist(), strict=True)).get
        expected = [listed_in_full(score, row, within_destination) for row in TEST.to_pylist()]
        assert evaluator.outputs(model, TEST, RANKING)["item_rank"].to_pylist() == expected


def test_candidates_count_anonymous_reviews_and_no_held_out_one():
    review = {**TEST.to_pylist()[0], "context": {}}
    unsigned = [{**review, "review_id": f"a{n}", "item_id": "famous"} for n in range(99)]
    held_out = {**TEST.to_pylist()[0], "review_id": "late", "item_id": "unheard-of"}
    data = planted.dataset(table([*EXAMPLES.to_pylist(), held_out]), unsigned)
    first, *rest = held_out_ranks.candidates(data).to_pylist()
    assert first == {
        "item_id": "famous",
        "name": "Hotel famous",
        "destination": None,
        "is_open": True,
    }
    assert rest == EVALUATOR.items.to_pylist()


def test_an_item_outside_the_candidates_ranks_last_and_is_no_hit():
    row = {**TEST.to_pylist()[0], "user_id": "new", "item_id": "unheard-of", "rating": 5.0}
    evaluator, rows = replace(EVALUATOR, items=EVALUATOR.items[:3]), table([row])
    assert evaluator.outputs(POPULAR, rows)["item_rank"].to_pylist() == [4]
    assert evaluator.measure(POPULAR, rows)["recall"].estimate == 0


def test_scores_that_are_not_numbers_find_nothing():
    broken = zoo.fit("popular", Config(), DATA, Training())
    broken.reviews.fill_(torch.nan)
    assert EVALUATOR.measure(broken, TEST)["ndcg"].estimate == 0


def test_a_model_of_an_older_catalog_ranks_the_same_candidates():
    older = planted.dataset(EXAMPLES.filter(pc.field("item_id") != "i3"))
    model = zoo.fit("popular", Config(), older, Training())
    rows = table([{**TEST.to_pylist()[0], "user_id": "new", "item_id": "i3"}])
    (found,) = EVALUATOR.outputs(model, rows).to_pylist()
    assert found["item_rank"] == len(EVALUATOR.items)


def test_metrics_follow_from_abilities():
    assert headlines(zoo.model_type("caesar")) == ["rmse", "acc"]
    assert list(EVALUATOR.measure(tuned_biases(DATA), TEST)) == ["rmse", "mae"]
    assert {"ndcg", "coverage"} < EVALUATOR.measure(POPULAR, TEST).keys() <= {*RANKING}
    assert EVALUATOR.measure(POPULAR, TEST[:0]) == {}


def test_known_and_new_users_are_measured_apart():
    rows = table([*TEST.to_pylist(), {**TEST.to_pylist()[0], "user_id": "new", "rating": 5.0}])
    found = EVALUATOR.report(POPULAR, rows, EVALUATOR.outputs(POPULAR, rows), RANKING)
    assert found["rows_new_users"] == 1
    assert found["ndcg_known_users"] == EVALUATOR.measure(POPULAR, TEST)["ndcg"].estimate


class Picker(PicksSentences):
    def fit(self, data, training):
        self.register_buffer("order", torch.tensor([1, 2]))

    def pick(self, batch):
        return self.order.expand(len(batch), -1)


def test_the_best_pick_that_is_still_held_is_the_explanation():
    model = Picker(Config(), replace(DATA.catalog, sentences=Ids(["erased", "held"])))
    model.fit(DATA, Training())
    rows = TEST.filter(pc.field("reference") == "the staff was really very good today .")
    evaluator = replace(EVALUATOR, look_up=lambda keys: {"held": "The staff was really very good"})
    assert evaluator.measure(model, rows)["rouge_1"].estimate == pytest.approx(100 * 12 / 13)
