"""Rating networks that start from tuned biases, which are most of the signal in sparse data."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from whyrec.models.base import Rates, Training
from whyrec.models.baselines.bias import Bias, BiasConfig
from whyrec.models.data.dataset import Catalog, Dataset, Examples, Queries
from whyrec.models.nn.layers import IdEmbedding
from whyrec.models.training.steps import GradientConfig, Losses
from whyrec.models.training.trainer import GradientModel


@dataclass(frozen=True)
class ResidualConfig(GradientConfig):
    biases: bool = True
    """Start from user and item biases. Without them the network starts from the mean alone."""


class ResidualRater(GradientModel, Rates):
    """rating = baseline + trust * network.

    A network that also learns to explain trains for longer than its ratings can bear, so the
    share of its correction that holds on the validation rows is measured afterwards.
    """

    config: ResidualConfig
    item: IdEmbedding

    def __init__(self, config: ResidualConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.baseline = Bias(BiasConfig(), catalog)
        self.trust = nn.Buffer(torch.ones(()))

    def stars(self, batch: Queries, correction: Tensor) -> Tensor:
        return self.baseline.rate(batch) + self.trust * correction

    def fit(self, data: Dataset, training: Training) -> None:
        if hasattr(self, "item"):  # MPCN knows an item only by its reviews
            self.item.clear_all_but(data.train.item)  # some have only anonymous reviews
        self.baseline.start(data, with_offsets=self.config.biases)
        super().fit(data, training)
        if self.config.biases:
            self.trust.fill_(self.choose("trust", lambda: self._calibrated(data)))

    def _calibrated(self, data: Dataset) -> float:
        baseline = self.baseline.scores(data.validation)
        correction = self.eval().scores(data.validation) - baseline
        return float(share_that_holds(correction, data.validation.rating - baseline))


@dataclass(frozen=True)
class RatingNetworkConfig(ResidualConfig):
    learning_rate: float = 1e-2
    batch_size: int = 512
    dim: int = 16
    dropout: float = 0.2
    user_dropout: float = 0.2
    """The share of training examples that see an unknown user."""
    penalty: float = 0.2
    """The weight of the squared norm of each example's user and item vectors."""

    PAPER: ClassVar[dict[str, Any]] = {"biases": False, "user_dropout": 0.0}
    SPACE: ClassVar[dict[str, Any]] = {
        "learning_rate": (1e-3, 5e-2),
        "dim": [8, 16, 32, 64],
        "dropout": [0.0, 0.2, 0.5],
        "penalty": (1e-2, 10.0),
    }


class RatingNetwork(ResidualRater):
    """A network that does nothing but rate."""

    config: RatingNetworkConfig

    @abstractmethod
    def forward(self, batch: Queries) -> tuple[Tensor, Tensor]:
        """Each row's correction, and its user's and item's vectors."""

    def rate(self, batch: Queries) -> Tensor:
        return self.stars(batch, self.forward(batch)[0])

    def losses(self, batch: Examples) -> Losses:
        correction, vectors = self.forward(batch)
        losses = {"rating": mse_loss(self.stars(batch, correction), batch.rating)}
        if self.training:  # early stopping reads the error alone
            losses["penalty"] = self.config.penalty * vectors.square().sum() / len(batch)
        return losses


def share_that_holds(correction: Tensor, residual: Tensor) -> Tensor:
    """Least squares for one factor, kept between 0 and 1."""
    return (correction @ residual / (correction @ correction)).nan_to_num(0).clamp(0, 1)
