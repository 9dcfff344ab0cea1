"""`outcomes`: how the lists being served fared on the reviews that have come since."""

from datetime import date, datetime

import pyarrow as pa
import pyarrow.compute as pc

from whyrec import tables
from whyrec.dates import cutoff
from whyrec.expectations.validation import validate
from whyrec.jobs.reviews import counted_at
from whyrec.jobs.serving.requests import HISTORY
from whyrec.models.base import Training
from whyrec.models.baselines.trending import TrendingConfig, TrendingNearby
from whyrec.models.data.dataset import ITEM, LIKED
from whyrec.models.data.encoding import bare_dataset
from whyrec.models.evaluation.evaluator import Evaluator
from whyrec.models.evaluation.metrics import TOP
from whyrec.settings import Settings
from whyrec.storage.state import State
from whyrec.storage.warehouse import Warehouse

METRICS, PAIR = ("ndcg", "recall"), ["user_id", "item_id"]


def newest_review(warehouse: Warehouse, as_of: date, version: int) -> str | None:
    """When the latest review before the cutoff was written. Lists are stored with this."""
    written = warehouse.read(tables.REVIEWS, ["reviewed_at"], version=version)["reviewed_at"]
    newest = pc.max(written.filter(pc.less(written, cutoff(as_of)))).as_py()
    return newest.isoformat() if newest else None


def record_outcome(settings: Settings, name: str, as_of: date) -> None:
    """Call this before the model's lists are replaced. Repeating it adds no row."""
    warehouse = Warehouse.of(settings)
    served = State(warehouse).of(tables.RECOMMENDATIONS).get(name)
    if not (served and served.is_complete and served.basis.get("newest_review")):
        return
    after = datetime.fromisoformat(served.basis["newest_review"])
    then = date.fromisoformat(served.basis["as_of"])
    known = _reviews(warehouse, then, f"ingested_at <= '{served.written_at.isoformat()}'")
    later = _reviews(warehouse, as_of, f"reviewed_at > '{after.isoformat()}'")
    new = later.join(known.select(PAIR), PAIR, join_type="left anti")
    liked = _with_lists(warehouse, name, new.filter(pc.field("rating") >= LIKED))
    if not len(liked) or not len(known):
        return
    data = bare_dataset(known, warehouse.read(tables.ITEM_PROFILES, ITEM.names))
    history = known.append_column("split", pa.repeat("train", len(known)))
    evaluator = Evaluator.of(data, history, excluded=served.basis["exclude"])
    baseline = TrendingNearby.fitted(TrendingConfig(), data, Training())
    rival = pc.list_slice(evaluator.outputs(baseline, liked, METRICS)["list"], 0, served.basis["k"])
    ours, theirs = (
        evaluator.measurements(
            liked, pa.table({"list": each, "among": pa.nulls(len(liked))}), METRICS
        )
        for each in (liked["list"], rival)
    )
    row = {
        "model": name,
        "model_version": served.basis["version"],
        "as_of": then,
        "reviews_after": after,
        "reviews_until": pc.max(later["reviewed_at"]).as_py(),
        "users": ours["ndcg"].users,
        **{metric: ours[metric].estimate for metric in METRICS},
        **{f"baseline_{metric}": theirs[metric].estimate for metric in METRICS},
    }
    rows = pa.Table.from_pylist([row], tables.OUTCOMES.schema)
    validate(tables.OUTCOMES, rows)
    held = warehouse.read(tables.OUTCOMES, model=[name]).filter(pc.field("reviews_after") != after)
    warehouse.overwrite(tables.OUTCOMES, pa.concat_tables([held, rows]), model=name)


def _reviews(warehouse: Warehouse, as_of: date, condition: str) -> pa.Table:
    view = counted_at(as_of, f"(SELECT * FROM reviews WHERE {condition})")
    return warehouse.read(tables.REVIEWS, HISTORY.names, view=view)


def _with_lists(warehouse: Warehouse, name: str, reviews: pa.Table) -> pa.Table:
    """Those whose author has a stored `list`."""
    users = pc.unique(reviews["user_id"]).drop_null().to_pylist()
    stored = warehouse.read(
        tables.RECOMMENDATIONS, ["user_id", "rank", "item_id"], model=[name], user_id=users
    )
    ordered = stored.filter(pc.field("rank") <= TOP).sort_by("rank")
    lists = ordered.group_by("user_id", use_threads=False).aggregate([("item_id", "list")])
    place = pc.index_in(reviews["user_id"], lists["user_id"])
    listed = reviews.append_column("list", lists["item_id_list"].take(place))
    return listed.filter(place.is_valid())
