"""What models read: ids as integers, and examples as compact tensors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from whyrec.models import devices
from whyrec.models.data.tokens import FIRST_CONCEPT, RARE, RESERVED

UNKNOWN = 0
"""The integer of any id that training did not see, of a missing context, and of padding."""
SLOT = RARE
"""Stands for a sentence's topic. No decoder would otherwise write this token."""
TOPIC_WORDS = 4

type Names = pa.Array | pa.ChunkedArray | Sequence[str | None]
FeaturesByContext = dict[str, dict[str, list[str]]]
ITEM = pa.schema(
    dict.fromkeys(["item_id", "name", "destination"], pa.string()) | {"is_open": pa.bool_()}
)
PRAISE = pa.schema(
    {"item_id": pa.string()} | dict.fromkeys(["features", "praised"], pa.list_(pa.string()))
)
LIKED = 4
"""A review with this many stars, or more, shows an item that was worth recommending."""


class Ids:
    """Numbers names from 1, in the order given."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._known = pa.array(self.names, pa.string())

    @classmethod
    def of(cls, names: pa.ChunkedArray) -> Self:
        return cls(sorted(pc.unique(names).drop_null().to_pylist()))

    def __len__(self) -> int:
        """The rows that an embedding table needs, UNKNOWN's included."""
        return len(self.names) + 1

    def encode(self, names: Names) -> Tensor:
        if not isinstance(names, Sequence) and len(names) < len(self) // 10:
            names = names.to_pylist()  # Arrow would hash every known name for these few
        if isinstance(names, Sequence):
            return torch.tensor([self._numbers.get(name, UNKNOWN) for name in names]).long()
        found = pc.index_in(names, self._known).fill_null(-1)
        return torch.from_numpy(np.asarray(found, np.int64) + 1)

    @cached_property
    def _numbers(self) -> dict[str | None, int]:
        return {name: number for number, name in enumerate(self.names, 1)}

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return [self.names[number - 1] for number in numbers if number != UNKNOWN]


@dataclass(frozen=True)
class Ragged:
    """Rows of different lengths. Selecting rows copies no values."""

    values: Tensor
    starts: Tensor
    lengths: Tensor
    width: int | None = None
    """What `padded` pads to, where that must not depend on the rows."""

    @classmethod
    def of(cls, lists: pa.ChunkedArray, ids: Ids | None = None) -> Self:
        """From lists of numbers, or of names that `ids` numbers."""
        lengths = torch.tensor(np.asarray(pc.list_value_length(lists), np.int64))
        flat = pc.list_flatten(lists)
        numbers = ids.encode(flat) if ids else torch.tensor(np.asarray(flat, np.int32))
        values = torch.nn.functional.pad(numbers.int(), (1, 0), value=UNKNOWN)
        return cls(values, 1 + lengths.cumsum(0) - lengths, lengths)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(self.values, self.starts[rows], self.lengths[rows], self.width)

    def to(self, device: torch.device) -> Self:
        width = max(self._longest(), 1) if devices.fixes_shapes(device) else None
        return type(self)(
            self.values.to(device), self.starts.to(device), self.lengths.to(device), width
        )

    def pairs(self) -> tuple[Tensor, Tensor]:
        """The row and the value of each entry."""
        row = torch.repeat_interleave(self.lengths)
        shift = self.starts - self.lengths.cumsum(0) + self.lengths
        return row, self.values[torch.arange(len(row), device=row.device) + shift[row]].long()

    def lists(self) -> Iterator[list[int]]:
        values = self.values.numpy()
        for start, length in zip(self.starts.tolist(), self.lengths.tolist(), strict=True):
            yield values[start : start + length].tolist()

    def padded(self) -> Tensor:
        steps = torch.arange(self._longest(), device=self.values.device)
        return self.values[(self.starts[:, None] + steps) * (steps < self.lengths[:, None])]

    def _longest(self) -> int:
        if self.width is not None:
            return self.width
        return int(self.lengths.max()) if len(self.lengths) else 0


@dataclass(frozen=True)
class Queries:
    """Who is asking about what, in which contexts: all that a prediction may depend on."""

    user: Tensor
    item: Tensor
    context: Tensor
    """One column for each of the catalog's categories."""

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, each.name).to(device) for each in fields(self)))

    def batches(self, size: int) -> Iterator[Self]:
        return (self[start : start + size] for start in range(0, len(self), size))


@dataclass(frozen=True)
class Examples(Queries):
    """Queries with their answers."""

    rating: Tensor
    day: Tensor
    """Days since 1970; NaN if undated."""
    mentioned: Ragged
    """Its distinct features. In these three, one outside the catalog is UNKNOWN."""
    praised: Ragged
    faulted: Ragged
    review: Tensor
    """Its row of the corpus; UNKNOWN if it is held out, or if text was not read."""
    sentence: Ragged


@dataclass(frozen=True)
class Audience:
    """Those whom lists are for, one a row, and what they have reviewed."""

    user: Tensor
    context: Tensor
    row: Tensor
    """This and the rest have one entry for each review. Rows ascend, and no item is UNKNOWN."""
    item: Tensor
    rating: Tensor
    day: Tensor

    def __len__(self) -> int:
        return len(self.user)


@dataclass(frozen=True)
class Corpus:
    """The distinct training reviews from row 1, the latest first, as padded token ids."""

    words: Tensor
    concepts: Tensor


