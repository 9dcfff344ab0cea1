"""`grounded` as 0.1.0 and 0.2.0 stored it. Such a version still answers, with its own ranking."""

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag, normalize, one_hot

from whyrec.models.data.dataset import Audience, Catalog
from whyrec.models.grounded.blends import Listwise
from whyrec.models.grounded.model import Grounded, GroundedConfig
from whyrec.models.grounded.occasions import OccasionSignals
from whyrec.models.grounded.ranking import BARRED, keenness
from whyrec.models.grounded.tallies import strongest, total
from whyrec.models.nn.top_k import top

PERIODS = 24


class GroundedFormat1(Grounded):
    def __init__(self, config: GroundedConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        self.add_module("ranking", _Signals(catalog))
        self.ranking_blend = Listwise(17, config.hidden)
        self.register_buffer("toll", torch.zeros(len(catalog.items)), persistent=False)

    @property
    def is_known(self) -> Tensor:
        return super().is_known & (self.get_buffer("ranking.standing")[:, 0] > 0)


class _Signals(OccasionSignals):
    crowd: Tensor
    text: Tensor
    label: Tensor
    standing: Tensor
    neighbours: Tensor
    closeness: Tensor
    period_ends: Tensor
    activity: Tensor
    destination: Tensor
    destination_share: Tensor
    traits: Tensor

    def __init__(self, catalog: Catalog) -> None:
        super().__init__(catalog)
        self.items = len(catalog.items)
        self.register_load_state_dict_post_hook(_lay_out_traits)  # type: ignore[no-untyped-call]

    def _periods(self, owner: Tensor, day: Tensor, size: int, damping: float) -> Tensor:
        is_dated = ~day.isnan()
        cells = owner[is_dated] * PERIODS + torch.bucketize(day[is_dated], self.period_ends)
        steps = torch.arange(PERIODS, device=day.device)
        blur = (-(steps[:, None] - steps).abs().float()).softmax(1)
        counts = total(cells, 1.0, size * PERIODS).view(size, PERIODS) @ blur
        return normalize(counts + damping / PERIODS, 1)

    def forward(
        self, audience: Audience, allowed: Tensor, count: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A quick score of every item; each row's best `count` allowed items; their signals."""
        rows, row, item = len(audience), audience.row, audience.item
        written = total(row, 1.0, rows)[:, None]
        weight = keenness(audience.rating) / written[row, 0]
        starts = torch.searchsorted(row, torch.arange(rows, device=row.device))
        crowd, text, label = (
            embedding_bag(item, table, starts, mode="sum", per_sample_weights=weight)
            for table in (self.crowd, self.text, self.label)
        )
        crowd, periods = normalize(crowd), self._periods(row, audience.day, rows, 0.1) * PERIODS
        cells = (row[:, None] * self.items + self.neighbours[item]).flatten()
        together = total(cells, (self.closeness[item] * weight[:, None]).flatten(), allowed.numel())
        visits = total(
            row, one_hot(self.destination[item], len(self.destination_share)).float(), rows
        )
        locality = ((visits / self.destination_share + 1) / (written + 1)).log()

        quick = torch.cat([1.5 * crowd, 3 * text, periods / 2, torch.full_like(written, 0.8)], 1)
        quick = quick @ self.traits
        quick.view(-1)[cells] += 3 * together[cells].sqrt()  # a repeated cell is added to once
        is_one_place = len(self.destination_share) == 1
        quick.add_(
            locality if is_one_place else locality.index_select(1, self.destination), alpha=0.5
        )
        greatest, best = top(quick.masked_fill_(~allowed, BARRED), count)

        def likeness(taste: Tensor, table: Tensor) -> Tensor:
            return (embedding(best, table) * taste[:, None]).sum(2)

        signals = [
            greatest.clamp(min=-100) / 2,
            *self.standing[best].unbind(2),
            together.view_as(allowed).gather(1, best).sqrt(),
            likeness(crowd, self.crowd),
            likeness(text, self.text),
            likeness(label, self.label),
            self._nearest(audience, best),
            likeness(periods, self.activity).log(),
            locality.gather(1, self.destination[best]),
            self.destination_share[self.destination[best]].log(),
            written.log1p().expand_as(best),
            text.norm(dim=1, keepdim=True).expand_as(best),
            *self.suitability(audience.context, best, self.standing[best, 0].expm1(), self.text),
        ]
        return quick, best, torch.stack(signals, 2)

    def _nearest(self, audience: Audience, best: Tensor) -> Tensor:
        """How like each candidate's text is to that of the closest of a few reviewed items."""
        order = keenness(audience.rating) + audience.day.nan_to_num() / 1e6
        own, _ = strongest(audience.row, audience.item, order, len(audience), 24)
        return (embedding(best, self.text) @ embedding(own, self.text).mT).amax(2).clamp(min=0)


def _lay_out_traits(signals: _Signals, *_: object) -> None:
    """All that the quick score reads of each item, side by side for one product."""
    columns = [signals.crowd, signals.text, signals.activity, signals.standing[:, :1]]
    signals.register_buffer("traits", torch.cat(columns, 1).T.contiguous(), persistent=False)
