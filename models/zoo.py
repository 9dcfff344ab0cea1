"""Every model, by the name that `--model` takes. Each is imported only when it is asked for."""

from pkgutil import resolve_name

from whyrec.errors import unknown
from whyrec.models.base import Config, Model, Training
from whyrec.models.data.dataset import Dataset

MODELS = {
    "grounded": "grounded.model:Grounded",
    "caesar": "caesar:Caesar",
    "caml": "caml.model:Caml",
    "caml-c": "caml.ablations:CamlC",
    "caml-g": "caml.ablations:CamlG",
    "caml-r": "caml.model:CamlR",
    "bias": "baselines.bias:Bias",
    "pmf": "baselines.pmf:Pmf",
    "nmf": "baselines.nmf:Nmf",
    "svdpp": "baselines.svdpp:SvdPlusPlus",
    "afm": "baselines.afm:Afm",
    "nfm": "baselines.nfm:Nfm",
    "ain": "baselines.ain:Ain",
    "mpcn": "baselines.mpcn:Mpcn",
    "narre": "baselines.narre:Narre",
    "efm": "baselines.efm:Efm",
    "rand": "baselines.feature_counts:Rand",
    "pop": "baselines.feature_counts:Pop",
    "item-pop": "baselines.feature_counts:ItemPop",
    "nrt": "baselines.nrt:Nrt",
    "peter": "baselines.peter:Peter",
    "lexrank": "baselines.lexrank:LexRank",
    "rlrec": "baselines.rlrec:RlRec",
    "popular": "baselines.popular:Popular",
    "ease": "baselines.ease:Ease",
    "trending": "baselines.trending:Trending",
    "trending-nearby": "baselines.trending:TrendingNearby",
    "trending-ease": "baselines.trending:TrendingEase",
    "sasrec": "baselines.sasrec:SasRec",
}


def model_type(name: str) -> type[Model]:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    found: type[Model] = resolve_name(f"{__package__}.{MODELS[name]}")
    return found


def fit(
    name: str, config: Config, data: Dataset, training: Training, like: Model | None = None
) -> Model:
    return model_type(name).fitted(config, data, training, like)
