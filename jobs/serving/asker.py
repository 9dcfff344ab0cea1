"""Answers requests as the last `score` would. It starts no JVM, and seldom needs MLflow."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from whyrec.errors import WhyrecError
from whyrec.jobs.serving.requests import VISITOR, checked_k, is_personal, resolve_context
from whyrec.jobs.serving.served import Shelf, last_scoring
from whyrec.settings import NO_FILTERS, Filters, Settings
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import ITEM_PROFILES

if TYPE_CHECKING:  # it imports PyTorch, which questions about items do without
    from whyrec.jobs.serving.lists import Served

log = logging.getLogger(__name__)
Context = Mapping[str, str] | None


class Asker:
    """It keeps what it has loaded, until a later `score` replaces that."""

    def __init__(self, settings: Settings, model: str) -> None:
        self.settings, self.model, self.warehouse = settings, model, Warehouse.of(settings)
        self._shelf: Shelf | None = None
        self._served: dict[tuple[str, int], Served] = {}

    def recommend(
        self,
        user: str = VISITOR,
        k: int = 10,
        context: Context = None,
        filters: Filters = NO_FILTERS,
        liked: Sequence[str] = (),
    ) -> pa.Table:
        from whyrec.jobs.serving.recommender import require_ranking
        from whyrec.models.zoo import model_type

        require_ranking(model_type(self.model), liked)
        served = self.served()
        history = _history(served, user)
        lists = served.recommender.recommend([user], history, checked_k(k), context, liked, filters)
        return served.rows(lists)

    def similar(
        self, item: str, k: int = 10, context: Context = None, filters: Filters = NO_FILTERS
    ) -> pa.Table:
        shelf = self.shelf()
        return shelf.quoted(shelf.similar(item, checked_k(k), self._resolved(context), filters))

    def search(
        self,
        query: str,
        k: int = 10,
        context: Context = None,
        filters: Filters = NO_FILTERS,
        user: str = VISITOR,
    ) -> pa.Table:
        shelf, context, affinities = self.shelf(), self._resolved(context), None
        if is_personal(user, context):
            served = self.served()
            shelf = served.shelf
            affinities = served.recommender.affinities(user, _history(served, user), context)
        found = shelf.search(query, checked_k(k), context, filters, affinities)
        if not len(found):
            unmet = shelf.index.unmet(query, shelf.catalogue.passing(filters, context))
            what = " or ".join(map(repr, unmet)) or "all of these together"
            log.warning("Nothing meets this: no item here is praised for %s.", what)
        return shelf.quoted(found, "term_evidence")

    def item(self, item: str) -> dict[str, Any]:
        shelf = self.shelf()
        story = shelf.item(item)
        if points := story["pros"] + story["cons"]:
            claimed = [{"item_id": story["item_id"], "features": [p["feature"]]} for p in points]
            quotes = shelf.quoted(pa.Table.from_pylist(claimed))["evidence"].to_pylist()
            for point, evidence in zip(points, quotes, strict=True):
                point["evidence"] = evidence
        return story

    def shelf(self) -> Shelf:
        version = self.warehouse.version(ITEM_PROFILES)
        if not self._shelf or self._shelf.version != version:
            self._shelf = Shelf(self.warehouse, version, self.settings.score.rules)
        return self._shelf

    def served(self) -> Served:
        from whyrec.jobs.serving.lists import Served
        from whyrec.jobs.serving.local_copy import local_copy
        from whyrec.models.zoo import model_type

        model_type(self.model)  # a misspelt name is not a model that awaits scoring
        if not (scoring := last_scoring(self.warehouse, self.model)):
            from whyrec.storage.registry import Registry

            Registry(self.settings).require_champion(self.model)
            raise WhyrecError(f"{self.model} has not been scored yet. Run `whyrec score` first.")
        shelf = self.shelf()
        if (key := (scoring["run_id"], shelf.version)) not in self._served:
            model = local_copy(self.settings, self.model, scoring["run_id"], scoring["source"])
            self._served = {key: Served.of(shelf, model, self.model, scoring["version"])}
        return self._served[key]

    def _resolved(self, context: Context) -> dict[str, str]:
        """Only the model knows the contexts other than destinations."""
        if not context or context.keys() == {"destination"}:
            return dict(context or {})
        return resolve_context(context, self.served().recommender.contexts)


def _history(served: Served, user: str) -> pa.Table:
    history = served.history(user)
    if user and not len(history):
        log.info("%r has no review before %s.", user, served.shelf.as_of)
    return history