@dataclass(frozen=True)
class Sentences:
    """Sentences of the training reviews that a model may pick, as the catalog numbers them.

    Row 0 is empty. An item's rows are adjacent, the latest review's first.
    """

    item: Tensor
    review: Tensor
    """Its row of the corpus."""
    polarity: Tensor
    words: Ragged


@dataclass(frozen=True)
class Vocabulary:
    tokens: Ids = field(default_factory=lambda: Ids(RESERVED))
    concepts: int = 0
    """How many tokens, from FIRST_CONCEPT on, are concepts."""
    spellings: dict[str, str] = field(default_factory=dict)

    @property
    def concept_names(self) -> list[str]:
        return self.tokens.decode(range(FIRST_CONCEPT, FIRST_CONCEPT + self.concepts))

    def phrases(self, texts: Sequence[str]) -> Tensor:
        """Each one's words in a padded row, which is empty unless they all are known and fit."""
        split = [words if len(words := text.split()) <= TOPIC_WORDS else [] for text in texts]
        padded = [word for words in split for word in (words + [""] * TOPIC_WORDS)[:TOPIC_WORDS]]
        rows = self.tokens.encode(padded).view(-1, TOPIC_WORDS)
        return rows * (rows.count_nonzero(1) == torch.tensor([*map(len, split)]))[:, None]


@dataclass(frozen=True)
class Catalog:
    """The names that a model knows. It travels with the weights."""

    users: Ids
    items: Ids
    features: Ids
    """The same for every model of a snapshot, so that their ACC and DIV compare."""
    contexts: dict[str, Ids]
    ranked: FeaturesByContext
    """Each context's top features by weight."""
    distinctive: FeaturesByContext
    """Those of them that it praises more than other contexts do, beyond chance."""
    popular: list[str]
    """The most praised features, whatever the context."""
    vocabulary: Vocabulary
    sentences: Ids = field(default_factory=lambda: Ids([]))
    """Keys into `mentions`, for models that pick sentences: a model holds no quotes."""

    def queries(self, rows: pa.Table) -> Queries:
        """Encode rows with `user_id`, `item_id` and a `context` map."""
        context = torch.zeros(len(rows), len(self.contexts), dtype=torch.long)
        for column, (category, values) in enumerate(self.contexts.items()):
            context[:, column] = values.encode(pc.map_lookup(rows["context"], category, "first"))
        users, items = self.users.encode(rows["user_id"]), self.items.encode(rows["item_id"])
        return Queries(users, items, context)

    def context(self, named: Mapping[str, str]) -> Tensor:
        """One row of `Queries.context`."""
        numbers = [values.encode([named.get(name)]) for name, values in self.contexts.items()]
        return torch.cat([torch.empty(0, dtype=torch.long), *numbers])

    def examples(self, rows: pa.Table) -> Examples:
        features = (Ragged.of(rows[n], self.features) for n in ("features", "praised", "faulted"))
        if "sentence" in rows.column_names:
            sentence = Ragged.of(rows["sentence"])
        else:
            sentence = Ragged.of(pa.chunked_array([[[]] * len(rows)], pa.list_(pa.int32())))
        mentioned, praised, faulted = features
        return Examples(
            **vars(self.queries(rows)),
            rating=stars(rows),
            day=days(rows),
            mentioned=mentioned,
            praised=praised,
            faulted=faulted,
            review=torch.full([len(rows)], UNKNOWN),
            sentence=sentence,
        )


def stars(reviews: pa.Table) -> Tensor:
    return torch.tensor(np.asarray(reviews["rating"], np.float32))


def days(reviews: pa.Table) -> Tensor:
    microseconds = np.asarray(reviews["reviewed_at"].cast("int64"), np.float64)
    return torch.tensor(microseconds / 86_400e6).float()


@dataclass(frozen=True)
class Dataset:
    """Everything that fitting may read. Test rows are not part of it."""

    catalog: Catalog
    train: Examples
    validation: Examples
    anonymous: Examples
    """Reviews without a user: evidence about their items only."""
    corpus: Corpus | None = None
    """Only for models that read text."""
    sentences: Sentences | None = None
    """Only for models that pick sentences."""
    labels: Ragged | None = None
    """For each item, the numbered words of its name and its categories."""
    feature_vectors: Tensor | None = None
    """Each feature's pretrained embedding."""
    word_vectors: Tensor | None = None
    """Each token's, or zeros. Only for models that read them."""
    items: pa.Table = field(default_factory=ITEM.empty_table)
    """The ITEM columns of those that have a profile."""
    praise: pa.Table = field(default_factory=PRAISE.empty_table)
    """The training reviews' features by name, those outside the catalog included."""

    @property
    def described(self) -> pa.Table:
        """A row for each of the catalog's items, in its order."""
        names = pa.array(self.catalog.items.names, pa.string())
        rows = self.items.take(pc.index_in(names, self.items["item_id"])).set_column(
            0, "item_id", names
        )
        return rows.set_column(3, "is_open", rows["is_open"].fill_null(True))

    @property
    def destinations(self) -> Tensor:
        """Each item's in the catalog's numbers, UNKNOWN's included."""
        names = [None, *self.described["destination"].to_pylist()]
        return self.catalog.contexts.get("destination", Ids([])).encode(names)
