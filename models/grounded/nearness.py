"""What lies near a user's items. Two items, or two cities, are near if people visit both."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from whyrec.models.data.dataset import UNKNOWN, Audience
from whyrec.models.grounded.reviews import Reviews
from whyrec.models.grounded.tallies import Counted, key, looked_up, merged, strongest, total

WINDOW = 12
"""A review is paired with this many of its author's reviews before it, and as many after."""
NEIGHBOURS, NEIGHBOURING_CITIES = 100, 64


class Visits(NamedTuple):
    """Pairs of reviews by one author, each pair in both orders."""

    item: Tensor
    other: Tensor
    months_apart: Tensor
    share: Tensor
    """Of the first review's pairs, so that a prolific author's review counts no more."""

    @classmethod
    def of(cls, reviews: Reviews) -> "Visits":
        signed = (reviews.user != UNKNOWN).nonzero()[:, 0]
        order = signed[reviews.day[signed].nan_to_num().argsort(stable=True)]
        order = order[reviews.user[order].argsort(stable=True)]
        user = reviews.user[order]
        pairs = [
            torch.stack([order[gap:], order[:-gap]])[:, user[gap:] == user[:-gap]]
            for gap in range(1, WINDOW + 1)
        ]
        first, second = torch.cat([*pairs, *(each.flip(0) for each in pairs)], 1)
        months = (reviews.day[first] - reviews.day[second]).nan_to_num().abs() / 30
        return cls(reviews.item[first], reviews.item[second], months, 1 / first.bincount()[first])


class Together(NamedTuple):
    """The items that share visitors with each row's history, in order."""

    row: Tensor
    item: Tensor
    closeness: Tensor

    def of(self, items: Tensor) -> Tensor:
        """The closeness of each row's `items`, which for most is 0."""
        rows = torch.arange(len(items), device=items.device)[:, None]
        return looked_up(key(self.row, self.item), self.closeness, key(rows, items))


class Nearness(Counted):
    neighbours: Tensor
    closeness: Tensor
    city: Tensor
    city_share: Tensor
    next_city: Tensor
    next_city_share: Tensor

    def count(self, reviews: Reviews, visits: Visits, city: Tensor, recency: Tensor) -> None:
        items, cities = len(city), int(city.max()) + 1
        a, b, weight = merged(visits.item, visits.other, 0.25 + 1 / (1 + visits.months_apart))
        size = (total(reviews.item, 1.0, items) + 3).sqrt()
        neighbours, closeness = strongest(a, b, weight / size[a] / size[b], items, NEIGHBOURS)
        self.keep(neighbours=neighbours, closeness=closeness)

        a, b, weight = merged(city[visits.item], city[visits.other], visits.share)
        next_city, weight = strongest(a, b, weight, cities, min(cities, NEIGHBOURING_CITIES))
        share = normalize(total(city[reviews.item], recency, cities) + 1e-3, 1, 0)
        self.keep(city=city, city_share=share, next_city=next_city)
        self.keep(next_city_share=weight / (weight.sum(1, keepdim=True) + 2))

    def together(self, audience: Audience, weight: Tensor) -> Together:
        """`weight` is each review's share of its row's history."""
        closeness = self.closeness[audience.item] * weight[:, None]
        review, column = closeness.nonzero(as_tuple=True)
        neighbour = self.neighbours[audience.item[review], column]
        row, item, sums = merged(audience.row[review], neighbour, closeness[review, column])
        return Together(row, item, sums.sqrt())

    def lifts(self, audience: Audience, weight: Tensor, written: Tensor) -> tuple[Tensor, Tensor]:
        """For each row and city, in logs of its usual share: the user's own, and those near."""
        city, cities = self.city[audience.item], len(self.city_share)
        own = _spread(audience, city[:, None], weight[:, None], cities)
        shares = self.next_city_share[city] * weight[:, None]
        near = _spread(audience, self.next_city[city], shares, cities)
        anywhere = (1 - near.sum(1, keepdim=True)).clamp(min=0.01)
        return (
            ((own * written / self.city_share + 1) / (written + 1)).log(),
            (near / self.city_share + anywhere).log(),
        )


def _spread(audience: Audience, columns: Tensor, values: Tensor, width: int) -> Tensor:
    """Each row's sums of what its reviews give to some of `width` columns."""
    cells = (audience.row[:, None] * width + columns).flatten()
    return total(cells, values.flatten(), len(audience) * width).view(-1, width)
