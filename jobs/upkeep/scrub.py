"""Takes a user out of each table's live rows.

First go the user's own rows, then every derived word that no remaining review holds. That also
reaches what came of reviews that left long ago, and it lets a second run finish a first.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec import tables
from whyrec.jobs.text.sentences import sentences, tokens
from whyrec.jobs.upkeep.files import Change, TableFiles
from whyrec.jobs.upkeep.trace import Trace, letters
from whyrec.models.base import PicksSentences, WritesSentences
from whyrec.models.zoo import MODELS, model_type
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import TEXT, Table

WITHDRAWN = "This explanation was withdrawn."
_QUOTED = re.compile(r"“(.*)”", re.DOTALL)
_INDEX = ("terms", "term_evidence")

Test = Callable[[pa.Array], np.ndarray]

_UNSOURCED_TERMS = r"""
WITH claims AS (
    SELECT unnest(claims) AS c FROM item_profiles
    UNION ALL SELECT unnest(claims) FROM snapshot_profiles
) (
    SELECT token FROM vocabulary
    UNION SELECT unnest(features) FROM predictions
    UNION SELECT c['feature'] FROM claims
    UNION SELECT unnest(c['counted']) FROM claims
    UNION SELECT unnest(c['opinions']) FROM claims
    UNION SELECT unnest(regexp_match(explanation, '\("([^"]+)"(?:, "([^"]+)")?\)'))
        FROM recommendations
    UNION SELECT q['feature'] FROM (SELECT unnest(evidence) AS q FROM recommendations)
) EXCEPT (
    SELECT unnest(tokens) FROM documents
    UNION SELECT feature FROM mentions
    UNION SELECT lower(opinion) FROM mentions
    UNION SELECT regexp_replace(replace(lower(phrase), '’', ''''), '\s+', ' ', 'g') FROM mentions
)
"""
_UNSOURCED_PICKS = r"""
WITH picks AS (
    SELECT explanation AS pick FROM predictions WHERE model IN ({pickers})
    UNION SELECT regexp_replace(explanation, '(?s)”[^”]*$', '') FROM recommendations
    WHERE starts_with(explanation, '“')
)
SELECT pick FROM picks LEFT ANTI JOIN mentions
ON regexp_replace(lower(pick), '[^\pL\pN]', '', 'g')
    = regexp_replace(lower(sentence), '[^\pL\pN]', '', 'g')
"""
_UNPRAISED = """
WITH praise AS (
    SELECT snapshot, context, unnest(praised) AS feature FROM examples WHERE split = 'train'
    UNION ALL SELECT snapshot, context, unnest(praised) FROM anonymous_reviews
), entries AS (
    SELECT snapshot, category, context, feature FROM feature_weights
    EXCEPT SELECT snapshot, unnest(map_keys(context)), unnest(map_values(context)), feature
    FROM praise
)
SELECT concat_ws(chr(31), snapshot, category, context, feature) FROM entries
"""


class Scrubber:
    """Its cached queries run on first use, when the tables that they rest on are clean."""

    def __init__(self, warehouse: Warehouse, trace: Trace) -> None:
        self.warehouse, self.trace = warehouse, trace

    def scrub(self) -> Iterator[tuple[Table, int]]:
        """Each table in turn, with the number of its rows that went."""
        changes: dict[Table, Change] = {
            tables.REVIEWS: self._others,
            tables.REVIEW_FORMS: self._others,
            tables.REJECTS: self._others,
            tables.FILES: self._files,
            tables.DOCUMENTS: self._sourced,
            tables.MENTIONS: self._sourced,
            tables.RECOMMENDATIONS: self._recommendations,
            tables.ITEM_PROFILES: self._profiles,
            tables.SIMILAR_ITEMS: self._similar_items,
            tables.ITEM_CHANGES: lambda rows: rows.filter(~self._is_unsourced(rows["feature"])),
            tables.PREDICTIONS: self._predictions,
            tables.EXAMPLES: self._others,
            tables.ANONYMOUS_REVIEWS: self._others,
            tables.SNAPSHOT_PROFILES: self._profiles,
            tables.FEATURE_WEIGHTS: self._weights,
            tables.VOCABULARY: self._vocabulary,  # last, as it tells which words a model knew
        }
        for table in changes:
            self.warehouse.create(table)
            self.warehouse.migrate(table)
        for table, change in changes.items():
            yield table, TableFiles(self.warehouse, table).rewrite(change)

    def _others(self, rows: pa.Table) -> pa.Table:
        """Without the user's rows, and copies of those reviews that have lost their author."""
        is_signed = "user_id" in rows.column_names
        if is_signed:
            rows = rows.filter(pc.invert(self.trace.wrote(rows)))
        if "review_id" not in rows.column_names:
            return rows
        is_copy = _among(rows["review_id"], self.trace.reviews)
        return rows.filter(~is_copy | _mask(rows["user_id"].is_valid()) if is_signed else ~is_copy)

    def _files(self, rows: pa.Table) -> pa.Table:
        """A note quotes no record, so only the counts change."""
        left = Counter(self.warehouse.read(tables.REJECTS, ["source_file"])[0].to_pylist())
        counts = pa.array([left[path] for path in rows["path"].to_pylist()], tables.LONG)
        return _with(rows, rejected=pc.min_element_wise(rows["rejected"], counts))

    def _sourced(self, rows: pa.Table) -> pa.Table:
        return rows.filter(pc.is_in(rows["review_id"], self._reviews))

    def _recommendations(self, rows: pa.Table) -> pa.Table:
        rows = self._others(rows)
        texts, evidence = rows["explanation"], rows["evidence"]
        is_theirs = (
            _each(texts, self._repeats_them)
            | _each(texts, self._has_their_word, where=_mask(rows["is_generated"]))
            | _each(texts, self._quotes_their_words)
            | _any(evidence, lambda quotes: self._is_unsourced(quotes.field("feature")))
        )
        texts = pc.if_else(is_theirs, WITHDRAWN, texts)
        return _with(rows, explanation=texts, evidence=_without(evidence, self._is_their_quote))

    def _profiles(self, rows: pa.Table) -> pa.Table:
        """The index for `search` may hold any word of a review, so it goes until `score`."""
        if "evidence" in rows.column_names:
            rows = _with(rows, evidence=_without(rows["evidence"], self._is_their_quote))
        index = {
            each.name: pa.nulls(len(rows), each.type) for each in rows.schema if each.name in _INDEX
        }
        return _with(rows, claims=_without(rows["claims"], self._is_unsourced_claim), **index)

    def _similar_items(self, rows: pa.Table) -> pa.Table:
        return _with(rows, evidence=_without(rows["evidence"], self._is_their_quote))

    def _predictions(self, rows: pa.Table) -> pa.Table:
        rows = self._others(rows)
        texts, features = rows["explanation"], rows["features"]
        is_generated = _among(rows["model"], self._models(WritesSentences))
        is_theirs = (
            _each(texts, self._repeats_them)
            | _each(texts, self._has_their_word, where=is_generated)
            | _any(features, self._is_unsourced)
        )
        texts = pc.if_else(is_theirs, pa.scalar(None, TEXT), texts)
        return _with(rows, explanation=texts, features=_without(features, self._is_unsourced))

    def _weights(self, rows: pa.Table) -> pa.Table:
        keys = pc.binary_join_element_wise(*map(rows.column, tables.FEATURE_WEIGHTS.key), "\x1f")
        return rows.filter(~_among(keys, self._unpraised))

    def _vocabulary(self, rows: pa.Table) -> pa.Table:
        return rows.filter(~self._is_unsourced(rows["token"]))

    def _is_their_quote(self, quotes: pa.Array) -> np.ndarray:
        return ~_mask(pc.is_in(quotes.field("review_id"), self._reviews))

    def _is_unsourced_claim(self, claims: pa.Array) -> np.ndarray:
        words = (_any(claims.field(name), self._is_unsourced) for name in ("counted", "opinions"))
        unsourced: np.ndarray = np.any(
            [self._is_unsourced(claims.field("feature")), *words], axis=0
        )
        return unsourced

    def _is_unsourced(self, terms: pa.Array) -> np.ndarray:
        return _among(terms, self._terms)

    def _repeats_them(self, text: str) -> bool:
        parts = (text, *_QUOTED.findall(text), *sentences(text))
        return not self._sentences.isdisjoint(map(letters, parts))

    def _quotes_their_words(self, text: str) -> bool:
        return not self._terms.isdisjoint(text.split('"'))

    def _has_their_word(self, text: str) -> bool:
        return not self._terms.isdisjoint(tokens(text))

    @cached_property
    def _reviews(self) -> pa.Array:
        """Those that stay. One whose id was once the user's is for `extract` to read again."""
        held = self.warehouse.read(tables.REVIEWS, ["review_id"])[0].combine_chunks()
        return held.filter(~_among(held, self.trace.reviews))

    @cached_property
    def _terms(self) -> set[str]:
        return self._found(_UNSOURCED_TERMS) - {""}

    @cached_property
    def _sentences(self) -> set[str]:
        pickers = ", ".join(f"'{name}'" for name in ["", *self._models(PicksSentences)])
        picks = self._found(_UNSOURCED_PICKS.replace("{pickers}", pickers))
        return (self.trace.sentences | set(map(letters, picks))) - {""}

    @cached_property
    def _unpraised(self) -> set[str]:
        return self._found(_UNPRAISED)

    @cached_property
    def _predictors(self) -> set[str]:
        return self._found("SELECT DISTINCT model FROM predictions") & MODELS.keys()

    def _models(self, ability: type) -> list[str]:
        return [name for name in self._predictors if issubclass(model_type(name), ability)]

    def _found(self, query: str) -> set[str]:
        return set(self.warehouse.query(query)[0].drop_null().unique().to_pylist())


def _mask(flags: pa.Array) -> np.ndarray:
    mask: np.ndarray = flags.to_numpy(zero_copy_only=False).astype(bool)
    return mask


def _among(values: pa.Array, wanted: Iterable[str]) -> np.ndarray:
    return _mask(pc.is_in(values, pa.array(list(wanted), TEXT)))


def _each(
    texts: pa.Array, test: Callable[[str], bool], where: np.ndarray | None = None
) -> np.ndarray:
    """Most explanations are given many times over, so each is tested once."""
    distinct = (texts if where is None else texts.filter(where)).unique().drop_null()
    return _among(texts, filter(test, distinct.to_pylist()))


def _any(lists: pa.Array | pa.ChunkedArray, test: Test) -> np.ndarray:
    lists = pa.chunked_array(
        lists if isinstance(lists, pa.ChunkedArray) else [lists]
    ).combine_chunks()
    rows = lists.value_parent_indices().to_numpy()[test(lists.flatten())]
    return np.bincount(rows, minlength=len(lists)) > 0


def _without(lists: pa.ChunkedArray, test: Test) -> pa.Array:
    lists = lists.combine_chunks()
    stays = ~test(lists.flatten())
    rows = lists.value_parent_indices().to_numpy()[stays]
    offsets = pa.array(np.searchsorted(rows, np.arange(len(lists) + 1)), tables.INT)
    return pa.ListArray.from_arrays(offsets, lists.flatten().filter(stays), mask=lists.is_null())


def _with(rows: pa.Table, **columns: pa.Array) -> pa.Table:
    return pa.table([columns.get(name, rows[name]) for name in rows.column_names], rows.schema)
