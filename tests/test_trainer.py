import planted
import pytest
import torch

from whyrec.errors import WhyrecError
from whyrec.models.base import Training
from whyrec.models.trainer import GradientConfig, GradientModel, choose_device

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


def test_a_model_that_never_had_a_finite_loss_is_an_error():
    with pytest.raises(WhyrecError, match="diverged"):
        Drifts(float("nan")).fit(DATA, Training())


def test_a_missing_gpu_is_named():
    with pytest.raises(WhyrecError, match="cuda:99"):
        choose_device("cuda:99")
