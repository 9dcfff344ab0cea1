"""The questions about items, which need no model. A warehouse and a version both answer so."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from whyrec.jobs.serving.catalogue import Catalogue
from whyrec.jobs.serving.search import Index
from whyrec.jobs.serving.similar import Likeness
from whyrec.jobs.serving.story import Storyteller
from whyrec.settings import Filters


class Questions:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.likeness = catalogue, Likeness(catalogue)
        self._storyteller = Storyteller(self.likeness)

    @cached_property
    def index(self) -> Index:
        return Index(self.likeness)

    def similar(self, item: str, k: int, context: Mapping[str, str], filters: Filters) -> pa.Table:
        passing = self.catalogue.passing(filters, context)
        return self.likeness.similar([self.catalogue.find(item)], k, passing)[0]

    def search(
        self,
        query: str,
        k: int,
        context: Mapping[str, str],
        filters: Filters,
        affinities: np.ndarray | None = None,
    ) -> pa.Table:
        return self.index.search(query, k, self.catalogue.passing(filters, context), affinities)

    def item(self, item: str) -> dict[str, Any]:
        return self._storyteller.story(self.catalogue.find(item))
