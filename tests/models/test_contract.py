"""The contract that every model keeps, by the abilities that it declares."""

import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest
import torch

from tests.support import planted
from tests.support.fitted import (
    BACKWARDS,
    BRIEF,
    DATA,
    EVALUATOR,
    EXAMPLES,
    KEYS,
    QUICK,
    TEST,
    each_model,
    fit,
    fitted,
    outputs,
    score,
)
from whyrec.models import zoo
from whyrec.models.base import (
    TOP_FEATURES,
    NamesFeatures,
    PicksSentences,
    Ranks,
    Rates,
    WritesSentences,
)
from whyrec.models.data.encoding import part
from whyrec.models.evaluation.evaluator import RANKING, declared
from whyrec.models.evaluation.prediction import predict
from whyrec.models.ranker import Ranker
from whyrec.storage import serialise

STRANGERS = pa.Table.from_pylist(
    [
        {"user_id": "new", "item_id": "i1", "context": {"companion": "family"}},
        {"user_id": "u1", "item_id": "new", "context": {"companion": "pets", "mood": "calm"}},
        {"user_id": None, "item_id": "new", "context": {}},
    ],
    serialise.REQUEST,
)


@each_model()
def test_declares_a_goal_that_it_has_and_settings_that_it_takes(name):
    kind = zoo.model_type(name)
    assert kind.goal in declared(kind)
    serialise.parse_config(name, kind.config_type.PAPER)
    for setting, values in kind.config_type.SPACE.items():
        for value in values:
            assert getattr(serialise.parse_config(name, {setting: value}), setting) == value


@each_model(Rates)
def test_learns_the_planted_ratings(name):
    assert score(name, "rmse") < 0.6 * TEST["rating"].to_numpy().std()


@each_model(Ranks, but=["popular", "trending", "trending-nearby", "trending-ease"])
def test_learns_which_items_go_together(name):
    assert score(name, "ndcg") > 1.3 * score("popular", "ndcg")


def test_popular_learns_which_items_most_users_choose():
    items = EVALUATOR.items[::-1]
    [(_, scores)] = Ranker(fitted("popular"), items).blocks(["new"], TEST[:0])
    chosen = items["item_id"].take(scores[0].topk(12).indices.numpy()).to_pylist()
    assert {int(item[1:]) % 4 for item in chosen} == {0}


@each_model(NamesFeatures, but=["rand"])
def test_names_features_better_than_any_one_list(name):
    counts = Counter(feature for row in TEST["features"].to_pylist() for feature in row)
    best_list = sum(count for _, count in counts.most_common(TOP_FEATURES)) / len(TEST)
    assert score(name, "acc") > 1.1 * best_list


@each_model(WritesSentences)
def test_learns_the_planted_sentences(name):
    """One sentence for all would name the right concept half of the time."""
    written = outputs(fitted(name))["explanation"].to_pylist()
    true = [f"{features[1]} was really very good" for features in TEST["features"].to_pylist()]
    assert sum(a in b.lower() for a, b in zip(true, written, strict=True)) > 0.7 * len(TEST)


@each_model(PicksSentences)
def test_picks_the_items_own_sentences_and_no_complaint_for_a_good_rating(name):
    picks = fitted(name).picks(DATA.catalog.queries(TEST))
    items = DATA.catalog.items.decode(DATA.sentences.item.tolist())
    item_of = dict(zip(KEYS, items, strict=True))
    assert [{item_of[key] for key in keys} for keys in picks] == [
        {item} for item in TEST["item_id"].to_pylist()
    ]
    liked = [keys[0] for keys, r in zip(picks, TEST.to_pylist(), strict=True) if r["rating"] > 3.3]
    assert sum(key.endswith("#0") for key in liked) > 0.9 * len(liked)  # chance gives 0.75


@each_model()
def test_one_seed_gives_one_model_whatever_the_order_of_rows(name):
    assert outputs(fit(name, BACKWARDS, BRIEF)) == outputs(fit(name, DATA, BRIEF))


@each_model()
def test_a_refit_repeats_the_choices_of_an_earlier_fit_with_no_validation_rows(name):
    first = fit(name, DATA, replace(QUICK, epochs=2))
    unseen = replace(DATA, validation=DATA.validation[:0])
    again = zoo.fit(name, first.config, unseen, QUICK, like=first)
    assert again.choices == first.choices
    if isinstance(first, Rates):
        queries = DATA.catalog.queries(TEST)
        torch.testing.assert_close(again.ratings(queries), first.ratings(queries), atol=0.1, rtol=0)


