"""What readers yield, and the two ways in which input fails."""

from enum import StrEnum
from typing import Any, NamedTuple

Record = dict[str, Any]


class Reason(StrEnum):
    """Why a record is in `rejects`."""

    BROKEN = "broken record"
    WRONG_BYTES = "wrong bytes"
    NO_ITEM = "no item"
    BAD_ID = "bad id"
    NO_RATING = "no rating"
    BAD_RATING = "bad rating"
    OFF_SCALE = "rating out of range"
    BAD_DATE = "bad date"
    FUTURE_DATE = "future date"
    BAD_TEXT = "bad text"
    TOTALS = "totals row"


class Broken(NamedTuple):
    """Text that stands where a record should, and is not one."""

    text: str
    detail: str
    reason: Reason = Reason.BROKEN


class BadValueError(Exception):
    """One record cannot be used. The rest of its file can."""

    def __init__(self, reason: Reason, value: object = None, detail: str | None = None) -> None:
        self.reason = reason
        self.detail = detail if value is None else f"{value!a:.80}"


class BadFileError(Exception):
    """Nothing in a file can be trusted. The message completes "FILE is refused: …"."""
