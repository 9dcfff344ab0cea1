"""What can be shown of the GPU path without a GPU. benchmarks/gpu.py checks the rest on one."""

import logging
from dataclasses import replace

import pytest
import torch

from tests.support import planted, simulated
from tests.support.fitted import small_config
from whyrec.errors import WhyrecError
from whyrec.jobs.text import tagger_file
from whyrec.jobs.text.mentions import find_mentions
from whyrec.models import devices, zoo
from whyrec.models.base import Training
from whyrec.models.caml.model import CamlR
from whyrec.models.data.encoding import part
from whyrec.models.evaluation.evaluator import Evaluator
from whyrec.models.training import steps
from whyrec.models.training.steps import Step

EXAMPLES = planted.examples(users=60)
DATA = planted.dataset(EXAMPLES)
SMALL = {"hidden": 16, "dim": 8, "head_words": 2}
MODELS = [("caesar", {}), ("caml", SMALL), ("caml", SMALL | {"printed_concept_loss": True})]


def untrained(name, settings):
    """The model, and the data as it trains on them."""
    torch.manual_seed(0)
    kind = zoo.model_type(name)
    model = kind(kind.config_type(**settings), DATA.catalog)
    if isinstance(model, CamlR):
        return model, model.prepare(DATA)
    model.praise.count(DATA)
    return model, DATA


@pytest.mark.parametrize(("name", "settings"), MODELS)
def test_fixed_shapes_give_the_same_losses_and_gradients(name, settings, monkeypatch):
    model, data = untrained(name, settings)
    model, sentence = model.eval(), data.train.sentence
    lengths = sentence.lengths.minimum(torch.arange(len(DATA.train)) % 11)  # some have no text
    examples = replace(data.train, sentence=replace(sentence, lengths=lengths))

    def learnt():
        losses = Step(model, examples.to(torch.device("cpu"))).gradients(torch.arange(8))
        return losses, {name: each.grad for name, each in model.named_parameters()}

    packed = learnt()
    monkeypatch.setattr(devices, "fixes_shapes", lambda device: True)
    torch.testing.assert_close(learnt(), packed)


def test_fixed_shapes_take_a_split_with_no_text_at_all(monkeypatch):
    model, data = untrained("caml", SMALL)
    model, sentence = model.eval(), data.validation.sentence
    silent = replace(
        data.validation,
        sentence=replace(sentence, lengths=0 * sentence.lengths),
        topic=0 * data.validation.topic,
    )
    packed = model.losses(silent)
    monkeypatch.setattr(devices, "fixes_shapes", lambda device: True)
    padded = model.losses(silent.to(torch.device("cpu")))
    torch.testing.assert_close(sum(padded.values()), packed["rating"])


@pytest.mark.parametrize(("name", "settings"), MODELS)
def test_a_step_reads_nothing_back_from_the_device(name, settings):
    """The meta device has shapes and no values, so any look at one raises."""
    meta = torch.device("meta")
    model, data = untrained(name, settings)
    losses = Step(model.to(meta), data.train.to(meta)).gradients(torch.arange(32, device=meta))
    assert all(each.is_meta for each in [*losses.values(), model.user.weight.grad])


@pytest.mark.parametrize(("name", "settings"), MODELS[:2])
def test_a_large_table_is_updated_only_in_the_rows_of_a_batch(name, settings, monkeypatch):
    monkeypatch.setattr(steps, "LARGE_TABLE", 1)
    model, data = untrained(name, settings | {"user_dropout": 0.0, "weight_decay": 0.1})
    step, rows = Step(model, data.train), torch.arange(100, 110)
    step(torch.arange(10))
    before = model.user.weight.clone()

    step(rows)

    moved = (model.user.weight != before).any(1).nonzero()[:, 0]
    assert moved.tolist() == DATA.train.user[rows].unique().tolist()


def test_updating_rows_learns_as_well_and_resumes(monkeypatch, tmp_path):
    def losses(epochs, **options):
        history = {}
        config = zoo.model_type("nfm").config_type(biases=False, batch_size=64)
        zoo.fit("nfm", config, DATA, Training(0, epochs, on_epoch=history.__setitem__, **options))
        return history[epochs]["validation_rating_loss"]

    dense = losses(8)
    monkeypatch.setattr(steps, "LARGE_TABLE", 1)
    assert losses(8) == pytest.approx(dense, rel=0.25)
    assert losses(4, checkpoint=tmp_path) > losses(8, checkpoint=tmp_path) == losses(8)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_a_model_gives_the_same_answers_on_another_device(name):
    config = small_config(name, SMALL)
    model = zoo.fit(name, config, DATA, Training(epochs=1))
    evaluator, rows = Evaluator.of(DATA, EXAMPLES), part(EXAMPLES, "test")[:9]
    here = evaluator.outputs(model, rows, ["rouge_l", "ndcg"])
    with simulated.Simulation():
        assert evaluator.outputs(simulated.move(model), rows, ["rouge_l", "ndcg"]) == here


def test_the_tagger_finds_the_same_on_another_device():
    texts, own = (
        ["The room and pool were spotless.", "Rude staff."],
        tagger_file.load(tagger_file.SHIPPED),
    )
    there = own._replace(vectors=simulated.moved(own.vectors), tagger=simulated.move(own.tagger))
    here = find_mentions(texts)
    with simulated.Simulation():
        assert find_mentions(texts, there) == here
        with pytest.raises(RuntimeError, match="mixes the devices"):
            there.vectors[0] + own.vectors[0]


def test_auto_passes_over_a_gpu_that_is_visible_but_cannot_compute(monkeypatch, caplog):
    if torch.cuda.is_available():
        pytest.skip("this machine's GPU works")
    monkeypatch.setattr(logging.getLogger("whyrec"), "propagate", True)
    caplog.set_level(logging.INFO, "whyrec")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    choose = devices.choose_device.__wrapped__

    assert choose("auto").type == "cpu"
    assert "Using the CPU: PyTorch cannot use the GPU" in caplog.text
    with pytest.raises(WhyrecError, match="cannot use the GPU"):
        choose("cuda")
