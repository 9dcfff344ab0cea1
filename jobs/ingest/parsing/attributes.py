"""An item's attributes, however they are nested or quoted, to flat pairs of text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from whyrec.jobs.ingest.formats.nested import decoded
from whyrec.jobs.ingest.parsing.values import optional_label

Pairs = tuple[tuple[str, str], ...]

# Yelp's values are Python's repr of a string or a dict; a table's cell may be JSON.
_LITERAL = re.compile(r"""\s*(?:[{\[]|u?['"])""")
_SEPARATOR = re.compile(r"[;|\n]|,(?!\d)")
_decoded = lru_cache(maxsize=1024)(decoded)


def attributes(value: Any) -> Pairs | None:
    """From an object, a list of what the item has, or the text of either. Sorted, for hashing."""
    with suppress(RecursionError):
        return tuple(sorted(dict(_pairs(_listed(_unquoted(value)), ())).items())) or None
    return None


def _listed(value: Any) -> Any:
    if isinstance(value, str) and optional_label(value) and not _LITERAL.match(value):
        value = _SEPARATOR.split(value)
    return list(map(_entry, value)) if isinstance(value, list) else value


def _entry(listed: Any) -> Any:
    """In a list, "Pool" is something that the item has, and "WiFi: free" a key and its value."""
    match listed:
        case {"name": str(key), "value": value}:
            return {key: value}
        case str():
            key, colon, value = listed.partition(": ")
            return {key: value if colon else True}
    return listed


def _pairs(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    value = _unquoted(value)
    if isinstance(value, dict):
        for key, inner in value.items():
            if name := (optional_label(key) or "").rstrip(" :"):
                yield from _pairs(inner, (*path, name))
    elif isinstance(value, list) and any(isinstance(each, dict) for each in value):
        for each in value:
            yield from _pairs(each, path)
    elif path and (text := _text(value)):
        yield ".".join(path), text


def _text(value: Any) -> str | None:
    if isinstance(value, list):
        return ", ".join(filter(None, map(_text, value)))
    text = optional_label(value)
    return text.lower() if text and text.lower() in ("true", "false") else text


def _unquoted(value: Any) -> Any:
    return _decoded(value.strip()) if isinstance(value, str) and _LITERAL.match(value) else value
