"""A model for the tests of `compare`, which they install in the zoo."""

from dataclasses import dataclass
from typing import ClassVar

import torch

from whyrec.errors import WhyrecError
from whyrec.models.baselines.bias import Bias, BiasConfig


@dataclass(frozen=True)
class ToyConfig(BiasConfig):
    SPACE: ClassVar = {"offset": (0.01, 1.0), "size": [1, 2, 3]}
    dampings: tuple[float, ...] = (2.0,)
    offset: float = 2.0
    size: int = 1
    diverges_above: float = 9.0
    needs_text: bool = False


class Toy(Bias):
    """Biases, spoilt by an offset."""

    config_type = ToyConfig

    def fit(self, data, training):
        if self.config.needs_text:
            raise WhyrecError("These reviews have no text.")
        super().fit(data, training)
        has_diverged = self.config.offset > self.config.diverges_above
        self.mean -= torch.nan if has_diverged else self.config.offset
