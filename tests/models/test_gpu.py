"""The GPU's results beside the CPU's. These need neither Spark nor MLflow: use `--noconftest`."""

import copy
from dataclasses import replace

import pytest
import torch

from tests.support.fitted import (
    DATA,
    EVALUATOR,
    QUICK,
    TEST,
    each_model,
    fit,
    fitted,
    outputs,
)
from whyrec.jobs.text.mentions import find_mentions, shipped
from whyrec.models.evaluation.metrics import sign
from whyrec.storage import serialise

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

ON_GPU = replace(QUICK, device="cuda")


def assert_alike(ours, theirs):
    """Rounding may break a near tie between two words, features or items."""
    ours, theirs = ours.to_pydict(), theirs.to_pydict()
    assert ours.pop("predicted") == pytest.approx(theirs.pop("predicted"), abs=2e-3)
    for column in ours:
        same = sum(a == b for a, b in zip(ours[column], theirs[column], strict=True))
        assert same >= 0.9 * len(TEST), column


@each_model()
def test_a_model_answers_on_a_gpu_as_on_a_cpu(name):
    assert_alike(outputs(copy.deepcopy(fitted(name)).cuda()), outputs(fitted(name)))


@each_model()
def test_a_model_from_a_gpu_is_as_good_and_opens_on_a_cpu(name, tmp_path):
    model = fit(name, training=ON_GPU)
    there, goal = outputs(model), model.goal
    serialise.save(name, model, tmp_path)
    loaded = serialise.load(tmp_path)

    assert_alike(outputs(loaded), there)
    ours, theirs = (EVALUATOR.measure(m, TEST, [goal])[goal] for m in (loaded, fitted(name)))
    assert sign(goal) * (ours.estimate / theirs.estimate - 1) > -0.15


def losses(name, **options):
    history = {}
    fit(name, DATA, replace(ON_GPU, on_epoch=history.__setitem__, **options))
    return history


@pytest.mark.parametrize("name", ["caesar", "caml"])
def test_captured_steps_learn_what_plain_ones_do(name):
    captured, plain = (losses(name, epochs=3, capture=each)[3] for each in (True, False))
    assert captured == pytest.approx(plain, rel=0.02)


@pytest.mark.parametrize("capture", [False, True])
@pytest.mark.parametrize("name", ["caesar", "caml"])
def test_a_resumed_run_goes_on_as_an_unbroken_one(name, capture, tmp_path):
    losses(name, epochs=2, capture=capture, checkpoint=tmp_path)
    resumed = losses(name, epochs=4, capture=capture, checkpoint=tmp_path)
    assert list(resumed) == [3, 4]
    assert resumed[4] == pytest.approx(losses(name, epochs=4, capture=capture)[4], rel=0.02)


def test_the_tagger_finds_the_same():
    texts = ["The room and pool were spotless.", "Rude staff, but a lovely view.", "", "Hola."]
    assert find_mentions(texts, shipped("cuda")) == find_mentions(texts) != [[]] * len(texts)
