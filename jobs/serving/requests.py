"""What a request holds: a context, liked items and a history, in the data's own terms."""

from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import WhyrecError, spelling, unknown
from whyrec.tables import REVIEWS, TEXTS

VISITOR = ""
MAX_K = 1000
HISTORY = pa.schema(
    REVIEWS.schema.field(name).remove_metadata()
    for name in ("user_id", "item_id", "rating", "reviewed_at")
)
OPINED = pa.schema([*HISTORY, ("praised", TEXTS), ("faulted", TEXTS)])
"""A history with the features that each review praises and faults."""


def checked_k(k: int) -> int:
    if not 1 <= k <= MAX_K:
        raise WhyrecError(f"k must be from 1 to {MAX_K}.")
    return k


def is_personal(user: str, context: Mapping[str, str]) -> bool:
    """Whether a search needs the model's scores. A destination only filters."""
    return bool(user or context.keys() - {"destination"})


def latest(history: pa.Table) -> pa.Table:
    """One rating for each user and item, which likes and undated reviews may repeat, in order."""
    history = history.sort_by(
        [(name, "descending") for name in (*HISTORY.names[:2], "reviewed_at", "rating")]
    )
    if len(history) < 2:
        return history
    changes = (pc.not_equal(history[name][1:], history[name][:-1]) for name in HISTORY.names[:2])
    return history.filter(pa.chunked_array([[True], *pc.or_(*changes).chunks]))


def resolve_context(
    context: Mapping[str, str], known: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    resolved = {}
    for name, value in context.items():
        category = _spelling("context category", name, known)
        resolved[category] = _spelling(category, value, known[category])
    return resolved


def resolve_items(wanted: Sequence[str], items: pa.Table) -> list[str]:
    """The ids of items that are given by id or by name."""
    if not wanted:
        return []
    ids = items["item_id"]
    given = set(ids.filter(pc.is_in(ids, pa.array(wanted, pa.string()))).to_pylist())
    return [each if each in given else _named(each, items) for each in wanted]


def _named(wanted: str, items: pa.Table) -> str:
    named = items.select(["item_id", "name", "destination"])
    named = named.filter(pc.utf8_lower(pc.field("name")) == wanted.strip().lower())
    if len(named) > 1:
        rows = named[:12].to_pylist()
        ids = (
            f"{r['item_id']} ({r['destination']})" if r["destination"] else r["item_id"]
            for r in rows
        )
        raise WhyrecError(f"Several items are named {wanted!r}. Give an id: {', '.join(ids)}.")
    if not len(named):
        raise unknown("item", wanted, pc.coalesce(items["name"], items["item_id"]).to_pylist())
    return str(named["item_id"][0])


def _spelling(kind: str, name: str, known: Collection[str]) -> str:
    """A city that shares its name is known with its state, as "Portland, OR"."""
    wanted = name.strip().casefold()
    cities = sorted(each for each in known if each.casefold().startswith(f"{wanted}, "))
    if kind != "destination" or not cities or wanted in map(str.casefold, known):
        return spelling(kind, name, known)
    if len(cities) > 1:
        raise WhyrecError(f"Several cities are named {name!r}. Give one: {'; '.join(cities)}.")
    return cities[0]
