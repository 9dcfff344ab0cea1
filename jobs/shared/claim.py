"""A claim: what most of an item's reviews that mention a feature say of it."""

from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple

PARTICULAR = 2.5
"""The lift from which a claim sets its item apart."""


class Claim(NamedTuple):
    """The defaults are for claims that an earlier release stored."""

    feature: str
    polarity: int
    agreeing: int
    mentioning: int
    label: str = ""
    """The feature as reviewers write it."""
    opinions: tuple[str, ...] = ()
    """For praise, an adjective that they agree on; for a complaint, words that they use."""
    counted: tuple[str, ...] = ()
    """The features of `mentions` that count for it."""
    lift: float = PARTICULAR
    """How many times as often it is said of this item as of others."""
    salience: float = 0.0
    """Grows with the lift, and with the number of recent reviews that agree."""
    latest: date | None = None

    @classmethod
    def stored(cls, row: Mapping[str, Any]) -> Claim:
        held: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in row.items() if v is not None
        }
        return cls(**{"label": row["feature"], "counted": (row["feature"],)} | held)

    @property
    def is_particular(self) -> bool:
        return self.lift >= PARTICULAR
