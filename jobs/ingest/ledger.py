"""The `files` table: which files need reading, and what became of each."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Self

import pyarrow as pa

from whyrec.errors import WhyrecError
from whyrec.expectations.feeds import History, drift
from whyrec.expectations.validation import validate
from whyrec.jobs.ingest.formats.records import Reason
from whyrec.jobs.ingest.parsing.inputs import Input
from whyrec.jobs.ingest.parsing.rows import printable
from whyrec.jobs.ingest.parsing.summary import Summary
from whyrec.jobs.ingest.sources import catalog
from whyrec.settings import IngestSettings
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import FILES

_NOT_OF_ROWS = {"max_rejected", "check_drift", "max_quiet_nights"}
_WITH_FACTS = "item_facts"  # among the settings of a file that was read for them


@dataclass(frozen=True)
class FileReport:
    """What one run did with one file. The other counts add up to `read`."""

    path: str
    layout: str
    status: str
    read: int = 0
    added: int = 0
    updated: int = 0
    repeated: int = 0
    rejected: int = 0
    forgotten: int = 0
    note: str = ""


@dataclass(frozen=True)
class Entry:
    """A row of `files`."""

    path: str
    fingerprint: str
    settings: str
    status: str
    layout: str
    note: str
    read: int
    rejected: int
    profile: dict[str, int]
    is_whole: bool
    modified_at: datetime
    ingested_at: datetime

    def unchanged(self) -> FileReport:
        if self.status == "skipped":
            return FileReport(self.path, self.layout, "skipped", note=self.note)
        note = "" if self.status == "ingested" else f"{self.status} earlier: {self.note}"
        return FileReport(self.path, self.layout, "unchanged", note=note)

    def removed(self) -> Self:
        note = "name it, or change it, to ingest it again"
        return replace(self, status="removed", note=note, read=0, rejected=0, profile={})

    def report(self, added: int, updated: int) -> FileReport:
        forgotten = self.profile.get("forgotten", 0) if self.read else 0
        repeated = self.read - added - updated - self.rejected - forgotten
        counts = (self.read, added, updated, repeated, self.rejected, forgotten)
        return FileReport(self.path, self.layout, self.status, *counts, self.note)


class Ledger:
    def __init__(self, warehouse: Warehouse, settings: IngestSettings) -> None:
        self._warehouse, self.settings = warehouse, settings
        rows = warehouse.read(FILES).to_pylist(maps_as_pydicts="strict")
        self.entries = {row["path"]: Entry(**row) for row in rows}
        terms = settings.model_dump(exclude={"max_quiet_nights"}) | {"whyrec": version("whyrec")}
        self._terms = json.dumps(terms | {_WITH_FACTS: True}, sort_keys=True)
        self.now = datetime.now(UTC)
        self._histories: defaultdict[str, History] = defaultdict(History)
        for entry in self.entries.values():
            self._histories[entry.layout].add(Counter(entry.profile))

    def readings(self, files: Iterable[Input]) -> list[tuple[IngestSettings, list[Input]]]:
        """The files to read, grouped by the settings to read them with.

        One that is read only for its items' facts keeps its own, which `--set` may have given.
        """
        due, outdated = [], defaultdict(list)
        for file in files:
            if self.is_due(file):
                due.append(file)
            elif _lacks_facts(entry := self.entries[file.path]):
                outdated[entry.settings].append(file)
        readings = [(_as_before(terms), group) for terms, group in outdated.items()]
        return [*readings, (self.settings, due)] if due else readings

    def is_due(self, file: Input) -> bool:
        if not self._is_same(file):
            return True
        entry = self.entries[file.path]
        if entry.status == "removed":
            return file.is_named
        if entry.status == "refused":
            return entry.settings != self._terms
        return self._reads_differently(entry)

    def is_reinterpreted(self, file: Input) -> bool:
        """Whether only the settings are new, so that the file's new rows can replace its old."""
        return self._is_same(file) and self.has_rows(file.path) and self.entries[file.path].is_whole

    def has_rows(self, path: str) -> bool:
        return path in self.entries and bool(self.entries[path].profile)

    def judge(self, file: Input, summary: Summary) -> Entry:
        layout = ", ".join(dict.fromkeys(summary.layouts))
        if refusal := self._refusal(file, layout, summary):
            return self._refused(file, layout, refusal, summary.may_pass)
        status = "ingested" if layout or summary.read else "skipped"
        return Entry(
            path=file.path,
            fingerprint=file.fingerprint,
            settings=self._terms,
            status=status,
            layout=layout,
            note=printable(self._note(file, summary)),
            read=summary.read,
            rejected=summary.reasons.total(),
            profile=dict(_profile(summary)),
            is_whole=True,
            modified_at=file.modified_at,
            ingested_at=self.now,
        )

    def save(self, entries: Iterable[Entry], forgotten: Iterable[str] = ()) -> None:
        self.entries |= {entry.path: entry for entry in entries}
        for path in forgotten:
            self.entries.pop(path, None)
        rows = pa.Table.from_pylist(list(map(asdict, self.entries.values())), FILES.schema)
        validate(FILES, rows)
        self._warehouse.overwrite(FILES, rows)

    def check_freshness(self) -> None:
        """Days count, not runs: a retry, or a run by hand, is not another quiet night."""
        limit = self.settings.max_quiet_nights
        arrivals = (e.ingested_at for e in self.entries.values() if e.status == "ingested")
        nights = (self.now.date() - max(arrivals, default=self.now).date()).days
        if limit and nights >= limit:
            raise WhyrecError(f"No new input for {nights} nights (ingest.max_quiet_nights).")

    def _is_same(self, file: Input) -> bool:
        return file.path in self.entries and self.entries[file.path].fingerprint == file.fingerprint

    def _refusal(self, file: Input, layout: str, summary: Summary) -> str | None:
        if refusal := summary.refusal(self.settings):
            return refusal
        history = self._histories[layout].forerunners(_profile(summary))
        # New settings may well change a file that was taken before: that is what they are for.
        is_new = not self.is_reinterpreted(file)
        if self.settings.check_drift and is_new and (change := drift(_profile(summary), history)):
            return f"{change}. If that is right, set ingest.check_drift=false"
        return None

    def _refused(self, file: Input, layout: str, refusal: str, may_pass: bool) -> Entry:
        """What an earlier version of the file brought stays, and so do its age and its profile."""
        blank = Entry(file.path, "", "", "", "", "", 0, 0, {}, True, file.modified_at, self.now)
        earlier = self.entries.get(file.path, blank)
        return replace(
            earlier,
            fingerprint="" if may_pass else file.fingerprint,
            settings=self._terms,
            status="refused",
            layout=earlier.layout if earlier.profile else layout,
            note=printable(refusal),
            read=0,
            rejected=0,
            is_whole=self.is_reinterpreted(file) or not earlier.profile,
            ingested_at=self.now,
        )

    def _note(self, file: Input, summary: Summary) -> str:
        notes = []
        if summary.skipped:
            skipped = ", ".join(dict.fromkeys(summary.skipped))
            notes.append(f"skipped {skipped}" if summary.layouts else skipped)
        elif not summary.read:
            notes.append("no records")
        if summary.reasons:
            notes.append(f"rejected {summary.rejections()}")
        notes += [f"left {count:,} {what} empty" for what, count in summary.left_empty.items()]
        if unused := ", ".join(dict.fromkeys(summary.unused)):
            notes.append(f"unused columns: {unused} (see ingest.columns and ingest.contexts)")
        if self._is_same(file) and not self.entries[file.path].is_whole:
            notes.append("rows from its earlier readings are kept; --remove drops them")
        return "; ".join(notes)

    def _reads_differently(self, entry: Entry) -> bool:
        """Only a setting that is given counts, so tonight's run does not undo today's `--set`."""
        given = self.settings.model_dump(mode="json", exclude_unset=True, exclude=_NOT_OF_ROWS)
        earlier = json.loads(entry.settings)
        if earlier["encoding"] == "utf-8" and Reason.WRONG_BYTES not in entry.profile:
            given.pop("encoding", None)  # text that is valid UTF-8 is UTF-8
        return any(value != earlier.get(name) for name, value in given.items())


def _lacks_facts(entry: Entry) -> bool:
    is_older = entry.status == "ingested" and _WITH_FACTS not in json.loads(entry.settings)
    return is_older and catalog.states_facts(entry.layout)


def _as_before(terms: str) -> IngestSettings:
    """Without the drift check, which the file has already faced."""
    earlier = {k: v for k, v in json.loads(terms).items() if k in IngestSettings.model_fields}
    return IngestSettings.parse(earlier | {"check_drift": False})


def _profile(summary: Summary) -> Counter[str]:
    return (
        summary.profile
        + summary.reasons
        + Counter(records=summary.read, forgotten=summary.forgotten)
    )
