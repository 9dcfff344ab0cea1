"""Every model, by the name that `--model` takes."""

import torch

from whyrec.errors import unknown
from whyrec.models.base import Config, Model, Training
from whyrec.models.bias import Bias
from whyrec.models.caesar import Caesar
from whyrec.models.caml import Caml, CamlC, CamlG, CamlR
from whyrec.models.data import Dataset

MODELS: dict[str, type[Model]] = {
    "bias": Bias,
    "caesar": Caesar,
    "caml": Caml,
    "caml-c": CamlC,
    "caml-g": CamlG,
    "caml-r": CamlR,
}


def model_type(name: str) -> type[Model]:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name]


def fit(name: str, config: Config, data: Dataset, training: Training) -> Model:
    """A new model, fitted and ready to predict. The same seed gives the same model."""
    torch.manual_seed(training.seed)
    model = model_type(name)(config, data.catalog)
    model.fit(data, training)
    return model.eval()
