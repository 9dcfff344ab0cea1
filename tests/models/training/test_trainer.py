import os
from contextlib import suppress
from itertools import count

import pytest
import torch

from tests.support import planted
from whyrec.errors import WhyrecError
from whyrec.models.base import Training
from whyrec.models.devices import choose_device
from whyrec.models.training.steps import GradientConfig
from whyrec.models.training.trainer import GradientModel

DATA = planted.dataset(planted.examples(users=20))


class Drifts(GradientModel):
    """Training raises one number by about 1 an epoch; validation wants it at 3."""

    def __init__(self, start=0.0):
        super().__init__(GradientConfig(learning_rate=1.0, batch_size=1000), DATA.catalog)
        self.value = torch.nn.Parameter(torch.tensor(start))

    def losses(self, batch):
        return {"own": -self.value if self.training else (self.value - 3).abs()}


def test_stops_when_patience_runs_out_and_keeps_the_best_epoch():
    model, history = Drifts(), {}
    model.fit(DATA, Training(patience=2, on_epoch=history.__setitem__))

    assert list(history) == [1, 2, 3, 4, 5]
    assert history[1] == pytest.approx({"train_own_loss": 0, "validation_own_loss": 2})
    assert model.value.item() == pytest.approx(3)


class Noisy(GradientModel):
    """Depends on the batch order, on dropout and on the optimiser's moments."""

    def __init__(self):
        torch.manual_seed(0)
        super().__init__(GradientConfig(learning_rate=0.5, batch_size=16), DATA.catalog)
        self.item = torch.nn.Embedding(len(DATA.catalog.items), 4)

    def losses(self, batch):
        stars = torch.nn.functional.dropout(self.item(batch.item), 0.3, self.training).sum(1)
        return {"own": (stars - batch.rating).square().mean()}


def fit_noisy(**options):
    model, history = Noisy(), {}
    model.fit(DATA, Training(epochs=30, patience=2, on_epoch=history.__setitem__, **options))
    return model.item.weight, history


def test_a_run_resumed_after_any_epoch_ends_with_the_weights_of_an_unbroken_one(tmp_path):
    weights, history = fit_noisy()
    assert 3 < len(history) < 30
    for fatal in range(1, len(history) + 2):  # the last one lets it finish
        folder = tmp_path / str(fatal)

        def die(epoch, done, total, fatal=fatal):
            if epoch == fatal and done > total / 2:
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            fit_noisy(checkpoint=folder, on_step=die)
        resumed, rest = fit_noisy(checkpoint=folder)

        assert torch.equal(resumed, weights)
        assert rest == {epoch: history[epoch] for epoch in history if epoch >= fatal}


def test_a_save_that_is_cut_short_leaves_the_epoch_before(tmp_path, monkeypatch):
    epochs = count(1)

    def fill_the_disk(descriptor):
        if next(epochs) == 3:
            os.ftruncate(descriptor, 100)
            raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_the_disk)
        with pytest.raises(OSError, match="No space"):
            fit_noisy(checkpoint=tmp_path)
    resumed, rest = fit_noisy(checkpoint=tmp_path)

    assert min(rest) == 3
    assert torch.equal(resumed, fit_noisy()[0])


def test_a_model_that_never_had_a_finite_loss_is_an_error():
    with pytest.raises(WhyrecError, match="diverged"):
        Drifts(float("nan")).fit(DATA, Training())


def test_a_missing_gpu_is_named():
    with pytest.raises(WhyrecError, match="cuda:99"):
        choose_device("cuda:99")
