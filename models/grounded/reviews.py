"""The reviews that `grounded` counts, signed and anonymous alike."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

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


@dataclass(frozen=True)
class Reviews(Queries):
    rating: Tensor
    day: Tensor
    mentioned: Ragged
    praised: Ragged
    faulted: Ragged
    words: Tensor
    """Each one's opening words and its concepts, padded."""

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
        past = self.item[own], self.rating[own], self.day[own]
        return Audience(asking.user, asking.context, row, *past)

    @cached_property
    def _by_user(self) -> tuple[Tensor, Tensor]:
        return self.user.sort(stable=True)


def known(entries: Ragged) -> tuple[Tensor, Tensor]:
    row, value = entries.pairs()
    return row[value != UNKNOWN], value[value != UNKNOWN]


def _words(examples: Examples, data: Dataset) -> Tensor:
    assert data.corpus is not None
    return torch.cat(
        [each[examples.review] for each in (data.corpus.words, data.corpus.concepts)], 1
    )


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