@each_model()
def test_an_answer_does_not_depend_on_the_rest_of_its_batch(name):
    together = outputs(fitted(name))[5:7].to_pylist()
    alone = [outputs(fitted(name), TEST[row : row + 1]).to_pylist()[0] for row in (5, 6)]
    assert [row.pop("predicted") for row in alone] == pytest.approx(
        [row.pop("predicted") for row in together], abs=1e-4
    )
    assert alone == together


@each_model()
def test_answers_for_unknown_users_items_and_contexts(name):
    model = fitted(name)
    answers = predict(model, STRANGERS).to_pydict()
    if isinstance(model, Rates):
        assert all(1 < stars < 5 for stars in answers["predicted"])
        assert answers["predicted"][2] == pytest.approx(float(DATA.train.rating.mean()), abs=0.3)
    if isinstance(model, NamesFeatures):
        assert all(answers["features"])
    if isinstance(model, WritesSentences):
        assert all(answers["explanation"])
    if isinstance(model, PicksSentences):
        assert list(map(bool, model.picks(DATA.catalog.queries(STRANGERS)))) == [True, False, False]
    items = pa.table({"item_id": ["i1", "new"], "destination": ["Oslo", None]})
    history = TEST[:1].set_column(TEST.column_names.index("item_id"), "item_id", [["gone"]])
    users = ["new", history["user_id"][0].as_py()]
    [(_, scores)] = Ranker(model, items, {"companion": "pets"}).blocks(users, history)
    assert scores.isfinite().tolist() == [[True, True]] * 2


@each_model()
def test_answers_for_no_rows(name):
    assert len(outputs(fitted(name), TEST[:0])) == 0


@each_model()
def test_fits_ratings_that_have_no_features_context_or_validation(name):
    nothing = {"context": {}, "features": [], "praised": []}
    bare = [row | nothing for row in part(EXAMPLES, "train")[:200].to_pylist()]
    data = planted.dataset(pa.Table.from_pylist(bare, EXAMPLES.schema), weighted=False)
    model = fit(name, data, BRIEF)
    assert len(EVALUATOR.outputs(model, TEST[:20], [*declared(type(model)), *RANKING])) == 20
    assert all(weights.isfinite().all() for weights in model.state_dict().values())


def test_predicts_the_same_in_a_new_process(tmp_path):
    torch.save((replace(EVALUATOR, look_up=None), TEST), tmp_path / "inputs")
    for name in zoo.MODELS:
        (tmp_path / name).mkdir()
        serialise.save(name, fitted(name), tmp_path / name)
    script = f"""
import dataclasses, pathlib, torch
from whyrec.storage import serialise
evaluator, rows = torch.load("inputs", weights_only=False)
evaluator = dataclasses.replace(evaluator, look_up=lambda keys: dict(zip(keys, keys)))
models = [serialise.load(pathlib.Path(name)) for name in {list(zoo.MODELS)}]
torch.save([evaluator.outputs(model, rows) for model in models], "outputs")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    loaded = zip(zoo.MODELS, torch.load(tmp_path / "outputs", weights_only=False), strict=True)
    assert [name for name, found in loaded if found != outputs(fitted(name))] == []


def test_anonymous_reviews_inform_their_item_and_no_user():
    ratings = {"i0": 1.0, "i1": 5.0}
    unsigned = [
        {"review_id": f"a{item}{n}", "item_id": item, "rating": stars, "context": {}, "praised": []}
        | planted.text(n, 0)
        for item, stars in ratings.items()
        for n in range(200)
    ]
    plain, informed = fitted("bias"), fit("bias", planted.dataset(EXAMPLES, unsigned))
    moved = (informed.item - plain.item)[DATA.catalog.items.encode(list(ratings))]
    assert moved[0] < -0.5 < 0.5 < moved[1]
    assert informed.catalog.users.names == plain.catalog.users.names
    assert informed.user[0] == 0


@each_model(Rates)
def test_items_with_the_same_anonymous_reviews_and_no_other_are_rated_alike(name):
    review = {"rating": 3.0, "context": {}, "praised": [], **planted.text(0, 0)}
    unsigned = [{**review, "review_id": f"a{n}", "item_id": f"new{n}"} for n in range(5)]
    model = fit(name, planted.dataset(EXAMPLES[:200], unsigned), BRIEF)
    getattr(model, "trust", torch.ones(())).fill_(1)
    asked = pa.Table.from_pylist([row | {"user_id": "u1"} for row in unsigned], serialise.REQUEST)
    stars = model.ratings(model.catalog.queries(asked)).tolist()
    assert stars == pytest.approx([stars[0]] * 5)
