"""The reviews that `grounded` counts, signed and anonymous alike, and its vectors of items."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from whyrec.models.data.dataset import (
    UNKNOWN,
    Audience,
    Catalog,
    Dataset,
    Examples,
    Queries,
    Ragged,
)
from whyrec.models.data.tokens import END
from whyrec.models.grounded.tallies import embed, merged, total


@dataclass(frozen=True)
class Reviews(Queries):
    rating: Tensor
    day: Tensor
    mentioned: Ragged
    praised: Ragged
    faulted: Ragged
    words: Ragged

    @classmethod
    def of(cls, data: Dataset) -> Self:
        parts = [
            {**vars(each), "words": _words(each, data)} for each in (data.train, data.anonymous)
        ]
        return cls(*(_joined(*(part[f.name] for part in parts)) for f in fields(cls)))

    def audience(self, asking: Queries) -> Audience:
        """The users of `asking`, each with their history in these reviews."""
        user, order = self._by_user
        start, end = (torch.searchsorted(user, asking.user, right=right) for right in (False, True))
        row, own = Ragged(order, start, (end - start) * (asking.user != UNKNOWN)).pairs()
        past = self[own]
        return Audience(asking.user, asking.context, row, past.item, past.rating, past.day)

    @cached_property
    def _by_user(self) -> tuple[Tensor, Tensor]:
        return self.user.sort(stable=True)


def known(entries: Ragged) -> tuple[Tensor, Tensor]:
    row, value = entries.pairs()
    return row[value != UNKNOWN], value[value != UNKNOWN]


def _words(examples: Examples, data: Dataset) -> Ragged:
    """Each review's opening words and its concepts."""
    assert data.corpus is not None
    tokens = torch.cat(
        [data.corpus.words[examples.review], data.corpus.concepts[examples.review]], 1
    )
    lengths = (tokens > END).sum(1)
    return Ragged(tokens[tokens > END], lengths.cumsum(0) - lengths, lengths)


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, Tensor):
        return torch.cat([first, second])
    starts = torch.cat([first.starts, second.starts + len(first.values)])
    values = torch.cat([first.values, second.values])
    return Ragged(values, starts, torch.cat([first.lengths, second.lengths]))


class Contexts(nn.Module):
    """Numbers the values of all categories in one range, in which UNKNOWN stays 0."""

    def __init__(self, catalog: Catalog) -> None:
        super().__init__()
        sizes = torch.tensor([0, *(len(values.names) for values in catalog.contexts.values())])
        is_destination = torch.tensor([c == "destination" for c in catalog.contexts]).bool()
        self.size = int(sizes.sum()) + 1
        self.offsets = nn.Buffer(sizes.cumsum(0)[:-1], persistent=False)
        self.is_destination = nn.Buffer(is_destination, persistent=False)

    def numbers(self, context: Tensor) -> Tensor:
        return (context + self.offsets) * (context != UNKNOWN)

    def occasions(self, context: Tensor) -> Tensor:
        """The contexts that are the review's own, and not its item's."""
        return self.numbers(context)[:, ~self.is_destination]

    def sitting(self, context: Tensor) -> Tensor:
        """A hash of all the occasions. A user's reviews that share it are often of one day."""
        key = context.new_zeros(len(context))
        for column in self.occasions(context).T:
            key = (key * 8191 + column) % (2**31 - 1)
        return key


class ItemVectors(NamedTuple):
    """Items that are alike in each sense have vectors that point the same way."""

    crowd: Tensor
    """Who reviews it."""
    text: Tensor
    """What they write."""
    label: Tensor
    """Its name and categories."""

    @classmethod
    def of(cls, reviews: Reviews, data: Dataset, dim: int) -> Self:
        items, features = len(data.catalog.items), len(data.catalog.features)
        signed = reviews[reviews.user != UNKNOWN]
        item, user, _ = merged(signed.item, signed.user)
        degrees = user.bincount()[user] * (item.bincount()[item] + 1)
        crowd = embed(item, user, degrees.rsqrt(), items, dim, power=2)

        bags = [known(each) for each in (reviews.praised, reviews.faulted, reviews.words)]
        owners = reviews.item[torch.cat([row for row, _ in bags])]
        terms = torch.cat([value + at * features for at, (_, value) in enumerate(bags)])
        labels = data.labels.pairs() if data.labels else (terms[:0], terms[:0])
        return cls(crowd, topics(owners, terms, items, dim), topics(*labels, items, dim // 2))


def topics(owners: Tensor, terms: Tensor, items: int, dim: int) -> Tensor:
    """Latent semantic analysis: TF-IDF, of the terms that several items share."""
    item, term, count = merged(owners, terms)
    holders = term.bincount()[term]
    weight = count.log1p() * (items / holders).log() * (holders > 1)
    lengths = total(item, weight.square(), items).sqrt().clamp(min=1e-6)
    item, term, weight = (each[weight > 0] for each in (item, term, weight / lengths[item]))
    return embed(item, term.unique(return_inverse=True)[1], weight, items, dim, power=1)
