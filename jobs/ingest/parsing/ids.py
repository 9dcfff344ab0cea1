"""Review ids. Records that ask for one id get it only if they are the same review."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import pyarrow as pa

from whyrec.tables import LONG, TEXT, TIME

SUFFIX = r"~[0-9a-f]{12}$"
"""Ends the id of a review whose own id another review has."""
ASSIGNED = pa.schema({"review_id": TEXT, "source_file": TEXT, "position": LONG, "assigned": TEXT})


class Basis(StrEnum):
    """What tells a review from others with its id, besides its user and its item."""

    ID = "id"  # the dump gave the id, so other words are an edit
    RATING = "rating"
    WORDS = "words"


class Form(NamedTuple):
    """A review as one file has it. Its title and text may be given as hashes."""

    review_id: str
    source_file: str
    position: int
    user_id: str | None
    item_id: str
    reviewed_at: object
    rating: float
    title: object
    text: object
    basis: str | None = None  # None for a stored form
    former_user: str | None = None
    former_id: str | None = None

    def identity(self, basis: str | None) -> tuple[object, ...]:
        if basis == Basis.ID:
            return self.user_id, self.item_id, None if self.user_id else self.reviewed_at
        words = (self.title, self.text) if basis == Basis.WORDS else ()
        return self.user_id, self.item_id, self.reviewed_at, self.rating, *words


def asked_for(columns: Mapping[str, Sequence[Any]]) -> list[str]:
    """The dump's id, or a hash of what the review is; never of its file or position."""
    if None not in columns["review_id"]:
        return list(columns["review_id"])
    ids = []
    moments = pa.array(columns["reviewed_at"], TIME).cast(LONG).to_pylist()
    rows = zip(columns["review_id"], columns["user_id"], columns["item_id"], moments, strict=True)
    for at, (given, user, item, moment) in enumerate(rows):
        key = f"{user}\0{item}\0{moment}"
        if user is None:
            key += f"\0{columns['rating'][at]}\0{columns['title'][at]}\0{columns['text'][at]}"
        if moment is None:
            key += f"\0{json.dumps(columns['context'][at])}\0{columns['stay'][at]}"
        ids.append(given or _hash(key)[:20])
    return ids


def assign(forms: Sequence[Form]) -> Iterator[tuple[Form, str | None]]:
    """The id of each new form among the forms of one id, and None for a stored one that must go.

    A stored review keeps its id. Else the id goes to one review, and the others get a suffix.
    """
    forms, reviews = _with_lost_authors(forms), defaultdict(list)
    for form in forms:
        if form.basis:
            reviews[_suffixed(form)].append(form)
    holders, merged = _holders([form for form in forms if not form.basis])
    ids = _recognised(reviews, holders)
    taken = {form.review_id for form in holders}
    for suffixed, copies in sorted(reviews.items()):
        own = copies[0].review_id
        assigned = ids.get(suffixed) or (suffixed if own in taken else own)
        taken.add(assigned)
        yield from ((form, assigned) for form in copies)
    arrived = {(form.former_user, form.item_id) for form in forms if form.basis}
    yield from ((form, None) for form in merged if (form.user_id, form.item_id) in arrived)


def assign_all(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """What Spark's workers run, on rows that each list the forms of one id."""
    for batch in batches:
        rows = [
            dict(zip(ASSIGNED.names, (*form[:3], assigned), strict=True))
            for listed in batch.column(0).to_pylist()
            for form, assigned in assign([Form(**fields) for fields in listed])
        ]
        yield pa.RecordBatch.from_pylist(rows, ASSIGNED)


def _with_lost_authors(forms: Sequence[Form]) -> list[Form]:
    """A review outlives its author's account: a nameless copy with its id and words is theirs."""
    authors = defaultdict(set)
    for form in forms:
        if form.user_id and form.text is not None:
            authors[form.identity(Basis.WORDS)[1:]].add(form.user_id)

    def signed(form: Form) -> Form:
        known = authors[form.identity(Basis.WORDS)[1:]]
        is_copy = not form.user_id and form.basis in (None, Basis.ID) and len(known) == 1
        return form._replace(user_id=min(known)) if is_copy else form

    return list(map(signed, forms))


def _holders(stored: Sequence[Form]) -> tuple[list[Form], list[Form]]:
    """The forms that own their id, and those that 0.2.0 filed under another review's."""
    owners: dict[str, tuple[str | None, str]] = {}
    holders: list[Form] = []
    merged: list[Form] = []
    for form in sorted(stored, key=lambda form: (form.position, form[:2])):  # `reviews` first
        about = form.user_id, form.item_id
        (holders if owners.setdefault(form.review_id, about) == about else merged).append(form)
    return holders, merged


def _recognised(reviews: Mapping[str, Sequence[Form]], holders: Sequence[Form]) -> dict[str, str]:
    """The stored id of each review that has one: as it stands, or else in an earlier state."""
    exact = {(b, held.identity(b)): held.review_id for held in reversed(holders) for b in Basis}
    ids = {
        key: exact[identity]
        for key, (form, *_) in reviews.items()
        if (identity := (Basis(form.basis or ""), form.identity(form.basis))) in exact
    }
    taken, by_author = set(ids.values()), defaultdict(list)
    for held in holders:
        by_author[held.user_id, held.item_id].append(held)
    for is_earlier in (_is_misread, _is_edited):
        for key, copies in sorted(reviews.items()):
            earlier = (
                held.review_id
                for form in copies
                for user in (form.user_id, form.former_user)
                for held in by_author[user, form.item_id]
                if held.review_id not in taken and is_earlier(held, form)
            )
            if key not in ids and (found := next(earlier, None)):
                ids[key] = found
                taken.add(found)
    return ids


def _is_misread(held: Form, form: Form) -> bool:
    """Whether 0.2.0 stored this very record, with another user, date or rating, or no text."""
    return (
        form.former_id == held.review_id
        and held.title == form.title
        and held.text in (form.text, None)
    )


def _is_edited(held: Form, form: Form) -> bool:
    """Whether a file has other words than it had for one user's review of one date."""
    is_same_occasion = form.user_id is not None and held.reviewed_at == form.reviewed_at
    return is_same_occasion and held.source_file == form.source_file


def _suffixed(form: Form) -> str:
    return f"{form.review_id}~{_hash(repr(form.identity(form.basis)))[:12]}"


def _hash(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
