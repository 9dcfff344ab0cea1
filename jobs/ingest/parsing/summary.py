"""What parsing found in a file, and whether its rows may be used."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

from whyrec.jobs.ingest.formats.records import Reason
from whyrec.jobs.ingest.parsing import scale
from whyrec.settings import IngestSettings

_EXCERPT = re.compile(r""": it starts with (['"])(?:\\.|(?!\1).)*\1""")
_SETTING_FOR: dict[str, str] = {
    Reason.NO_ITEM: "columns",
    Reason.NO_RATING: "columns",
    Reason.BAD_RATING: "rating_scale",
    Reason.WRONG_BYTES: "encoding",
    Reason.OFF_SCALE: "rating_scale",
}


@dataclass
class Summary:
    """What was found in a piece or, once its pieces are added up, in a file."""

    read: int = 0
    forgotten: int = 0  # records of erased users, which become no row
    layouts: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)  # columns of a general or textless table
    refusals: list[str] = field(default_factory=list)
    may_pass: bool = False  # the refusal is the system's fault, not the file's
    examples: dict[str, str] = field(default_factory=dict)  # a value at fault for each reason
    kinds: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    profile: Counter[str] = field(default_factory=Counter)
    ratings: Counter[str] = field(default_factory=Counter)  # as written, to two digits
    left_empty: Counter[str] = field(default_factory=Counter)  # values that say nothing usable

    def add(self, encoded: str) -> None:
        piece = json.loads(encoded)
        self.examples = piece.pop("examples") | self.examples
        self.may_pass |= piece.pop("may_pass")
        for name, value in piece.items():
            more = Counter(value) if isinstance(value, dict) else value
            setattr(self, name, getattr(self, name) + more)

    def refusal(self, settings: IngestSettings) -> str | None:
        """Why the file cannot be used, whatever other files hold."""
        if self.refusals:
            return self.refusals[0]
        causes = []
        bad = self.reasons.total() - self.reasons[Reason.TOTALS]
        if bad > settings.max_rejected * self.read:
            causes.append(f"{bad:,} of its {self.read:,} records are bad: {self.rejections()}")
        if not settings.rating_scale and (doubt := scale.doubt(self.ratings)):
            causes.append(doubt)
        return "; ".join(causes) or None

    def rejections(self) -> str:
        phrases = []
        for reason, count in self.reasons.most_common():
            example = f" such as {found}" if (found := self.examples.get(reason)) else ""
            hint = f" (see ingest.{_SETTING_FOR[reason]})" if reason in _SETTING_FOR else ""
            phrases.append(f"{count:,} for {reason}{example}{hint}")
        return ", ".join(phrases)

    def without_excerpts(self) -> Self:
        """Fit to be stored: an excerpt has no known author, so it could never be erased."""
        return replace(self, examples={}, refusals=[_EXCERPT.sub("", r) for r in self.refusals])
