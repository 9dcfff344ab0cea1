"""Rating networks that start from tuned biases, which are most of the signal in sparse data."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from whyrec.models.base import Rates, Training
from whyrec.models.bias import Bias, BiasConfig
from whyrec.models.data import Catalog, Dataset, Queries
from whyrec.models.layers import IdEmbedding
from whyrec.models.trainer import GradientConfig, GradientModel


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
        self.item.clear_all_but(data.train.item)  # some have only anonymous reviews
        if self.config.biases:
            self.baseline.fit(data, training)
        else:
            self.baseline.mean.copy_(data.train.rating.mean())
        super().fit(data, training)
        if self.config.biases:
            self._calibrate(data)

    def _calibrate(self, data: Dataset) -> None:
        """Least squares for one factor, kept between 0 and 1."""
        baseline = self.baseline.scores(data.validation)
        correction = self.eval().scores(data.validation) - baseline
        slope = correction @ (data.validation.rating - baseline) / (correction @ correction)
        self.trust.copy_(slope.nan_to_num(0).clamp(0, 1))
