"""Every model, by the name that `--model` takes. Each is imported only when it is asked for."""

from pkgutil import resolve_name

import torch

from whyrec.errors import unknown
from whyrec.models.base import Config, Model, Training
from whyrec.models.data import Dataset

MODELS = {
    "grounded": "grounded:Grounded",
    "caesar": "caesar:Caesar",
    "caml": "caml:Caml",
    "caml-c": "caml:CamlC",
    "caml-g": "caml:CamlG",
    "caml-r": "caml:CamlR",
    "bias": "bias:Bias",
    "pmf": "pmf:Pmf",
    "nmf": "nmf:Nmf",
    "svdpp": "svdpp:SvdPlusPlus",
    "afm": "afm:Afm",
    "nfm": "nfm:Nfm",
    "ain": "ain:Ain",
    "mpcn": "mpcn:Mpcn",
    "narre": "narre:Narre",
    "efm": "efm:Efm",
    "rand": "lists:Rand",
    "pop": "lists:Pop",
    "item-pop": "lists:ItemPop",
    "nrt": "nrt:Nrt",
    "lexrank": "lexrank:LexRank",
    "rlrec": "rlrec:RlRec",
    "popular": "popular:Popular",
    "ease": "ease:Ease",
}


def model_type(name: str) -> type[Model]:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    found: type[Model] = resolve_name(f"{__package__}.{MODELS[name]}")
    return found


def fit(name: str, config: Config, data: Dataset, training: Training) -> Model:
    """A new model, fitted and ready to predict. The same seed gives the same model."""
    torch.manual_seed(training.seed)
    model = model_type(name)(config, data.catalog)
    model.fit(data, training)
    return model.eval()
