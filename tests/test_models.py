"""The contract that every model keeps."""

import subprocess
import sys
from dataclasses import replace

import planted
import pyarrow as pa
import pytest
import torch

from whyrec import serialise
from whyrec.models import zoo
from whyrec.models.base import Training
from whyrec.models.encoding import part
from whyrec.models.evaluation import measure
from whyrec.models.prediction import predict

EXAMPLES = planted.examples()
DATA, TEST = planted.dataset(EXAMPLES), part(EXAMPLES, "test")
QUICK = Training(epochs=8, device="cpu")


def fit(name, data=DATA, training=QUICK):
    tiny = {"dim": 8, "hidden": 16, "reviews": 4} if name.startswith("caml") else {}
    return zoo.fit(name, zoo.MODELS[name].config_type(**tiny), data, training)


@pytest.fixture(scope="module")
def fitted():
    return {name: fit(name) for name in zoo.MODELS}


@pytest.fixture(params=zoo.MODELS)
def name(request):
    return request.param


def test_learns_the_planted_ratings(fitted, name):
    found = measure(fitted[name], TEST, predict(fitted[name], TEST))
    assert found["rmse"] < 0.6 * TEST["rating"].to_numpy().std()


def test_one_seed_gives_one_model_whatever_the_order_of_rows(fitted, name):
    backwards = EXAMPLES.take(list(reversed(range(len(EXAMPLES)))))
    assert predict(fit(name, planted.dataset(backwards)), TEST) == predict(fitted[name], TEST)


def test_answers_for_unknown_users_items_and_contexts(fitted, name):
    rows = [
        {"user_id": "new", "item_id": "i1", "context": {"companion": "family"}},
        {"user_id": "u1", "item_id": "new", "context": {"companion": "pets", "mood": "calm"}},
        {"user_id": None, "item_id": "new", "context": {}},
    ]
    stars = predict(fitted[name], pa.Table.from_pylist(rows, serialise.REQUEST))["predicted"]
    assert all(1 < each < 5 for each in stars.to_pylist())
    assert stars[2].as_py() == pytest.approx(float(DATA.train.rating.mean()), abs=0.3)


def test_answers_for_no_rows(fitted, name):
    assert len(predict(fitted[name], TEST[:0])) == 0


def test_fits_ratings_that_have_no_features_context_or_validation(name):
    bare = [{**row, "context": {}, "praised": []} for row in part(EXAMPLES, "train").to_pylist()]
    data = planted.dataset(pa.Table.from_pylist(bare, EXAMPLES.schema), weighted=False)
    model = fit(name, data, replace(QUICK, epochs=1))
    assert predict(model, TEST)["predicted"].null_count == 0


def test_predicts_the_same_in_a_new_process(fitted, tmp_path):
    torch.save(TEST, tmp_path / "rows")
    for name, model in fitted.items():
        (tmp_path / name).mkdir()
        serialise.save(name, model, tmp_path / name)
    script = f"""
import pathlib, torch
from whyrec import serialise
from whyrec.models.prediction import predict
rows = torch.load("rows", weights_only=False)
torch.save([predict(serialise.load(pathlib.Path(n)), rows) for n in {list(fitted)}], "outputs")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    outputs = torch.load(tmp_path / "outputs", weights_only=False)
    assert outputs == [predict(model, TEST) for model in fitted.values()]


def test_anonymous_reviews_inform_their_item_and_no_user():
    ratings = {"i0": 1.0, "i1": 5.0}
    unsigned = [
        {"review_id": f"a{item}{n}", "item_id": item, "rating": stars, "context": {}, "praised": []}
        | planted.text(n, 0)
        for item, stars in ratings.items()
        for n in range(200)
    ]
    plain, informed = fit("bias"), fit("bias", planted.dataset(EXAMPLES, unsigned))
    moved = (informed.item - plain.item)[DATA.catalog.items.encode(list(ratings))]
    assert moved[0] < -0.5 < 0.5 < moved[1]
    assert informed.catalog.users.names == plain.catalog.users.names
    assert informed.user[0] == 0


@pytest.mark.parametrize("name", ["caesar", "caml-r"])
def test_items_with_the_same_anonymous_reviews_and_no_other_are_rated_alike(name):
    review = {"rating": 3.0, "context": {}, "praised": [], **planted.text(0, 0)}
    unsigned = [{**review, "review_id": f"a{n}", "item_id": f"new{n}"} for n in range(5)]
    model = fit(name, planted.dataset(EXAMPLES, unsigned), replace(QUICK, epochs=1))
    model.trust.fill_(1)
    stars = predict(model, pa.Table.from_pylist(unsigned, serialise.REQUEST))["predicted"]
    assert stars.to_pylist() == pytest.approx([stars[0].as_py()] * 5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_from_a_gpu_predicts_the_same_on_a_cpu(name, tmp_path):
    model = fit(name, training=replace(QUICK, device="cuda"))
    serialise.save(name, model, tmp_path)
    queries = DATA.catalog.queries(TEST)
    on_cpu = serialise.load(tmp_path).ratings(queries)
    torch.testing.assert_close(on_cpu, model.ratings(queries), atol=1e-3, rtol=0)
