"""What every model is, and the abilities that one can declare by inheriting them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, cast

import torch
from torch import Tensor, nn

from whyrec.models.data.dataset import Audience, Catalog, Dataset, Queries
from whyrec.models.devices import headroom

STARS = (1.0, 5.0)
TOP_FEATURES = 5
INFERENCE_BATCH = 512


@dataclass(frozen=True)
class Config:
    """A model's settings. Whole numbers are sizes; other numbers are rates and weights."""

    PAPER: ClassVar[dict[str, Any]] = {}
    """Where the model's paper differs from the defaults."""
    FORMERLY: ClassVar[dict[str, Any]] = {}
    """What a stored model means by lacking a setting that was added since."""
    SPACE: ClassVar[dict[str, tuple[float, float] | list[Any]]] = {}
    """What `compare` tunes: a pair is a range on a log scale, and a list holds the choices."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least = {int: 1, float: 0}.get(type(value))
            if least is not None and not least <= value < float("inf"):
                raise ValueError(f"{name} must be a finite number, {least} or more")
            if name.endswith("dropout") and value >= 1:
                raise ValueError(f"{name} must be below 1")


@dataclass(frozen=True)
class Training:
    """How to fit, whichever the model."""

    seed: int = 0
    epochs: int = 40
    patience: int = 5
    device: str = "auto"
    capture: bool = False
    checkpoint: Path | None = None
    """Where to keep the state after each epoch, and to resume from."""
    on_step: Callable[[int, int, int], object] = lambda epoch, done, total: None
    on_epoch: Callable[[int, dict[str, float]], object] = lambda epoch, losses: None


class Model(nn.Module, ABC):
    """Its config, its catalog and its state dict are the whole of a model."""

    config_type: ClassVar[type[Config]]
    goal: ClassVar[str] = "rmse"
    """The validation metric that `compare` tunes it for."""
    reads_text: ClassVar[bool] = False
    reads_word_vectors: ClassVar[bool] = False
    tunes: ClassVar[bool] = True
    """Whether fitting reads validation rows."""

    def __init__(self, config: Any, catalog: Catalog) -> None:
        super().__init__()
        self.config, self.catalog = config, catalog
        self.choices: dict[str, Any] = {}
        """What validation rows decided, such as the number of epochs."""

    @classmethod
    def fitted(
        cls, config: Config, data: Dataset, training: Training, like: "Model | None" = None
    ) -> Self:
        """A new model, ready to predict. The same seed gives the same model.

        One that is `like` an earlier fit repeats its choices, and so needs no validation rows.
        """
        torch.manual_seed(training.seed)
        model = cls(config, data.catalog)
        if like:
            model.follow(like)
        model.fit(data, training)
        return model.eval()

    def follow(self, earlier: "Model") -> None:
        """Take over what need not be found again."""
        for name, part in earlier.named_modules():
            if isinstance(part, Model):
                cast(Model, self.get_submodule(name)).choices.update(part.choices)

    def choose[Choice](self, name: str, decide: Callable[[], Choice]) -> Choice:
        if name not in self.choices:
            self.choices[name] = decide()
        return cast(Choice, self.choices[name])

    @abstractmethod
    def fit(self, data: Dataset, training: Training) -> None: ...

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers())).device

    def batches(self, queries: Queries) -> Iterator[Queries]:
        """Pieces small enough for the cache, on the model's device."""
        return queries.to(self.device).batches(INFERENCE_BATCH * headroom(self.device))


class Rates(Model):
    @abstractmethod
    def rate(self, batch: Queries) -> Tensor:
        """Stars, which may fall outside the scale."""

    @torch.inference_mode()
    def scores(self, queries: Queries) -> Tensor:
        return torch.cat([torch.empty(0), *(self.rate(b).cpu() for b in self.batches(queries))])

    def ratings(self, queries: Queries) -> Tensor:
        return self.scores(queries).clamp(*STARS)


class Ranks(Model):
    """Ranks from a history, so it serves visitors and reviews that it was not trained on."""

    @abstractmethod
    def affinity(self, audience: Audience, allowed: Tensor) -> Tensor:
        """A finite score of each of the catalog's items for each row, UNKNOWN's included.

        Only the scores that `allowed`, of the same shape, marks are read.
        """


class Retrieves(Ranks):
    """Ranks a few candidates with care, and puts all other items after them."""

    @abstractmethod
    def leading(self, audience: Audience, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's candidates, and their `affinity`; -inf for one that is not allowed."""


class NamesFeatures(Model):
    @abstractmethod
    def weigh_features(self, batch: Queries) -> Tensor:
        """How much each of the catalog's features matters to each query; 0 for not at all."""

    @torch.inference_mode()
    def top_features(self, queries: Queries) -> list[list[str]]:
        return [names for b in self.batches(queries) for names in self.name(self.weigh_features(b))]

    def name(self, weights: Tensor) -> list[list[str]]:
        top, features = weights.topk(min(TOP_FEATURES, weights.shape[1]))
        return [self.catalog.features.decode(row) for row in (features * (top > 0)).tolist()]


class PicksSentences(Model):
    """Explains with a sentence of one of the item's training reviews."""

    @abstractmethod
    def pick(self, batch: Queries) -> Tensor:
        """A few of the catalog's sentences for each query, the best first, padded with UNKNOWN."""

    @torch.inference_mode()
    def picks(self, queries: Queries) -> list[list[str]]:
        """Keys, which `jobs.shared.quotes` turns into text."""
        decode = self.catalog.sentences.decode
        return [decode(row) for b in self.batches(queries) for row in self.pick(b).tolist()]


class Explains(Model):
    @abstractmethod
    def explain(self, batch: Queries) -> list[str | None]:
        """The model's own words, which no evidence has checked."""

    @torch.inference_mode()
    def explanations(self, queries: Queries) -> list[str | None]:
        return [text for batch in self.batches(queries) for text in self.explain(batch)]


class Steering(NamedTuple):
    """What the evidence allows a sentence to say. Each tensor has a row for each query."""

    tokens: Tensor
    """What using each token adds to a log-probability."""
    topics: Tensor
    """A few phrases, of which the sentence should name one."""
    merits: Tensor
    """Their log-probabilities, before anything is known of the user."""


class WritesSentences(Explains):
    @abstractmethod
    def sentences(self, batch: Queries, steering: Steering | None = None) -> list[list[str]]:
        """Each query's candidate sentences, the best first."""

    @abstractmethod
    def sources(self, batch: Queries, data: Dataset) -> list[dict[str, list[str]]]:
        """What each query's sentence drew on, for a person to inspect."""

    def explain(self, batch: Queries) -> list[str | None]:
        return [candidates[0] if candidates else None for candidates in self.sentences(batch)]
