"""Records from JSON: one a line, one array, or documents that hold a list of reviews."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from whyrec.jobs.ingest.formats.records import BadFileError, Broken, Record
from whyrec.jobs.ingest.formats.streams import MAX_RECORD_CHARACTERS, Text, check_size
from whyrec.jobs.ingest.sources.names import explained, inherited

MAX_LITERAL_CHARACTERS = 1_000_000  # Python's parser takes a hundred times the text in memory
_CHUNK_CHARACTERS = 1 << 20

_LISTS = ("reviews", "data", "items", "records", "results")
_OPENING = re.compile(r"""\s*(\[\s*[\[\]{]|\{\s*["'}])""")
_WHOLE_LINE = re.compile(r"""^\{[ \t]*["'].*\}[ \t]*$""", re.MULTILINE)
_LIST_OF_RECORDS = re.compile(rf'"(?:{"|".join(_LISTS)})"\s*:\s*\[\s*[{{\]]', re.IGNORECASE)
_SEPARATORS = re.compile(r"[\s,\ufeff]*")
_LENIENT = json.JSONDecoder(strict=False)


def is_documents(head: str) -> bool:
    return bool(_OPENING.match(head))


def is_lines(head: str) -> bool:
    """Whether text starts like one object a line. Its first lines may be broken."""
    first = head.lstrip().partition("\n")[0]
    if first.startswith("[") or first.rstrip() == "{" or _LIST_OF_RECORDS.search(first):
        return False
    return bool(_WHOLE_LINE.search(head)) or (is_documents(head) and "\n" not in head.strip())


def read_lines(text: Text) -> Iterator[Record | Broken]:
    decode = msgspec.json.Decoder(dict).decode
    for line in text:
        try:
            yield decode(line)
        except msgspec.DecodeError, UnicodeError:
            if line.strip():
                yield _odd_line(line)


def _odd_line(line: str) -> Record | Broken:
    """A line that is not strict JSON: it may hold NaN, or be Python, as Amazon's 2014 items are."""
    try:
        return _record(_LENIENT.decode(line.strip().removesuffix(",")))
    except ValueError as error:
        fault = error
    if line.lstrip().startswith("{'"):
        with suppress(ValueError):
            return _record(python_literal(line.strip()))
    if not line.endswith(("\n", "}")):
        raise BadFileError("it is cut short: its last line is half a record")
    return Broken(line.rstrip("\n"), f"not JSON: {fault}")


def python_literal(text: str) -> Any:
    """The value in JSON's types, or a ValueError."""
    if len(text) <= MAX_LITERAL_CHARACTERS:
        with suppress(SyntaxError, TypeError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # unknown escapes in the data are not ours to fix
            return json.loads(json.dumps(ast.literal_eval(text)))
    raise ValueError("not a Python literal")


def read_documents(text: Text, is_review: Callable[[Record], bool]) -> Iterator[Record | Broken]:
    for value in _values(text):
        key = _list_in(value) if isinstance(value, dict) else None
        if key is None or (key.lower() != "reviews" and is_review(value)):
            yield _record(value)
        else:  # each listed review gets the document's other fields, such as its hotel
            listed = value.pop(key)
            if key.lower() == "reviews":
                value = inherited(value)
                listed = (explained(each) if isinstance(each, dict) else each for each in listed)
            yield from (
                _record(value | each if isinstance(each, dict) else each) for each in listed
            )


def _record(value: Any) -> Record | Broken:
    return value if isinstance(value, dict) else Broken(json.dumps(value), "not a JSON object")


def _list_in(document: Record) -> str | None:
    """The key of the document's list of records: a filled one, and `reviews` before others."""
    keys = [
        key
        for key, listed in document.items()
        if isinstance(listed, list) and key.lower() in _LISTS
        if not listed or any(isinstance(each, dict) for each in listed)
    ]
    return min(keys, key=lambda key: (not document[key], _LISTS.index(key.lower())), default=None)


def _values(text: Text) -> Iterator[Any]:
    """Top-level values, and the elements of top-level arrays, with one in memory at a time."""
    buffer, at, in_array = "", 0, False
    while True:
        at = separators.end() if (separators := _SEPARATORS.match(buffer, at)) else at
        if buffer[at : at + 1] == ("]" if in_array else "["):
            at, in_array = at + 1, not in_array
            continue
        try:
            value, at = _LENIENT.raw_decode(buffer, at)
        except ValueError as error:
            buffer, at = buffer[at:], 0
            if more := _more(text, buffer, error):
                buffer += more
            elif buffer or in_array:
                raise _unreadable(error, text.characters_read - len(buffer)) from error
            else:
                return
        else:
            yield value


def _more(text: Text, pending: str, error: ValueError) -> str:
    """More text for a value that may only be incomplete. Doubling keeps the retries linear."""
    if not _at_end(error):
        return ""
    check_size(len(pending))
    return text.read(
        min(max(_CHUNK_CHARACTERS, len(pending)), MAX_RECORD_CHARACTERS + 1 - len(pending))
    )


def _at_end(error: ValueError) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or len(error.doc) - error.pos < len("-Infinity")
    )


def _unreadable(error: ValueError, offset: int) -> BadFileError:
    if _at_end(error):
        return BadFileError("it is cut short: its JSON does not end")
    cause = getattr(error, "msg", error)
    return BadFileError(f"its JSON is broken in the value at character {offset:,}: {cause}")
