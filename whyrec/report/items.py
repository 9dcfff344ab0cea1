"""What has changed about items, and a few items' stories."""

import pyarrow as pa

from whyrec.errors import WhyrecError
from whyrec.jobs.serving.served import Shelf
from whyrec.report.queries import Row, select
from whyrec.settings import Rules
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import ITEM_CHANGES, ITEM_PROFILES

MAX_CHANGES, MAX_STORIES, MAX_POINTS = 12, 6, 3


def changes(warehouse: Warehouse) -> list[Row] | None:
    """Those for the worse first, then the surest. None where `score` has not looked for any."""
    if not warehouse.exists(ITEM_CHANGES):
        return None
    sql = f"""
        SELECT *, polarity * (recent_share - earlier_share) < 0 AS is_worse,
            count(*) OVER () AS among
        FROM item_changes ORDER BY is_worse DESC, p_value, item_id, feature LIMIT {MAX_CHANGES}"""
    rows = select(warehouse, ITEM_CHANGES, sql)
    named = warehouse.read(ITEM_PROFILES, ["item_id", "name"], item_id=[r["item_id"] for r in rows])
    names = {row["item_id"]: row["name"] for row in named.to_pylist()}
    return [row | {"item_name": names.get(row["item_id"])} for row in rows]


def stories(warehouse: Warehouse, rules: Rules, changed: list[Row]) -> list[Row]:
    """Up to half are of changed items, and the rest of the most reviewed that are on offer."""
    try:
        shelf = Shelf.latest(warehouse, rules)
        found = [shelf.item(item) for item in _chosen(shelf, changed)]
    except WhyrecError:  # nothing is scored, or an earlier release scored it
        return []
    for story in found:
        story |= {part: story[part][:MAX_POINTS] for part in ("pros", "cons", "suits", "changes")}
    _quote(shelf, found)
    return found


def _chosen(shelf: Shelf, changed: list[Row]) -> list[str]:
    catalogue = shelf.catalogue
    known = dict.fromkeys(row["item_id"] for row in changed if row["item_id"] in catalogue.places)
    popular = catalogue.items["item_id"].filter(catalogue.is_offered)[:MAX_STORIES].to_pylist()
    return list(dict.fromkeys([*list(known)[: MAX_STORIES // 2], *popular]))[:MAX_STORIES]


def _quote(shelf: Shelf, stories: list[Row]) -> None:
    """Give each point a quote. One read serves all, since each read scans every item's quotes."""
    points = [(s["item_id"], point) for s in stories for point in s["pros"] + s["cons"]]
    if claimed := [{"item_id": item, "features": [point["feature"]]} for item, point in points]:
        quotes = shelf.quoted(pa.Table.from_pylist(claimed))["evidence"].to_pylist()
        for (_, point), evidence in zip(points, quotes, strict=True):
            point["evidence"] = evidence[:1]
